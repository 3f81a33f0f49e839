//! What the `metal` device knows of the system's watchdog, which kills GPU work that keeps the display waiting.
//!
//! None of it calls Metal, so it is tested on every system.

/// With this set to 1 before the first device exists, Apple's driver is reported to be far more patient. It is not
/// documented; llama.cpp always sets it.
const RELAXATION: &str = "AGX_RELAX_CDM_CTXSTORE_TIMEOUT";

/// The variable to set and its value, unless `lookup` finds that the user has chosen one.
pub fn relaxation<T>(lookup: impl FnOnce(&'static str) -> Option<T>) -> Option<(&'static str, &'static str)> {
    lookup(RELAXATION).is_none().then_some((RELAXATION, "1"))
}

/// Metal's description of a failed command buffer, and what the user can do about its `MTLCommandBufferError`.
pub fn explain(code: isize, description: &str) -> String {
    const TIMEOUT: isize = 2;
    const OUT_OF_MEMORY: isize = 8;
    /// A page fault, an invalid resource and a stack overflow.
    const OUR_FAULTS: [isize; 3] = [3, 9, 12];

    // The watchdog's usual code is 1, "internal", which other failures have too. The text tells them apart, and ends
    // with a name that is not translated: kIOGPUCommandBufferCallbackErrorImpactingInteractivity.
    let is_watchdog = code == TIMEOUT || description.replace(' ', "").contains("ImpactingInteractivity");
    let advice = if is_watchdog {
        format!(
            "macOS stopped work that kept the GPU from the display for too long. Arrays that did not depend on it are \
             intact, and the call can be made again. If this recurs, set {RELAXATION}=1 before the process starts, run \
             `metalx tune`, let the display sleep, or use smaller arrays"
        )
    } else if code == OUT_OF_MEMORY {
        "the GPU ran out of memory, so try smaller arrays or close other applications".into()
    } else if OUR_FAULTS.contains(&code) {
        "this is a bug in metalx, so please report it with the output of `metalx doctor`".into()
    } else {
        return description.into();
    };
    format!("{description}; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_setting_wins() {
        assert_eq!(relaxation(|_| None::<&str>), Some(("AGX_RELAX_CDM_CTXSTORE_TIMEOUT", "1")));
        assert_eq!(relaxation(|_| Some("0")), None);
    }

    #[test]
    fn the_watchdog_is_told_from_other_internal_errors() {
        let killed = "Impacting Interactivity (0000000e:kIOGPUCommandBufferCallbackErrorImpactingInteractivity)";
        for (code, description) in [(1, killed), (2, "Caused GPU Timeout Error")] {
            let message = explain(code, description);
            assert!(message.starts_with(description) && message.contains(RELAXATION), "{message}");
        }
        assert_eq!(explain(1, "Internal Error (0000000e:Internal Error)"), "Internal Error (0000000e:Internal Error)");
    }
}
