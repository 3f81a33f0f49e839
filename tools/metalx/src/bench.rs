//! `metalx bench`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use metalx_program::TensorType;
use metalx_runtime::{Buffer, Executable, Runtime};
use serde_json::json;

use crate::arrays::{self, Array};
use crate::numbers;
use crate::options::{Device, Source};
use crate::run::{finish, upload};

/// Without `--runs`, a program is timed for this long, and for at least this many runs.
const DEFAULT_TIME: Duration = Duration::from_secs(1);
const FEWEST_RUNS: usize = 3;
/// Each kernel's time is the least of this many runs.
const KERNEL_RUNS: usize = 3;

/// Time a program and each of its kernels
#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    source: Source,
    /// The arguments, as for `run` [default: seeded floats from 0.5 to 1, and zeros in other types]
    #[arg(value_name = "INPUT", value_hint = ValueHint::FilePath)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    device: Device,
    /// The number of timed runs [default: as many as take a second, and at least 3]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Print one JSON object instead of a table
    #[arg(long)]
    json: bool,
}

/// What one kernel took in one run.
struct KernelRow<'a> {
    name: &'a str,
    dispatches: u64,
    seconds: f64,
    bytes_per_second: f64,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        let runtime = self.device.open()?;
        let files = arrays::Inputs::open(&self.inputs)?;
        let start = Instant::now();
        let executable = runtime.load(self.source.program_for(Some(&runtime), &files.shapes()?)?)?;
        let compile = start.elapsed().as_secs_f64();
        let parameters = &executable.program().arguments;
        let inputs = if self.inputs.is_empty() {
            let mut random = fastrand::Rng::with_seed(0);
            parameters.iter().map(|argument| invent(&argument.ty, &mut random)).collect()
        } else {
            files.read(parameters)?
        };
        let arguments = upload(&runtime, inputs)?;

        let stats = finish(&executable, arguments.clone(), false)?.stats;
        let times = self.time_runs(&runtime, &executable, &arguments)?;
        let (best, median, runs) = (times[0], times[times.len() / 2], times.len());
        let kernels = time_kernels(&executable, &arguments)?;
        let device = runtime.info();

        let mut out = io::stdout().lock();
        if self.json {
            let kernel = |row: &KernelRow| {
                json!({ "name": row.name, "dispatches": row.dispatches, "seconds": row.seconds,
                        "bytes_per_second": row.bytes_per_second })
            };
            let report = json!({
                "device": device.kind, "hardware": device.name, "compile_seconds": compile, "runs": runs,
                "median_seconds": median, "best_seconds": best, "dispatches": stats.dispatches,
                "readbacks": stats.readbacks, "scratch_bytes": stats.scratch_bytes,
                "kernels": kernels.iter().map(kernel).collect::<Vec<_>>(),
            });
            return Ok(writeln!(out, "{report}")?);
        }
        writeln!(out, "device   {} ({})", device.kind, device.name)?;
        writeln!(out, "compile  {:.1} ms", compile * 1e3)?;
        writeln!(out, "run      {:.1} us median, {:.1} us best of {runs}", median * 1e6, best * 1e6)?;
        let (dispatches, readbacks, scratch) = (stats.dispatches, stats.readbacks, stats.scratch_bytes);
        writeln!(out, "         {dispatches} dispatches, {readbacks} readbacks, {scratch} bytes of scratch")?;
        writeln!(out, "\n{:>12} {:>10} {:>9}  kernel", "us", "dispatches", "GB/s")?;
        for row in kernels {
            let (micros, rate) = (row.seconds * 1e6, row.bytes_per_second / 1e9);
            writeln!(out, "{micros:>12.1} {:>10} {rate:>9.1}  {}", row.dispatches, row.name)?;
        }
        Ok(())
    }

    /// The seconds from queueing each run to its end, in increasing order.
    fn time_runs(&self, runtime: &Runtime, executable: &Executable, arguments: &[Buffer]) -> Result<Vec<f64>> {
        let begun = Instant::now();
        let enough = |runs| match self.runs {
            Some(wanted) => runs >= wanted.get(),
            None => runs >= FEWEST_RUNS && begun.elapsed() >= DEFAULT_TIME,
        };
        let mut times = Vec::new();
        while !enough(times.len()) {
            // The run consumes what is donated, so those copies are made off the clock.
            let pairs = arguments.iter().zip(&executable.program().arguments);
            let given = pairs
                .map(|(buffer, argument)| if argument.donated { runtime.copy(buffer) } else { Ok(buffer.clone()) });
            let given = given.collect::<Result<_, _>>()?;
            runtime.synchronize()?;
            let start = Instant::now();
            finish(executable, given, false)?;
            times.push(start.elapsed().as_secs_f64());
        }
        times.sort_by(f64::total_cmp);
        Ok(times)
    }
}

/// The kernels that ran, the slowest first.
fn time_kernels<'a>(executable: &'a Executable, arguments: &[Buffer]) -> Result<Vec<KernelRow<'a>>> {
    let timed_run = |_| Ok(finish(executable, arguments.to_vec(), true)?.stats.kernels);
    let runs = (0..KERNEL_RUNS).map(timed_run).collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::new();
    for (index, kernel) in executable.program().kernels.iter().enumerate() {
        if let Some(time) =
            runs.iter().map(|run| run[index]).filter(|time| time.dispatches > 0).min_by_key(|time| time.total)
        {
            let seconds = time.total.as_secs_f64();
            let bytes_per_second = kernel.traffic_bytes as f64 * time.dispatches as f64 / seconds;
            rows.push(KernelRow { name: &kernel.name, dispatches: time.dispatches, seconds, bytes_per_second });
        }
    }
    rows.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Ok(rows)
}

fn invent(ty: &TensorType, random: &mut fastrand::Rng) -> Array {
    let mut data = vec![0; ty.bytes() as usize];
    if let Some(format) = numbers::float_format(ty.element) {
        for part in data.chunks_mut(numbers::part_bytes(ty.element)) {
            part.copy_from_slice(&format.below_one(random.u64(..)).to_le_bytes()[..part.len()]);
        }
    }
    Array { ty: ty.clone(), data }
}
