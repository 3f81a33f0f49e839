//! Replaces each tuple with the tensors in it, and drops tokens: ops with effects stay in program order without them.
//!
//! At the boundary of `main` a token becomes a `tensor<0xi1>`, which is how PJRT passes one.

use metalx_dialect::{Attr, Block, Builder, Error, Op, Pass, Result, Type, Value, types};
use rustc_hash::FxHashSet;

use super::dsl;
use crate::analysis::main_function;

pub const PASS: Pass = Pass { name: "metalx-flatten-tuples", summary: "Flatten tuples and drop tokens", run };

/// The most members that a tuple may have, at all depths together.
const MOST_MEMBERS: usize = 100_000;
/// The deepest nesting of tuples.
const DEEPEST: usize = 100;

fn run(module: Op) -> Result {
    let main = main_function(module)?;
    check_sizes(main)?;
    flatten_signature(main);
    main.find(|op| op.operands().iter().chain(&op.results()).any(|value| is_compound(value.ty())))
        .into_iter()
        .for_each(flatten);
    let is_leftover =
        |op: Op| matches!(op.name(), "stablehlo.tuple" | "stablehlo.after_all" | "stablehlo.create_token");
    let leftovers = main.find(is_leftover).into_iter().rev();
    leftovers.filter(|op| !op.result(0).is_used()).for_each(Op::erase);
    Ok(())
}

fn is_token(ty: Type) -> bool {
    !ty.is_tensor() && !ty.is_tuple() && ty.to_string() == "!stablehlo.token"
}

fn is_compound(ty: Type) -> bool {
    ty.is_tuple() || is_token(ty)
}

/// Refuses tuple types past the limits. With type aliases, a short text can name an enormous one.
pub fn check_sizes(function: Op) -> Result {
    let mut seen = FxHashSet::default();
    let tuples = |op: Op| {
        let values = op.blocks().into_iter().flat_map(Block::arguments).chain(op.results());
        values.map(Value::ty).filter(|ty| ty.is_tuple())
    };
    for op in std::iter::once(function).chain(function.find(|op| tuples(op).next().is_some())) {
        for ty in tuples(op).filter(|&ty| seen.insert(ty)) {
            let (mut pending, mut members) = (vec![(ty, 1)], 0);
            while let Some((tuple, depth)) = pending.pop() {
                members += tuple.members().len();
                if members > MOST_MEMBERS || depth > DEEPEST {
                    let limit = format!("{MOST_MEMBERS} members nested {DEEPEST} deep");
                    return Err(Error::at(op, format!("has a tuple past the limit of {limit}")));
                }
                pending.extend(tuple.members().into_iter().filter(|ty| ty.is_tuple()).map(|ty| (ty, depth + 1)));
            }
        }
    }
    Ok(())
}

/// The tensor and token types in `ty`, in order.
fn leaf_types(ty: Type) -> Vec<Type> {
    if ty.is_tuple() { ty.members().into_iter().flat_map(leaf_types).collect() } else { vec![ty] }
}

/// The tensor types in `types`, in order.
pub fn tensor_types(types: &[Type]) -> Vec<Type> {
    types.iter().flat_map(|&ty| leaf_types(ty)).filter(|&ty| !is_token(ty)).collect()
}

/// The tensors and tokens in `value`, in order.
fn leaves(b: &Builder, value: Value) -> Vec<Value> {
    if !value.ty().is_tuple() {
        return vec![value];
    }
    let member = |(index, ty): (usize, Type)| {
        let index = Attr::from_bits(Type::int(32), index as u64);
        b.op("stablehlo.get_tuple_element").operands(&[value]).attr("index", index).value(ty)
    };
    let members = match value.defined_by("stablehlo.tuple") {
        Some(tuple) => tuple.operands(),
        None => value.ty().members().into_iter().enumerate().map(member).collect(),
    };
    members.into_iter().flat_map(|member| leaves(b, member)).collect()
}

/// The tensors in `values`, in order.
pub fn unpack(b: &Builder, values: &[Value]) -> Vec<Value> {
    values.iter().flat_map(|&value| leaves(b, value)).filter(|leaf| !is_token(leaf.ty())).collect()
}

/// Values of the given types, made of `tensors` and new tokens.
pub fn pack(b: &Builder, types: &[Type], tensors: &mut dyn Iterator<Item = Value>) -> Vec<Value> {
    let pack_one = |&ty: &Type| {
        if ty.is_tuple() {
            b.op("stablehlo.tuple").operands(&pack(b, &ty.members(), tensors)).value(ty)
        } else if is_token(ty) {
            b.op("stablehlo.after_all").value(ty)
        } else {
            tensors.next().expect("there is a tensor for each leaf")
        }
    };
    types.iter().map(pack_one).collect()
}

/// Rewrites an op that has a tuple or token. Those before it were rewritten, so `stablehlo.tuple` makes its tuples.
fn flatten(op: Op) {
    let b = Builder::before(op);
    match op.name() {
        "stablehlo.get_tuple_element" => {
            if let Some(tuple) = op.operand(0).defined_by("stablehlo.tuple") {
                op.replace_with(&[tuple.operand(op.int("index") as usize)]);
            }
        }
        "stablehlo.return" => op.set_operands(&unpack(&b, &op.operands())),
        "func.return" => op.set_operands(&at_boundary(op)),
        "stablehlo.while"
        | "stablehlo.if"
        | "stablehlo.case"
        | "stablehlo.optimization_barrier"
        | "stablehlo.custom_call" => {
            for block in op.blocks() {
                replace_arguments(block, &tensor_types(&types(&block.arguments())), |_| true);
            }
            op.remove_attr("operand_layouts");
            op.remove_attr("result_layouts");
            op.remove_attr("output_operand_aliases");
            let flat = b.op(op.name()).operands(&unpack(&b, &op.operands())).attrs(op.attrs()).regions(op.blocks());
            let flat = flat.results(&tensor_types(&op.result_types())).build();
            op.replace_with(&pack(&b, &op.result_types(), &mut flat.results().into_iter()));
        }
        _ => {}
    }
}

/// Gives `block` arguments of the types `new`. Those at the positions that `holds_data` picks make up the old ones.
fn replace_arguments(block: Block, new: &[Type], holds_data: impl Fn(usize) -> bool) {
    let old = block.arguments();
    if !old.iter().any(|argument| is_compound(argument.ty())) {
        return;
    }
    let b = Builder::before(block.first().expect("the block has a terminator"));
    let new: Vec<Value> = new.iter().map(|&ty| block.add_argument(ty, b.location())).collect();
    let mut data = new.into_iter().enumerate().filter(|&(position, _)| holds_data(position)).map(|(_, value)| value);
    old.iter().zip(pack(&b, &types(&old), &mut data)).for_each(|(old, new)| old.replace_with(new));
    (0..old.len()).rev().for_each(|position| block.remove_argument(position));
}

fn boundary_type(leaf: Type) -> Type {
    if is_token(leaf) { Type::tensor(&[0], Type::bool()) } else { leaf }
}

/// What `main` returns in place of the operands of its terminator.
fn at_boundary(terminator: Op) -> Vec<Value> {
    dsl::before(terminator, || {
        let all = terminator.operands().into_iter().flat_map(|value| leaves(&dsl::builder(), value));
        all.map(|leaf| if is_token(leaf.ty()) { dsl::fill(boundary_type(leaf.ty()), 0).0 } else { leaf }).collect()
    })
}

fn flatten_signature(main: Op) {
    let (inputs, results) = (types(&main.body(0).arguments()), types(&main.body(0).yielded()));
    if !inputs.iter().chain(&results).any(|&ty| is_compound(ty)) {
        return;
    }
    let all_leaves = |types: &[Type]| types.iter().flat_map(|&ty| leaf_types(ty)).collect::<Vec<_>>();
    let boundary = |types: &[Type]| all_leaves(types).into_iter().map(boundary_type).collect::<Vec<_>>();
    let input_leaves = all_leaves(&inputs);
    replace_arguments(main.body(0), &boundary(&inputs), |position| !is_token(input_leaves[position]));
    main.set_attr("function_type", Attr::of_type(Type::function(&boundary(&inputs), &boundary(&results))));

    let mut first_leaves = vec![0];
    for &ty in &results {
        first_leaves.push(first_leaves[first_leaves.len() - 1] + leaf_types(ty).len() as i64);
    }
    let renumber = |(name, value): (&'static str, Attr)| match value.as_int().and_then(|i| first_leaves.get(i as usize))
    {
        Some(&position) if name == "tf.aliasing_output" => (name, Attr::from_bits(value.ty(), position as u64)),
        _ => (name, value),
    };
    for (name, types) in [("arg_attrs", &inputs), ("res_attrs", &results)] {
        let Some(dictionaries) = main.attr(name).and_then(Attr::as_array) else { continue };
        let spread = |(&ty, dictionary): (&Type, Attr)| {
            let kept = dictionary.entries().into_iter().filter(|entry| !ty.is_tuple() || entry.0 == "jax.buffer_donor");
            vec![Attr::dictionary(&kept.map(renumber).collect::<Vec<_>>()); leaf_types(ty).len()]
        };
        main.set_attr(name, Attr::array(types.iter().zip(dictionaries).flat_map(spread)));
    }
}
