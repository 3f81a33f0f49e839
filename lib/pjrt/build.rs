//! Names this build by the compiler's sources, so that a client's cache of programs does not outlive a change to them.

use std::error::Error;
use std::path::Path;

use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

/// What decides the program that a module compiles to, from the workspace's root.
const SOURCES: [&str; 8] = [
    "td",
    "dialect/cpp",
    "dialect/src",
    "passes/src",
    "lib/bytecode/src",
    "lib/compiler/src",
    "lib/program/src",
    "lib/target/src",
];

fn main() -> Result<(), Box<dyn Error>> {
    let mut hasher = Xxh3::new();
    for folder in SOURCES.map(|folder| Path::new("../..").join(folder)) {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                hasher.update(&std::fs::read(entry.path())?);
            }
        }
    }
    println!("cargo::rustc-env=METALX_BUILD={:016x}", hasher.digest());
    Ok(())
}
