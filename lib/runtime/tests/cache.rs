//! The kernel cache over time. These tests set `METALX_CACHE_DIR`, so they have a process of their own.

#[path = "runtime/support.rs"]
#[expect(dead_code, reason = "the other tests use the rest")]
mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use metalx_runtime::Runtime;
use metalx_runtime::devices::cpu::Mode;
use metalx_runtime::program::*;

use crate::support::*;

fn with_new_cache(test: impl FnOnce(&Runtime, &Path)) {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let root = tempfile::tempdir().unwrap();
    // SAFETY: only the test that holds the lock runs, and it has started no thread yet.
    unsafe { std::env::set_var("METALX_CACHE_DIR", root.path()) };
    test(&cpu(Mode::Plain), root.path());
}

/// Everything under a folder, in order.
fn contents(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = children.flat_map(|path| [contents(&path), vec![path]].concat()).collect();
    paths.sort();
    paths
}

fn age_everything(root: &Path, days: u64) {
    for path in contents(root) {
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    }
}

#[test]
fn only_what_is_unused_for_a_month_is_removed() {
    with_new_cache(|runtime, root| {
        let store = |number: u32| assert_eq!(evaluate(runtime, "", 1, 1, &format!("out0[0] = {number}u;")), [number]);
        let libraries = || contents(root).iter().filter(|path| path.extension().is_some_and(|end| end == "so")).count();
        let (other_compiler, foreign) = (root.join(format!("cuda-{:032}", 0)), root.join("cpu-notes/kept"));
        fs::create_dir_all(other_compiler.join(".tmpDraft")).unwrap();
        fs::create_dir_all(&foreign).unwrap();
        store(1);
        store(2);

        age_everything(root, 29);
        store(3);
        assert!(libraries() == 3 && other_compiler.exists());

        age_everything(root, 31);
        store(1);
        store(4);
        assert!(libraries() == 2 && !other_compiler.exists() && foreign.exists());
        store(2);
    });
}

#[test]
fn a_loaded_program_outlives_its_cache() {
    with_new_cache(|runtime, root| {
        let mut b = Builder::new();
        let out = b.fresh(100);
        // It runs for long enough to be worth compiling again.
        let body = "for (volatile uint n = 0; n < 3000000u; n = n + 1u) {} out0[group.x] = 7u;";
        let dispatch = Dispatch { groups: 100, ..b.kernel(1, &[out], &[], body) };
        let executable = runtime.load(b.finish(vec![Step::Dispatch(dispatch)], &[out])).unwrap();
        fs::remove_dir_all(root).unwrap();
        fs::write(root, "no longer a folder").unwrap();
        let result = executable.run(vec![]).and_then(|output| output.results[0].to_vec());
        fs::remove_file(root).unwrap();
        assert_eq!(result, Ok(to_bytes(&[7; 100])));
    });
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    with_new_cache(|runtime, root| {
        let store = |number: u32| assert_eq!(evaluate(runtime, "", 1, 1, &format!("out0[0] = {number}u;")), [number]);
        store(0);
        let truncate = |bytes: &mut Vec<u8>| bytes.truncate(bytes.len() / 2);
        let blank = |bytes: &mut Vec<u8>| bytes.fill(0);
        for (round, damage) in [truncate, blank].into_iter().enumerate() {
            for entry in contents(root).iter().filter(|path| path.is_file()) {
                let mut bytes = fs::read(entry).unwrap();
                damage(&mut bytes);
                // A library that is still loaded must keep its own file.
                fs::remove_file(entry).unwrap();
                fs::write(entry, bytes).unwrap();
            }
            store(0);
            store(1 + round as u32);
        }
    });
}
