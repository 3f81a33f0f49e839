//! The file format: a fixed header, then the [`Program`] as CBOR with named fields.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::{InvalidProgram, MAX_NESTING, Program};

/// The first bytes of a compiled program. As in PNG, they do not survive a transfer as text.
pub const MAGIC: [u8; 8] = *b"\x89MTLX\r\n\x1a";
/// The newest version that this library reads and writes.
pub const FORMAT_VERSION: u32 = 2;

/// The magic, the version, the payload's length and its checksum.
const HEADER_BYTES: usize = 8 + 4 + 8 + 8;
/// A nested step is a variant that holds a map that holds a list; the innermost adds a few levels of its own.
const CBOR_DEPTH: usize = 3 * MAX_NESTING + 16;

/// Why a compiled program could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The operating system refused.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The bytes do not start with [`MAGIC`].
    #[error("not a compiled metalx program; make one with `metalx compile`")]
    NotAProgram,
    /// The bytes end early.
    #[error("the compiled program is truncated: it has {found} bytes and needs {needed}")]
    Truncated {
        /// The length that it has.
        found: u64,
        /// The least length that it can have.
        needed: u64,
    },
    /// The file is from a later release.
    #[error(
        "the compiled program has format version {0}, and this metalx reads versions up to {FORMAT_VERSION}; \
         upgrade metalx or compile the program again"
    )]
    Newer(u32),
    /// The bytes are not the ones that were written.
    #[error("the compiled program is damaged: {0}")]
    Damaged(String),
    /// The file is whole, but the program in it breaks a rule.
    #[error(transparent)]
    Invalid(#[from] InvalidProgram),
}

impl Program {
    /// The program in its file format. Equal programs give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        ciborium::into_writer(self, &mut payload).expect("plain data can be written to memory");
        let length = payload.len() as u64;
        let checksum = xxh3_64(&payload);
        // Version 2 only adds packed tensors. A program without any stays readable for earlier releases.
        let version: u32 = if self.has_packed_tensors() { 2 } else { 1 };
        [&MAGIC[..], &version.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes(), &payload].concat()
    }

    /// Reads and validates what [`Program::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Program, FileError> {
        let program: Program = ciborium::de::from_reader_with_recursion_limit(payload(bytes)?, CBOR_DEPTH)
            .map_err(|error| FileError::Damaged(format!("its contents cannot be decoded ({error})")))?;
        program.validate()?;
        Ok(program)
    }

    /// Writes the program to a file, which is replaced whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        write_atomically(path, &self.to_bytes()).map_err(|cause| FileError::Io { path: path.into(), cause })
    }

    /// Reads and validates a file that [`Program::save`] wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Program, FileError> {
        let path = path.as_ref();
        Program::from_bytes(&std::fs::read(path).map_err(|cause| FileError::Io { path: path.into(), cause })?)
    }
}

/// Checks the header and returns what follows it.
fn payload(bytes: &[u8]) -> Result<&[u8], FileError> {
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(FileError::NotAProgram);
    }
    let truncated = |needed| FileError::Truncated { found: bytes.len() as u64, needed };
    let (header, payload) = bytes.split_at_checked(HEADER_BYTES).ok_or(truncated(HEADER_BYTES as u64))?;
    let version = u32::from_le_bytes(std::array::from_fn(|i| header[8 + i]));
    let length = u64::from_le_bytes(std::array::from_fn(|i| header[12 + i]));
    let checksum = u64::from_le_bytes(std::array::from_fn(|i| header[20 + i]));

    if version > FORMAT_VERSION {
        Err(FileError::Newer(version))
    } else if version == 0 {
        Err(FileError::Damaged("its version is 0".into()))
    } else if (payload.len() as u64) < length {
        Err(truncated(length.saturating_add(HEADER_BYTES as u64)))
    } else if payload.len() as u64 > length {
        Err(FileError::Damaged(format!("{} bytes follow its end", payload.len() as u64 - length)))
    } else if xxh3_64(payload) != checksum {
        Err(FileError::Damaged("its checksum does not match".into()))
    } else {
        Ok(payload)
    }
}

/// Replaces the file at `path` in one step: a reader sees the old contents or the new, even if this process is killed.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    // `File::create_new` gives the usual permissions, where a temporary file would be private.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
