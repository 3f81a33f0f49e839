//! When each tensor is needed.

use metalx_dialect::ops::{If, Team};
use metalx_dialect::{Block, Op, Value};
use rustc_hash::FxHashMap;

use crate::analysis::is_control;

/// The first and last step at which something is alive.
pub type Span = (usize, usize);

/// Numbers the steps of the host or of one team. A team is one step of the host, as are teams beside each other.
#[derive(Default)]
pub struct Timeline {
    spans: FxHashMap<Op, Span>,
    now: usize,
}

impl Timeline {
    pub fn of(block: Block) -> Timeline {
        let mut timeline = Timeline::default();
        timeline.number(block);
        timeline
    }

    fn number(&mut self, block: Block) {
        for op in block.ops() {
            // A branch reads its flag in a step of its own, before it starts.
            if If::is(op) {
                self.now += 1;
            }
            if !Team::cast(op).is_some_and(Team::beside) {
                self.now += 1;
            }
            let start = self.now;
            if is_control(op) {
                op.blocks().into_iter().for_each(|inner| self.number(inner));
            }
            self.spans.insert(op, (start, self.now));
        }
    }

    /// The steps of `op`, or of the team that it is in.
    fn span_around(&self, op: Op) -> Option<Span> {
        op.ancestors().find_map(|op| self.spans.get(&op).copied())
    }

    /// The steps at which `user` needs a value that `block` defines. A use in a loop lasts for the whole loop.
    fn span_of_use(&self, user: Op, block: Block) -> Option<Span> {
        let outermost = user.ancestor_in(block)?;
        match self.spans.get(&outermost) {
            Some(&(start, _)) if outermost == user && If::is(user) => Some((start - 1, start - 1)),
            _ => self.span_around(outermost),
        }
    }

    /// From where the first of `values` is made to where the last is used.
    pub fn span(&self, values: &[Value]) -> Span {
        let touches = |value: &Value| {
            let block = value.block().expect("the value is in a block");
            let definition = value.op().or(block.parent()).and_then(|op| self.span_around(op));
            definition.into_iter().chain(value.users().filter_map(move |user| self.span_of_use(user, block)))
        };
        values.iter().flat_map(touches).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, self.now))
    }
}
