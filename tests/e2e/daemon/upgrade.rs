//! A folder of format 1 on its way to the present format: kills, a full disk, and edits.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use angd::control::{CommandChannel, Request};
use angd::durable::Durable;
use angd::store::{
    Change, CheckpointGroup, CheckpointName, Disk, Generation, Segment, SegmentRecords, Status,
    Store, StoredCheckpoint,
};
use angd_core::stored::FORMAT;
use tempfile::TempDir;

use super::fixture::{SITE, assert_whole, copy_to, models};
use super::plant::settings;
use super::state::{contents, named, open, stop};
use crate::support::DEADLINE;

const RETIRED: &str =
    "[model.retired]\ntopic = 'rig'\ntarget = 'air'\nhorizon = 1\nhidden = [2]\nwindow = 256\n";

fn site() -> TempDir {
    let folder = TempDir::new().unwrap();
    copy_to(&SITE, folder.path());
    folder
}

/// The fixture's models, with this horizon for `house`, another target for `next`, and no `adam`.
fn edited(horizon: &str) -> String {
    let mut config: toml::Table = models(&SITE).parse().unwrap();
    let all = config["model"].as_table_mut().unwrap();
    all["house"]["horizon"] = horizon.into();
    all["next"]["target"] = "air".into();
    all.remove("adam");
    config.to_string()
}

fn readings(durable: &Durable, model: &str) -> u64 {
    let models = durable.engine().models(SITE.start);
    models.iter().find(|m| m.name == model).unwrap().readings
}

/// A disk whose process is killed after `changes_left` more changes.
struct Doomed {
    disk: Disk,
    changes_left: usize,
}

impl Store for Doomed {
    fn submit(&mut self, change: Arc<Change>) {
        if let Some(left) = self.changes_left.checked_sub(1) {
            self.changes_left = left;
            return self.disk.submit(change);
        }
        self.disk.wait(DEADLINE);
        std::panic::resume_unwind(Box::new("killed"));
    }
    fn place(&self) -> String {
        self.disk.place()
    }
    fn segments(&self) -> io::Result<Vec<Segment>> {
        self.disk.segments()
    }
    fn read_segment(&mut self, number: u64) -> anyhow::Result<Option<SegmentRecords>> {
        self.disk.read_segment(number)
    }
    fn begin_segment(&mut self) -> u64 {
        self.disk.begin_segment()
    }
    fn append(&mut self, record: &[u8]) {
        self.disk.append(record)
    }
    fn commit(&mut self) -> io::Result<()> {
        self.disk.commit()
    }
    fn sync(&mut self) {
        self.disk.sync()
    }
    fn groups(&self) -> io::Result<Vec<CheckpointGroup>> {
        self.disk.groups()
    }
    fn items(&self, group: &CheckpointGroup) -> io::Result<Vec<String>> {
        self.disk.items(group)
    }
    fn read(
        &self,
        name: &CheckpointName,
        generation: Generation,
    ) -> anyhow::Result<StoredCheckpoint> {
        self.disk.read(name, generation)
    }
    fn status(&self) -> Status {
        self.disk.status()
    }
    fn wait(&self, longest: Duration) {
        self.disk.wait(longest)
    }
    fn note(&self, name: &str) -> io::Result<Option<String>> {
        self.disk.note(name)
    }
    fn write_note(&mut self, name: &str, text: &str) -> io::Result<()> {
        self.disk.write_note(name, text)
    }
    fn trace(&self) -> String {
        self.disk.trace()
    }
    fn leave_trace(&mut self, line: &str) {
        self.disk.leave_trace(line)
    }
}

/// Upgrades the folder. Returns whether that was over before the kill.
fn upgrade(folder: &Path, config: &str, changes_left: usize) -> bool {
    let upgrade = || {
        let disk = Disk::open(folder, || ()).unwrap();
        let (store, settings) = (Doomed { disk, changes_left }, Some(settings(config)));
        stop(Durable::open(store, settings, 1, Arc::new(|| true)).unwrap());
    };
    let killed = std::panic::catch_unwind(upgrade).err();
    assert!(
        killed
            .iter()
            .all(|why| why.downcast_ref() == Some(&"killed"))
    );
    killed.is_none()
}

#[test]
fn a_kill_after_any_step_of_the_upgrade_loses_nothing() {
    for config in [models(&SITE), edited("6h")] {
        for changes in 0.. {
            let folder = site();
            let over = upgrade(folder.path(), &config, changes);
            let format = fs::read_to_string(folder.path().join("format")).unwrap();
            assert_eq!(format.trim(), FORMAT.to_string());
            assert_whole(&open(&folder, &models(&SITE)), &SITE);
            if over {
                assert!(changes > 30);
                break;
            }
        }
    }
}

#[test]
fn the_upgrade_writes_every_checkpoint_in_use_anew_and_keeps_the_old_as_the_previous() {
    let folder = site();
    stop(open(&folder, &models(&SITE)));
    let outdated = |ending| {
        let files = named(&folder, ending).into_iter();
        files.filter(|file| fs::read(file).unwrap()[8] == 1).count()
    };
    assert_eq!(outdated(".ckpt"), 2, "the unused ones");
    assert_eq!(outdated(".prev"), named(&folder, ".prev").len());

    for file in named(&folder, "i-hall.ckpt") {
        fs::write(file, "damaged").unwrap();
    }
    let durable = open(&folder, &models(&SITE));
    assert!(durable.losses()[0].contains("the previous one is used"));
    assert_eq!(readings(&durable, "room"), 7208);
}

#[test]
fn a_model_that_is_edited_at_the_upgrade_keeps_its_readings_and_retrains() {
    let folder = site();
    let durable = open(&folder, &edited("6h"));
    assert_eq!(["house", "next"].map(|m| readings(&durable, m)), [1200, 0]);
    assert!(durable.engine().next_slice().is_some());
}

#[test]
fn a_state_that_was_unused_at_the_upgrade_comes_back_with_its_model() {
    let folder = site();
    stop(open(&folder, &models(&SITE)));
    let config = models(&SITE) + RETIRED;
    for _ in 0..2 {
        let durable = open(&folder, &config);
        assert_eq!(readings(&durable, "retired"), 1000);
        stop(durable);
    }
}

#[test]
fn of_two_states_with_one_meaning_the_one_with_more_readings_goes_on() {
    let folder = site();
    let smaller = models(&SITE).replace("[model.ang]\n", "[model.ang]\nhidden = [3]\n");
    let durable = open(&folder, &smaller);
    assert_eq!(readings(&durable, "ang"), 1100);
    stop(durable);
    assert_eq!(named(&folder, "-merged/i-%.ckpt").len(), 1);

    // Under other settings the model starts with nothing, and then meets its old state.
    let mut durable = open(&folder, &RETIRED.replace("[2]", "[5]"));
    super::fixture::feed(&mut durable, &SITE, 1200..1210);
    assert_eq!(readings(&durable, "retired"), 10);
    durable.configure(settings(RETIRED)).unwrap();
    super::fixture::feed(&mut durable, &SITE, 1210..1215);
    assert_eq!(readings(&durable, "retired"), 1005);
    assert!(durable.flush(DEADLINE));
    drop(durable);
    assert_eq!(readings(&open(&folder, RETIRED), "retired"), 1005);
}

#[test]
fn no_old_state_comes_back_after_a_reset() {
    let folder = site();
    for (model, key) in [("ang", None), ("retired", Some("")), ("room", Some("hall"))] {
        let mut line = CommandChannel::open(folder.path(), None).unwrap();
        line.ask(Request::Reset {
            model: model.into(),
            key: key.map(Into::into),
        })
        .unwrap();
        line.close(false).unwrap();
    }
    let config = models(&SITE).replace("[model.ang]\n", "[model.ang]\nhidden = [3]\n") + RETIRED;
    let durable = open(&folder, &config);
    let counts = ["ang", "retired", "room"].map(|model| readings(&durable, model));
    assert_eq!((counts, durable.losses()), ([0, 0, 3598], &[][..]));
}

/// A limit on the size of files fails writes as a full disk does. With the first nothing can be
/// written, and with the second only the small checkpoints can.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_during_the_upgrade_is_reported_and_loses_nothing() {
    use crate::support::{Angd, Broker, wait_until};

    // `house` keeps its horizon, since a daemon would retrain it and start its score anew.
    for (limit, config) in [
        ("--fsize=0", models(&SITE)),
        ("--fsize=100000", edited("3h")),
    ] {
        let mut angd = Angd::prepare(&Broker::Embedded, &config);
        copy_to(&SITE, &angd.state_dir());
        let before = contents(&angd.state_dir());
        angd.wrapper = vec!["prlimit", limit];
        angd.spawn();
        wait_until("the status to say so", || {
            let listening = std::net::TcpStream::connect(angd.http.trim_start_matches("http://"));
            listening.is_ok() && angd.get("/api/models").1.contains("cannot write")
        });
        angd.kill();
        if limit == "--fsize=0" {
            let after = contents(&angd.state_dir());
            assert!(before.iter().all(|(file, bytes)| after[file] == *bytes));
        }
        let durable = super::state::try_open(&angd.state_dir(), &models(&SITE)).unwrap();
        assert_whole(&durable, &SITE);
    }
}
