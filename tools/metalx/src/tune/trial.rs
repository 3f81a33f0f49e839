//! Times a loaded program.

use std::time::{Duration, Instant};

use anyhow::Result;
use metalx_runtime::{Buffer, Executable, RunOptions, Runtime};

/// Each figure is the best of the runs that fit in this time, which lets an idle GPU raise its clock.
const PATIENCE: Duration = Duration::from_millis(150);

/// A program with its arguments.
pub struct Trial {
    executable: Executable,
    arguments: Vec<Buffer>,
}

impl Trial {
    pub fn new(executable: Executable, arguments: Vec<Buffer>) -> Trial {
        Trial { executable, arguments }
    }

    /// The same, with the bytes of each argument.
    pub fn with_inputs(runtime: &Runtime, executable: Executable, inputs: &[&[u8]]) -> Result<Trial> {
        let types = executable.program().arguments.iter().map(|argument| argument.ty.clone());
        let arguments = types.zip(inputs).map(|(ty, data)| runtime.upload(ty, data)).collect::<Result<_, _>>()?;
        Ok(Trial { executable, arguments })
    }

    /// The bytes of its first result.
    pub fn result(&self) -> Result<Vec<u8>> {
        Ok(self.executable.run(self.arguments.clone())?.results[0].to_vec()?)
    }

    /// The nanoseconds of its kernels in one run, by the device's clock.
    pub fn kernel_nanos(&self) -> Result<f64> {
        let options = RunOptions { time_kernels: true, ..RunOptions::default() };
        let kernels = self.executable.run_with(self.arguments.clone(), options)?.stats.kernels;
        Ok(nanos(kernels.iter().map(|kernel| kernel.total).sum()))
    }

    /// The least that [`Trial::kernel_nanos`] gives.
    pub fn best_kernel_nanos(&self) -> Result<f64> {
        least(|| self.kernel_nanos())
    }

    /// The fewest nanoseconds from starting a run to having its result on the host.
    pub fn best_round_trip_nanos(&self) -> Result<f64> {
        least(|| {
            let start = Instant::now();
            self.result()?;
            Ok(nanos(start.elapsed()))
        })
    }
}

/// At least 1, so that a coarse clock causes no division by zero.
fn nanos(time: Duration) -> f64 {
    time.as_nanos().max(1) as f64
}

fn least(measure: impl Fn() -> Result<f64>) -> Result<f64> {
    let (start, mut best) = (Instant::now(), f64::INFINITY);
    while start.elapsed() < PATIENCE {
        best = best.min(measure()?);
    }
    Ok(best)
}

/// A figure with the three digits that its measurement is good for.
pub fn rounded(figure: f64) -> f64 {
    format!("{figure:.2e}").parse().expect("Rust reads the floats that it writes")
}
