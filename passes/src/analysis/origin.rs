//! Where a kernel came from, for people who read its MSL.

use metalx_dialect::Location;
use metalx_dialect::ops::Team;
use metalx_dialect::ops::stablehlo;
use rustc_hash::FxHashSet;

use super::{is_loop_op, tensor_ops};

/// The most source lines that are listed.
const MAX_LINES: usize = 48;

/// Each source line of the teams' ops, with the StableHLO ops that came from it: `file:line in scope: ops`.
pub fn origin(teams: &[Team]) -> Vec<String> {
    let ops = teams.iter().flat_map(|team| tensor_ops(team.body())).filter(|&op| is_loop_op(op));
    let mut seen = FxHashSet::default();
    let locations = ops.flat_map(|op| op.walk().into_iter().chain([op])).map(|op| op.location());
    let entry = |location: Location| Some((location.line(), scope(location), location.name()?));
    let named = locations.filter(|&location| seen.insert(location)).filter_map(entry);
    let mut entries: Vec<_> = named.filter(|(_, _, op)| *op != stablehlo::Constant::NAME).collect();
    entries.sort_unstable();
    entries.dedup();
    let mut lines = Vec::new();
    for alike in entries.chunk_by(|a, b| a.0 == b.0 && a.1 == b.1) {
        let (line, scope, _) = &alike[0];
        let ops = alike.iter().map(|(_, _, op)| op.to_string()).collect::<Vec<_>>().join(", ");
        lines.push(match line {
            Some((file, line)) if scope.is_empty() => format!("{file}:{line}: {ops}"),
            Some((file, line)) => format!("{file}:{line} in {scope}: {ops}"),
            None => ops,
        });
    }
    if lines.len() > MAX_LINES {
        let more = lines.drain(MAX_LINES..).count();
        lines.push(format!("and {more} more lines"));
    }
    lines
}

/// The path of `jax.named_scope`s and transformations around an op. A `jit` is left out: every op is inside one.
pub fn scope(location: Location) -> String {
    let mut scopes = location.scopes();
    scopes.retain(|scope| !scope.starts_with("jit("));
    scopes.join("/")
}
