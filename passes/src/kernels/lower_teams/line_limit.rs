//! Keeps a kernel within the target's limit on lines, by unrolling less.
//!
//! The earlier stages form no kernel whose shortest form is too long. How much unrolling and wide accesses add to that
//! is known only once it is written. So it is written with the target's usual sizes, and if need be again with smaller.

use metalx_dialect::ops;

use crate::analysis::code_size::{block_lines, line_limit};
use crate::rewrite::erase_dead;
use crate::target::Target;

/// What the target's sizes are divided by in each attempt. The last leaves nothing unrolled.
const DIVISORS: [usize; 3] = [1, 4, usize::MAX];

/// Calls `write` until it gives a kernel that is short enough, or can be no shorter, and erases those before that one.
pub fn within_line_limit<T>(target: &Target, has_loop: bool, write: impl Fn(&Target) -> (ops::Kernel, T)) -> T {
    let limit = line_limit(target, has_loop);
    let fits = |kernel: ops::Kernel| {
        let lines = || kernel.body().arguments().len() + block_lines(kernel.body());
        // Ops that nothing uses are many in a product, but finding them is worth it only if they matter.
        lines() <= limit || {
            erase_dead(kernel.body());
            lines() <= limit
        }
    };
    let [earlier @ .., last] = DIVISORS;
    for divisor in earlier {
        let (kernel, outcome) = write(&unrolling_less(target, divisor));
        if fits(kernel) {
            return outcome;
        }
        kernel.erase();
    }
    write(&unrolling_less(target, last)).1
}

fn unrolling_less(target: &Target, divisor: usize) -> Target {
    let mut less = target.clone();
    less.unrolled_ops /= divisor;
    less.ops_per_trip /= divisor;
    less.ops_per_thread /= divisor;
    less.light_body_ops /= divisor;
    less
}
