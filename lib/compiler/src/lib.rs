//! Compiles StableHLO to a [`Program`], which `metalx-runtime` runs.
//!
//! The source is MLIR text, a portable artifact, or a module that `--stablehlo-to-metal` has already lowered.
//!
//! ```
//! use metalx_runtime::Runtime;
//!
//! let program = metalx_compiler::compile(
//!     "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
//!        %y = stablehlo.multiply %x, %x : tensor<2xf32>
//!        return %y : tensor<2xf32>
//!      }",
//! )?;
//! let runtime = Runtime::open_default()?;
//! let x = runtime.upload(program.arguments[0].ty.clone(), [3f32, 4.].map(f32::to_le_bytes).as_flattened())?;
//! let output = runtime.load(program)?.run(vec![x])?;
//! assert_eq!(output.results[0].to_vec()?, [9f32, 16.].map(f32::to_le_bytes).as_flattened());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod annotations;
mod error;
mod module;
mod shapes;
mod targeted;
mod text;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

pub use metalx_bytecode::NEWEST_VERSION as NEWEST_STABLEHLO_VERSION;
use metalx_dialect::registry::on_big_stack;
use metalx_passes::{Explanation, STAGES};
pub use metalx_program::Program;
pub use metalx_target::{self as target, Target};

pub use annotations::{AnnotatedSignature, Annotations};
pub use error::{Diagnostic, Error, Result};
use module::Module;
pub use shapes::{Shape, Specializer, parse_shapes};
use targeted::Choices;
pub use targeted::Targeted;
pub use text::{MAX_NESTING, decode_text};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct EmbeddingPage;

/// The largest source that is read.
pub const MAX_SOURCE_BYTES: u64 = 4 << 30;

/// Compiles `source` with the default [`Compiler`].
///
/// ```
/// let error = metalx_compiler::compile("func.func @main() {\n  return %x : tensor<f32>\n}").unwrap_err();
/// assert_eq!(error.to_string(), "program:2:10: error: use of undeclared SSA value name");
/// assert_eq!(error.diagnostics[0].line, 2);
/// ```
pub fn compile(source: impl AsRef<[u8]>) -> Result<Program> {
    Compiler::default().compile(source)
}

/// The names of the passes and stages, in order: where [`Compiler::lower`] can stop.
pub fn steps() -> impl Iterator<Item = &'static str> {
    STAGES.iter().flat_map(|stage| stage.passes.iter().map(|pass| pass.name).chain([stage.name]))
}

/// Gets the name of each pass that has run, and the time that it took.
pub type Observer<'a> = &'a (dyn Fn(&str, Duration) + Sync);

/// The settings of a compilation. Any number may run at once.
///
/// It compiles for the target that `METALX_TARGET` or the module names, or else for `m1`. See [`Compiler::with_target`].
#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    /// What errors call the source.
    pub name: &'a str,
    /// The function to compile. By default it is `main`, or else the only public one.
    pub entry: Option<&'a str>,
    /// The tiles of matrix products, in place of the tuned ones, such as `64x64x16,2x2`; `scalar` does without
    /// `simdgroup_matrix`. By default it is `$METALX_TILES`.
    pub tiles: Option<&'a str>,
    /// Whether to verify the module after every pass, to find a fault of the compiler where it arises.
    pub verify_each: bool,
    /// Called after each pass.
    pub observer: Option<Observer<'a>>,
}

impl Default for Compiler<'_> {
    fn default() -> Self {
        Compiler { name: "program", entry: None, tiles: None, verify_each: cfg!(debug_assertions), observer: None }
    }
}

impl Compiler<'_> {
    /// Compiles `source`.
    pub fn compile(&self, source: impl AsRef<[u8]>) -> Result<Program> {
        self.with_default_target(&Target::default()).compile(source)
    }

    fn compile_to(&self, choices: &Choices, source: &[u8]) -> Result<Program> {
        self.with_module(source, |module| {
            self.run_passes(module, choices, None)?;
            self.timed("export", || module.export())
        })
    }

    /// Compiles `source` for a device. If the program would use `simdgroup_matrix`, `has_matrices` is asked whether the
    /// device has that, as `Runtime::allows_matrices` tells; if not, the program does without. It never uses tensor ops:
    /// [`Targeted::compile_supported`] does.
    pub fn compile_for(&self, source: impl AsRef<[u8]>, has_matrices: impl FnOnce() -> bool) -> Result<Program> {
        self.with_default_target(&Target::default()).compile_for(source, has_matrices)
    }

    /// The module as text, with its locations if `locations`, after the first of [`steps`] that is named `last`.
    pub fn lower(&self, source: impl AsRef<[u8]>, last: Option<&str>, locations: bool) -> Result<String> {
        self.with_default_target(&Target::default()).lower(source, last, locations)
    }

    fn lower_to(&self, choices: &Choices, source: &[u8], last: Option<&str>, locations: bool) -> Result<String> {
        if let Some(last) = last.filter(|last| !steps().any(|step| step == *last)) {
            return Err(Error::about(self.name, format!("no pass or stage is named '{last}'")));
        }
        self.with_module(source, |module| {
            self.run_passes(module, choices, last)?;
            module.print(locations)
        })
    }

    /// The source as text that `mlir-opt` reads, with no pass run.
    pub fn disassemble(&self, source: impl AsRef<[u8]>, locations: bool) -> Result<String> {
        self.with_module(source.as_ref(), |module| module.print(locations))
    }

    /// Says in prose what the compiler makes of `source`.
    pub fn explain(&self, source: impl AsRef<[u8]>) -> Result<String> {
        self.with_default_target(&Target::default()).explain(source)
    }

    fn explain_to(&self, choices: &Choices, source: &[u8]) -> Result<String> {
        self.with_module(source, |module| {
            let mut explanation = Explanation::default();
            if !module.is_lowered()? {
                self.run_passes(module, choices, Some("metalx-plan"))?;
                explanation = module.inspect(Explanation::of)?;
                let stages = STAGES.iter().skip_while(|stage| stage.name != "metalx-kernels");
                // Each team is explained with a kernel of its own.
                for pass in stages.flat_map(|stage| stage.passes).filter(|pass| pass.name != "metalx-share-kernels") {
                    module.inspect(pass.run)?;
                }
            }
            Ok(explanation.render(&module.export()?))
        })
    }

    /// The public functions of `source`, each with its number of arguments.
    ///
    /// ```
    /// let source = "func.func @a(%x: tensor<i1>) { return }  func.func private @b() { return }";
    /// assert_eq!(metalx_compiler::Compiler::default().entries(source)?, [("a".to_string(), 1)]);
    /// # Ok::<(), metalx_compiler::Error>(())
    /// ```
    pub fn entries(&self, source: impl AsRef<[u8]>) -> Result<Vec<(String, usize)>> {
        self.with_module(source.as_ref(), |module| module.entries())
    }

    fn with_module<T: Send>(&self, source: &[u8], work: impl FnOnce(&Module) -> Result<T> + Send) -> Result<T> {
        if source.len() as u64 > MAX_SOURCE_BYTES {
            return Err(Error::about(self.name, format!("the source is over the limit of {MAX_SOURCE_BYTES} bytes")));
        }
        let read_and_work = || work(&self.timed("read", || Module::read(source, self.name))?);
        let guarded = || {
            catch_unwind(AssertUnwindSafe(read_and_work))
                .unwrap_or_else(|_| Err(Error::about(self.name, "internal error in metalx, which is a bug to report")))
        };
        // The thread is new for each module, as the passes' cache of the target requires.
        on_big_stack(guarded).map_err(|error| Error::about(self.name, format!("cannot start a thread: {error}")))?
    }

    fn run_passes(&self, module: &Module, choices: &Choices, last: Option<&str>) -> Result<()> {
        if module.is_lowered()? {
            return Ok(());
        }
        module.choose_entry(self.entry)?;
        choices.target.apply(module, self.name)?;
        choices.shapes.apply(module)?;
        if let Some(tiles) = self.tiles.map(str::to_owned).or_else(|| std::env::var("METALX_TILES").ok()) {
            module.inspect(|module| (metalx_passes::TILES.apply)(module, &tiles))?;
        }
        for stage in STAGES {
            for pass in stage.passes {
                self.timed(pass.name, || module.inspect(|module| stage.run(pass, module)))?;
                if self.verify_each {
                    module.verify().map_err(|error| error.after(pass.name))?;
                }
                if last == Some(pass.name) {
                    return Ok(());
                }
            }
            if last == Some(stage.name) {
                break;
            }
        }
        Ok(())
    }

    fn timed<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        if let Some(observer) = self.observer {
            observer(name, start.elapsed());
        }
        outcome
    }
}
