//! Disjoint sets of numbers.

/// Sets over `0..len`.
#[derive(Default)]
pub struct UnionFind {
    parents: Vec<usize>,
}

impl UnionFind {
    /// Adds `count` sets of one, and returns the first.
    pub fn grow(&mut self, count: usize) -> usize {
        let first = self.parents.len();
        self.parents.extend(first..first + count);
        first
    }

    /// The least member of the set of `item`.
    pub fn find(&mut self, mut item: usize) -> usize {
        while self.parents[item] != item {
            self.parents[item] = self.parents[self.parents[item]];
            item = self.parents[item];
        }
        item
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b)] = a.min(b);
    }
}
