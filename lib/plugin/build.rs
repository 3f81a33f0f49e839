//! Links the plugin against the shared MLIR that its host has loaded.

use std::env;
use std::error::Error;

include!("../../.cargo/llvm/prefix.rs");

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}/lib", llvm_prefix()?.display());
    if env::var("CARGO_CFG_TARGET_OS")? == "macos" {
        println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/libmetalx.dylib");
    } else {
        // Otherwise a missing symbol shows only when the plugin is loaded.
        println!("cargo::rustc-link-arg=-Wl,-z,defs");
        println!("cargo::rustc-link-arg=-Wl,-soname,libmetalx.so");
    }
    Ok(())
}
