//! The state folder, driven in process on a simulated clock.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use angd::control::{CommandChannel, Request};
use angd::durable::{self, ArrivedMessage, Durable, Recorder};
use angd::store::{self, Disk, StoredCheckpoint};
use angd_core::engine::{EventKind, Output};
use angd_core::time::SECOND;
use bytes::Bytes;
use tempfile::TempDir;

use super::plant::{HEAT, MODELS, Plant, files, settings, written};
use crate::support::DEADLINE;

pub const PLANT: Plant = Plant {
    start: 1_790_000_000 * SECOND,
    interval: SECOND,
    devices: 2,
    padding: 0,
};

pub fn try_open(folder: &Path, models: &str) -> anyhow::Result<Durable> {
    Durable::open(
        Disk::open(folder, || ())?,
        Some(settings(models)),
        1,
        Arc::new(|| true),
    )
}

pub fn open(folder: &TempDir, models: &str) -> Durable {
    try_open(folder.path(), models).unwrap()
}

/// Does as the daemon does, and returns the predictions.
pub fn feed(durable: &mut Durable, plant: Plant, numbers: Range<u64>) -> Vec<Bytes> {
    let mut output = Output::default();
    for number in numbers {
        let (at, (topic, payload)) = (plant.time(number), plant.reading(number));
        let packet_id = (number % 65_535 + 1) as u16;
        let payload = payload.into();
        durable.record(
            at,
            ArrivedMessage {
                topic,
                payload,
                retained: false,
                dup: false,
                packet_id,
            },
        );
        if durable.engine().next_tick().is_some_and(|due| due <= at) {
            durable.record_event(at, EventKind::Tick);
        }
        durable.commit(at - plant.start);
        durable.apply(&mut output);
        durable.maintain(at - plant.start);
    }
    output
        .predictions
        .into_iter()
        .map(|published| published.json)
        .collect()
}

pub fn stop(mut durable: Durable) {
    assert!(durable.checkpoint_all(DEADLINE).unwrap());
}

/// Runs up to each of these readings, with a clean stop there.
pub fn history(stops: &[u64]) -> TempDir {
    let (folder, mut from) = (TempDir::new().unwrap(), 0);
    for &to in stops {
        let mut durable = open(&folder, MODELS);
        feed(&mut durable, PLANT, from..to);
        stop(durable);
        from = to;
    }
    folder
}

#[track_caller]
pub fn assert_goes_on_unbroken(mut durable: Durable, from: u64) {
    let reference = TempDir::new().unwrap();
    let mut unbroken = open(&reference, MODELS);
    feed(&mut unbroken, PLANT, 0..from);
    let expected = feed(&mut unbroken, PLANT, from..from + 40);
    assert_eq!(expected.len(), 120);
    assert_eq!(feed(&mut durable, PLANT, from..from + 40), expected);
}

pub fn named(folder: &TempDir, ending: &str) -> Vec<PathBuf> {
    let paths = files(folder.path()).into_keys();
    paths
        .filter(|path| path.to_string_lossy().ends_with(ending))
        .collect()
}

pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    files(folder)
        .into_keys()
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

#[test]
fn a_torn_tail_is_cut_off_and_the_journal_goes_on_from_there() {
    let folder = history(&[50]);
    feed(&mut open(&folder, MODELS), PLANT, 50..101);
    let segment = named(&folder, ".log").pop().unwrap();
    let bytes = fs::read(&segment).unwrap();
    fs::write(&segment, &bytes[..written(&segment) as usize - 7]).unwrap();
    feed(&mut open(&folder, MODELS), PLANT, 100..150);
    assert_goes_on_unbroken(open(&folder, MODELS), 150);
}

#[test]
fn a_damaged_checkpoint_is_set_aside_and_the_previous_one_is_used_with_its_journal() {
    // After one stop there is no previous checkpoint, but the whole journal.
    for (stops, ending) in [
        (&[300][..], "d0.ckpt"),
        (&[100, 200, 300], "d0.ckpt"),
        (&[100, 200, 300], ".ckpt"),
    ] {
        let folder = history(stops);
        let mut damaged = Vec::new();
        for path in named(&folder, ending) {
            let mut bytes = fs::read(&path).unwrap();
            *bytes.last_mut().unwrap() ^= 1;
            fs::write(path, &bytes).unwrap();
            damaged.push(bytes);
        }
        // A kill just after the repair must not lose the way back.
        assert!(open(&folder, MODELS).flush(DEADLINE));
        stop(open(&folder, MODELS));
        assert_goes_on_unbroken(open(&folder, MODELS), 300);
        let mut kept = contents(&folder.path().join("damaged"))
            .into_values()
            .collect::<Vec<_>>();
        kept.sort();
        damaged.sort();
        assert!(damaged.len() >= 3 && kept == damaged);
    }
}

#[test]
fn state_of_a_newer_version_is_refused_untouched() {
    for ending in ["format", "d1.ckpt", ".log"] {
        let folder = history(&[50]);
        // Damage that a start would otherwise repair.
        fs::write(&named(&folder, "d0.ckpt")[0], "damaged").unwrap();
        let path = named(&folder, ending).pop().unwrap();
        let (mut bytes, newer) = (fs::read(&path).unwrap(), angd_core::stored::FORMAT + 1);
        if ending == "format" {
            bytes = newer.to_string().into();
        } else {
            bytes[8..12].copy_from_slice(&newer.to_le_bytes());
            let covered = if ending == ".log" {
                &[][..]
            } else {
                &bytes[16..]
            };
            let checksum = crc32fast::hash(&[&bytes[..12], covered].concat());
            bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        }
        fs::write(path, bytes).unwrap();
        let before = contents(folder.path());
        let error = format!("{:#}", try_open(folder.path(), MODELS).err().unwrap());
        assert!(error.contains("newer angd"), "{error}");
        assert!(contents(folder.path()) == before);
    }
}

#[test]
fn checkpoints_that_cannot_be_written_are_reported_and_written_once_they_can() {
    let folder = history(&[100]);
    let mut durable = open(&folder, MODELS);
    let obstacle = named(&folder, "d0.ckpt")[0].with_extension("new");
    fs::create_dir(&obstacle).unwrap();
    feed(&mut durable, PLANT, 100..200);
    assert!(durable.checkpoint_all(DEADLINE).is_err());
    assert!(
        durable
            .problem()
            .unwrap()
            .contains("cannot write checkpoints")
    );
    feed(&mut durable, PLANT, 200..250);
    fs::remove_dir(obstacle).unwrap();
    assert!(durable.flush(DEADLINE) && durable.problem().is_none());
    drop(durable);
    assert_goes_on_unbroken(open(&folder, MODELS), 250);
}

#[test]
fn a_journal_is_replayed_under_the_settings_of_its_time() {
    let folder = TempDir::new().unwrap();
    feed(&mut open(&folder, MODELS), PLANT, 0..100);
    let edited = open(&folder, &HEAT.replace("= 'heat'", "= 'hot'"));
    assert_eq!(edited.engine().models(PLANT.start)[0].readings, 0);
    stop(edited);
    assert_goes_on_unbroken(open(&folder, MODELS), 100);
}

#[test]
fn seeded_state_is_not_overwritten_by_a_journal_that_was_still_to_replay() {
    let trained = history(&[200]);
    let seeds = named(&trained, ".ckpt")
        .into_iter()
        .map(|path| fs::read(path).unwrap());
    let seeds = seeds
        .map(|bytes| match store::read_checkpoint(bytes.into()) {
            Ok(StoredCheckpoint::Sound { format, bytes }) => {
                durable::decode_checkpoint(format, &bytes).unwrap()
            }
            other => panic!("{other:?}"),
        })
        .collect::<Vec<_>>();
    let folder = TempDir::new().unwrap();
    let mut running = open(&folder, MODELS);
    feed(&mut running, PLANT, 1000..1500);
    drop(running);
    let mut line = CommandChannel::open(folder.path(), None).unwrap();
    for seed in seeds.iter().filter(|seed| seed.id.key.is_some()) {
        line.ask(Request::Seed {
            format: seed.format,
            checkpoint: durable::encode_checkpoint(seed),
        })
        .unwrap();
    }
    drop(line);
    // `next` is the one that learns nothing from its fleet, of which a seed has no part.
    let [seeded, unbroken] =
        [&folder, &trained].map(|folder| feed(&mut open(folder, MODELS), PLANT, 200..240));
    assert!(
        seeded.len() == 120
            && seeded
                .iter()
                .skip(1)
                .step_by(3)
                .eq(unbroken.iter().skip(1).step_by(3))
    );
}

#[test]
fn a_kill_at_any_point_of_a_staggered_round_of_checkpoints_loses_nothing() {
    let plant = Plant {
        devices: 40,
        ..PLANT
    };
    let (due, reference) = (800, TempDir::new().unwrap());
    let mut unbroken = open(&reference, HEAT);
    feed(&mut unbroken, plant, 0..900);
    let expected = feed(&mut unbroken, plant, 900..940);
    let mut stored = Vec::new();
    for steps in [0, 1, 2, 3, 50] {
        let folder = TempDir::new().unwrap();
        let mut durable = open(&folder, HEAT);
        feed(&mut durable, plant, 0..due);
        durable.maintain(durable::ROUND_INTERVAL);
        feed(&mut durable, plant, due..due + steps);
        assert!(durable.flush(DEADLINE));
        stored.push(named(&folder, ".ckpt").len());
        drop(durable);
        let mut durable = open(&folder, HEAT);
        feed(&mut durable, plant, due + steps..900);
        assert_eq!(feed(&mut durable, plant, 900..940), expected);
    }
    assert!(
        stored[0] == 0 && (1..40).contains(&stored[1]) && stored[4] >= 40,
        "{stored:?}"
    );
}
