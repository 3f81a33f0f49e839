//! Times each tile of attention, and keeps the fastest.

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use metalx_compiler::Compiler;
use metalx_compiler::target::Target;
use metalx_runtime::Runtime;

use super::trial::Trial;

/// The queries and keys that a tile can have.
pub const TILES: [[i64; 2]; 4] = [[32, 32], [32, 64], [64, 32], [64, 64]];
/// The usual width of a head.
const CHANNELS: usize = 64;
/// The most keys. A longer sequence only repeats the same steps.
const MOST_KEYS: usize = 1024;
/// Every so many rows are checked. It is prime, so that the rows lie at every place in a tile.
const CHECKED_ROWS: usize = 97;
/// Far above the rounding of float32 in a weighted mean of numbers below 1, and far below the effect of one wrong key.
const TOLERANCE: f64 = 2e-5;

/// Each tile with its nanoseconds, or why it cannot be used here.
pub type Outcomes = Vec<([i64; 2], Result<f64>)>;

pub fn tune(runtime: &Runtime, target: &mut Target, bar: &ProgressBar) -> Result<Outcomes> {
    // Its two products then have a quarter of the work of the one that times the other tiles.
    let side = super::tiles::side(target);
    let keys = side.min(MOST_KEYS);
    let queries = (side.pow(3) / (8 * CHANNELS * keys)).next_multiple_of(128);
    let mut random = fastrand::Rng::with_seed(0);
    let inputs = [queries, keys, keys].map(|rows| (0..rows * CHANNELS).map(|_| random.f32() - 0.5).collect::<Vec<_>>());
    let bytes = inputs.each_ref().map(|input| input.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>());

    let time = |tile: [i64; 2]| {
        let mut trying = target.clone();
        [trying.attention_queries, trying.attention_keys] = tile;
        let compiler = Compiler { tiles: Some(""), ..Compiler::default() };
        let program = super::compile(runtime, compiler, &trying, &source(queries, keys))?;
        let trial = Trial::with_inputs(runtime, runtime.load(program)?, &bytes.each_ref().map(Vec::as_slice))?;
        check(&inputs, &trial.result()?)?;
        trial.best_kernel_nanos()
    };
    bar.set_message("attention");
    let mut outcomes: Outcomes = TILES.into_iter().map(|tile| (tile, time(tile))).inspect(|_| bar.inc(1)).collect();
    let nanos = |outcome: &Result<f64>| *outcome.as_ref().unwrap_or(&f64::INFINITY);
    outcomes.sort_by(|a, b| nanos(&a.1).total_cmp(&nanos(&b.1)));
    match &outcomes[0] {
        (best, Ok(_)) => [target.attention_queries, target.attention_keys] = *best,
        (_, Err(error)) => bail!("no tile works for attention: {error:#}"),
    }
    Ok(outcomes)
}

fn source(queries: usize, keys: usize) -> String {
    format!(
        "!queries = tensor<{queries}x{CHANNELS}xf32>
         !keys = tensor<{keys}x{CHANNELS}xf32>
         !scores = tensor<{queries}x{keys}xf32>
         !rows = tensor<{queries}xf32>
         func.func @main(%q: !queries, %k: !keys, %v: !keys) -> !queries {{
           %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
           %zero = stablehlo.constant dense<0.0> : tensor<f32>
           %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (!queries, !keys) -> !scores
           %max = stablehlo.reduce(%scores init: %least) applies stablehlo.maximum across dimensions = [1]
             : (!scores, tensor<f32>) -> !rows
           %level = stablehlo.broadcast_in_dim %max, dims = [0] : (!rows) -> !scores
           %lowered = stablehlo.subtract %scores, %level : !scores
           %powers = stablehlo.exponential %lowered : !scores
           %sum = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [1]
             : (!scores, tensor<f32>) -> !rows
           %total = stablehlo.broadcast_in_dim %sum, dims = [0] : (!rows) -> !scores
           %weights = stablehlo.divide %powers, %total : !scores
           %result = stablehlo.dot_general %weights, %v, contracting_dims = [1] x [0] : (!scores, !keys) -> !queries
           return %result : !queries }}"
    )
}

fn check([queries, keys, values]: &[Vec<f32>; 3], result: &[u8]) -> Result<()> {
    let rows = queries.chunks(CHANNELS).zip(result.as_chunks::<4>().0.chunks(CHANNELS));
    for (index, (query, row)) in rows.enumerate().step_by(CHECKED_ROWS) {
        let score = |key: &[f32]| query.iter().zip(key).map(|(&q, &k)| f64::from(q) * f64::from(k)).sum::<f64>();
        let powers: Vec<f64> = keys.chunks(CHANNELS).map(|key| score(key).exp()).collect();
        let total: f64 = powers.iter().sum();
        for (channel, got) in row.iter().enumerate() {
            let terms =
                powers.iter().zip(values.chunks(CHANNELS)).map(|(power, value)| power * f64::from(value[channel]));
            let error = f64::from(f32::from_le_bytes(*got)) - terms.sum::<f64>() / total;
            ensure!(error.abs() <= TOLERANCE, "row {index} is wrong");
        }
    }
    Ok(())
}
