//! Times each tile of a matrix product, and rates it.

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use metalx_compiler::Compiler;
use metalx_compiler::target::{RatedTile, Target};
use metalx_program::Element;
use metalx_runtime::Runtime;

use super::product::Product;
use super::trial::{Trial, rounded};

/// One of a target's tables of tiles.
#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Word,
    Half,
    Wide,
}

/// A tile that was tried.
pub struct Candidate {
    pub size: [i64; 3],
    pub groups: [i64; 2],
    /// Its efficiency, or why it cannot be used here.
    pub outcome: Result<f64>,
}

impl Table {
    pub fn title(self) -> &'static str {
        match self {
            Table::Word => "f32",
            Table::Half => "f16 and bf16",
            Table::Wide => "complex",
        }
    }

    pub fn of(self, target: &Target) -> &[RatedTile] {
        match self {
            Table::Word => &target.word_tiles,
            Table::Half => &target.half_tiles,
            Table::Wide => &target.wide_tiles,
        }
    }

    fn set(self, target: &mut Target, tiles: Vec<RatedTile>) {
        match self {
            Table::Word => target.word_tiles = tiles,
            Table::Half => target.half_tiles = tiles,
            Table::Wide => target.wide_tiles = tiles,
        }
    }

    /// The types that a tile is timed with. It must be right for all of them.
    fn factors(self) -> &'static [Element] {
        match self {
            Table::Word => &[Element::F32],
            Table::Half => &[Element::F16, Element::BF16],
            Table::Wide => &[Element::C64],
        }
    }

    /// Every tile that is good on some known GPU.
    fn candidates(self) -> Vec<RatedTile> {
        let mut tiles: Vec<RatedTile> = Vec::new();
        for profile in Target::profile_names().filter_map(Target::profile) {
            for tile in self.of(&profile) {
                if !tiles.iter().any(|known| (known.size, known.groups) == (tile.size, tile.groups)) {
                    tiles.push(*tile);
                }
            }
        }
        tiles
    }

    /// The steps that [`tune`] adds to its progress bar.
    pub fn trials(self) -> usize {
        self.candidates().len() * self.factors().len()
    }
}

/// The side of a square product that takes a few milliseconds: enough tiles for every core, and no risk of the watchdog.
pub fn side(target: &Target) -> usize {
    const NANOS: f64 = 4e6;
    /// Every tile divides it.
    const UNIT: usize = 128;
    const MOST: usize = 4096;
    let side = (NANOS * target.cores as f64 * target.core_instructions).cbrt() as usize;
    (side / UNIT * UNIT).clamp(UNIT, MOST)
}

/// Replaces one of `target`'s tables by the candidates that are right on this device, with their measured rates.
pub fn tune(runtime: &Runtime, target: &mut Target, table: Table, bar: &ProgressBar) -> Result<Vec<Candidate>> {
    let tiles = table.candidates();
    // A complex product is four real ones, and has no matrix instruction.
    let side = if table == Table::Wide { side(target) / 2 } else { side(target) };
    let mut times: Vec<Result<f64>> = tiles.iter().map(|_| Ok(0.0)).collect();
    let mut multiply_adds = 0.0;
    for &factors in table.factors() {
        let product = Product::new(runtime, factors, [side; 3])?;
        multiply_adds += product.multiply_adds();
        for (tile, total) in tiles.iter().zip(&mut times) {
            bar.set_message(format!("{} in tiles of {}", factors.name(), name(tile.size, tile.groups)));
            if let Ok(so_far) = *total {
                *total = time(runtime, target, table, *tile, &product).map(|nanos| so_far + nanos);
            }
            bar.inc(1);
        }
    }

    let peak = target.cores as f64 * target.core_instructions;
    let candidate = |(tile, nanos): (RatedTile, Result<f64>)| Candidate {
        size: tile.size,
        groups: tile.groups,
        outcome: nanos.map(|nanos| rounded(multiply_adds / nanos / peak)),
    };
    let mut candidates: Vec<_> = tiles.into_iter().zip(times).map(candidate).collect();
    let efficiency = |candidate: &Candidate| candidate.outcome.as_ref().ok().copied();
    candidates.sort_by(|a, b| efficiency(b).unwrap_or(0.0).total_cmp(&efficiency(a).unwrap_or(0.0)));
    if let Err(error) = &candidates[0].outcome {
        bail!("no tile works for {} products: {error:#}", table.title());
    }
    let rated =
        |tried: &Candidate| Some(RatedTile { size: tried.size, groups: tried.groups, efficiency: efficiency(tried)? });
    table.set(target, candidates.iter().filter_map(rated).collect());
    Ok(candidates)
}

/// Measures what a threadgroup waits in each step, on a product that is a single tile of little arithmetic.
pub fn step_wait(runtime: &Runtime, target: &mut Target) -> Result<()> {
    const STEPS: usize = 256;
    let multiply_adds = |tile: &RatedTile| tile.size.iter().product::<i64>();
    // A product that is as narrow as the thinnest tiles may be given no tile at all.
    let square = target.word_tiles.iter().filter(|tile| tile.size[0] == tile.size[1]);
    let Some(tile) = square.copied().min_by_key(multiply_adds) else { return Ok(()) };
    let [rows, columns, depth] = tile.size.map(|side| side as usize);
    let product = Product::new(runtime, Element::F32, [rows, depth * STEPS, columns])?;
    let step = time(runtime, target, Table::Word, tile, &product)? / STEPS as f64;
    let arithmetic = multiply_adds(&tile) as f64 / (target.core_instructions * tile.efficiency);
    // A step has a barrier, however well its loads are hidden.
    target.tile_step_nanos = rounded((step - arithmetic).max(target.barrier_nanos));
    Ok(())
}

/// The nanoseconds of `product` in `tile`, if its result is right.
fn time(runtime: &Runtime, target: &Target, table: Table, tile: RatedTile, product: &Product) -> Result<f64> {
    let mut with_one_tile = target.clone();
    table.set(&mut with_one_tile, vec![tile]);
    let compiler = Compiler { tiles: Some("parts=1"), ..Compiler::default() };
    let program = super::compile(runtime, compiler, &with_one_tile, &product.source())?;
    let trial = Trial::new(runtime.load(program)?, product.arguments.clone());
    product.check(&trial.result()?)?;
    trial.best_kernel_nanos()
}

/// A tile as `--tiles` takes it.
pub fn name([rows, columns, depth]: [i64; 3], [down, across]: [i64; 2]) -> String {
    format!("{rows}x{columns}x{depth},{down}x{across}")
}
