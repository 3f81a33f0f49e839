//! Where a target comes from when the caller gives none.

use crate::{InvalidTarget, Target, record};

impl Target {
    /// The target that `METALX_TARGET` names, unless that is unset or empty.
    pub fn from_environment() -> Result<Option<Target>, InvalidTarget> {
        let Some(text) = std::env::var_os("METALX_TARGET").filter(|text| !text.is_empty()) else { return Ok(None) };
        text.to_string_lossy().parse().map(Some).map_err(|cause| InvalidTarget(format!("METALX_TARGET: {cause}")))
    }

    /// The target for a device, from the `kind` and the `name` that the runtime gives it: what `metalx tune`
    /// measured on it, or else its profile.
    pub fn for_device(kind: &str, name: &str) -> Target {
        record::tuned(kind, name).unwrap_or_else(|| Target::profile_for(kind, name))
    }
}
