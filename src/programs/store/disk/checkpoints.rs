//! The checkpoints' files, and the inventory of those that there should be.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Context;
use rustix::io::Errno;

use super::folder::{self, Folder, UNFINISHED, absent_is_fine, locked};
use crate::store::format::{checkpoint_header, read_checkpoint};
use crate::store::interface::{CheckpointGroup, CheckpointName, Generation, StoredCheckpoint};

const CURRENT: &str = "ckpt";
const PREVIOUS: &str = "prev";
/// A line `MODEL/MEANING/ITEM` for each checkpoint. It may lack new ones, but never lists one that
/// was deleted on purpose.
const INVENTORY_NOTE: &str = "inventory";

pub struct Checkpoints {
    folder: Arc<Folder>,
    inventory: Mutex<Inventory>,
}

type ItemsByGroup = BTreeMap<CheckpointGroup, BTreeSet<String>>;

#[derive(Default)]
struct Inventory {
    items: ItemsByGroup,
    /// Whether the note says the same.
    noted: bool,
}

impl Inventory {
    fn add(&mut self, group: &CheckpointGroup, item: &str) {
        let items = self.items.entry(group.clone()).or_default();
        self.noted &= !items.insert(item.into());
    }
}

/// Whether a part of a name is one that angd could have written, and so leads nowhere else.
fn is_plain(part: &str) -> bool {
    let plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'%' | b'~');
    !part.is_empty() && part.bytes().all(plain)
}

impl Checkpoints {
    pub fn open(folder: Arc<Folder>) -> io::Result<Self> {
        let mut inventory = Inventory::default();
        for line in folder.note(INVENTORY_NOTE)?.unwrap_or_default().lines() {
            let parts: Vec<_> = line.split('/').collect();
            if let [model, meaning, item] = parts[..]
                && parts.iter().all(|part| is_plain(part))
            {
                let (model, meaning) = (model.into(), meaning.into());
                inventory.add(&CheckpointGroup { model, meaning }, item);
            }
        }
        let inventory = Mutex::new(inventory);
        Ok(Self { folder, inventory })
    }

    fn models(&self) -> PathBuf {
        self.folder.root().join("models")
    }

    fn home(&self, group: &CheckpointGroup) -> PathBuf {
        self.models().join(&group.model).join(&group.meaning)
    }

    fn path(&self, name: &CheckpointName, generation: Generation) -> PathBuf {
        let ending = match generation {
            Generation::Current => CURRENT,
            Generation::Previous => PREVIOUS,
        };
        (self.home(&name.group).join(&name.item)).with_extension(ending)
    }

    pub fn groups(&self) -> io::Result<Vec<CheckpointGroup>> {
        let mut groups: BTreeSet<_> = locked(&self.inventory).items.keys().cloned().collect();
        for model in folder::list(&self.models())? {
            for meaning in folder::list(&self.models().join(&model))? {
                let model = model.clone();
                groups.insert(CheckpointGroup { model, meaning });
            }
        }
        groups.retain(|group| is_plain(&group.model) && is_plain(&group.meaning));
        Ok(groups.into_iter().collect())
    }

    pub fn items(&self, group: &CheckpointGroup) -> io::Result<Vec<String>> {
        let known = locked(&self.inventory).items.get(group).cloned();
        let mut items = known.unwrap_or_default();
        for file in folder::list(&self.home(group))? {
            if let Some((item, CURRENT | PREVIOUS)) = file.split_once('.') {
                items.extend(is_plain(item).then(|| item.to_owned()));
            }
        }
        Ok(items.into_iter().collect())
    }

    pub fn read(
        &self,
        name: &CheckpointName,
        generation: Generation,
    ) -> anyhow::Result<StoredCheckpoint> {
        let path = self.path(name, generation);
        let found = match absent_is_fine(fs::read(&path)) {
            Ok(Some(file)) => read_checkpoint(file.into()).map_err(anyhow::Error::from),
            Ok(None) if path.with_extension(UNFINISHED).exists() => {
                Ok(StoredCheckpoint::Unfinished)
            }
            Ok(None) => Ok(StoredCheckpoint::Absent),
            Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => {
                Ok(StoredCheckpoint::Damaged(error.to_string()))
            }
            Err(error) => Err(error.into()),
        };
        found.with_context(|| path.display().to_string())
    }

    /// Stores checkpoints of different names, and keeps each one's predecessor.
    pub fn save(&self, checkpoints: &[(&CheckpointName, &[u8])]) -> io::Result<()> {
        let paths = (checkpoints.iter()).map(|(name, _)| self.path(name, Generation::Current));
        let paths = paths.collect::<Vec<_>>();
        let unfinished = paths.iter().map(|path| path.with_extension(UNFINISHED));
        let unfinished = unfinished.collect::<Vec<_>>();
        let written = (unfinished.iter().zip(checkpoints))
            .try_for_each(|(path, (_, bytes))| {
                let mut file = self.folder.create(path, 0)?;
                file.write_all(&checkpoint_header(bytes))?;
                file.write_all(bytes)
            })
            .and_then(|()| self.folder.sync_files(&unfinished));
        if written.is_err() {
            // On a full disk the journal has better use for the room.
            (unfinished.iter()).for_each(|path| drop(fs::remove_file(path)));
            return written;
        }
        for (path, unfinished) in paths.iter().zip(unfinished) {
            absent_is_fine(fs::rename(path, path.with_extension(PREVIOUS)))?;
            fs::rename(unfinished, path)?;
        }
        let mut homes: Vec<_> = paths.iter().filter_map(|path| path.parent()).collect();
        homes.dedup();
        homes.into_iter().try_for_each(folder::sync)?;
        let mut inventory = locked(&self.inventory);
        for (name, _) in checkpoints {
            inventory.add(&name.group, &name.item);
        }
        Ok(())
    }

    /// Writes the inventory, if it has changed.
    pub fn note_inventory(&self) {
        let mut inventory = locked(&self.inventory);
        if std::mem::replace(&mut inventory.noted, true) {
            return;
        }
        let mut text = String::new();
        for (CheckpointGroup { model, meaning }, items) in &inventory.items {
            for item in items {
                text += &format!("{model}/{meaning}/{item}\n");
            }
        }
        drop(inventory);
        // Without room for it, the checkpoints are safe all the same.
        if self.folder.write_note(INVENTORY_NOTE, &text).is_err() {
            locked(&self.inventory).noted = false;
        }
    }

    /// Removes entries from the inventory. This comes before a deletion, which a start would otherwise take
    /// for a loss. Removing the note needs no room on the disk, and serves for any number of deletions in a
    /// row.
    fn unlist(&self, edit: impl FnOnce(&mut ItemsByGroup)) -> io::Result<()> {
        self.folder.remove_note(INVENTORY_NOTE)?;
        let mut inventory = locked(&self.inventory);
        edit(&mut inventory.items);
        inventory.noted = false;
        Ok(())
    }

    pub fn forget(&self, names: &[&CheckpointName]) -> io::Result<()> {
        self.unlist(|groups| {
            for CheckpointName { group, item } in names {
                groups.get_mut(group).map(|items| items.remove(item));
            }
        })?;
        for name in names {
            for generation in [Generation::Previous, Generation::Current] {
                absent_is_fine(fs::remove_file(self.path(name, generation)))?;
            }
        }
        let groups: BTreeSet<_> = names.iter().map(|name| &name.group).collect();
        (groups.into_iter()).try_for_each(|group| folder::sync(&self.home(group)))
    }

    pub fn remove(&self, group: &CheckpointGroup) -> io::Result<()> {
        self.unlist(|groups| drop(groups.remove(group)))?;
        absent_is_fine(fs::remove_dir_all(self.home(group)))?;
        let model = self.models().join(&group.model);
        folder::sync(&model)?;
        // This fails, as it should, while the model has another meaning.
        let _ = fs::remove_dir(model);
        Ok(())
    }

    pub fn rename(&self, from: &CheckpointGroup, to: &CheckpointGroup) -> io::Result<()> {
        self.unlist(|groups| {
            let moved = groups.remove(from);
            groups.extend(moved.map(|items| (to.clone(), items)));
        })?;
        if self.home(from).exists() {
            // A save that a kill cut short may have left files that are not checkpoints.
            for file in folder::list(&self.home(to))? {
                if file.ends_with(UNFINISHED) {
                    fs::remove_file(self.home(to).join(file))?;
                }
            }
            fs::rename(self.home(from), self.home(to))?;
        }
        folder::sync(&self.models().join(&to.model))
    }

    /// Moves a file into `damaged`, under a name that is not yet taken.
    pub fn set_aside(&self, name: &CheckpointName, generation: Generation) -> io::Result<()> {
        let path = self.path(name, generation);
        let damaged = self.folder.root().join("damaged");
        self.folder.create_folder(&damaged)?;
        let file = path.file_name().unwrap_or_default().display();
        let mut paths = (1..).map(|count| damaged.join(format!("{count}-{file}")));
        let free = paths.find(|path| !path.exists()).unwrap_or_default();
        absent_is_fine(fs::rename(&path, free)).map(drop)
    }
}
