//! `metalx-convert-to-loops`: each StableHLO op becomes the loop-level op that says what lies at each index.
//!
//! ```mlir
//! %y = stablehlo.reverse %x, dims = [0] : tensor<8xf32>
//! // becomes
//! %y = metalx.map tensor<8xf32> (%i) {
//!   %v = metalx.read %x[-%i + 7] : tensor<8xf32>
//!   metalx.yield %v : f32
//! }
//! ```

use std::cell::{Cell, RefCell};

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Block, Builder, Error, Op, Pass, Result, Type, Value, types};
use rustc_hash::FxHashMap;

use super::{contraction, control, indexing, layout, nested, reduction, scalar, window};
use crate::analysis::main_function;
use crate::rewrite::erase_dead;

pub const PASS: Pass =
    Pass { name: "metalx-convert-to-loops", summary: "Turn each StableHLO op into a loop-level op", run };

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    if function.attr("metalx.signature").is_some() {
        return Ok(());
    }

    let lowering = Lowering::new(Builder::before(function));
    let new = lowered_main(&lowering.b, function, |arguments| lowering.tensor_block(function.body(0), arguments));
    record_donation(function, new);
    function.erase();
    erase_dead(new.body(0));
    Error::all(lowering.errors.take())
}

/// The function that takes the place of `old`, with signless arguments and the results that `build` makes of them.
pub fn lowered_main(b: &Builder, old: Op, build: impl FnOnce(&[Value]) -> Vec<Value>) -> Op {
    let inputs: Vec<Type> = old.body(0).arguments().iter().map(|argument| argument.ty().signless()).collect();
    let block = b.block(&inputs, "func.return", build);
    let new = b.op("func.func").attr("sym_name", Attr::string("main")).region(block);
    let new = new.attr("function_type", Attr::of_type(Type::function(&inputs, &types(&block.yielded()))));
    // The old results' types are read last, since `build` may have found their sizes. An `index` leaves as an `i64`.
    let result_type = |(old, new): (Value, Value)| if old.element().is_index() { new.ty() } else { old.ty() };
    let results: Vec<Type> = old.body(0).yielded().into_iter().zip(block.yielded()).map(result_type).collect();
    let signature = Type::function(&types(&old.body(0).arguments()), &results);
    new.attr("metalx.signature", Attr::of_type(signature)).build()
}

/// Lists the donated arguments, and for each the result that JAX would have it become, or -1.
fn record_donation(old: Op, new: Op) {
    let (mut donated, mut aliases) = (Vec::new(), Vec::new());
    for (position, attrs) in old.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default().iter().enumerate() {
        let alias = attrs.get("tf.aliasing_output").and_then(Attr::as_int);
        if alias.is_some() || attrs.get("jax.buffer_donor").and_then(Attr::as_int) == Some(1) {
            donated.push(position as i64);
            aliases.push(alias.unwrap_or(-1));
        }
    }
    if !donated.is_empty() {
        new.set_attr("metalx.donated", Attr::ints(&donated));
        new.set_attr("metalx.aliases", Attr::ints(&aliases));
    }
}

/// Builds the new function, and knows what stands for each value of the old one.
pub struct Lowering {
    pub b: Builder,
    /// A tensor; in a scalar region, a scalar for one of rank 0.
    values: RefCell<FxHashMap<Value, Value>>,
    errors: RefCell<Vec<Error>>,
    in_scalar_region: Cell<bool>,
}

impl Lowering {
    pub fn new(b: Builder) -> Lowering {
        Lowering { b, values: Default::default(), errors: Default::default(), in_scalar_region: Cell::new(false) }
    }

    /// The tensor that stands for an old value.
    pub fn tensor(&self, old: Value) -> Value {
        let new = self.values.borrow()[&old];
        if new.ty().is_tensor() { new } else { self.b.map(&[], |_| new) }
    }

    /// One element of an old value.
    pub fn read(&self, old: Value, index: &[Expr]) -> Value {
        let new = self.values.borrow()[&old];
        if new.ty().is_tensor() { self.b.read(new, index) } else { new }
    }

    /// The elements at one index of several old values.
    pub fn read_all(&self, old: &[Value], index: &[Expr]) -> Vec<Value> {
        old.iter().map(|&value| self.read(value, index)).collect()
    }

    /// Whether ops are being built inside the body, combiner or comparator of another.
    pub fn is_in_scalar_region(&self) -> bool {
        self.in_scalar_region.get()
    }

    /// Records why `op` cannot be lowered, and gives stand-ins for its results so that other problems are found too.
    pub fn refuse(&self, op: Op, why: &str) -> Vec<Value> {
        self.errors.borrow_mut().push(Error::at(op, why));
        self.zeros(op)
    }

    fn zeros(&self, op: Op) -> Vec<Value> {
        let zeros = |result: Value| self.b.map(&result.shape(), |_| self.b.zero(result.element().signless()));
        op.results().into_iter().map(zeros).collect()
    }

    /// Lowers the ops of an old block, and returns the old values that it yields.
    pub fn block(&self, block: Block, arguments: &[Value]) -> Vec<Value> {
        self.values.borrow_mut().extend(block.arguments().into_iter().zip(arguments.iter().copied()));
        let mut ops = block.ops();
        let terminator = ops.pop().expect("a block ends with a terminator");
        for op in ops {
            let results = self.b.located(op.location().named(op.name()), || self.op(op));
            self.values.borrow_mut().extend(op.results().into_iter().zip(results));
        }
        terminator.operands()
    }

    /// Lowers an old block to the tensors that it yields.
    pub fn tensor_block(&self, block: Block, arguments: &[Value]) -> Vec<Value> {
        self.block(block, arguments).into_iter().map(|value| self.tensor(value)).collect()
    }

    /// Lowers an old block that takes and yields tensors of rank 0, on scalars.
    pub fn scalar_block(&self, block: Block, arguments: &[Value]) -> Vec<Value> {
        let outer = self.in_scalar_region.replace(true);
        let results = self.read_all(&self.block(block, arguments), &[]);
        self.in_scalar_region.set(outer);
        results
    }

    fn op(&self, op: Op) -> Vec<Value> {
        let name = op.name().strip_prefix("stablehlo.").unwrap_or(op.name());
        match name {
            "while" | "if" | "case" => return control::lower(self, op),
            "optimization_barrier" => return op.operands().iter().map(|old| self.values.borrow()[old]).collect(),
            "metalx.host_call" | "metalx.seed" => return self.effect(op),
            _ if op.results().iter().all(|result| result.ty().is_tensor() && result.ty().count() == 0) => {
                return self.zeros(op);
            }
            _ => {}
        }
        let result = match name {
            "constant" | "arith.constant" => return self.constant(op),
            "reduce" => return reduction::reduce(self, op),
            "reduce_window" => return window::reduce_window(self, op),
            "scatter" => return indexing::scatter(self, op),
            "sort" => return reduction::sort(self, op),
            "select_and_scatter" => window::select_and_scatter(self, op),
            "dot_general" => contraction::dot_general(self, op),
            "convolution" => contraction::convolution(self, op),
            "dynamic_update_slice" => indexing::dynamic_update_slice(self, op),
            "concatenate" => layout::concatenate(self, op),
            "map" => self.map(op),
            _ => {
                let shape = op.result(0).shape();
                let Some(element) = element_function(op, name) else {
                    return self.refuse(op, "is not an op that metalx can lower; run the normalize stage first");
                };
                if shape.is_empty() && self.is_in_scalar_region() {
                    element(self, op, &[])
                } else {
                    self.b.map(&shape, |index| element(self, op, index))
                }
            }
        };
        vec![result]
    }

    fn map(&self, op: Op) -> Value {
        let element = |index: &[Expr]| self.scalar_block(op.body(0), &self.read_all(&op.operands(), index))[0];
        self.finish(self.b.map(&op.result(0).shape(), element).op().expect("a map"))[0]
    }

    fn constant(&self, op: Op) -> Vec<Value> {
        let (b, ty) = (&self.b, op.result(0).ty());
        let value = op.attr("value").expect("a constant has a value");
        if value.element_bytes(0).is_none() {
            return self.refuse(op, "has no data: it was elided when the program was printed");
        }
        let first = || b.constant_element(value, 0).expect("it has data");
        if ty.shape().is_empty() && self.is_in_scalar_region() {
            return vec![first()];
        }
        if value.is_splat() || ty.count() == 1 {
            return vec![b.map(&ty.shape(), |_| first())];
        }
        let signless = || Attr::elements(ty.signless(), &value.all_bytes().expect("it has data"));
        vec![b.constant(if ty.element().is_unsigned() { signless() } else { value })]
    }

    fn effect(&self, op: Op) -> Vec<Value> {
        if self.is_in_scalar_region() {
            return self.refuse(op, "has an effect, so it cannot be in the body of a reduction, a scatter or a sort");
        }
        let operands: Vec<Value> = op.operands().into_iter().map(|old| self.tensor(old)).collect();
        let types: Vec<Type> = op.result_types().into_iter().map(Type::signless).collect();
        self.b.op(op.name()).operands(&operands).attrs(op.attrs()).results(&types).build().results()
    }

    /// Finishes a loop-level op: no other may be left inside it.
    pub fn finish(&self, op: Op) -> Vec<Value> {
        if !self.is_in_scalar_region() {
            nested::dissolve(op);
        }
        op.results()
    }
}

type ElementFunction = fn(&Lowering, Op, &[Expr]) -> Value;

/// For an op that becomes a plain `map`, its element at an index.
fn element_function(op: Op, name: &str) -> Option<ElementFunction> {
    Some(match name {
        "iota" => layout::iota,
        "broadcast_in_dim" => layout::broadcast_in_dim,
        "reshape" => layout::reshape,
        "transpose" => layout::transpose,
        "slice" => layout::slice,
        "reverse" => layout::reverse,
        "pad" => layout::pad,
        "gather" => indexing::gather,
        "dynamic_slice" => indexing::dynamic_slice,
        "bitcast_convert" if layout::regroups_bits(op) => layout::regroup_bits,
        _ if scalar::is_elementwise(op) => elementwise,
        _ => return None,
    })
}

/// An operand of rank 0, as `select` and `clamp` allow, serves every element.
fn elementwise(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    let read = |operand: Value| cx.read(operand, &index[..operand.shape().len()]);
    scalar::elementwise(&cx.b, op, &op.operands().into_iter().map(read).collect::<Vec<_>>())
}
