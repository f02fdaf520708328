//! Fleets at their limits: silent instances on the disk, and edits.

use std::fs;
use std::sync::{Arc, Weak};

use angd::control::{Request, judge};
use angd::durable::{ArrivedMessage, Durable};
use angd::store::Memory;
use angd_core::engine::Output;
use angd_core::time::{DAY, MINUTE, Micros};
use bytes::Bytes;
use tempfile::TempDir;

use super::plant::settings;
use super::state::{PLANT, named, open, stop, try_open};
use crate::support::DEADLINE;

const MODEL: &str = "[model.m]\ntopic = 'd/+'\nhorizon = 1\nfleet = false";

fn limited() -> String {
    format!("limits.instances = 2\n{MODEL}")
}

/// Sends a device's readings, a minute apart from `since` on, and returns the predictions.
fn report(durable: &mut Durable, device: &str, since: Micros, count: i64) -> Vec<Bytes> {
    let mut output = Output::default();
    for number in 0..count {
        let message = ArrivedMessage {
            topic: format!("d/{device}"),
            payload: (number % 7).to_string().into(),
            retained: false,
            dup: false,
            packet_id: 0,
        };
        durable.record(PLANT.start + since + number * MINUTE, message);
        durable.commit(0);
        durable.apply(&mut output);
    }
    output.predictions.into_iter().map(|one| one.json).collect()
}

/// Two devices fall silent, and 400 days later a third comes.
fn replace_one(durable: &mut Durable) {
    report(durable, "first", 0, 40);
    report(durable, "second", DAY, 40);
    assert_eq!(report(durable, "new", 400 * DAY, 3).len(), 3);
}

fn counts(durable: &Durable) -> (usize, usize) {
    let status = durable.engine().models(PLANT.start).remove(0);
    (status.instance_count, status.unloaded)
}

#[test]
fn a_silent_instance_goes_to_the_disk_and_comes_back_whole_however_the_daemon_ends() {
    let (reference, back) = (TempDir::new().unwrap(), |durable: &mut Durable| {
        report(durable, "first", 401 * DAY, 20)
    });
    let mut roomy = open(&reference, MODEL);
    replace_one(&mut roomy);
    let expected = back(&mut roomy);
    for ending in [
        "none",
        "kill",
        "kill once stored",
        "stop",
        "stop, and damage",
    ] {
        let folder = TempDir::new().unwrap();
        let mut durable = open(&folder, &limited());
        replace_one(&mut durable);
        match ending {
            "none" => {
                assert_eq!(back(&mut durable), expected);
                continue;
            }
            "kill" => drop(durable),
            "kill once stored" => assert!({ durable }.flush(DEADLINE)),
            _ => stop(durable),
        }
        if ending == "stop, and damage" {
            fs::write(&named(&folder, "i-first.ckpt")[0], "damaged").unwrap();
        }
        let mut durable = open(&folder, &limited());
        assert_eq!(counts(&durable), (2, 1), "{ending}");
        assert_eq!(back(&mut durable), expected, "{ending}");
        drop(durable);
        let durable = open(&folder, &limited());
        assert_eq!(counts(&durable), (2, 1), "{ending}");
        assert_eq!(
            durable.engine().models(PLANT.start)[0].readings,
            103,
            "{ending}"
        );
    }
}

#[test]
fn a_rename_onto_an_unloaded_instance_survives_a_kill() {
    for is_reset_first in [false, true] {
        let folder = TempDir::new().unwrap();
        let mut durable = open(&folder, &limited());
        replace_one(&mut durable);
        report(&mut durable, "new", 401 * DAY, 50);
        stop(durable);
        let mut durable = open(&folder, &limited());
        report(&mut durable, "new", 402 * DAY, 3);
        let (model, old, new) = (
            String::from("m"),
            String::from("new"),
            String::from("first"),
        );
        let reset = is_reset_first.then(|| Request::Reset {
            model: model.clone(),
            key: Some(new.clone()),
        });
        for request in reset
            .into_iter()
            .chain([Request::Rename { model, old, new }])
        {
            judge(&mut durable, request, Weak::new(), PLANT.start + 403 * DAY).unwrap();
            durable.apply(&mut Output::default());
        }
        assert!({ durable }.flush(DEADLINE));
        let listing = open(&folder, &limited()).engine().listing("m");
        assert_eq!(
            (listing.member("first").readings, listing.members.len()),
            (56, 2)
        );
    }
}

#[test]
fn a_model_that_comes_back_is_held_to_the_limit_on_memory_without_its_unloaded_instances() {
    let (folder, fitting) = (
        TempDir::new().unwrap(),
        format!("limits.memory = '3MB'\n{MODEL}"),
    );
    let mut durable = open(&folder, &fitting);
    for device in 0..20 {
        report(&mut durable, &device.to_string(), device * 10 * DAY, 12);
    }
    let before = counts(&durable);
    assert!(before.1 > 0);
    let without = "[model.other]\ntopic = 'other'\nhorizon = 1";
    durable.configure(settings(without)).unwrap();
    stop(durable);
    let larger = format!("{fitting}\ninputs = [{{ topic = 'a' }}, {{ topic = 'b' }}]");
    let refusal = try_open(folder.path(), &larger).err().unwrap();
    assert!(
        format!("{refusal:#}").contains("MB of memory"),
        "{refusal:#}"
    );
    assert_eq!(counts(&open(&folder, &fitting)), before);
}

#[test]
fn state_that_leaves_its_folder_takes_the_unloaded_instances_along() {
    let folder = TempDir::new().unwrap();
    let mut durable = open(&folder, &limited());
    replace_one(&mut durable);
    stop(durable);
    let (mut engine, _) = open(&folder, &limited()).into_parts().unwrap();
    let ids = engine.states_of("m", "first");
    assert!(engine.checkpoint(&ids[0]).unwrap().body.len() > 1000);
}

#[test]
fn a_reset_of_the_stale_deletes_the_silent_instances_whether_loaded_or_not() {
    let folder = TempDir::new().unwrap();
    let mut durable = open(&folder, &limited());
    replace_one(&mut durable);
    let (model, now) = (String::from("m"), PLANT.start + 401 * DAY);
    let export = Request::Export {
        model: model.clone(),
        key: Some("first".into()),
    };
    let refusal = judge(&mut durable, export, Weak::new(), now).unwrap_err();
    assert!(refusal.to_string().contains("unloaded"), "{refusal}");
    let reset = Request::ResetStale {
        model,
        key: None,
        since: now - 7 * DAY,
    };
    judge(&mut durable, reset, Weak::new(), now).unwrap();
    durable.apply(&mut Output::default());
    stop(durable);
    assert_eq!(counts(&open(&folder, &limited())), (1, 0));
    assert_eq!(named(&folder, ".ckpt").len(), 2);
}

#[test]
fn a_fleet_that_leaves_the_config_is_stored_a_little_at_a_time_and_nothing_is_lost() {
    let edited = format!("{MODEL}\ncounter = true");
    for (stored, is_killed) in [(0, false), (100, false), (100, true), (1000, true)] {
        let memory = Memory::default();
        let open = |config: &str| {
            Durable::open(memory.clone(), Some(settings(config)), 1, Arc::new(|| true)).unwrap()
        };
        let mut durable = open(MODEL);
        (0..300).for_each(|device| _ = report(&mut durable, &device.to_string(), 0, 2));
        durable.configure(settings(&edited)).unwrap();
        durable.maintain(0);
        memory.finish_sync();
        memory.finish_sync();
        durable.maintain(0);
        let handed_over = std::iter::from_fn(|| memory.finish_change().then_some(())).count();
        assert!((1..=64).contains(&handed_over), "{handed_over}");
        for _ in 0..stored {
            durable.maintain(0);
            memory.finish_change();
        }
        if is_killed {
            drop(durable);
            memory.kill();
            durable = open(&edited);
        }
        durable.configure(settings(MODEL)).unwrap();
        assert_eq!(durable.engine().models(PLANT.start)[0].readings, 600);
    }
}
