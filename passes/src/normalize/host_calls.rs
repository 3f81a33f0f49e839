//! Turns everything that the application answers into `metalx.host_call`.
//!
//! | From | Target | Configuration |
//! |---|---|---|
//! | `check.*`, as an op or a custom call, on the actual and the expected value | Its name, less `_const` | Its numbers and any `probe_id`, as JSON |
//! | `interpreter.probe`, `print` and `enqueue` | Its name | Its `probe_id`, as JSON |
//! | A custom call to `metalx.host.*` | Its target | Its `backend_config` |
//! | `send`, `recv`, `infeed`, `outfeed` | Its name | Its channel or configuration string, as JSON |

use metalx_dialect::ops::{self, FromAttr, Reading, annotations, check, interpreter, stablehlo};
use metalx_dialect::{Attr, Op, Pass, Result, Type, types};
use serde_json::{Map, json};

use super::dsl::{self, Tensor};
use super::interpreter::ENQUEUE;
use super::legality::type_problem;
use super::rewrite::{Expansion, Rule, kind, require, rewrite_by};
use super::tuples::{check_sizes, pack, tensor_types, unpack};

pub const PASS: Pass =
    Pass { name: "metalx-form-host-calls", summary: "Turn checks, callbacks and transfers into host calls", run };

/// How the targets of custom calls start: those that check a value, and those that the application answers.
const CHECK_PREFIX: &str = "check.";
const CALLBACK_PREFIX: &str = "metalx.host.";
/// The one check that stops nothing, and gives a boolean instead.
const ARE_EQUAL: &str = "check.eq";

fn run(module: Op) -> Result {
    check_sizes(module)?;
    rewrite_by(module, rule)
}

pub fn rule(op: Op) -> Option<Rule> {
    Some(match &*kind(op) {
        stablehlo::Send::NAME | stablehlo::Recv::NAME | stablehlo::Infeed::NAME | stablehlo::Outfeed::NAME => transfer,
        interpreter::Probe::NAME | interpreter::Print::NAME | ENQUEUE => record,
        ARE_EQUAL => are_equal,
        kind if kind.starts_with(CHECK_PREFIX) => check,
        kind if kind.starts_with(CALLBACK_PREFIX) => callback,
        _ => return None,
    })
}

fn check(op: Op, operands: &[Tensor]) -> Expansion {
    let (target, expected) = match check::AnyOp::cast(op) {
        Some(check::AnyOp::ExpectEqConst(op)) => (check::ExpectEq::NAME.into(), Some(op.value())),
        Some(check::AnyOp::ExpectAlmostEqConst(op)) => (check::ExpectAlmostEq::NAME.into(), Some(op.value())),
        _ => (kind(op), None),
    };
    let operands: Vec<Tensor> = operands.iter().copied().chain(expected.map(dsl::constant)).collect();
    let mut config = probe_id(op)?;
    require(operands.len() + config.len() == 2, "must have an actual and an expected value")?;

    // The host gets every number among the settings. What a custom call declares itself is no setting.
    let call = stablehlo::CustomCall::cast(op);
    let nested = [call.and_then(|call| call.backend_config()), annotations::BACKEND_CONFIG.read(op)?];
    if let Some(call) = call {
        call.remove_api_version();
        call.remove_has_side_effect();
    }
    for (name, value) in nested.into_iter().flatten().chain([op.attrs()]).flat_map(Attr::entries) {
        let number = value.as_float().map(|real| json!(real)).or(value.as_int().map(|integer| json!(integer)));
        config.extend(number.map(|number| (name.to_string(), number)));
    }
    host_call(&target, &json!(config).to_string(), &operands, &op.result_types())
}

/// The device answers this one itself. As in the other checks, any NaN equals any other.
fn are_equal(_: Op, operands: &[Tensor]) -> Expansion {
    let &[x, y] = operands else { return Err("must have two operands".to_owned()) };
    require(x.ty() == y.ty() && type_problem(x.ty()).is_none(), "needs two plain static tensors of one type")?;
    let differ = x.differs(y) & !(x.is_nan() & y.is_nan());
    Ok(vec![!differ.any(&Vec::from_iter(0..x.rank()))])
}

fn probe_id(op: Op) -> Reading<Map<String, serde_json::Value>> {
    let key = annotations::PROBE_ID;
    Ok(key.read(op)?.map(|id| (key.name().to_owned(), json!(id))).into_iter().collect())
}

/// Shows the operands to the host. A probe's result is its operand.
fn record(op: Op, operands: &[Tensor]) -> Expansion {
    host_call(&kind(op), &json!(probe_id(op)?).to_string(), operands, &[])?;
    Ok(operands.iter().copied().take(op.result_count()).collect())
}

fn callback(op: Op, operands: &[Tensor]) -> Expansion {
    let config = stablehlo::CustomCall::cast(op).and_then(|call| call.backend_config()).map(String::from_attr);
    let config = config.transpose().map_err(|_| "must have a UTF-8 string as its backend_config")?;
    host_call(&kind(op), &config.unwrap_or_default(), operands, &op.result_types())
}

fn transfer(op: Op, operands: &[Tensor]) -> Expansion {
    let config = if let Some(message) = stablehlo::Message::cast(op) {
        let is_to_host = message.is_host_transfer() == Some(true);
        require(is_to_host, "is a transfer between devices, and metalx runs on one device")?;
        json!({ "channel": message.channel_handle().handle })
    } else {
        let of_infeed = stablehlo::Infeed::cast(op).and_then(|op| op.infeed_config());
        json!({ "config": of_infeed.or_else(|| stablehlo::Outfeed::cast(op)?.outfeed_config()).unwrap_or_default() })
    };
    host_call(op.name(), &config.to_string(), operands, &op.result_types())
}

/// A call that takes the tensors in `operands`, and gives those in values of the types `given`.
fn host_call(target: &str, config: &str, operands: &[Tensor], given: &[Type]) -> Expansion {
    let b = dsl::builder();
    let (inputs, results) = (unpack(&b, &dsl::values(operands)), tensor_types(given));
    // Later passes may yet give the operands their sizes and plain types. Nothing can do that for a result.
    if let Some(problem) = results.iter().find_map(|&ty| type_problem(ty)) {
        return Err(problem);
    }
    let signature = Type::function(&types(&inputs), &results);
    let call = ops::HostCall::build(&b, target, config, signature, &inputs, &[]).results(&results);
    Ok(dsl::tensors(&pack(&b, given, &mut call.results().into_iter())))
}
