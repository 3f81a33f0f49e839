//! Replaces each tuple with the tensors in it, and drops tokens: ops with effects stay in program order without them.
//!
//! At the boundary of `main` a token becomes a `tensor<0xi1>`, which is how PJRT passes one.

use metalx_dialect::ops::{annotations, func, stablehlo};
use metalx_dialect::{Attr, Block, Builder, Error, Op, Pass, Result, Type, Value, types};
use rustc_hash::FxHashSet;

use super::dsl;
use crate::analysis::main_function;
use crate::rewrite::edit_entries;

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
        |op: Op| matches!(op.name(), stablehlo::Tuple::NAME | stablehlo::AfterAll::NAME | stablehlo::CreateToken::NAME);
    let leftovers = main.find(is_leftover).into_iter().rev();
    leftovers.filter(|op| !op.result(0).is_used()).for_each(Op::erase);
    Ok(())
}

pub fn is_token(ty: Type) -> bool {
    !ty.is_tensor() && !ty.is_tuple() && ty.to_string() == "!stablehlo.token"
}

pub fn is_compound(ty: Type) -> bool {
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
    let member = |(index, ty): (i64, Type)| stablehlo::GetTupleElement::build(b, value, index).value(ty);
    let members = match stablehlo::Tuple::defining(value) {
        Some(tuple) => tuple.operands(),
        None => (0..).zip(value.ty().members()).map(member).collect(),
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
            stablehlo::Tuple::build(b, &pack(b, &ty.members(), tensors)).value(ty)
        } else if is_token(ty) {
            stablehlo::AfterAll::build(b, &[]).value(ty)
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
        _ if let Some(get) = stablehlo::GetTupleElement::cast(op) => {
            if let Some(tuple) = stablehlo::Tuple::defining(get.operand()) {
                op.replace_with(&[tuple.operand(get.index() as usize)]);
            }
        }
        stablehlo::Return::NAME => op.set_operands(&unpack(&b, &op.operands())),
        func::Return::NAME => op.set_operands(&at_boundary(op)),
        stablehlo::While::NAME
        | stablehlo::If::NAME
        | stablehlo::Case::NAME
        | stablehlo::OptimizationBarrier::NAME
        | stablehlo::CustomCall::NAME => {
            for block in op.blocks() {
                replace_arguments(block, &tensor_types(&types(&block.arguments())), |_| true);
            }
            if let Some(call) = stablehlo::CustomCall::cast(op) {
                call.remove_operand_layouts();
                call.remove_result_layouts();
                call.remove_output_operand_aliases();
            }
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
    let main = func::Func::cast(main).expect("main is a function");
    main.set_function_type(Type::function(&boundary(&inputs), &boundary(&results)));

    let mut first_leaves = vec![0];
    for &ty in &results {
        first_leaves.push(first_leaves[first_leaves.len() - 1] + leaf_types(ty).len() as i64);
    }
    // Each leaf of a tuple may be donated with it, but cannot have the tuple's other attributes.
    let for_leaves = |ty: Type, name: &str, value: Attr| {
        if name == annotations::ALIASING_OUTPUT.name() && !ty.is_tuple() {
            let position = value.as_int().and_then(|result| first_leaves.get(result as usize));
            return Some(position.map_or(value, |&position| Attr::from_bits(value.ty(), position as u64)));
        }
        (!ty.is_tuple() || name == annotations::BUFFER_DONOR.name()).then_some(value)
    };
    let spread = |types: &[Type], dictionaries: Vec<Attr>| -> Vec<Attr> {
        let each =
            |(&ty, all)| vec![edit_entries(all, |name, value| for_leaves(ty, name, value)); leaf_types(ty).len()];
        types.iter().zip(dictionaries).flat_map(each).collect()
    };
    main.arg_attrs().into_iter().for_each(|list| main.set_arg_attrs(&spread(&inputs, list)));
    main.res_attrs().into_iter().for_each(|list| main.set_res_attrs(&spread(&results, list)));
}
