//! Expands the three batch normalization ops into the arithmetic that defines them.

use metalx_dialect::ops::stablehlo;
use metalx_dialect::{Op, Pass, Result};

use super::dsl::{Axis, Tensor};
use super::rewrite::{Expansion, expand_each};

pub const PASS: Pass = Pass { name: "metalx-expand-batch-norm", summary: "Expand the batch_norm ops", run };

fn run(module: Op) -> Result {
    expand_each(module, batch_norm)
}

fn batch_norm(op: stablehlo::BatchNorm, operands: &[Tensor]) -> Expansion {
    let operands: Vec<Tensor> = operands.iter().map(|operand| operand.widened()).collect();
    let (x, scale, feature) = (operands[0], operands[1], op.feature_index() as Axis);
    let epsilon = op.epsilon();
    let others: Vec<Axis> = (0..x.rank()).filter(|&axis| axis != feature).collect();
    let count: f64 = others.iter().map(|&axis| x.size(axis) as f64).product();

    let spread = |per_feature: Tensor| per_feature.broadcast_in(&x.shape(), &[feature]);
    let deviation = |variance: Tensor| (variance + epsilon).sqrt();
    let standardized = |mean, variance| (x - spread(mean)) / spread(deviation(variance));
    let normalized = |offset, mean, variance| spread(scale) * standardized(mean, variance) + spread(offset);

    let results = match (op.name(), &operands[2..]) {
        (stablehlo::BatchNormInference::NAME, &[offset, mean, variance]) => vec![normalized(offset, mean, variance)],
        (stablehlo::BatchNormTraining::NAME, &[offset]) => {
            let mean = x.sum(&others) / count;
            let variance = (x - spread(mean)).abs_squared().sum(&others) / count;
            vec![normalized(offset, mean, variance), mean, variance]
        }
        (stablehlo::BatchNormGrad::NAME, &[mean, variance, gradient]) => {
            let z = standardized(mean, variance);
            let (of_scale, of_offset) = ((gradient * z).sum(&others), gradient.sum(&others));
            let centered = gradient - spread(of_offset / count) - z * spread(of_scale / count);
            vec![spread(scale / deviation(variance)) * centered, of_scale, of_offset]
        }
        _ => return Err("has the wrong number of operands".to_owned()),
    };
    Ok(results.into_iter().map(|result| result.convert(op.result(0).element())).collect())
}
