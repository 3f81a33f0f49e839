//! What the views of the metalx ops can say beyond their operands and attributes.

use super::{Carry, Condition, For, If, Loop, Team, While};
use crate::{Block, Op, Value};

impl Team {
    /// The team that `op` is in.
    pub fn around(op: Op) -> Option<Team> {
        op.ancestors().skip(1).find_map(Team::cast)
    }

    /// Whether it is the whole grid.
    pub fn is_grid(self) -> bool {
        self.size().is_none()
    }

    /// How many of it there are.
    pub fn instance_count(self) -> i64 {
        self.instances().iter().product()
    }
}

impl Loop {
    /// The first values of what it carries.
    pub fn inits(self) -> Vec<Value> {
        self.operands()
    }

    /// What each trip runs.
    pub fn body(self) -> Block {
        For::cast(*self).map_or_else(|| self.op().body(1), For::body)
    }

    /// The end of its body.
    pub fn carry(self) -> Carry {
        Carry::cast(self.body().terminator()).expect("a loop's body ends with a carry")
    }

    /// The carried values as the body sees them.
    pub fn arguments(self) -> Vec<Value> {
        self.body().arguments().split_off(self.first_carried_argument())
    }

    /// The carried value at `position` as each of its blocks sees it.
    pub fn views(self, position: usize) -> Vec<Value> {
        self.blocks().into_iter().map(|block| block.argument(self.first_carried_argument() + position)).collect()
    }

    /// The position of the first carried value among the arguments of its blocks: a counter comes before it.
    pub fn first_carried_argument(self) -> usize {
        if For::is(*self) { 1 } else { 0 }
    }
}

impl For {
    /// The number of the present trip.
    pub fn counter(self) -> Value {
        self.body().argument(0)
    }
}

impl While {
    /// The end of its test.
    pub fn condition(self) -> Condition {
        Condition::cast(self.test().terminator()).expect("a loop's test ends with a condition")
    }
}

impl If {
    /// The branch for true, and the one for false.
    pub fn branches(self) -> [Block; 2] {
        [self.then_branch(), self.else_branch()]
    }
}

impl Carry {
    /// The loop or branch whose results its values become.
    pub fn owner(self) -> Op {
        self.parent().expect("a carry is in a loop or a branch")
    }
}
