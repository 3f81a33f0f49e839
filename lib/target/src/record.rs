//! The record that `metalx tune` keeps of a device: a JSON file with the device's name, the profile that it started
//! from, and the figures that differ from that profile. So a later release's other figures still reach the device.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Target;

/// A record has a few kilobytes.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    device: String,
    profile: String,
    figures: Map<String, Value>,
}

fn device(kind: &str, name: &str) -> String {
    format!("{kind} ({name})")
}

/// Where a device's record lies: under `METALX_CACHE_DIR`, or else under the user's cache folder, if there is one.
pub fn path(kind: &str, name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("METALX_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("metalx")))?;
    let device = device(kind, name).to_lowercase();
    let words: Vec<&str> = device.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    Some(root.join("targets").join(words.join("-") + ".json"))
}

/// The contents of a record which says that this device is `target`.
pub fn to_text(kind: &str, name: &str, target: &Target) -> String {
    let usual = Target::profile(&target.name).map(|profile| profile.figures()).unwrap_or_default();
    let figures = target.figures().into_iter().filter(|(figure, value)| usual.get(figure) != Some(value)).collect();
    let record = Record { device: device(kind, name), profile: target.name.clone(), figures };
    serde_json::to_string_pretty(&record).expect("plain data can be written as JSON") + "\n"
}

/// The target that was measured on this device, if there is a record of it.
///
/// A record that is damaged, or is another device's, is ignored. The first such in a process gets a warning on standard
/// error.
pub fn tuned(kind: &str, name: &str) -> Option<Target> {
    static WARNING: Once = Once::new();
    let path = path(kind, name).filter(|path| path.exists())?;
    let warn = |cause: &String| {
        let way_out = "`metalx tune` replaces it, and `metalx tune --reset` removes it";
        // A warning that cannot be written is no reason to stop.
        WARNING.call_once(|| drop(writeln!(io::stderr(), "warning: ignoring {}: {cause}; {way_out}", path.display())));
    };
    read(&path).and_then(|text| from_text(&text, &device(kind, name))).inspect_err(warn).ok()
}

fn read(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_string(&mut text));
    read.map(|_| text).map_err(|cause| format!("it cannot be read ({cause})"))
}

fn from_text(text: &str, device: &str) -> Result<Target, String> {
    // An editor may have added a byte order mark.
    let record: Record = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| format!("it is damaged ({cause})"))?;
    if record.device != device {
        return Err(format!("it is for {:?}, and this device is {device:?}", record.device));
    }
    Target::from_figures(&record.profile, record.figures).map_err(|cause| format!("it is damaged ({cause})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEVICE: &str = "metal (Apple M1)";

    fn record() -> (Target, String) {
        let mut target = Target { cores: 7, bandwidth: 61.5, ..Target::default() };
        target.word_tiles.truncate(1);
        let text = to_text("metal", "Apple M1", &target);
        (target, text)
    }

    #[test]
    fn a_record_has_only_what_differs_and_gives_its_target_back() {
        let (target, text) = record();
        assert!(text.contains("\"cores\": 7") && !text.contains("volatile"));
        assert_eq!(from_text(&text, DEVICE).as_ref(), Ok(&target));
        assert_eq!(from_text(&format!("\u{feff}{}", text.replace('\n', "\r\n")), DEVICE), Ok(target));
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let (_, text) = record();
        for (text, cause) in [
            (text[..text.len() / 2].to_owned(), "damaged"),
            (text.replace("M1", "M2"), "it is for \"metal (Apple M2)\""),
            (text.replace("\"cores\": 7", "\"cores\": 0"), "cores must be"),
            (text.replace("\"m1\"", "\"m0\""), "no target is named"),
            (text.replace("64", "63"), "word_tiles"),
        ] {
            let message = from_text(&text, DEVICE).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
