//! What it would cost to compute a map again: its own arithmetic and reads, and those of what comes with it.

use metalx_dialect::{Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Body, Read, consumed_operands, reader};

/// The arithmetic that is always worth repeating.
pub const FREE_FLOPS: f64 = 2.0;

/// A map together with the producers that only it reads.
#[derive(Clone, Default)]
pub struct Cone {
    pub flops: f64,
    /// The stored tensors that it reads, each with the bytes read for one element.
    pub sources: Vec<(Value, f64)>,
    /// The position of the first later op that overwrites something that it reads, and that tensor's size.
    pub deadline: Option<(usize, i64)>,
}

/// Whether something other than a read in a loop-level op uses a result.
pub fn is_needed_whole(op: Op) -> bool {
    op.results().into_iter().flat_map(Value::users).any(|user| reader(user).is_none())
}

pub fn cones(ops: &[Op], bodies: &[Option<Body>]) -> FxHashMap<Op, Cone> {
    let mut overwritten: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
    let mut readers: FxHashMap<Op, FxHashSet<usize>> = FxHashMap::default();
    for (position, op) in ops.iter().enumerate() {
        consumed_operands(*op).for_each(|operand| overwritten.entry(op.operand(operand)).or_default().push(position));
        for producer in bodies[position].iter().flat_map(|body| &body.reads).filter_map(|read| read.tensor.op()) {
            readers.entry(producer).or_default().insert(position);
        }
    }
    let mut cones: FxHashMap<Op, Cone> = FxHashMap::default();
    let mut whole = FxHashSet::default();
    for (position, &op) in ops.iter().enumerate().filter(|(_, op)| op.is("metalx.map")) {
        let body = bodies[position].as_ref().expect("a map has a body");
        let mut cone = Cone { flops: body.flops, ..Cone::default() };
        let mut deadlines = Vec::new();
        for read in &body.reads {
            let updates = overwritten.get(&read.tensor).into_iter().flatten();
            deadlines.extend(updates.map(|&at| (at, read.tensor.ty().count())));
            let producer = read.tensor.op().and_then(|producer| Some((producer, cones.get(&producer)?)));
            let producer = producer.filter(|(producer, inner)| inner.flops == 0.0 || !whole.contains(producer));
            deadlines.extend(producer.and_then(|(_, inner)| inner.deadline));
            let share = read.trips * share_of_points(body, read);
            match producer.filter(|(producer, inner)| inner.is_free() || readers[producer].len() == 1) {
                Some((_, inner)) => {
                    cone.flops += inner.flops * share;
                    inner.sources.iter().for_each(|&(tensor, bytes)| cone.add_source(tensor, bytes * share));
                }
                None => cone.add_source(read.tensor, read.tensor.element().bytes() as f64 * share),
            }
        }
        cone.flops = cone.flops.min(1e9);
        cone.deadline = deadlines.into_iter().filter(|deadline| deadline.0 > position).min();
        cones.insert(op, cone);
        if is_needed_whole(op) {
            whole.insert(op);
        }
    }
    cones
}

impl Cone {
    pub fn is_free(&self) -> bool {
        self.flops <= FREE_FLOPS && self.sources.len() <= 1
    }

    fn add_source(&mut self, tensor: Value, bytes: f64) {
        if self.sources.len() < 16 && !self.sources.iter().any(|source| source.0 == tensor) {
            self.sources.push((tensor, bytes));
        }
    }

    /// The bytes that it reads to give `elements` distinct elements.
    pub fn bytes(&self, elements: f64) -> f64 {
        self.sources.iter().map(|(tensor, bytes)| (bytes * elements).min(tensor.ty().bytes() as f64)).sum()
    }
}

/// The share of the domain's points at which a read happens. A guard that keeps a one-to-one read in bounds lets it
/// happen once for each element.
pub fn share_of_points(body: &Body, read: &Read) -> f64 {
    if !read.guarded || read.index.iter().any(|i| i.terms().len() > 1) {
        return 1.0;
    }
    let is_used = |axis: &usize| body.var(*axis).is_some_and(|var| read.index.iter().any(|i| i.mentions(var)));
    let used: f64 = (0..body.domain.len()).filter(is_used).map(|axis| body.domain[axis] as f64).product();
    (read.tensor.ty().count() as f64 / used).min(1.0)
}
