//! A backup that does not get to its end leaves nothing behind.

use std::fs;
use std::process::Child;

use rustix::process::Signal;
use tempfile::TempDir;

use super::commands::command;
use super::plant::HEAT;
use crate::support::{Angd, Broker, signal, wait_until};

fn names(folder: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect()
}

/// The daemon must be paused, so that the backup waits for it with its folder made.
fn begin(angd: &Angd, copies: &TempDir, name: &str) -> Child {
    let before = names(copies);
    let mut backup = angd.command("backup");
    let child = backup.arg(copies.path().join(name)).spawn().unwrap();
    wait_until("its folder", || {
        names(copies).iter().any(|name| !before.contains(name))
    });
    child
}

#[test]
fn a_signal_or_the_daemons_death_leaves_nothing() {
    let mut angd = Angd::start(&Broker::Embedded, HEAT);
    let copies = TempDir::new().unwrap();
    angd.signal(Signal::STOP);
    for ending in [Some(Signal::INT), Some(Signal::TERM), None] {
        let mut backup = begin(&angd, &copies, "copy");
        match ending {
            Some(ending) => signal(&backup, ending),
            None => angd.kill(),
        }
        assert!(!backup.wait().unwrap().success());
        assert_eq!(names(&copies), [""; 0], "{ending:?}");
    }
}

#[test]
fn the_next_backup_removes_what_a_kill_left_and_nothing_else() {
    let angd = Angd::start(&Broker::Embedded, HEAT);
    let copies = TempDir::new().unwrap();
    angd.signal(Signal::STOP);
    let mut running = begin(&angd, &copies, "first");
    let mut killed = begin(&angd, &copies, "never");
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(names(&copies).iter().all(|name| !name.starts_with('.')));
    for folder in [
        ".angd-backup-a1b2c3/state",
        "angd-unfinished-backup-x/notes",
    ] {
        fs::create_dir_all(copies.path().join(folder)).unwrap();
    }
    let mut next = begin(&angd, &copies, "second");
    angd.signal(Signal::CONT);
    assert!(running.wait().unwrap().success() && next.wait().unwrap().success());
    let nowhere = copies.path().join("no/such").display().to_string();
    assert!(command(&angd, "backup", &[&nowhere]).is_err());
    let mut left = names(&copies);
    left.sort();
    assert_eq!(left, ["angd-unfinished-backup-x", "first", "second"]);
}
