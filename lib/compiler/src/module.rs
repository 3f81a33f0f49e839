//! One module in a context of its own: the edge between this crate and MLIR.

use std::cell::RefCell;
use std::ffi::c_void;
use std::rc::Rc;

use melior::StringRef;
use melior::ir::OperationRef;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use metalx_dialect::ops::{self, annotations::CONSTANT_NUMBER, func::Func, stablehlo::Constant};
use metalx_dialect::{Attr, Op};
use mlir_sys::{MlirContext, MlirOperation, MlirStringRef, mlirContextDestroy, mlirOperationDestroy};

use crate::{Diagnostic, Error, Program, Result, text};

type Report = unsafe extern "C" fn(*const c_void, MlirStringRef, u32, u32, MlirStringRef);

unsafe extern "C" {
    fn metalxContextCreate(report: Report, data: *const c_void) -> MlirContext;
    fn metalxParseModule(context: MlirContext, text: MlirStringRef, name: MlirStringRef) -> MlirOperation;
    fn metalxMakeMain(module: MlirOperation, entry: MlirStringRef) -> bool;
}

/// The errors that MLIR has reported and nobody has returned yet.
struct Errors {
    source: String,
    pending: RefCell<Vec<Diagnostic>>,
}

unsafe extern "C" fn report(
    errors: *const c_void,
    file: MlirStringRef,
    line: u32,
    column: u32,
    message: MlirStringRef,
) {
    // SAFETY: `errors` is what `Module::parse` gave the context, and outlives it; the strings last for the call.
    let (errors, [file, message]) = unsafe {
        let bytes = |text: MlirStringRef| std::slice::from_raw_parts(text.data.cast::<u8>(), text.length);
        (&*errors.cast::<Errors>(), [file, message].map(|text| String::from_utf8_lossy(bytes(text)).into_owned()))
    };
    let file = if file.is_empty() { errors.source.clone() } else { file };
    errors.pending.borrow_mut().push(Diagnostic { file, line, column, message });
}

fn raw(text: &str) -> MlirStringRef {
    StringRef::new(text).to_raw()
}

pub struct Module {
    context: MlirContext,
    /// Null only while `parse` runs.
    op: MlirOperation,
    errors: Rc<Errors>,
}

impl Module {
    /// Parses and verifies a source.
    pub fn read(source: &[u8], name: &str) -> Result<Module> {
        if !source.starts_with(metalx_bytecode::MAGIC) {
            return Module::parse(source, name);
        }
        let artifact = metalx_bytecode::translate(source).map_err(|error| Error::about(name, error.to_string()))?;
        let module = Module::parse(artifact.text.as_bytes(), name).map_err(|error| error.without_positions_in(name))?;
        module.inspect(|module| module.walk().into_iter().try_for_each(|op| fill_constant(op, &artifact.constants)))?;
        Ok(module)
    }

    fn parse(source: &[u8], name: &str) -> Result<Module> {
        let mut text = text::prepare(source, name)?;
        text.push('\0');
        let errors = Rc::new(Errors { source: name.into(), pending: RefCell::default() });
        // SAFETY: the module keeps `errors` until it has destroyed the context, and the text is followed by a NUL.
        let module = unsafe {
            let context = metalxContextCreate(report, Rc::as_ptr(&errors).cast());
            Module { context, op: metalxParseModule(context, raw(&text[..text.len() - 1]), raw(name)), errors }
        };
        if module.op.ptr.is_null() { Err(module.failure()) } else { Ok(module) }
    }

    fn op(&self) -> OperationRef<'_, '_> {
        // SAFETY: the op lives as long as `self`.
        unsafe { OperationRef::from_raw(self.op) }
    }

    fn failure(&self) -> Error {
        let diagnostics = self.errors.pending.take();
        if diagnostics.is_empty() { self.refusal("MLIR failed without a message") } else { Error { diagnostics } }
    }

    fn refusal(&self, message: impl Into<String>) -> Error {
        Error::about(&self.errors.source, message)
    }

    /// Runs a pass, or anything else that takes the module.
    pub fn inspect<T: Send>(&self, work: impl FnOnce(Op) -> metalx_dialect::Result<T> + Send) -> Result<T> {
        // SAFETY: the work is metalx's own, none of which leaves a handle in a thread-local variable.
        unsafe { metalx_dialect::inspect_on_this_thread(self.op(), work) }.ok_or_else(|| self.failure())
    }

    /// The program of a lowered module.
    pub fn export(&self) -> Result<Program> {
        let program = metalx_passes::export(self.op()).ok_or_else(|| self.failure())?;
        program.validate().map_err(|error| self.refusal(error.to_string()))?;
        Ok(program)
    }

    pub fn verify(&self) -> Result<()> {
        if self.op().verify() { Ok(()) } else { Err(self.failure()) }
    }

    pub fn print(&self, locations: bool) -> Result<String> {
        let flags = OperationPrintingFlags::new().enable_debug_info(locations, false);
        self.op().to_string_with_flags(flags).map_err(|error| self.refusal(error.to_string()))
    }

    /// Whether every stage has run.
    pub fn is_lowered(&self) -> Result<bool> {
        self.inspect(|module| Ok(module.body(0).ops().into_iter().any(ops::Source::is)))
    }

    /// The public functions, each with its number of arguments.
    pub fn entries(&self) -> Result<Vec<(String, usize)>> {
        self.inspect(|module| {
            let is_public = |function: &Func| function.sym_visibility().is_none_or(|visibility| visibility == "public");
            let functions: Vec<Func> = module.body(0).ops().into_iter().filter_map(Func::cast).collect();
            // MLIR lets a name be any bytes.
            for function in &functions {
                function.check().map_err(|problem| metalx_dialect::Error::at(function.op(), problem))?;
            }
            let entries = functions.into_iter().filter(is_public);
            Ok(entries.filter_map(|function| Some((function.sym_name(), function.body()?.arguments().len()))).collect())
        })
    }

    /// Makes `entry`, or the default one, the function that the passes compile.
    pub fn choose_entry(&self, entry: Option<&str>) -> Result<()> {
        let public: Vec<_> = self.entries()?.into_iter().map(|(name, _)| name).collect();
        let entry = entry.unwrap_or(if let [only] = &public[..] { only } else { "main" });
        // SAFETY: the op is a live module.
        if unsafe { metalxMakeMain(self.op, raw(entry)) } {
            Ok(())
        } else if public.is_empty() {
            Err(self.refusal(format!("there is no function named '{entry}', nor any public one")))
        } else {
            Err(self.refusal(format!("there is no function named '{entry}'; the entry can be {}", public.join(", "))))
        }
    }
}

/// Gives a constant the data that was left out of an artifact's text.
fn fill_constant(op: Op, constants: &[&[u8]]) -> metalx_dialect::Result {
    let (Some(constant), Some(number)) = (Constant::cast(op), CONSTANT_NUMBER.get(op)) else { return Ok(()) };
    let ty = Some(constant.value()).filter(|value| value.is_splat()).map(Attr::ty);
    match (constants.get(number), ty) {
        (Some(data), Some(ty)) if ty.bytes() == data.len() as i64 => constant.set_value(Attr::elements(ty, data)),
        _ => return Err(metalx_dialect::Error::at(op, "has data of the wrong size")),
    }
    CONSTANT_NUMBER.remove(op);
    Ok(())
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module owns both, and no handle outlives `inspect`.
        unsafe {
            if !self.op.ptr.is_null() {
                mlirOperationDestroy(self.op);
            }
            mlirContextDestroy(self.context);
        }
    }
}
