//! Generates C++ and Rust from `td/`, compiles the C++ with `cpp/`, and links MLIR's C API.

mod generator;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

include!("../.cargo/llvm/prefix.rs");

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const DIALECTS: &[&str] = &["Metalx", "Stablehlo", "Chlo", "Sdy", "Mhlo", "Check", "Interpreter"];
/// The parts of the C API that we call. Distributions ship them only as archives.
const C_API: &[&str] = &["MLIRCAPIIR", "MLIRCAPITransforms", "MLIRCAPIInterfaces"];

fn main() -> Result {
    let llvm = llvm_prefix()?;
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-changed=../td");
    println!("cargo::rerun-if-env-changed=METALX_CXX");
    // Generated files then have the same relative paths in every profile, which a compiler cache needs.
    env::set_current_dir(&out)?;

    let td = package.join("../td");
    for dialect in DIALECTS {
        generate(&llvm, &td, dialect, "dialect")?;
        generate(&llvm, &td, dialect, "op")?;
    }
    for kind in ["enum", "attrdef", "typedef"] {
        generate(&llvm, &td, "Stablehlo", kind)?;
        generate(&llvm, &td, "Metalx", kind)?;
    }
    generator::write_views(&llvm, &td)?;
    compile(&llvm, &package.join("cpp"))?;
    link(&llvm, &out)
}

/// Writes the declarations and definitions of one kind of record, as `<dialect>.<kind>.h.inc` and `.cpp.inc`.
fn generate(llvm: &Path, td: &Path, dialect: &str, kind: &str) -> Result {
    for (part, extension) in [("decls", "h"), ("defs", "cpp")] {
        let mut command = Command::new(llvm.join("bin/mlir-tblgen"));
        command.arg(format!("--gen-{kind}-{part}")).arg(td.join(format!("{dialect}.td")));
        command.arg("-I").arg(td).arg("-I").arg(llvm.join("include"));
        command.arg("--write-if-changed").arg("-o").arg(format!("{dialect}.{kind}.{extension}.inc"));
        let status = command.status().map_err(|error| format!("{command:?}: {error}; run tools/setup.sh"))?;
        if !status.success() {
            return Err(format!("{command:?} failed").into());
        }
    }
    Ok(())
}

/// Compiles every file of `cpp/`, with the same flags in every profile.
fn compile(llvm: &Path, cpp: &Path) -> Result {
    // MLIR derives trait identities from type names, so the compiler must be of the family that built it.
    let compiler = env::var_os("METALX_CXX").map_or_else(|| llvm.join("bin/clang++"), PathBuf::from);
    let mut build = cc::Build::new();
    build.cpp(true).compiler(compiler).std("c++17").opt_level(1).debug(false).force_frame_pointer(false);
    build.warnings(false).flag("-fno-exceptions").flag("-fvisibility-inlines-hidden").define("NDEBUG", None);
    build.include(".").flag("-isystem").flag(llvm.join("include"));

    let mut sources = fs::read_dir(cpp)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cpp"));
    // The StableHLO ops take longest, and start first.
    sources.sort_by_key(|path| (path.ends_with("Stablehlo.cpp"), path.clone()));
    let queue = Mutex::new(sources);
    let work = || {
        let next = || queue.lock().expect("no worker panics while holding the queue").pop();
        std::iter::from_fn(next).flat_map(|source| build.clone().file(source).compile_intermediates()).collect()
    };
    let jobs: usize = env::var("NUM_JOBS")?.parse()?;
    let mut objects: Vec<PathBuf> = thread::scope(|scope| {
        let workers: Vec<thread::ScopedJoinHandle<Vec<PathBuf>>> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a compiler thread panicked")).collect()
    });
    objects.sort();
    build.objects(objects).compile("metalx_cpp");
    Ok(())
}

fn link(llvm: &Path, out: &Path) -> Result {
    // mlir-sys asks for a shared library of the C API, which Debian lacks. Apple's linker rejects an empty archive.
    fs::write("placeholder.c", "int metalx_c_api_placeholder;\n")?;
    cc::Build::new().file("placeholder.c").cargo_metadata(false).compile("MLIR-C");
    for archive in C_API {
        println!("cargo::rustc-link-lib=static:-bundle={archive}");
    }
    // Cargo puts this folder on the library path of the tests that it runs.
    for entry in fs::read_dir(llvm.join("lib"))? {
        let entry = entry?;
        let link = out.join(entry.file_name());
        if entry.file_name().to_string_lossy().starts_with("libMLIR.so.") && !link.is_symlink() {
            std::os::unix::fs::symlink(entry.path(), link)?;
        }
    }
    Ok(())
}
