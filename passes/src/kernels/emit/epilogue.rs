//! What happens to an element once a thread has computed it.
//!
//! In a team it is stored. On the grid the *epilogue* runs first: the ops after the main one, each of which needs only
//! that element. For a product followed by a bias and a ReLU, the thread that has a sum adds the bias, applies the ReLU
//! and stores the outcome. The sum itself is stored only if another kernel reads it.

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::{Op, Value, ops};

use super::emitter::Emitter;
use super::update::Update;
use crate::rewrite::Inliner;

/// One element of each result of an op.
pub struct Element {
    pub index: Vec<Expr>,
    pub values: Vec<Value>,
}

impl Emitter<'_> {
    /// The ops that are computed wherever an element of the main op is. Only the grid has any.
    pub fn epilogue(&self) -> &[Op] {
        if self.is_grid { &self.state.epilogue } else { &[] }
    }

    /// The scalar ops that the epilogue adds to each element.
    pub fn epilogue_ops(&self) -> usize {
        self.epilogue().iter().map(|op| op.walk().len()).sum()
    }

    /// [`Emitter::finish_all`] for one element.
    pub fn finish(&self, op: Op, index: Vec<Expr>, values: Vec<Value>) {
        self.finish_all(op, vec![Element { index, values }]);
    }

    /// Runs the epilogue on the `elements` of `op` that this thread has computed, and stores all that has storage.
    ///
    /// The stores come last, for two reasons. A result may take the memory of an input, which must be read first; and
    /// stores of neighbours that nothing separates can become one wide store.
    pub fn finish_all(&self, op: Op, elements: Vec<Element>) {
        let mut computed = Vec::new();
        for element in elements {
            self.run_epilogue(op, element, &mut computed);
        }
        for (op, Element { index, values }) in computed {
            for (tensor, value) in op.results().into_iter().zip(values) {
                self.write(tensor, &index, value);
                // If this thread reads the element later on, it needs no load.
                self.b().element(tensor, &[flatten(&index, &tensor.shape())], || value);
            }
        }
    }

    /// Appends to `computed` an element of `main_op`, then the element that it gives of each map in the epilogue.
    fn run_epilogue(&self, main_op: Op, element: Element, computed: &mut Vec<(Op, Element)>) {
        let mut record = |op: Op, element: Element| {
            if self.is_grid {
                let latest = op.results().into_iter().zip(element.values.iter().copied());
                self.state.latest_elements.borrow_mut().extend(latest);
            }
            computed.push((op, element));
        };
        let (main_shape, main_index) = (main_op.result(0).shape(), element.index.clone());
        let position = flatten(&main_index, &main_shape);
        record(main_op, element);
        for &op in self.epilogue() {
            if let Some(scatter) = ops::Scatter::cast(op) {
                self.scatter_in_epilogue(scatter, &position);
                continue;
            }
            // A map of another shape has as many elements, and takes the one at the same row-major position.
            let shape = op.result(0).shape();
            let index = if shape == main_shape { main_index.clone() } else { unflatten(&position, &shape) };
            let values = self.body(op.body(0), &index);
            record(op, Element { index, values });
        }
    }

    /// Makes the update that takes the main op's element at `position`, if there is one. The points of `scatter` take
    /// consecutive elements from its `start` on, as when a slice of a projection goes into a key-value cache.
    fn scatter_in_epilogue(&self, scatter: ops::Scatter, position: &Expr) {
        let (b, domain) = (self.b(), scatter.domain());
        let point = position - scatter.start().expect("a scatter in an epilogue has a start");
        b.when(b.within(&[(point.clone(), domain.iter().product())]), || {
            let update = Update::at(self, scatter, &unflatten(&point, &domain));
            b.when(update.happens, || Update::apply_all(self, scatter, &[update]));
        });
    }
}
