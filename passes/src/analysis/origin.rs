//! Where a kernel came from, for people who read its MSL.

use metalx_dialect::ops::Team;
use metalx_dialect::ops::stablehlo;
use rustc_hash::FxHashSet;

use super::{is_loop_op, tensor_ops};

/// The most source lines that are listed.
const MAX_LINES: usize = 48;

/// A file and a line, if they are known, and the name of an op that came from there.
type Entry = (Option<(String, usize)>, String);

/// Each source line of the teams' ops, with the StableHLO ops that came from it.
pub fn origin(teams: &[Team]) -> Vec<String> {
    let ops = teams.iter().flat_map(|team| tensor_ops(team.body())).filter(|&op| is_loop_op(op));
    let mut seen = FxHashSet::default();
    let locations = ops.flat_map(|op| op.walk().into_iter().chain([op])).map(|op| op.location());
    let named = locations
        .filter(|&location| seen.insert(location))
        .filter_map(|location| Some((location.line(), location.name()?)));
    let mut entries: Vec<Entry> = named.filter(|entry| entry.1 != stablehlo::Constant::NAME).collect();
    entries.sort_unstable();
    entries.dedup();
    let describe = |entries: &[Entry]| {
        let names = entries.iter().map(|entry| &entry.1[..]).collect::<Vec<_>>().join(", ");
        entries[0].0.as_ref().map_or_else(|| names.clone(), |(file, line)| format!("{file}:{line}: {names}"))
    };
    let mut lines: Vec<String> = entries.chunk_by(|a, b| a.0 == b.0).map(describe).collect();
    if lines.len() > MAX_LINES {
        let more = lines.drain(MAX_LINES..).count();
        lines.push(format!("and {more} more lines"));
    }
    lines
}
