//! Builds C programs against the header and the shared library, and runs them.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// It multiplies four floats by 8, in place.
const PROGRAM: &str = "../program/tests/version1.mtlx";

/// Cargo puts the library beside this test.
fn library_folder() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

fn build_and_run(source: &str, argument: &Path) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let executable = folder.path().join("program");
    let mut compile = Command::new("cc");
    compile.args(["-std=c99", "-Wall", "-Werror", "-Iinclude", source, "-o"]).arg(&executable);
    compile
        .arg("-L")
        .arg(library_folder())
        .arg("-lmetalx_rt")
        .arg(format!("-Wl,-rpath,{}", library_folder().display()));
    assert!(compile.status().unwrap().success());
    Command::new(executable).arg(argument).output().unwrap()
}

#[test]
fn the_header_is_what_cbindgen_generates() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap();
    if std::env::var_os("METALX_UPDATE").is_some() {
        bindings.write_to_file("include/metalx_rt.h");
    }
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    assert_eq!(String::from_utf8(generated).unwrap(), std::fs::read_to_string("include/metalx_rt.h").unwrap());
}

#[test]
fn the_example_runs_a_file_of_the_first_version() {
    let output = build_and_run("examples/run.c", Path::new(PROGRAM));
    assert_eq!(str::from_utf8(&output.stdout), Ok("8\n16\n24\n32\n"), "{output:?}");
}

#[test]
fn misuse_is_reported() {
    let output = build_and_run("tests/misuse.c", Path::new(PROGRAM));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "the limit is for a release build")]
fn the_library_is_under_five_megabytes() {
    let library = library_folder().join(format!("libmetalx_rt{DLL_SUFFIX}"));
    // The build strips nothing, for the sake of macOS 27. An application ships the library without its local symbols.
    let shipped = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stripped-runtime");
    assert!(Command::new("strip").args(["-S", "-x", "-o"]).args([&shipped, &library]).status().unwrap().success());
    assert!(std::fs::metadata(shipped).unwrap().len() < 5_000_000);
}
