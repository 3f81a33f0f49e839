//! Links MLIR statically into whatever uses this crate, although mlir-sys asks for the shared libraries.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

/// The archives that the dialects and the C API need, besides those that end with `Interface` or `Interfaces`.
const ARCHIVES: &str = "MLIRAffineDialect MLIRAnalysis MLIRArithDialect MLIRArithUtils MLIRAsmParser MLIRBytecodeReader
    MLIRBytecodeWriter MLIRComplexDialect MLIRControlFlowDialect MLIRDialect MLIRDialectUtils MLIRFuncDialect MLIRIR
    MLIRInferIntRangeCommon MLIRMathDialect MLIRMemRefDialect MLIRMemRefUtils MLIRPDLDialect MLIRPDLInterpDialect
    MLIRPDLToPDLInterp MLIRParser MLIRPass MLIRPresburger MLIRQuantDialect MLIRRewrite MLIRRewritePDL MLIRSCFDialect
    MLIRShapeDialect MLIRSupport MLIRTensorDialect MLIRTransformUtils MLIRTransforms MLIRUBDialect
    LLVMSupport LLVMDemangle";

include!("../../.cargo/llvm/prefix.rs");

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Cargo has the linker search this folder before LLVM's. Apple's linker rejects an empty archive.
    fs::write(out.join("placeholder.c"), "int metalx_shared_placeholder;\n")?;
    for shared in ["MLIR", "MLIR-C", "LLVM", "LLVM-22"] {
        cc::Build::new().file(out.join("placeholder.c")).cargo_metadata(false).compile(shared);
    }
    println!("cargo::rustc-link-search=native={}", out.display());

    let mut archives: Vec<String> = ARCHIVES.split_whitespace().map(String::from).collect();
    for entry in fs::read_dir(llvm_prefix()?.join("lib"))? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        if let Some(name) = file.strip_prefix("lib").and_then(|file| file.strip_suffix(".a"))
            && name.starts_with("MLIR")
            && (name.ends_with("Interface") || name.ends_with("Interfaces"))
        {
            archives.push(name.into());
        }
    }
    archives.sort();
    for archive in archives {
        println!("cargo::rustc-link-lib=static:-bundle={archive}");
    }
    Ok(())
}
