//! Makes the dialects and passes known to MLIR.

use std::ffi::c_void;
use std::{io, panic, thread};

use melior::StringRef;
use melior::ir::OperationRef;
use mlir_sys::{MlirDialectRegistry, MlirOperation, MlirStringRef};

use crate::{Op, PassOption, Result, inspect};

/// Passes and MLIR both recurse along a program's nesting and its chains of ops. Untouched pages cost nothing.
const STACK_BYTES: usize = 1 << 30;

/// A pass as MLIR's registry holds it, for as long as the process lasts.
struct Registered {
    options: Vec<&'static PassOption>,
    run: Box<dyn Fn(Op) -> Result + Sync>,
}

type Callback = unsafe extern "C" fn(pass: *const c_void, module: MlirOperation, options: *const MlirStringRef) -> bool;

/// An option as `cpp/Registry.cpp` takes it.
#[repr(C)]
struct OptionSpec {
    name: MlirStringRef,
    help: MlirStringRef,
}

unsafe extern "C" {
    fn metalxInsertOutputDialects(registry: MlirDialectRegistry);
    fn metalxInsertInputDialects(registry: MlirDialectRegistry);
    fn metalxRegisterRustPass(
        name: MlirStringRef,
        summary: MlirStringRef,
        options: *const OptionSpec,
        option_count: usize,
        run: Callback,
        pass: *const c_void,
    );
    fn metalxRegisterPipeline(
        name: MlirStringRef,
        summary: MlirStringRef,
        options: *const OptionSpec,
        option_count: usize,
        members: MlirStringRef,
    );
    fn metalxAddFlag(name: MlirStringRef);
    fn metalxLoadAsDialectPlugin();
}

/// Adds `metalx` and the upstream dialects that the passes build.
///
/// # Safety
/// `registry` must be live, and in use by no other thread.
pub unsafe fn insert_output_dialects(registry: MlirDialectRegistry) {
    // SAFETY: the caller's promise.
    unsafe { metalxInsertOutputDialects(registry) }
}

/// Adds those of `stablehlo`, `chlo`, `sdy`, `mhlo`, `check`, `interpreter` and upstream's `quant`, `shape` and
/// `tensor` that the registry lacks.
///
/// # Safety
/// `registry` must be live, and in use by no other thread.
pub unsafe fn insert_input_dialects(registry: MlirDialectRegistry) {
    // SAFETY: the caller's promise.
    unsafe { metalxInsertInputDialects(registry) }
}

/// Runs `work` on a thread whose stack is deep enough for the largest programs.
pub fn on_big_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().name("metalx".into()).stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}

/// # Safety
/// `pass` must be a [`Registered`], `module` must be live, and `values` must have an entry for each option of the pass.
unsafe extern "C" fn run(pass: *const c_void, module: MlirOperation, values: *const MlirStringRef) -> bool {
    // SAFETY: the caller's promise.
    let (pass, module) = unsafe { (&*pass.cast::<Registered>(), OperationRef::from_raw(module)) };
    let given = |(position, &option): (usize, &&'static PassOption)| {
        // SAFETY: the caller's promise. The data of an option that was not given is null.
        let bytes = unsafe {
            let value = Some(*values.add(position)).filter(|value| !value.data.is_null())?;
            std::slice::from_raw_parts(value.data.cast::<u8>(), value.length)
        };
        Some((option, String::from_utf8_lossy(bytes).into_owned()))
    };
    let given: Vec<(&PassOption, String)> = pass.options.iter().enumerate().filter_map(given).collect();
    let work = |module: Op| {
        given.iter().try_for_each(|(option, value)| (option.apply)(module, value))?;
        (pass.run)(module)
    };
    inspect(module, work).is_some()
}

fn raw(text: &str) -> MlirStringRef {
    StringRef::new(text).to_raw()
}

fn specs(options: &[&'static PassOption]) -> Vec<OptionSpec> {
    options.iter().map(|option| OptionSpec { name: raw(option.name), help: raw(option.help) }).collect()
}

/// Adds a pass to MLIR's global registry. The `options` that it is given are applied before `work` runs.
///
/// # Safety
/// No other thread may be using that registry, and the name must be new to it.
pub unsafe fn register_pass(
    name: &str,
    summary: &str,
    options: &[&'static PassOption],
    work: impl Fn(Op) -> Result + Sync + 'static,
) {
    let pass = Box::into_raw(Box::new(Registered { options: options.to_vec(), run: Box::new(work) }));
    let specs = specs(options);
    // SAFETY: the name and summary are copied, the options' strings are static, and `pass` is never freed.
    unsafe { metalxRegisterRustPass(raw(name), raw(summary), specs.as_ptr(), specs.len(), run, pass.cast()) }
}

/// Gives a name to a sequence of registered passes or pipelines. Each of `options` goes to the members that take it.
///
/// # Safety
/// As for [`register_pass`].
pub unsafe fn register_pipeline(name: &str, summary: &str, options: &[&'static PassOption], members: &[&str]) {
    let specs = specs(options);
    // SAFETY: the options' strings are static, and the others are copied.
    unsafe { metalxRegisterPipeline(raw(name), raw(summary), specs.as_ptr(), specs.len(), raw(&members.join(","))) }
}

/// Gives a pass or pipeline that was registered after `mlir-opt` set up its command line a flag there.
///
/// # Safety
/// `name` must be registered, have no flag yet, and no other thread may be using LLVM's options.
pub unsafe fn add_flag(name: &str) {
    // SAFETY: the caller's promise.
    unsafe { metalxAddFlag(raw(name)) }
}

/// Makes `mlir-opt` load the calling library as a dialect plugin too. That loads it as a pass plugin again.
///
/// # Safety
/// No other thread may be using LLVM's options.
pub unsafe fn load_as_dialect_plugin() {
    // SAFETY: the caller's promise.
    unsafe { metalxLoadAsDialectPlugin() }
}
