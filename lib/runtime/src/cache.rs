//! Compiled kernels on disk, named by a hash of everything that went into them.
//!
//! An entry appears by a rename, so concurrent and killed processes never leave a partial one under its name. A
//! full disk or a power cut still can, so each has a seal: an empty file that is named after it and a hash of its
//! contents. An entry's modification time is that of its last use, and a process that adds an entry removes those that
//! nobody uses.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::{Error, Result, devices};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an entry is kept after its last use.
const LIFETIME: Duration = DAY.saturating_mul(30);
/// A file in the root, as old as the last pruning.
const STAMP: &str = ".metalx-pruned";

/// The entries of one compiler with one set of options and headers.
pub struct Cache {
    root: PathBuf,
    folder: PathBuf,
}

/// A name for a sequence of texts.
pub fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part.as_bytes());
    }
    format!("{:032x}", hasher.digest128())
}

impl Cache {
    /// The folder for a device's `settings` under `METALX_CACHE_DIR`, or else under the user's cache folder.
    pub fn new<'a>(device: &str, settings: impl IntoIterator<Item = &'a str>) -> Result<Cache> {
        let chosen = std::env::var_os("METALX_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let root = chosen
            .or_else(|| Some(dirs::cache_dir()?.join("metalx")))
            .ok_or_else(|| Error::Unavailable("there is no cache folder; set METALX_CACHE_DIR".into()))?;
        let root = std::path::absolute(&root).map_err(|cause| unusable(&root, cause))?;
        Ok(Cache { folder: root.join(format!("{device}-{}", hash(settings))), root })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path of an entry. If it is missing or damaged, `make` first writes it at the path that it is given.
    pub fn entry(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        if let Ok(seal) = self.seal(name, &path)
            && seal.exists()
        {
            // A cache that is read-only still serves.
            let _ = (touch(&path), touch(&seal));
            return Ok(path);
        }
        fs::create_dir_all(&self.folder).map_err(|cause| unusable(&self.folder, cause))?;
        // A folder of its own gives `make` room for intermediate files.
        let workspace = tempfile::tempdir_in(&self.folder).map_err(|cause| unusable(&self.folder, cause))?;
        let draft = workspace.path().join(name);
        make(&draft)?;
        write(&self.seal(name, &draft).map_err(|cause| unusable(&draft, cause))?, "")?;
        fs::rename(&draft, &path).map_err(|cause| unusable(&path, cause))?;
        // Nor is a failure to prune a reason not to run.
        let _ = prune(&self.root);
        Ok(path)
    }

    /// Where the seal lies that vouches for the contents of `file` as an entry.
    fn seal(&self, name: &str, file: &Path) -> io::Result<PathBuf> {
        Ok(self.folder.join(format!("{name}.{:032x}", xxh3_128(&fs::read(file)?))))
    }
}

fn touch(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}

/// The time since a file changed, unless it is missing or from the future.
fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// At most once a day, removes the stale entries and drafts of every cache, and the caches that are left empty.
fn prune(root: &Path) -> io::Result<()> {
    let stamp = root.join(STAMP);
    if age(&stamp).is_some_and(|age| age < DAY) {
        return Ok(());
    }
    fs::write(&stamp, "")?;
    let is_stale = |path: &Path| age(path).is_some_and(|age| age > LIFETIME);
    for folder in fs::read_dir(root)?.flatten().map(|folder| folder.path()).filter(|folder| is_cache(folder)) {
        // Removing an entry makes its folder new again.
        let was_stale = is_stale(&folder);
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if is_stale(&entry) {
                let _ = if entry.is_dir() { fs::remove_dir_all(entry) } else { fs::remove_file(entry) };
            }
        }
        if was_stale {
            let _ = fs::remove_dir(folder);
        }
    }
    Ok(())
}

/// Whether [`Cache::new`] could have named a folder. The root is the user's, and may hold anything else.
fn is_cache(folder: &Path) -> bool {
    let parts = folder.file_name().and_then(|name| name.to_str()?.split_once('-'));
    parts.is_some_and(|(device, hash)| {
        devices::NAMES.contains(&device) && hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// Writes a file within [`Cache::entry`].
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).map_err(|cause| unusable(path, cause))
}

pub fn unusable(path: &Path, cause: io::Error) -> Error {
    Error::Unavailable(format!("cannot use the kernel cache at {}: {cause}; set METALX_CACHE_DIR", path.display()))
}
