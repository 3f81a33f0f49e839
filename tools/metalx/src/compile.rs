//! `metalx compile`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, ValueHint};

use crate::files;
use crate::options::{OptionalDevice, Source};

/// Compile a program, or show what becomes of it
#[derive(Args)]
pub struct Compile {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    device: OptionalDevice,
    /// The file to write; - is standard output
    #[arg(short, long, alias = "output", value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    out: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value_t = Emit::Program, default_value_if("stop_after", clap::builder::ArgPredicate::IsPresent, "mlir"))]
    emit: Emit,
    /// Write the module after this stage or pass, as --emit mlir does after the last
    #[arg(long, value_name = "STEP", hide_possible_values = true, value_parser = metalx_compiler::steps().collect::<Vec<_>>())]
    stop_after: Option<String>,
    /// Keep source locations in MLIR text
    #[arg(long)]
    locations: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    /// A compiled program, which `run` and the runtime library load
    Program,
    /// The kernels' source
    Msl,
    /// The lowered module
    Mlir,
    /// The input as text, which is how a portable artifact reaches mlir-opt
    Stablehlo,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        let last = self.stop_after.as_deref();
        ensure!(last.is_none() || self.emit == Emit::Mlir, "--stop-after goes only with --emit mlir");
        let runtime = self.device.open()?;
        let bytes = match self.emit {
            Emit::Program => {
                let to_terminal = files::is_standard(&self.out) && io::stdout().is_terminal();
                ensure!(!to_terminal, "a compiled program is not text; name a file with -o, or use --emit msl");
                self.source.program(runtime.as_ref())?.to_bytes()
            }
            Emit::Msl => self.source.program(runtime.as_ref())?.source.into(),
            Emit::Mlir => self
                .source
                .with(|compiler, source| {
                    Ok(self.source.targeted(compiler, runtime.as_ref()).lower(source, last, self.locations)?)
                })?
                .into(),
            Emit::Stablehlo => {
                self.source.with(|compiler, source| Ok(compiler.disassemble(source, self.locations)?))?.into()
            }
        };
        files::write(&self.out, &bytes)
    }
}
