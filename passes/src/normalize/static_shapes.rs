//! Replaces ops that take shapes as operands with their static forms, where those operands are constant.
//!
//! A size that this makes known is passed on through elementwise ops to the results of `main`.

use metalx_dialect::{Attr, Op, Pass, Result, Type, types};

use super::dsl::{self, Tensor};
use super::legality::is_elementwise;
use super::rewrite::{Expansion, kind, refuse, replace, require};
use super::shape_arithmetic::Known;
use crate::analysis::main_function;

pub const PASS: Pass =
    Pass { name: "metalx-static-shapes", summary: "Make ops with constant shape operands static", run };

/// Each op, with the position of its first operand that must be constant. All later ones must be too.
const DYNAMIC: &[(&str, usize)] = &[
    ("stablehlo.dynamic_broadcast_in_dim", 1),
    ("stablehlo.dynamic_conv", 2),
    ("stablehlo.dynamic_gather", 2),
    ("stablehlo.dynamic_iota", 0),
    ("stablehlo.dynamic_pad", 2),
    ("stablehlo.dynamic_reshape", 1),
    ("stablehlo.get_dimension_size", 1),
    ("stablehlo.real_dynamic_slice", 1),
    ("stablehlo.set_dimension_size", 1),
];

fn first_shape_operand(op: Op) -> Option<usize> {
    DYNAMIC.iter().find(|entry| op.is(entry.0)).map(|entry| entry.1)
}

fn run(module: Op) -> Result {
    let main = main_function(module)?;
    if main.find(|op| first_shape_operand(op).is_some() || kind(op) == "shape_assertion").is_empty() {
        return Ok(());
    }
    let mut known = Known::default();
    for op in main.walk() {
        let has_static_operands = op.operands().iter().all(|value| value.ty().is_static());
        match first_shape_operand(op) {
            Some(first) if has_static_operands => make_static(op, first, &mut known),
            None if kind(op) == "shape_assertion" => check_assertion(op, &known),
            None if has_static_operands && is_elementwise(op) && !op.is("stablehlo.bitcast_convert") => {
                let shape = op.operands().iter().map(|value| value.shape()).max_by_key(Vec::len).unwrap_or_default();
                refine(op, Type::tensor(&shape, op.result(0).element()));
                known.visit(op);
            }
            _ => known.visit(op),
        }
    }
    let body = main.body(0);
    main.set_attr("function_type", Attr::of_type(Type::function(&types(&body.arguments()), &types(&body.yielded()))));
    Ok(())
}

/// Gives the result of `op` a static type, if its own leaves sizes open and agrees on the others.
fn refine(op: Op, ty: Type) {
    let (result, shape) = (op.result(0), ty.shape());
    let agrees = result.shape().iter().zip(&shape).all(|(&own, &size)| own < 0 || own == size);
    let has_rank = result.shape().is_empty() || result.shape().len() == shape.len();
    if !result.ty().is_static() && agrees && has_rank && result.element() == ty.element() {
        result.set_type(ty);
    }
}

fn check_assertion(op: Op, known: &Known) {
    match op.operands().first().and_then(|&condition| known.get(condition)) {
        Some([1]) if op.results().is_empty() => op.erase(),
        Some(_) => refuse(op, &format!("fails: {}", op.string("error_message"))),
        None => refuse(op, "depends on a shape that is not constant: compile for fixed shapes"),
    }
}

fn make_static(op: Op, first: usize, known: &mut Known) {
    let operands = op.operands();
    let (data, shapes) = operands.split_at(first);
    let lists: Option<Vec<&[i64]>> = shapes.iter().map(|&value| known.get(value)).collect();
    let expansion = dsl::before(op, || match lists {
        Some(lists) => static_form(op, &dsl::tensors(data), &lists),
        None if op.is("stablehlo.real_dynamic_slice") => sliding_slice(op, known),
        None => Err("has a dynamic shape, since its sizes are not constants: compile for fixed shapes".to_owned()),
    });
    if let Ok(results) = &expansion {
        refine(op, results[0].ty());
        results[0].0.op().into_iter().for_each(|new| known.visit(new));
    }
    replace(op, expansion);
}

fn static_form(op: Op, data: &[Tensor], lists: &[&[i64]]) -> Expansion {
    let result = op.result(0).ty();
    let invalid = format!("has the constant operands {lists:?}, which do not fit its types");
    let valid_shape = |shape: &[i64]| require(shape.iter().all(|&size| size >= 0), &invalid);
    let one_for_each_axis = || require(lists.iter().all(|list| list.len() == data[0].shape().len()), &invalid);
    let same_op = |name: &str, attribute: &str, value: Attr| {
        let attributes = op.attrs().entries().into_iter().filter(|entry| entry.0 != attribute);
        dsl::make(name, data, &attributes.chain([(attribute, value)]).collect::<Vec<_>>(), result)
    };
    Ok(vec![match op.name().trim_start_matches("stablehlo.") {
        "get_dimension_size" => {
            let size = data[0].size(op.int("dimension"));
            require(i32::try_from(size).is_ok(), &format!("cannot give the size {size} as an i32"))?;
            dsl::fill(result, size)
        }
        "set_dimension_size" => {
            let (axis, size) = (op.int("dimension"), lists[0][0]);
            require((0..=data[0].size(axis)).contains(&size), &invalid)?;
            if result == data[0].ty() { data[0] } else { data[0].slice(axis, 0..size) }
        }
        "dynamic_iota" => {
            valid_shape(lists[0])?;
            dsl::iota(lists[0], op.int("iota_dimension"), result.element())
        }
        "dynamic_reshape" => {
            valid_shape(lists[0])?;
            require(Type::tensor(lists[0], result.element()).count() == data[0].ty().count(), &invalid)?;
            data[0].reshape(lists[0])
        }
        "dynamic_broadcast_in_dim" => {
            valid_shape(lists[0])?;
            let axes = op.ints("broadcast_dimensions");
            let fits = |(size, &axis): (i64, &i64)| size == 1 || lists[0].get(axis as usize) == Some(&size);
            require(data[0].shape().into_iter().zip(&axes).all(fits), &invalid)?;
            data[0].broadcast_in(lists[0], &axes)
        }
        "real_dynamic_slice" => {
            one_for_each_axis()?;
            let fits = |(axis, size): (usize, i64)| {
                0 <= lists[0][axis] && lists[0][axis] <= lists[1][axis] && lists[1][axis] <= size && lists[2][axis] > 0
            };
            require(data[0].shape().into_iter().enumerate().all(fits), &invalid)?;
            data[0].slice_all(lists[0], lists[1], lists[2])
        }
        "dynamic_pad" => {
            one_for_each_axis()?;
            valid_shape(lists[2])?;
            let padded = |(axis, size): (usize, i64)| {
                let gaps = (size - 1).max(0).checked_mul(lists[2][axis])?;
                [lists[0][axis], lists[1][axis], gaps].into_iter().try_fold(size, i64::checked_add)
            };
            let shape: Vec<i64> =
                data[0].shape().into_iter().enumerate().map(padded).collect::<Option<_>>().ok_or(&invalid)?;
            valid_shape(&shape)?;
            data[0].pad_all(data[1], [lists[0], lists[1], lists[2]], &shape)
        }
        "dynamic_gather" => same_op("stablehlo.gather", "slice_sizes", Attr::ints(lists[0])),
        _ => {
            let bytes: Vec<u8> = lists[0].iter().flat_map(|amount| amount.to_le_bytes()).collect();
            let padding = Attr::elements(Type::tensor(&op.operand(2).shape(), Type::int(64)), &bytes);
            same_op("stablehlo.convolution", "padding", padding)
        }
    }])
}

/// A slice with unit strides whose start is data, but whose type gives its size.
fn sliding_slice(op: Op, known: &Known) -> Expansion {
    let (operand, starts, result) = (Tensor(op.operand(0)), Tensor(op.operand(1)), op.result(0).ty());
    let unit_strides = known.get(op.operand(3)).is_some_and(|strides| strides.iter().all(|&stride| stride == 1));
    require(unit_strides && result.is_static(), "has a dynamic shape or strides: compile for fixed shapes")?;
    let starts = (0..operand.rank()).map(|axis| starts.at(0, axis).reshape(&[]));
    let operands: Vec<Tensor> = [operand].into_iter().chain(starts).collect();
    Ok(vec![dsl::make("stablehlo.dynamic_slice", &operands, &[("slice_sizes", Attr::ints(&result.shape()))], result)])
}
