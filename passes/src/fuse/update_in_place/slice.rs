//! A slice that is copied out of a tensor, updated, and stored in the same place.

use metalx_dialect::index::{Expr, flatten};
use metalx_dialect::ops::{Carry, Map, Read, Scatter, func};
use metalx_dialect::{Builder, Op, Value};

use super::{reads_beside, runs_before};
use crate::analysis::reader;
use crate::rewrite::{Inliner, Update, Verbatim, erase_dead};

pub struct UpdatedSlice {
    /// The map that copies it out.
    copy: Map,
    /// Its updates, in order.
    updates: Vec<Scatter>,
    /// The scatter that stores it.
    store: Scatter,
    /// The reads of the copy, and then of the result of each update, other than that in `store`.
    reads: Vec<Vec<Read>>,
}

impl UpdatedSlice {
    /// The slice that `store` stores, if it is one and can be updated within its source without a copy.
    pub fn of(store: Scatter) -> Option<UpdatedSlice> {
        let stored = Read::defining(Update::of(store).values[0])?;
        let (mut version, mut next) = (stored.tensor(), *stored);
        let (mut updates, mut reads) = (Vec::new(), Vec::new());
        loop {
            let users = version.users().filter(|&user| user != next && !user.is_erased());
            reads.insert(0, users.map(Read::cast).collect::<Option<Vec<Read>>>()?);
            let Some(update) = Scatter::defining(version) else { break };
            updates.insert(0, update);
            (version, next) = (update.targets()[0], *update);
        }
        let slice = UpdatedSlice { copy: Map::defining(version)?, updates, store, reads };
        let is_simple = |op: Op| op.result_count() == 1 && op.block() == store.block();
        let is_chain = !slice.updates.is_empty() && slice.updates.iter().all(|update| is_simple(**update));
        let source = Read::defining(slice.copy.body().yielded()[0])?.tensor();
        let fits = is_chain && is_simple(*slice.copy) && source.ty() == store.result(0).ty();
        (fits && slice.is_stored_in_its_place(stored) && slice.is_read_in_time()).then_some(slice)
    }

    /// The tensor that it is copied from.
    pub fn source(&self) -> Value {
        Read::defining(self.copy.body().yielded()[0]).expect("the copy yields a read").tensor()
    }

    /// The index in the source of the slice's element at `index`.
    fn place(&self, b: &Builder, index: &[Expr]) -> Vec<Expr> {
        let element = Verbatim(b).body(self.copy.body(), index)[0];
        Read::defining(element).map(|read| read.indices()).unwrap_or_default()
    }

    /// Whether the store takes each element of the slice once, to the index that it came from.
    fn is_stored_in_its_place(&self, stored: Read) -> bool {
        let (b, domain, shape) = (Builder::before(*self.store), self.store.over(), stored.tensor().shape());
        let mut holds = stored.tensor().ty().count() == domain.iter().product::<i64>();
        // In one block the builder makes equal computations one value, so that indices from data can be compared.
        let comparison = b.map(&domain, |point| {
            let update = Update::at(&b, self.store, point);
            let index = Read::defining(update.values[0]).map(|read| read.indices()).unwrap_or_default();
            holds &= flatten(&index, &shape) == flatten(point, &domain) && self.place(&b, &index) == update.index;
            update.happens
        });
        comparison.op().expect("a map").erase();
        holds
    }

    /// The op before which each update is made in the source. If nothing sees the updates, that is as late as can be.
    fn anchors(&self) -> Vec<Op> {
        let is_unseen = self.reads[1..].iter().all(Vec::is_empty);
        self.updates.iter().map(|update| if is_unseen { *self.store } else { **update }).collect()
    }

    /// Whether every version is read only before the next one overwrites it.
    fn is_read_in_time(&self) -> bool {
        let anchors = self.anchors();
        let Some(mut of_source) = reads_beside(*self.store, self.source()) else { return false };
        of_source.retain(|read| reader(**read) != Some(*self.copy));
        let all_before = |reads: &[Read], op: Op| reads.iter().all(|read| runs_before(**read, op));

        // The last version must also outlive its reads in the tensor that `store` gives.
        let last = &self.reads[self.updates.len()];
        let ends_block = |op: Op| Carry::is(op) || func::Return::is(op);
        let mut overwriters = self.store.result(0).users().filter(|&user| !Read::is(user));
        let outlives = overwriters.all(|user| {
            let outer = self.store.block().and_then(|block| user.ancestor_in(block));
            outer.is_some_and(|outer| ends_block(outer) || all_before(last, outer))
        });
        let is_each_in_time = self.reads.iter().zip(&anchors).all(|(reads, &anchor)| all_before(reads, anchor));
        all_before(&of_source, anchors[0]) && is_each_in_time && outlives
    }

    /// Makes the updates in the source, which must be the target of the store.
    pub fn rewrite(self) {
        let mut versions = vec![self.source()];
        for (&update, anchor) in self.updates.iter().zip(self.anchors()) {
            let (b, tensor) = (&Builder::before(anchor), versions[versions.len() - 1]);
            let body = b.body(&update.over(), |point| {
                let inner = Update::at(b, update, point);
                Update { index: self.place(b, &inner.index), ..inner }.yielded(b)
            });
            let combiner = b.combiner(&[tensor.element()], |old, new| Verbatim(b).combine(update.combiner(), old, new));
            let whole = Scatter::build(b, &[tensor], &update.over(), &update.colliding(), body, combiner);
            let whole = whole.results(&[tensor.ty()]);
            whole.set_location(update.location());
            erase_dead(body);
            versions.push(whole.result(0));
        }
        for (reads, &version) in self.reads.iter().zip(&versions) {
            for read in reads {
                let b = Builder::before(**read);
                read.replace_with(&[b.read(version, &self.place(&b, &read.indices()))]);
                // Finding the place has left a read of the source, which would seem to need it after its update.
                erase_dead(b.current_block());
            }
        }
        self.store.replace_with(&versions[versions.len() - 1..]);
        self.updates.iter().rev().for_each(|update| update.erase());
        self.copy.erase();
    }
}
