//! The units of a source that hold the user's own kernels. Each is compiled alone, so that its names clash with none.

use metalx_program::UNIT_MARKER;

use super::FILE_NAME;
use crate::Error;

/// What Metal's compiler calls a source.
const METAL_FILE_NAME: &str = "program_source";

pub struct UserUnit<'a> {
    /// The whole unit, from its marker on.
    pub text: &'a str,
    pub kernel: &'a str,
    /// The user's file, to which the unit's `#line` directives refer.
    pub file: &'a str,
}

impl<'a> UserUnit<'a> {
    /// `text` as a user's unit, if it starts with the marker.
    pub fn read(text: &'a str) -> Option<UserUnit<'a>> {
        let (kernel, file) = text.strip_prefix(UNIT_MARKER)?.lines().next()?.trim().split_once(' ')?;
        Some(UserUnit { text, kernel, file: file.trim_matches('"') })
    }

    /// Has a compiler's message name the user's file.
    pub fn locate(&self, error: Error) -> Error {
        let Error::Compile(message) = error else { return error };
        Error::Compile(message.replace(METAL_FILE_NAME, FILE_NAME).replace(FILE_NAME, self.file))
    }
}

/// The text of the generated kernels, and the user's units that follow it.
pub fn split_units(source: &str) -> (&str, Vec<UserUnit<'_>>) {
    let starts = source.match_indices(UNIT_MARKER).map(|(start, _)| start);
    // The marker may also stand in a comment, as part of a file's name.
    let starts: Vec<usize> = starts.filter(|&start| source[..start].ends_with('\n')).collect();
    let ends = starts.iter().skip(1).copied().chain([source.len()]);
    let units = starts.iter().zip(ends).filter_map(|(&start, end)| UserUnit::read(&source[start..end])).collect();
    (&source[..starts.first().copied().unwrap_or(source.len())], units)
}
