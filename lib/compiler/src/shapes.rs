//! Programs whose arguments have dynamic sizes. Kernels are static, so each set of shapes is compiled by itself.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::module::Module;
use crate::{Compiler, Error, Program, Result, Target, Targeted};

/// The sizes of the axes of one argument.
pub type Shape = Vec<u64>;

/// Reads shapes as the command takes them, such as `5x8,3,scalar`.
pub fn parse_shapes(text: &str) -> std::result::Result<Vec<Shape>, String> {
    let shapes = metalx_passes::parse_shapes(text)?;
    Ok(shapes.into_iter().map(|shape| shape.into_iter().map(i64::unsigned_abs).collect()).collect())
}

/// What the caller says about the shapes of the arguments.
#[derive(Clone)]
pub(crate) enum ShapeChoice {
    None,
    /// They must fit the entry.
    Given(Vec<Shape>),
    /// They count only if the entry leaves something open.
    Default(Vec<Shape>),
}

impl ShapeChoice {
    /// Records the shapes on `module`.
    pub(crate) fn apply(&self, module: &Module) -> Result<()> {
        let shapes = match self {
            ShapeChoice::Given(shapes) => shapes,
            ShapeChoice::Default(shapes) if module.inspect(metalx_passes::takes_shapes)? => shapes,
            _ => return Ok(()),
        };
        module.inspect(|module| (metalx_passes::SHAPES.apply)(module, &metalx_passes::spell_shapes(shapes)))
    }
}

impl<'a> Compiler<'a> {
    /// As [`Targeted::with_shapes`], for the default target.
    pub fn with_shapes(self, shapes: &[Shape]) -> Targeted<'a> {
        self.with_default_target(&Target::default()).with_shapes(shapes)
    }
}

impl<'a> Targeted<'a> {
    /// Compiles for arguments of these shapes. The platform index of a JAX export may be left out.
    pub fn with_shapes(mut self, shapes: &[Shape]) -> Self {
        self.choices.shapes = ShapeChoice::Given(shapes.to_vec());
        self
    }

    /// Like [`Targeted::with_shapes`], but a program whose arguments are all static is compiled as it is.
    pub fn with_default_shapes(mut self, shapes: &[Shape]) -> Self {
        self.choices.shapes = ShapeChoice::Default(shapes.to_vec());
        self
    }
}

/// A program that is compiled on the first use of each set of shapes, and keeps the result.
///
/// ```
/// use metalx_compiler::{Compiler, Specializer, Target};
/// use metalx_runtime::Runtime;
///
/// let source = "func.func @main(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
///   %y = stablehlo.add %x, %x : tensor<?x4xf32>
///   return %y : tensor<?x4xf32>
/// }";
/// let runtime = Runtime::open_default()?;
/// let compiler = Compiler::default().with_default_target(&Target::default());
/// let mut twice = Specializer::new(compiler, source, |program| Ok::<_, Box<dyn std::error::Error>>(runtime.load(program)?));
/// for rows in [1, 5, 1] {
///     let executable = twice.for_shapes(&[vec![rows, 4]])?;
///     assert_eq!(executable.program().results[0].ty.shape, [rows, 4]);
/// }
/// assert_eq!(twice.compilations(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Specializer<'a, T, Load> {
    compiler: Targeted<'a>,
    source: Vec<u8>,
    load: Load,
    loaded: FxHashMap<Vec<Shape>, T>,
}

impl<'a, T, E: From<Error>, Load: FnMut(Program) -> std::result::Result<T, E>> Specializer<'a, T, Load> {
    /// What `load` makes of each compiled program is kept, such as the executable that `Runtime::load` gives.
    pub fn new(compiler: Targeted<'a>, source: impl Into<Vec<u8>>, load: Load) -> Self {
        Specializer { compiler, source: source.into(), load, loaded: FxHashMap::default() }
    }

    /// The program for arguments of these shapes.
    pub fn for_shapes(&mut self, shapes: &[Shape]) -> std::result::Result<&T, E> {
        Ok(match self.loaded.entry(shapes.to_vec()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert((self.load)(self.compiler.clone().with_shapes(shapes).compile(&self.source)?)?)
            }
        })
    }

    /// How many programs it holds.
    pub fn compilations(&self) -> usize {
        self.loaded.len()
    }
}
