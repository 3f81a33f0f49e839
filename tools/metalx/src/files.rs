//! Files, where `-` is standard input or output.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use metalx_compiler::MAX_SOURCE_BYTES;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call an input.
pub fn name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".into() } else { path.display().to_string() }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Reads a program.
pub fn read_source(path: &Path) -> Result<Vec<u8>> {
    read(path, MAX_SOURCE_BYTES)
}

/// Reads a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let (reader, size): (Box<dyn Read>, u64) = if is_standard(path) {
            static TAKEN: AtomicBool = AtomicBool::new(false);
            ensure!(!TAKEN.swap(true, Ordering::Relaxed), "only one argument can be -");
            (Box::new(io::stdin()), 0)
        } else {
            (Box::new(File::open(path)?), fs::metadata(path)?.len())
        };
        let mut bytes = Vec::new();
        if size <= limit {
            bytes.try_reserve_exact(size as usize)?;
            reader.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
        }
        ensure!(size.max(bytes.len() as u64) <= limit, "it is over the limit of {limit} bytes");
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", name(path)))
}

/// Writes a file whole or not at all. A link is followed, and a device or a pipe is written to, not replaced.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard(path) {
        return Ok(io::stdout().write_all(bytes)?);
    }
    let written = if path.exists() && !path.is_file() {
        fs::write(path, bytes)
    } else {
        metalx_program::write_atomically(&path.canonicalize().unwrap_or_else(|_| path.into()), bytes)
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}
