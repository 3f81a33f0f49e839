//! Compiling for a particular GPU.

use metalx_target::{MatrixInstruction, Target};

use crate::module::Module;
use crate::shapes::ShapeChoice;
use crate::{Compiler, Error, Program, Result};

/// A [`Compiler`] together with the GPU that it compiles for.
///
/// ```
/// use metalx_compiler::{Compiler, Target};
///
/// let source = "func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> { return %x : tensor<8xf32> }";
/// let target: Target = "m3-max,cores=30".parse()?;
/// let text = Compiler::default().with_target(&target).explain(source)?;
/// assert!(text.starts_with("target: m3-max,cores=30\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Targeted<'a> {
    compiler: Compiler<'a>,
    pub(crate) choices: Choices,
}

/// What the caller says beyond the fields of [`Compiler`].
#[derive(Clone)]
pub(crate) struct Choices {
    pub target: TargetChoice,
    pub shapes: ShapeChoice,
}

/// What the caller says about the target.
#[derive(Clone)]
pub(crate) enum TargetChoice {
    /// It holds, whatever else names one.
    Given(Target),
    /// It holds unless `METALX_TARGET` or the module names one.
    Default(Target),
    /// What that choice gives, on a device that turned out to lack tensor ops.
    WithoutTensorOps(Box<TargetChoice>),
}

impl<'a> Compiler<'a> {
    /// Compiles for `target`.
    pub fn with_target(self, target: &Target) -> Targeted<'a> {
        Targeted {
            compiler: self,
            choices: Choices { target: TargetChoice::Given(target.clone()), shapes: ShapeChoice::None },
        }
    }

    /// Compiles for `target` unless `METALX_TARGET` or the module names another. Give it [`Target::for_device`] to
    /// choose as the command does. Without either method, that default is `m1`.
    pub fn with_default_target(self, target: &Target) -> Targeted<'a> {
        Targeted {
            compiler: self,
            choices: Choices { target: TargetChoice::Default(target.clone()), shapes: ShapeChoice::None },
        }
    }
}

impl Targeted<'_> {
    /// As [`Compiler::compile`].
    pub fn compile(&self, source: impl AsRef<[u8]>) -> Result<Program> {
        self.compiler.compile_to(&self.choices, source.as_ref())
    }

    /// As [`Compiler::compile_for`].
    pub fn compile_for(&self, source: impl AsRef<[u8]>, has_matrices: impl FnOnce() -> bool) -> Result<Program> {
        let ask_once = std::cell::LazyCell::new(has_matrices);
        self.compile_supported(source, |instruction| instruction != MatrixInstruction::Tensor && *ask_once)
    }

    /// Compiles `source` for a device. `supports` is asked about each matrix instruction that the program would use, as
    /// `Runtime::allows_matrices` and `Runtime::allows_tensor_ops` tell. The program does without one that is refused.
    pub fn compile_supported(
        &self,
        source: impl AsRef<[u8]>,
        supports: impl Fn(MatrixInstruction) -> bool,
    ) -> Result<Program> {
        let mut choices = self.choices.clone();
        let mut program = self.compile(&source)?;
        if program.source.contains("mpp::tensor_ops") && !supports(MatrixInstruction::Tensor) {
            choices.target = TargetChoice::WithoutTensorOps(choices.target.into());
            program = self.compiler.compile_to(&choices, source.as_ref())?;
        }
        if program.source.contains("simdgroup_multiply_accumulate") && !supports(MatrixInstruction::Simdgroup) {
            program = Compiler { tiles: Some("scalar"), ..self.compiler }.compile_to(&choices, source.as_ref())?;
        }
        Ok(program)
    }

    /// As [`Compiler::lower`].
    pub fn lower(&self, source: impl AsRef<[u8]>, last: Option<&str>, locations: bool) -> Result<String> {
        self.compiler.lower_to(&self.choices, source.as_ref(), last, locations)
    }

    /// As [`Compiler::explain`].
    pub fn explain(&self, source: impl AsRef<[u8]>) -> Result<String> {
        self.compiler.explain_to(&self.choices, source.as_ref())
    }
}

impl TargetChoice {
    /// Records the chosen target on `module`, which errors call `name`.
    pub(crate) fn apply(&self, module: &Module, name: &str) -> Result<()> {
        let target = match self {
            TargetChoice::WithoutTensorOps(choice) => {
                choice.apply(module, name)?;
                module.inspect(metalx_passes::target_of)?.without_tensor_ops()
            }
            TargetChoice::Given(target) => target.clone(),
            TargetChoice::Default(_) if module.inspect(|module| Ok(metalx_passes::has_target(module)))? => {
                return Ok(());
            }
            TargetChoice::Default(default) => {
                let named = Target::from_environment().map_err(|cause| Error::about(name, cause.to_string()))?;
                named.unwrap_or_else(|| default.clone())
            }
        };
        module.inspect(|module| metalx_passes::set_target(module, &target))
    }
}
