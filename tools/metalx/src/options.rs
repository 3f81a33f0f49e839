//! Options that several subcommands share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueHint};
use metalx_compiler::target::MatrixInstruction;
use metalx_compiler::{Compiler, Shape, Target, Targeted};
use metalx_program::{MAGIC, Program};
use metalx_runtime::{Runtime, devices};

use crate::files;

/// Under a name of its own, clap takes it as one value.
type Shapes = Vec<Shape>;

#[derive(Args)]
pub struct Source {
    /// StableHLO text, a portable artifact, a lowered module or a compiled program; - is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub program: PathBuf,
    /// The function to compile [default: main, or the only public one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    target: TargetOption,
    /// The shape of each argument, like 5x8,3,scalar, for a program with dynamic sizes [default: those of the inputs]
    #[arg(long, value_name = "SHAPES", value_parser = metalx_compiler::parse_shapes)]
    shapes: Option<Shapes>,
    /// Tile matrix products like 64x64x16,2x2,buffers=1,parts=4,scalar [default: $METALX_TILES, or the target's]
    #[arg(long, value_name = "TILES")]
    tiles: Option<String>,
    /// Print the time of each compiler pass on standard error
    #[arg(long)]
    time_passes: bool,
}

impl Source {
    /// Reads the source, and gives it to `work` with a compiler that has these options.
    pub fn with<T>(&self, work: impl FnOnce(Compiler, &[u8]) -> Result<T>) -> Result<T> {
        let name = files::name(&self.program);
        let mut compiler = Compiler { name: &name, entry: self.entry.as_deref(), ..Compiler::default() };
        compiler.tiles = self.tiles.as_deref();
        if self.time_passes {
            compiler.observer =
                Some(&|pass, time| files::note(format!("{:>10.3} ms  {pass}", time.as_secs_f64() * 1e3)));
        }
        work(compiler, &files::read_source(&self.program)?)
    }

    /// `compiler` with the target and the shapes that were asked for.
    pub fn targeted<'a>(&self, compiler: Compiler<'a>, runtime: Option<&Runtime>) -> Targeted<'a> {
        let targeted = self.target.apply(compiler, runtime);
        match &self.shapes {
            Some(shapes) => targeted.with_shapes(shapes),
            None => targeted,
        }
    }

    /// Compiles the source, unless it is compiled. If there is a `runtime`, that is done for its device.
    pub fn program(&self, runtime: Option<&Runtime>) -> Result<Program> {
        self.program_for(runtime, &[])
    }

    /// The same for inputs of these shapes, which give the sizes that the source leaves open.
    pub fn program_for(&self, runtime: Option<&Runtime>, inputs: &[Shape]) -> Result<Program> {
        let is_supported = |instruction| runtime.is_none_or(|runtime| supports(runtime)(instruction));
        self.with(|compiler, source| {
            // The first half of the mark is enough for the program's reader to explain any damage.
            if source.starts_with(&MAGIC[..4]) {
                Program::from_bytes(source).with_context(|| compiler.name.to_owned())
            } else if self.shapes.is_none() && !inputs.is_empty() {
                Ok(self
                    .targeted(compiler, runtime)
                    .with_default_shapes(inputs)
                    .compile_supported(source, is_supported)?)
            } else {
                Ok(self.targeted(compiler, runtime).compile_supported(source, is_supported)?)
            }
        })
    }
}

/// Whether a device's probe has shown an instruction to work.
pub fn supports(runtime: &Runtime) -> impl Fn(MatrixInstruction) -> bool {
    |instruction| match instruction {
        MatrixInstruction::Scalar => true,
        MatrixInstruction::Simdgroup => runtime.allows_matrices(),
        MatrixInstruction::Tensor => runtime.allows_tensor_ops(),
    }
}

#[derive(Args, Default)]
pub struct TargetOption {
    /// The GPU to compile for, like m1, m4-max, h100 or m2-pro,cores=16 [default: $METALX_TARGET, or the device's, or m1]
    #[arg(long, value_name = "TARGET")]
    target: Option<Target>,
}

impl TargetOption {
    /// The target that was asked for, here or in the environment, or else the device's.
    pub fn for_device(&self, runtime: &Runtime) -> Result<Target> {
        let named = if self.target.is_some() { self.target.clone() } else { Target::from_environment()? };
        Ok(named.unwrap_or_else(|| Target::for_device(runtime.info().kind, &runtime.info().name)))
    }

    /// `compiler`, for the target that was asked for; or else for the device of `runtime`, if there is one.
    pub fn apply<'a>(&self, compiler: Compiler<'a>, runtime: Option<&Runtime>) -> Targeted<'a> {
        match (&self.target, runtime.map(Runtime::info)) {
            (Some(target), _) => compiler.with_target(target),
            (None, Some(device)) => compiler.with_default_target(&Target::for_device(device.kind, &device.name)),
            (None, None) => compiler.with_default_target(&Target::default()),
        }
    }
}

/// The option of a command that runs nothing.
#[derive(Args)]
pub struct OptionalDevice {
    /// Open this device, to compile as `run` would for it
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(devices::NAMES))]
    device: Option<String>,
}

impl OptionalDevice {
    pub fn open(&self) -> Result<Option<Runtime>> {
        Ok(self.device.as_deref().map(Runtime::open).transpose()?)
    }
}

#[derive(Args)]
pub struct Device {
    /// Where to run [default: $METALX_DEVICE, or the first of these that is present]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(devices::NAMES))]
    device: Option<String>,
}

impl Device {
    pub fn open(&self) -> Result<Runtime> {
        Ok(self.device.as_deref().map_or_else(Runtime::open_default, Runtime::open)?)
    }
}
