//! `metalx run`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use metalx_runtime::{Buffer, Executable, Output, RunOptions, Runtime};

use crate::arrays::{self, Array};
use crate::options::{Device, Source};
use crate::{expect, files, show};

/// Run a program
#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    source: Source,
    /// The arguments, in order: .npy files, or an .npz of arr_0, arr_1, ...; - is standard input
    #[arg(value_name = "INPUT", value_hint = ValueHint::FilePath)]
    inputs: Vec<PathBuf>,
    /// Write the results to an .npz, or the only one to an .npy, instead of printing them
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: Device,
    /// End standard error with a JSON line of dispatches, readbacks and scratch_bytes
    #[arg(long)]
    stats: bool,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let runtime = self.device.open()?;
        let inputs = arrays::Inputs::open(&self.inputs)?;
        let program = self.source.program_for(Some(&runtime), &inputs.shapes()?)?;
        let inputs = inputs.read(&program.arguments)?;
        let executable = runtime.load(program)?;
        let output = finish(&executable, upload(&runtime, inputs)?, false)?;

        let download = |buffer: &Buffer| Ok(Array { ty: buffer.ty().clone(), data: buffer.to_vec()? });
        let results = output.results.iter().map(download).collect::<Result<Vec<_>>>()?;
        match &self.out {
            Some(path) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) => {
                files::write(path, &arrays::to_npy(&results)?)?;
            }
            Some(path) => files::write(path, &arrays::to_npz(&results)?)?,
            None => {
                let mut out = BufWriter::new(io::stdout());
                results.iter().try_for_each(|result| show::array(&mut out, result))?;
                out.flush()?;
            }
        }
        if self.stats {
            let stats = output.stats;
            let line = serde_json::json!({
                "dispatches": stats.dispatches, "readbacks": stats.readbacks, "scratch_bytes": stats.scratch_bytes,
            });
            writeln!(io::stderr(), "{line}")?;
        }
        Ok(())
    }
}

pub fn upload(runtime: &Runtime, arrays: Vec<Array>) -> Result<Vec<Buffer>> {
    arrays.into_iter().map(|array| Ok(runtime.upload(array.ty, &array.data)?)).collect()
}

/// Runs a program to its end, answering the checks in it.
pub fn finish(executable: &Executable, arguments: Vec<Buffer>, time_kernels: bool) -> Result<Output> {
    let options = RunOptions { host: Some(&mut expect::answer), time_kernels, ..RunOptions::default() };
    let output = executable.run_with(arguments, options)?;
    output.done.wait()?;
    Ok(output)
}
