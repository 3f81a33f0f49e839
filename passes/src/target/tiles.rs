//! The shapes in which a product of matrices is tiled.

use metalx_dialect::{Attr, Op, Type};
use metalx_program::MAX_THREADGROUP_BYTES;

use super::machine::{MAX_TEAM, SIMD};

/// The side of a `simdgroup_matrix`.
pub const FRAGMENT: i64 = 8;
/// What each row in threadgroup memory is padded by, so that the rows of a fragment lie in different banks.
const PADDING_BYTES: i64 = 16;
/// The most sums that one thread keeps.
const MAX_SUMS: i64 = 128;

/// What one threadgroup computes, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Its rows and columns.
    pub size: [i64; 2],
    /// The stretch of the summed axes that is staged in threadgroup memory at once.
    pub depth: i64,
    /// Its SIMD groups, down and across.
    pub groups: [i64; 2],
    /// With two buffers, one is filled while the other is read.
    pub buffers: i64,
    /// Whether it uses `simdgroup_matrix`.
    pub matrices: bool,
}

/// A tile, and the share of a core's peak rate that it reaches.
type Entry = (Tile, f64);

const fn entry([rows, columns, depth]: [i64; 3], groups: [i64; 2], buffers: i64, efficiency: f64) -> Entry {
    (Tile { size: [rows, columns], depth, groups, buffers, matrices: true }, efficiency)
}

/// For factors of 4 bytes. No SIMD group has more than 64 by 32 sums, the most that MLX gives one on Apple's GPUs.
const WORDS: &[Entry] = &[
    entry([128, 64, 16], [2, 2], 1, 1.0),
    entry([64, 64, 16], [2, 2], 1, 0.88),
    entry([64, 32, 32], [2, 2], 1, 0.87),
    entry([32, 64, 32], [2, 2], 1, 0.85),
    entry([32, 32, 32], [2, 2], 1, 0.72),
    entry([128, 16, 16], [4, 1], 1, 0.6),
    entry([16, 64, 32], [1, 4], 1, 0.5),
    entry([128, 8, 16], [4, 1], 1, 0.4),
    entry([8, 128, 16], [1, 4], 1, 0.3),
    entry([16, 16, 64], [2, 2], 1, 0.3),
];

/// For `f16` and `bf16`.
const HALVES: &[Entry] = &[
    entry([128, 128, 32], [2, 4], 1, 5.0),
    entry([128, 64, 32], [2, 2], 1, 4.4),
    entry([64, 64, 32], [2, 2], 1, 3.8),
    entry([32, 32, 64], [2, 2], 1, 2.0),
    entry([128, 16, 32], [4, 1], 1, 1.2),
    entry([16, 128, 32], [1, 4], 1, 1.2),
    entry([16, 16, 64], [2, 2], 1, 0.6),
];

/// For 64-bit and complex factors, which take more registers and much more code.
const LARGE: &[Entry] = &[entry([32, 32, 16], [2, 2], 1, 0.2), entry([16, 16, 16], [2, 2], 1, 0.15)];

/// The tiles for factors of type `factor`. `matrices` says whether the device has `simdgroup_matrix`.
pub fn table(factor: Type, matrices: bool) -> Vec<Entry> {
    let matrices = matrices && (factor.is_f32() || factor.is_f16() || factor.is_bf16());
    let entries = match factor.bytes() {
        2 if matrices => HALVES,
        ..=4 => WORDS,
        _ => LARGE,
    };
    entries.iter().map(|&(tile, efficiency)| (Tile { matrices, ..tile }, efficiency)).collect()
}

/// The depth of a step in attention, where the scores take most of the threadgroup memory.
pub fn step_depth(factor: Type) -> i64 {
    64 / factor.bytes()
}

/// The tile of queries by keys. A SIMD group has whole rows, so that its softmax needs no other.
pub fn for_attention(factor: Type, matrices: bool) -> Tile {
    Tile { size: [64, 64], depth: step_depth(factor), groups: [4, 1], buffers: 1, matrices }
}

impl Tile {
    /// The tile that was chosen for a `contract`.
    pub fn of(op: Op) -> Option<Tile> {
        let [rows, columns, depth, down, across, buffers] = op.attr("tile")?.as_ints()?[..] else { return None };
        Some(Tile { size: [rows, columns], depth, groups: [down, across], buffers, matrices: op.flag("matrices") })
    }

    /// Makes it the tile of `op`.
    pub fn record(self, op: Op) {
        let Tile { size: [rows, columns], depth, groups: [down, across], buffers, matrices } = self;
        op.set_attr("tile", Attr::ints(&[rows, columns, depth, down, across, buffers]));
        if matrices {
            op.set_attr("matrices", Attr::unit());
        }
    }

    pub fn threads(self) -> i64 {
        self.groups[0] * self.groups[1] * SIMD
    }

    /// The rows and columns of one SIMD group.
    pub fn subtile(self) -> [i64; 2] {
        [0, 1].map(|side| self.size[side] / self.groups[side])
    }

    /// Why it cannot be used for factors of type `factor`, if it cannot.
    pub fn fault(self, factor: Type) -> Option<String> {
        let ([rows, columns], [down, across]) = (self.size, self.groups);
        let is_sound = |number: &i64| (1..=1024).contains(number) && number.count_ones() == 1;
        if ![rows, columns, self.depth, down, across].iter().all(is_sound) {
            return Some("its numbers must be powers of two, up to 1024".into());
        }
        let [height, width] = self.subtile();
        let either_way = |side: i64| (side * padded(self.depth, factor)).max(self.depth * padded(side, factor));
        let bytes = (either_way(rows) + either_way(columns)) * factor.bytes() * self.buffers;
        let strips = down * across * FRAGMENT * (width + FRAGMENT) * factor.bytes().max(4);
        if height.min(width).min(self.depth) < FRAGMENT {
            Some(format!("each SIMD group needs at least {FRAGMENT} rows, columns and depth"))
        } else if self.threads() > MAX_TEAM || height * width / SIMD > MAX_SUMS {
            Some(format!("it may have at most {MAX_TEAM} threads, each with at most {MAX_SUMS} sums"))
        } else if bytes.max(strips) > MAX_THREADGROUP_BYTES.into() {
            Some(format!("it needs {} bytes of threadgroup memory, of {MAX_THREADGROUP_BYTES}", bytes.max(strips)))
        } else {
            None
        }
    }
}

/// The distance in threadgroup memory between rows of `length` elements.
pub fn padded(length: i64, element: Type) -> i64 {
    length + PADDING_BYTES / element.bytes()
}
