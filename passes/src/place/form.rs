//! The ways to run some units as one kernel, and the choice of the quickest.

use metalx_dialect::ops;

use super::candidate::Candidate;
use super::grid_form::{GridRoles, grid_form};
use super::independent_axes::independent_axes;
use super::partition::Partition;
use super::team_form::{team_form, team_sizes};
use crate::analysis::code_size::{epilogue_copies, line_limit};
use crate::analysis::is_control;
use crate::target::metal::MAX_BUFFERS;

/// A way to run some units as one kernel.
#[derive(Clone)]
pub struct Form {
    pub kind: FormKind,
    /// The threads of a threadgroup.
    pub threads: i64,
    /// The bytes that it reads from and writes to device memory.
    pub bytes: f64,
    /// Its estimated time, without that of the dispatch.
    pub nanos: f64,
}

#[derive(Clone)]
pub enum FormKind {
    /// A team of `size` threads for each point of the partition runs all ops in turn.
    Teams { size: i64, partition: Partition },
    /// All threads together run one op, and the others before and after it.
    Grid(GridRoles),
}

/// The quickest form of a kernel, if its units can share one.
pub fn best_form(candidate: &Candidate) -> Option<Form> {
    // A single op has no smaller kernel to fall back on, so the limits do not bind it.
    let is_single_op = matches!(candidate.units, [unit] if !is_control(unit.op));
    let lines: usize = candidate.units.iter().map(|unit| unit.lines()).sum();
    let max_lines = line_limit(candidate.target, candidate.has_loop());
    let is_too_large = lines > max_lines
        || candidate.scalar_ops() > candidate.target.max_team_ops
        || candidate.buffers() > MAX_BUFFERS;
    if is_too_large && !is_single_op {
        return None;
    }

    // Without a prologue the grid repeats nothing and waits at no barrier between ops. Teams cannot do better.
    let is_short_enough = |form: &Form| is_single_op || lines + repeated_epilogue_lines(candidate, form) <= max_lines;
    let on_grid = grid_form(candidate).filter(is_short_enough);
    if matches!(&on_grid, Some(Form { kind: FormKind::Grid(roles), .. }) if roles.prologue.is_empty()) {
        return on_grid;
    }
    // Attention has only a tiled kernel, which needs the grid and all of the threadgroup memory.
    if candidate.has_member(ops::Attention::is) {
        return None;
    }

    let mut forms = Vec::new();
    for partition in partitions(candidate) {
        let sizes = team_sizes(candidate, &partition);
        forms.extend(sizes.into_iter().filter_map(|size| team_form(candidate, &partition, size)));
    }
    forms.into_iter().chain(on_grid).min_by(|a, b| a.nanos.total_cmp(&b.nanos))
}

/// The lines that the epilogue of a grid adds, where it is emitted for each of several elements that a thread has.
fn repeated_epilogue_lines(candidate: &Candidate, form: &Form) -> usize {
    let FormKind::Grid(GridRoles { main, prologue, .. }) = &form.kind else { return 0 };
    let epilogue = candidate.members.iter().filter(|member| member.op != *main && !prologue.contains(&member.op));
    epilogue.map(|member| member.lines).sum::<usize>() * (epilogue_copies(candidate.target, *main) - 1)
}

/// The partitions that are worth comparing, from the finest to a single team.
fn partitions(candidate: &Candidate) -> Vec<Partition> {
    let finest = independent_axes(candidate.units);
    let mut coarser = Vec::new();
    // What every team replicates costs less with fewer, larger teams.
    if candidate.has_member(|op| !finest.divides(op)) {
        coarser.extend((1..finest.sizes.len()).rev().map(|count| finest.outer(count)));
    }
    if !finest.sizes.is_empty() {
        coarser.push(Partition::default());
    }
    std::iter::once(finest).chain(coarser).collect()
}
