//! `metalx tune`.

mod attention;
mod product;
mod rates;
mod report;
mod tiles;
mod trial;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use metalx_compiler::Compiler;
use metalx_compiler::target::{Target, record};
use metalx_program::Program;
use metalx_runtime::Runtime;

use self::tiles::Table;
use crate::files;
use crate::options::{Device, supports};

/// Measure the device, so that programs are compiled for it
///
/// It measures the device's rates and times each tile of matrix products, in about a minute. It prints what it found
/// beside the built-in profile, and saves a record that is used whenever a program is compiled to run on this device.
#[derive(Args)]
pub struct Tune {
    #[command(flatten)]
    device: Device,
    /// Start from this target's rates and tiles [default: $METALX_TARGET, or the device's profile]
    #[arg(long, value_name = "TARGET")]
    target: Option<Target>,
    /// Time only these tiles; the rates are always measured
    #[arg(long, value_name = "PARTS", value_delimiter = ',', value_enum)]
    only: Option<Vec<Part>>,
    /// Remove the device's record, and measure nothing
    #[arg(long, conflicts_with_all = ["target", "only"])]
    reset: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// No tiles
    Rates,
    F32,
    /// f16 and bf16
    F16,
    Complex,
    Attention,
}

const TABLES: [(Part, Table); 3] = [(Part::F32, Table::Word), (Part::F16, Table::Half), (Part::Complex, Table::Wide)];

impl Tune {
    pub fn execute(self) -> Result<()> {
        let runtime = self.device.open()?;
        let (kind, name) = (runtime.info().kind, &runtime.info().name);
        let path = record::path(kind, name).context("there is no cache folder; set METALX_CACHE_DIR")?;
        if self.reset {
            return reset(&path);
        }
        // Better to find this out before the minute than after it.
        let folder = path.parent().expect("a record lies in a folder");
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {}; set METALX_CACHE_DIR", folder.display()))?;

        let profile = Target::profile_for(kind, name);
        let from_environment = Target::from_environment()?;
        let start = self.target.as_ref().or(from_environment.as_ref()).unwrap_or(&profile);
        let mut tuned = with_rates_and_tiles(&profile, start)?;
        let findings = self.measure(&runtime, &mut tuned, start)?;
        tuned.validate().context("the measurements make no sense")?;
        files::write(&path, record::to_text(kind, name, &tuned).as_bytes())?;
        if from_environment.is_some() {
            files::note("warning: the record is not used while METALX_TARGET is set");
        }
        let saved = format!("Saved in {}. `metalx tune --reset` removes it.", path.display());
        Ok(writeln!(io::stdout(), "{kind} ({name})\n\n{findings}\n{saved}")?)
    }

    fn wants(&self, part: Part) -> bool {
        self.only.as_ref().is_none_or(|parts| parts.contains(&part))
    }

    /// Puts what it measures into `tuned`, and returns it as text beside the figures of `start`.
    fn measure(&self, runtime: &Runtime, tuned: &mut Target, start: &Target) -> Result<String> {
        let tables: Vec<Table> =
            TABLES.into_iter().filter(|(part, _)| self.wants(*part)).map(|(_, table)| table).collect();
        let tile_trials: usize = tables.iter().map(|table| table.trials()).sum();
        let attention_trials = if self.wants(Part::Attention) { attention::TILES.len() } else { 0 };
        let bar = ProgressBar::new((rates::MEASURES.len() + tile_trials + attention_trials) as u64)
            .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} {wide_msg}")?)
            .with_finish(ProgressFinish::AndClear);

        for (name, measure) in rates::MEASURES {
            bar.set_message(name);
            measure(runtime, tuned).with_context(|| format!("cannot measure {name}"))?;
            bar.inc(1);
        }
        let mut sections = Vec::new();
        for table in tables {
            let candidates = tiles::tune(runtime, tuned, table, &bar)?;
            sections.push(report::tiles(table, &candidates, tuned, start));
        }
        tiles::step_wait(runtime, tuned).context("cannot measure the step of a tile")?;
        if self.wants(Part::Attention) {
            sections.push(report::attention(&attention::tune(runtime, tuned, &bar)?, start));
        }
        sections.insert(0, report::rates(tuned, start));
        Ok(sections.join("\n"))
    }
}

/// `profile` with the rates and tiles of `other`.
///
/// What keeps programs alive and right stays the device's own: its limits, its budget under the watchdog, and the
/// faults of its compiler.
fn with_rates_and_tiles(profile: &Target, other: &Target) -> Result<Target> {
    let is_taken = |figure: &str, value: &serde_json::Value| match figure {
        "dispatch_budget_nanos" | "estimate_margin" => false,
        "cores" | "attention_queries" | "attention_keys" => true,
        _ => value.is_f64() || figure.ends_with("_tiles") && value.is_array(),
    };
    let taken = other.figures().into_iter().filter(|(figure, value)| is_taken(figure, value));
    Ok(Target::from_figures(&profile.name, taken)?)
}

fn reset(path: &Path) -> Result<()> {
    let done = match std::fs::remove_file(path) {
        Ok(()) => format!("Removed {}.", path.display()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => "This device has no record.".to_owned(),
        Err(error) => return Err(error).with_context(|| format!("cannot remove {}", path.display())),
    };
    Ok(writeln!(io::stdout(), "{done}")?)
}

/// The program that this device would get for `target`.
fn compile(runtime: &Runtime, compiler: Compiler, target: &Target, source: &str) -> Result<Program> {
    Ok(compiler.with_target(target).compile_supported(source, supports(runtime))?)
}
