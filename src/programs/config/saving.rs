//! Writes a config file that has been edited.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use anyhow::Context;

fn open(path: &Path) -> anyhow::Result<File> {
    let file = File::options().write(true).open(path);
    file.with_context(|| format!("angd may not write {}", path.display()))
}

pub fn check_writable(path: &Path) -> anyhow::Result<()> {
    open(path).map(drop)
}

/// The file keeps its owner and its mode, and a link to it stays a link.
pub fn replace_config(path: &Path, text: &str) -> anyhow::Result<()> {
    let mut old = open(path)?;
    let (real, metadata) = (path.canonicalize()?, old.metadata()?);
    let folder = real.parent().unwrap_or(&real);
    let rename = || {
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
        new.as_file().set_permissions(metadata.permissions())?;
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(&real)?;
        File::open(folder)?.sync_all()
    };
    // A file that is mounted by itself, or lies in another's folder, can only be written in place.
    let overwrite = |error: io::Error| {
        use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
        if !matches!(
            error.kind(),
            PermissionDenied | ReadOnlyFilesystem | ResourceBusy
        ) {
            return Err(error);
        }
        old.write_all(text.as_bytes())?;
        old.set_len(text.len() as u64)?;
        old.sync_all()
    };
    (rename().or_else(overwrite)).with_context(|| format!("cannot write {}", path.display()))
}
