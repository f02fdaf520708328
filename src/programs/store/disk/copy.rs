//! Copies a state folder whose checkpoints stand still.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::Path;

use super::Disk;
use super::folder::{absent_is_fine, list};
use super::segments::EXTENT_NOTE;

impl Disk {
    /// Makes a folder `to` with all that a start needs, up to the segment `before`. As `cp -a`
    /// does, root keeps the files' owner.
    pub fn copy(root: &Path, to: &Path, before: u64) -> io::Result<()> {
        let is_wanted = |path: &Path| {
            let segment = || path.file_stem()?.to_str()?.parse::<u64>().ok();
            let is_later =
                path.parent() == Some(&root.join("journal")) && segment() >= Some(before);
            !is_later && path != root.join(EXTENT_NOTE) && path != root.join("damaged")
        };
        copy_folder(root, to, &is_wanted)?;
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(File::open(to)?)?;
        #[cfg(not(target_os = "linux"))]
        rustix::fs::sync();
        Ok(())
    }
}

fn copy_folder(from: &Path, to: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(to)?;
    for name in list(from)? {
        let (from, to) = (from.join(&name), to.join(&name));
        // A note that was being written may be gone.
        match absent_is_fine(fs::symlink_metadata(&from))?.filter(|_| is_wanted(&from)) {
            Some(found) if found.is_dir() => copy_folder(&from, &to, is_wanted)?,
            Some(found) if found.is_file() => copy_file(&from, &to)?,
            Some(found) if found.is_symlink() => {
                let why = format!("{} is a link, which is not followed", from.display());
                return Err(io::Error::other(why));
            }
            _ => {}
        }
    }
    keep_owner(&from.metadata()?, to)
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let no_link = rustix::fs::OFlags::NOFOLLOW.bits() as i32;
    let opened = File::options().read(true).custom_flags(no_link).open(from);
    let Some(mut file) = absent_is_fine(opened)? else {
        return Ok(());
    };
    let mut options = OpenOptions::new();
    let mut copy = options.write(true).create_new(true).mode(0o600).open(to)?;
    io::copy(&mut file, &mut copy)?;
    keep_owner(&file.metadata()?, to)
}

fn keep_owner(of: &fs::Metadata, to: &Path) -> io::Result<()> {
    match lchown(to, Some(of.uid()), Some(of.gid())) {
        // Only root may, and a memory stick has no owners.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome,
    }
}
