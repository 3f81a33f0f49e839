//! Rounding counts.

/// `count / by`, rounded up.
pub fn ceil_div(count: i64, by: i64) -> i64 {
    (count + by - 1) / by
}

/// The least power of two that is at least `count`.
pub fn power_above(count: i64) -> i64 {
    (count.max(1) as u64).next_power_of_two() as i64
}

/// The greatest power of two that is at most `count`, or 1.
pub fn power_below(count: i64) -> i64 {
    1 << count.max(1).ilog2()
}
