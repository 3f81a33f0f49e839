//! Makes the module one function, `main`, by putting the body of each callee in place of its call.
//!
//! A `composite` is a call of its decomposition, unless it names an op for which this stage has something better.

use metalx_dialect::ops::{annotations, chlo, func, stablehlo};
use metalx_dialect::{Builder, Error, Op, Pass, Result, types};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dsl::{self, Tensor};
use super::rewrite::{Functions, called_computation, functions, splice};

pub const PASS: Pass = Pass { name: "metalx-inline", summary: "Inline calls and composites into main", run };

/// The most ops that a program may have once its calls are inlined.
const MOST_OPS: u64 = 2_000_000;
/// The longest chain of calls.
const DEEPEST_CALLS: usize = 500;
/// The deepest nesting of regions once calls are inlined.
const DEEPEST_REGIONS: usize = 100;

fn run(module: Op) -> Result {
    let functions = functions(module);
    let main = entry_point(module, &functions)?;
    module.find(stablehlo::Composite::is).into_iter().filter_map(stablehlo::Composite::cast).for_each(recognise);

    // A custom call's comparator or combiner stays a function, until the pass that expands the call has used it.
    let mut measure = Measure { functions: &functions, extents: Default::default() };
    let (mut kept, mut unvisited) = (FxHashSet::from_iter([*main]), vec![main]);
    while let Some(function) = unvisited.pop() {
        measure.function(function, *function, 0)?;
        let mut pending: Vec<Op> = function.find(|op| callee(op).is_some()).into_iter().rev().collect();
        while let Some(op) = pending.pop() {
            if let Some(name) = callee(op) {
                pending.extend(inline(op, *functions[&name]).into_iter().rev());
            }
        }
        let named =
            function.find(stablehlo::CustomCall::is).into_iter().filter_map(|op| called_computation(op, &functions));
        unvisited.extend(named.filter(|&function| kept.insert(*function)));
    }
    module.body(0).ops().into_iter().filter(|op| func::Func::is(*op) && !kept.contains(op)).for_each(Op::erase);
    main.set_sym_name("main");
    // Upstream's symbol-dce would remove a private one.
    if !is_public(main) {
        main.remove_sym_visibility();
    }
    Ok(())
}

fn is_public(function: func::Func) -> bool {
    function.sym_visibility().is_none_or(|visibility| visibility == "public")
}

/// The function named `main`, or else the only public one.
fn entry_point(module: Op, functions: &Functions) -> Result<func::Func> {
    let public: Vec<&func::Func> = functions.values().filter(|function| is_public(**function)).collect();
    match (functions.get("main"), &public[..]) {
        (Some(&function), _) | (None, &[&function]) => Ok(function),
        _ => Err(Error::at(
            module,
            format!("has no function named 'main', and {} public ones: name the one to compile 'main'", public.len()),
        )),
    }
}

/// The name of the function that `op` calls.
pub fn callee(op: Op) -> Option<String> {
    func::Call::cast(op).map(|call| call.callee()).or_else(|| Some(stablehlo::Composite::cast(op)?.decomposition()))
}

/// Turns a composite back into the CHLO op that it stands for, where that is faster than its decomposition.
fn recognise(composite: stablehlo::Composite) {
    if composite.name() == chlo::RaggedDot::NAME {
        return super::ragged_composite::recognise(composite);
    }
    let (b, results) = (Builder::before(*composite), composite.result_types());
    let [operand] = composite.inputs()[..] else { return };
    let k = composite.composite_attributes().and_then(|attributes| annotations::K.entry(attributes).ok()?);
    let native = match (composite.name().as_str(), k) {
        (name @ (chlo::Erf::NAME | chlo::Erfc::NAME), _)
            if operand.element().is_float() && results == [operand.ty()] =>
        {
            b.op(name).operands(&[operand]).results(&results).build()
        }
        (chlo::TopK::NAME, Some(k)) if super::top_k::result_types(Tensor(operand), k).as_ref() == Some(&results) => {
            chlo::TopK::build(&b, operand, k).results(&results).op()
        }
        _ => return,
    };
    composite.replace_with(&native.results());
}

/// Replaces a call with a copy of the function's body, and gives the ops of that copy.
fn inline(call: Op, function: Op) -> Vec<Op> {
    let copy = function.duplicate();
    let mut ops = copy.walk();
    ops.iter().for_each(|op| op.set_location(op.location().called_from(call.location())));
    ops.pop();
    let results = dsl::before(call, || splice(copy.body(0), &dsl::tensors(&call.operands())));
    call.replace_with(&dsl::values(&results));
    copy.erase();
    ops
}

/// How large some code is once its calls are inlined.
#[derive(Clone, Copy, Default)]
struct Extent {
    ops: u64,
    calls: usize,
    regions: usize,
}

/// Checks the calls that `main` reaches before anything is copied.
struct Measure<'a> {
    functions: &'a Functions,
    /// `None` while a function is being measured.
    extents: FxHashMap<func::Func, Option<Extent>>,
}

impl Measure<'_> {
    /// The extent of a function that `call` reaches through `depth` calls.
    fn function(&mut self, function: func::Func, call: Op, depth: usize) -> Result<Extent> {
        let name = function.sym_name();
        let too_deep =
            || Error::at(call, format!("is in a chain of more than {DEEPEST_CALLS} calls, which is the limit"));
        match self.extents.get(&function) {
            Some(Some(extent)) if depth + extent.calls > DEEPEST_CALLS => return Err(too_deep()),
            Some(Some(extent)) => return Ok(*extent),
            Some(None) => {
                return Err(Error::at(call, format!("calls '{name}' recursively: write a while loop instead")));
            }
            None if depth > DEEPEST_CALLS => return Err(too_deep()),
            None if function.blocks().len() != 1 => {
                return Err(Error::at(call, format!("needs '{name}' to have a body of exactly one block")));
            }
            None => self.extents.insert(function, None),
        };
        let mut extent = Extent::default();
        let mut pending = vec![(function.op().body(0), 0)];
        while let Some((block, regions)) = pending.pop() {
            for op in block.ops() {
                let inner = self.called_by(op, depth)?;
                extent.ops += 1 + inner.ops;
                extent.calls = extent.calls.max(inner.calls);
                extent.regions = extent.regions.max(regions + inner.regions);
                check(op, extent)?;
                pending.extend(op.blocks().into_iter().map(|block| (block, regions + 1)));
            }
        }
        self.extents.insert(function, Some(extent));
        Ok(extent)
    }

    /// The extent of what `op` calls, if anything.
    fn called_by(&mut self, op: Op, depth: usize) -> Result<Extent> {
        let Some(name) = callee(op) else { return Ok(Extent::default()) };
        let missing = || Error::at(op, format!("calls '{name}', which the module does not define"));
        let function = *self.functions.get(&name).ok_or_else(missing)?;
        let extent = self.function(function, op, depth + 1)?;
        let body = function.op().body(0);
        if types(&body.arguments()) != types(&op.operands()) || types(&body.yielded()) != op.result_types() {
            return Err(Error::at(op, format!("does not have the types of '{name}', which it calls")));
        }
        Ok(Extent { calls: extent.calls + 1, ..extent })
    }
}

fn check(op: Op, extent: Extent) -> Result {
    if extent.ops > MOST_OPS {
        let advice = "use a loop for repeated work";
        Err(Error::at(
            op,
            format!("takes the program past the limit of {MOST_OPS} ops once calls are inlined: {advice}"),
        ))
    } else if extent.regions > DEEPEST_REGIONS {
        Err(Error::at(op, format!("nests regions more than {DEEPEST_REGIONS} deep, which is the limit")))
    } else {
        Ok(())
    }
}
