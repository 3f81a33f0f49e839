//! `libmetalx`: registers the dialects and passes with `mlir-opt`, or with a compiler that links it.

use std::ffi::{c_char, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use melior::ir::OperationRef;
use metalx_dialect::registry;
use metalx_passes::{OPTIONS, STAGES};
use mlir_sys::{MlirDialectRegistry, MlirOperation, MlirStringRef};

const FROM_STABLEHLO: &str = "stablehlo-to-metal";
const FROM_LINALG: &str = "linalg-to-metal";

/// MLIR's `PassPluginLibraryInfo` and `DialectPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo<Callback> {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: Callback,
}

impl<Callback> PluginInfo<Callback> {
    fn new(register: Callback) -> Self {
        let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
        PluginInfo { api_version: 1, name: c"metalx".as_ptr(), version, register }
    }
}

/// The entry point of `--load-pass-plugin`.
#[unsafe(no_mangle)]
pub extern "C" fn mlirGetPassPluginInfo() -> PluginInfo<unsafe extern "C" fn()> {
    PluginInfo::new(load_passes)
}

/// The entry point of `--load-dialect-plugin`.
#[unsafe(no_mangle)]
pub extern "C" fn mlirGetDialectPluginInfo() -> PluginInfo<unsafe extern "C" fn(*mut c_void)> {
    PluginInfo::new(load_dialects)
}

/// Either flag loads everything, so each callback causes the other. Only the first call goes ahead.
///
/// # Safety
/// The host must be parsing its command line, on one thread.
unsafe extern "C" fn load_passes() {
    static LOADED: AtomicBool = AtomicBool::new(false);
    if LOADED.swap(true, Ordering::Relaxed) {
        return;
    }
    let stages = STAGES.iter().map(|stage| stage.name);
    let passes = metalx_passes::all().map(|(_, pass)| pass.name);
    // SAFETY: the host is parsing its command line, on one thread, and this runs once.
    unsafe {
        metalxRegisterPasses();
        passes.chain(stages).chain([FROM_STABLEHLO, FROM_LINALG]).for_each(|name| registry::add_flag(name));
        registry::load_as_dialect_plugin();
    }
}

/// # Safety
/// As for [`load_passes`], and `registry` must be the host's `DialectRegistry`.
unsafe extern "C" fn load_dialects(registry: *mut c_void) {
    let registry = MlirDialectRegistry { ptr: registry };
    // SAFETY: the host passes its registry while it parses its command line.
    unsafe {
        metalxRegisterDialect(registry);
        metalxRegisterInputDialects(registry);
        load_passes();
    }
}

/// Adds `metalx`, and the upstream dialects that its passes build, to a registry.
///
/// # Safety
/// `registry` must be live, and in use by no other thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalxRegisterDialect(registry: MlirDialectRegistry) {
    // SAFETY: the caller's promise.
    unsafe { registry::insert_output_dialects(registry) }
}

/// Adds the input dialects that a registry does not have yet.
///
/// # Safety
/// `registry` must be live, and in use by no other thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalxRegisterInputDialects(registry: MlirDialectRegistry) {
    // SAFETY: the caller's promise.
    unsafe { registry::insert_input_dialects(registry) }
}

/// Registers every pass, every stage and the pipelines. Later calls do nothing.
///
/// # Safety
/// No other thread may be using MLIR's pass registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalxRegisterPasses() {
    static REGISTERED: Once = Once::new();
    // SAFETY: the caller's promise; and each name is registered once.
    REGISTERED.call_once(|| unsafe {
        for (stage, pass) in metalx_passes::all() {
            registry::register_pass(pass.name, pass.summary, OPTIONS, |module| stage.run(pass, module));
        }
        for stage in STAGES {
            let passes: Vec<_> = stage.passes.iter().map(|pass| pass.name).collect();
            registry::register_pipeline(stage.name, stage.summary, OPTIONS, &passes);
        }
        let stages: Vec<_> = STAGES.iter().map(|stage| stage.name).collect();
        registry::register_pipeline(FROM_STABLEHLO, "Compile StableHLO to Metal kernels", OPTIONS, &stages);
        let entry = ["metalx-inline", "linalg-generalize-named-ops", metalx_passes::FROM_LINALG.name];
        registry::register_pipeline(
            FROM_LINALG,
            "Compile linalg on tensors to Metal kernels",
            OPTIONS,
            &[&entry, &stages[1..]].concat(),
        );
    });
}

/// Gives `write` the file of a fully lowered module's program. On failure it emits diagnostics and returns false.
///
/// # Safety
/// `module` must be live, and `write` must accept `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalxExportProgram(
    module: MlirOperation,
    write: unsafe extern "C" fn(MlirStringRef, *mut c_void),
    data: *mut c_void,
) -> bool {
    // SAFETY: the caller's promise.
    let program = metalx_passes::export(unsafe { OperationRef::from_raw(module) });
    let Some(bytes) = program.map(|program| program.to_bytes()) else { return false };
    // SAFETY: the caller's promise; the bytes outlive the call.
    unsafe { write(MlirStringRef { data: bytes.as_ptr().cast(), length: bytes.len() }, data) };
    true
}
