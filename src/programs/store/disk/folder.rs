//! The state folder itself: its lock, its format, and how a file in it is made.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use angd_core::stored::FORMAT;
use anyhow::{Context, bail};

use crate::store::format::Newer;

/// The ending of a file that is not yet whole.
pub const UNFINISHED: &str = "new";
const FORMAT_NOTE: &str = "format";

pub struct Folder {
    root: PathBuf,
    /// The folder itself is locked, which also works on a read-only disk.
    lock: File,
    /// The folder's user and group, if we are root: its daemon must be able to use what we write.
    owner: Option<(u32, u32)>,
    /// What its file `format` says.
    format: Mutex<u32>,
}

/// The names in a folder, in order; none if there is no such folder.
pub fn list(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => None,
        entries => absent_is_fine(entries)?,
    };
    let mut names = Vec::new();
    for entry in entries.into_iter().flatten() {
        names.extend(entry?.file_name().into_string());
    }
    names.sort();
    Ok(names)
}

pub fn absent_is_fine<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

pub fn sync(path: &Path) -> io::Result<()> {
    absent_is_fine(File::open(path))?.map_or(Ok(()), |file| file.sync_all())
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Folder {
    /// Creates the folder if need be, locks it, and checks its format.
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        /// A process that was just killed may not have let go yet.
        const PATIENCE: Duration = Duration::from_secs(1);
        DirBuilder::new().recursive(true).mode(0o700).create(root)?;
        let lock = File::open(root)?;
        let started = Instant::now();
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(error).context("cannot lock it"),
                TryLockError::WouldBlock if started.elapsed() > PATIENCE => {
                    bail!(
                        "it is in use by another angd; stop that one, or choose another state_dir"
                    )
                }
                TryLockError::WouldBlock => std::thread::sleep(PATIENCE / 50),
            }
        }
        let metadata = lock.metadata()?;
        let folder = Self {
            root: root.into(),
            lock,
            owner: rustix::process::geteuid()
                .is_root()
                .then(|| (metadata.uid(), metadata.gid())),
            format: Mutex::new(0),
        };
        match folder.note(FORMAT_NOTE)?.map(|text| text.trim().parse()) {
            None => folder.raise_format()?,
            Some(Ok(format @ 1..=FORMAT)) => *locked(&folder.format) = format,
            Some(Ok(newer)) if newer > FORMAT => bail!(Newer(newer)),
            _ => bail!("its file \"format\" does not hold a version; is this angd's folder?"),
        }
        Ok(folder)
    }

    /// Whether angd has ever used the folder at `root`.
    pub fn exists(root: &Path) -> bool {
        root.join(FORMAT_NOTE).exists()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Writes this release's format to the folder. This comes before any change to the journal or the
    /// checkpoints, so that an older angd refuses a folder of which it could read only a part.
    pub fn raise_format(&self) -> io::Result<()> {
        let mut format = locked(&self.format);
        if *format != FORMAT {
            self.write_note(FORMAT_NOTE, &format!("{FORMAT}\n"))?;
            *format = FORMAT;
        }
        Ok(())
    }

    pub fn note(&self, name: &str) -> io::Result<Option<String>> {
        let bytes = absent_is_fine(fs::read(self.root.join(name)))?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Writes a small file, all at once or not at all.
    pub fn write_note(&self, name: &str, text: &str) -> io::Result<()> {
        let path = self.root.join(name);
        let unfinished = path.with_extension(UNFINISHED);
        let mut file = self.create(&unfinished, 0)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(unfinished, path)?;
        self.lock.sync_all()
    }

    pub fn remove_note(&self, name: &str) -> io::Result<()> {
        let removed = absent_is_fine(fs::remove_file(self.root.join(name)))?;
        removed.map_or(Ok(()), |()| self.lock.sync_all())
    }

    /// Opens a private file for writing, with its first `keep` bytes.
    pub fn create(&self, path: &Path, keep: u64) -> io::Result<File> {
        self.create_folder(path.parent().unwrap_or(&self.root))?;
        let mut options = OpenOptions::new();
        // Root must not be led elsewhere by a link that the folder's user has laid.
        let no_link = rustix::fs::OFlags::NOFOLLOW.bits() as i32;
        options.write(true).create(true).mode(0o600);
        let file = options.custom_flags(no_link).open(path)?;
        file.set_len(keep)?;
        self.set_owner(path)?;
        Ok(file)
    }

    pub fn create_folder(&self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent().filter(|_| !path.is_dir()) else {
            return Ok(());
        };
        self.create_folder(parent)?;
        DirBuilder::new().mode(0o700).create(path)?;
        self.set_owner(path)?;
        sync(parent)
    }

    fn set_owner(&self, path: &Path) -> io::Result<()> {
        match self.owner {
            None | Some((0, _)) => Ok(()),
            Some((user, group)) => std::os::unix::fs::lchown(path, Some(user), Some(group)),
        }
    }

    pub fn sync_files(&self, paths: &[PathBuf]) -> io::Result<()> {
        // Each sync of a file waits for the device; one of the file system waits once for all.
        #[cfg(target_os = "linux")]
        if paths.len() > 8 {
            return Ok(rustix::fs::syncfs(&self.lock)?);
        }
        paths.iter().try_for_each(|path| sync(path))
    }
}
