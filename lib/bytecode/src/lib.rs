//! Reads StableHLO portable artifacts: MLIR bytecode of the versioned dialect VHLO, as PJRT and `jax.export` make it.
//!
//! The result is StableHLO text in generic form, so MLIR's own parser has the last word on whatever an artifact claims.
//! Source locations are kept. Shardy's annotations and accuracy hints, which change nothing on one device, are not.

#![forbid(unsafe_code)]

mod attributes;
mod container;
mod cursor;
mod ir;
mod locations;
mod properties;
mod types;
mod upgrade;

/// What every file of MLIR bytecode starts with.
pub const MAGIC: &[u8] = b"ML\xEFR";
/// The newest version of StableHLO that is read. The oldest is 0.9.0.
pub const NEWEST_VERSION: [u32; 3] = [1, 27, 4];
/// The attribute of a constant whose data is left out of the text: its position in [`Translation::constants`].
pub const CONSTANT_NUMBER: &str = "metalx.constant_number";
/// The deepest that regions, attributes or types may nest.
const MAX_NESTING: usize = 100;

/// An artifact as StableHLO.
pub struct Translation<'a> {
    /// The module.
    pub text: String,
    /// The data of the large constants, each checked to have the size of its type.
    pub constants: Vec<&'a [u8]>,
}

/// Why an artifact was refused.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It comes from a later StableHLO.
    #[error(
        "the artifact is StableHLO {0}, and the newest that metalx reads is {newest}; serialize it for that version",
        newest = NEWEST_VERSION.map(|part| part.to_string()).join(".")
    )]
    Newer(String),
    /// It is some other MLIR bytecode.
    #[error("this MLIR bytecode is not a StableHLO portable artifact; use text, or serialize_portable_artifact")]
    NotPortable,
    /// It holds something that has no translation.
    #[error("the artifact has {0}, which metalx does not read")]
    Unsupported(String),
    /// It breaks the format.
    #[error("the artifact is damaged or truncated: {0}")]
    Damaged(&'static str),
}

type Result<T = ()> = std::result::Result<T, Error>;

/// Translates an artifact, in time and memory proportional to its size.
pub fn translate(artifact: &[u8]) -> std::result::Result<Translation<'_>, Error> {
    ir::translate(&container::Container::read(artifact)?)
}

fn check_nesting(depth: usize) -> Result {
    if depth > MAX_NESTING { Err(Error::Unsupported(format!("nesting deeper than {MAX_NESTING}"))) } else { Ok(()) }
}

/// Bytes as an MLIR string literal.
fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text += &format!("\\{byte:02X}"),
        }
    }
    text + "\""
}

fn commas(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
