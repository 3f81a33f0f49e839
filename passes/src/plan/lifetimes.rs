//! When each tensor is needed.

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
            self.now += usize::from(!op.flag("beside"));
            let start = self.now;
            op.blocks().into_iter().filter(|_| is_control(op)).for_each(|inner| self.number(inner));
            self.spans.insert(op, (start, self.now));
        }
    }

    fn span_around(&self, op: Op) -> Option<Span> {
        op.ancestors().find_map(|op| self.spans.get(&op).copied())
    }

    /// From where the first of `values` is made to where the last is used. A use in a loop lasts for the whole loop.
    pub fn span(&self, values: &[Value]) -> Span {
        let touches = |value: &Value| {
            let block = value.block().expect("the value is in a block");
            let users = value.users().filter_map(move |user| user.ancestor_in(block));
            value.op().or(block.parent()).into_iter().chain(users)
        };
        let spans = values.iter().flat_map(touches).filter_map(|op| self.span_around(op));
        spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, self.now))
    }
}
