//! Index variables and their ranges.

use std::cell::Cell;

use super::Expr;
use crate::ops::{Clamp, For, LoopOp, OverOp, PositionOp, Scan, Scatter, scf};
use crate::{Op, Value, ir::session};

/// An unknown integer between two bounds.
#[derive(Clone, Copy, Debug)]
pub struct Var {
    /// Orders variables by age, which unlike their addresses is the same in every run.
    serial: u64,
    /// Its least value.
    pub low: i64,
    /// Its greatest value.
    pub high: i64,
    /// The value in the IR that it stands for, unless it exists only in an analysis.
    pub value: Option<Value>,
}

thread_local! {
    static NEXT_SERIAL: Cell<u64> = const { Cell::new(0) };
}

impl Var {
    /// A new variable from `low` to `high`, both included, for an analysis.
    pub fn new(low: i64, high: i64) -> Var {
        Var { serial: NEXT_SERIAL.replace(NEXT_SERIAL.get() + 1), low, high: high.max(low), value: None }
    }

    /// States the range of an `index` value whose op is still being built.
    pub fn declare(value: Value, low: i64, high: i64) -> Var {
        let var = Var { value: Some(value), ..Var::new(low, high) };
        session::with(|session| session.variables.insert(value, var));
        var
    }

    /// The variable for an `index` value, with the range that the op which defines it promises.
    pub fn of(value: Value) -> Var {
        session::with(|session| session.variables.get(&value).copied()).unwrap_or_else(|| {
            let (low, high) = promised_range(value).unwrap_or((0, i32::MAX.into()));
            Var::declare(value, low, high)
        })
    }
}

fn promised_range(value: Value) -> Option<(i64, i64)> {
    if let Some(op) = value.op() {
        let clamped = Clamp::cast(op).map(|clamp| (clamp.low(), clamp.high()));
        return clamped.or_else(|| Some((0, PositionOp::cast(op)?.count() - 1)));
    }
    let block = value.block()?;
    let owner = block.parent()?;
    if let Some(counted) = For::cast(owner) {
        return Some((0, counted.trips() - 1));
    }
    if let Some(counted) = scf::For::cast(owner).filter(|_| value.number() == 0) {
        return Some((Expr::of(counted.lower_bound()).range().0, Expr::of(counted.upper_bound()).range().1 - 1));
    }
    let mut domain = LoopOp::cast(owner)?.domain();
    // The `init` of a scan gets the indices of the other axes.
    if let Some(scan) = Scan::cast(owner).filter(|scan| block != scan.body()) {
        domain.remove(scan.axis());
    }
    Some((0, domain.get(value.number())? - 1))
}

impl Op {
    /// For a loop-level op, the sizes of the axes that its body's arguments run over.
    pub fn domain(self) -> Vec<i64> {
        let mut domain = if Scatter::is(self) { Vec::new() } else { self.result(0).shape() };
        domain.extend(OverOp::cast(self).map(OverOp::over).unwrap_or_default());
        domain
    }
}

impl PartialEq for Var {
    fn eq(&self, other: &Var) -> bool {
        self.serial == other.serial
    }
}

impl Eq for Var {}

impl PartialOrd for Var {
    fn partial_cmp(&self, other: &Var) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Var {
    fn cmp(&self, other: &Var) -> std::cmp::Ordering {
        self.serial.cmp(&other.serial)
    }
}

impl std::hash::Hash for Var {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.serial.hash(state)
    }
}
