//! The code of a whole kernel. Teams that share a dispatch each take a range of its threadgroups, in their order.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{self, Team};
use metalx_dialect::{Block, Builder, Type};

use super::resumable;
use super::suspension::Suspension;
use crate::kernels::emit::{Emitter, KernelBuilder};
use crate::kernels::ops::{lower, lower_all, steps};

/// What one team does, before it has its place in the kernel.
pub struct TeamCode {
    /// Its ops. A `metalx.group` among them counts from the team's own first threadgroup.
    block: Block,
    /// The threadgroups that it needs.
    pub groups: i64,
}

impl TeamCode {
    pub fn new(kernel: &KernelBuilder, team: Team, suspension: Option<&Suspension>) -> TeamCode {
        let is_prologue = |op| ops::LoopOp::cast(op).is_some_and(ops::LoopOp::prologue);
        let (block, steps) = (Block::new(&[], team.location()), steps(team.body()));
        let build = |e: &Emitter| {
            if let Some(suspension) = suspension {
                resumable::lower(e, team, suspension);
            } else if e.is_grid {
                let prologue_length = steps.iter().take_while(|&&op| is_prologue(op)).count();
                lower_all(&e.whole_threadgroup(), &steps[..prologue_length]);
                // The ops after the main one are its epilogue, which it emits for each of its elements.
                if let Some(&main_op) = steps.get(prologue_length) {
                    kernel.b.located(main_op.location(), || lower(e, main_op));
                }
            } else {
                lower_all(e, &steps);
            }
        };
        TeamCode { block, groups: kernel.b.inside(block, || Emitter::for_team(kernel, team, build)) }
    }
}

/// Moves the ops of `teams` to the builder's place, under branches that find by bisection the team to which threadgroup
/// `group` belongs.
pub fn insert_side_by_side(b: &Builder, teams: &[TeamCode], group: &Expr) {
    if let [team] = teams {
        // The branches have already established this range. The clamp lets the index algebra know it.
        let own_group = b.index(&b.clamp(b.integer(group, Type::int(32)), 0, team.groups - 1));
        team.block.find(|_| true, ops::Group::is).into_iter().for_each(|op| op.replace_with(&[own_group]));
        team.block.ops().into_iter().for_each(|op| _ = b.insert(op));
        return;
    }
    let (early, late) = teams.split_at(teams.len() / 2);
    let early_groups: i64 = early.iter().map(|team| team.groups).sum();
    let branch = |teams: &[TeamCode], group: Expr| {
        insert_side_by_side(b, teams, &group);
        Vec::new()
    };
    let is_early = b.within(&[(group.clone(), early_groups)]);
    b.if_else(is_early, || branch(early, group.clone()), || branch(late, group - early_groups));
}
