//! State that has gone missing, and a journal with an event that kills the process.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use angd::durable::{ArrivedMessage, Durable};
use angd::store::{Memory, Store};
use angd_core::engine::Output;
use serde_json::Value;

use super::plant::{HEAT, MODELS, Plant, files, settings};
use super::state::{PLANT, assert_goes_on_unbroken, feed, history, named, open, stop};
use crate::support::{Angd, Broker, DEADLINE};

#[test]
fn missing_state_is_reported() {
    let (plant, mut angd) = (Plant::new(), Angd::start(&Broker::Embedded, HEAT));
    plant.publish(&angd.client(&[]), 0..50);
    angd.stop();
    angd.resume();
    plant.publish(&angd.client(&[]), 50..100);
    angd.kill();
    fs::remove_dir_all(angd.state_dir().join("journal")).unwrap();
    angd.resume();
    let told = |text: &str| text.contains("journal segment 2 is missing");
    assert!((angd.log().lines()).any(|line| line.contains("WARN") && told(line)));
    let status: Value = serde_json::from_str(&angd.get("/api/models").1).unwrap();
    assert!(told(&status["problems"].to_string()), "{status}");

    // What is lost is told once.
    angd.stop();
    angd.resume();
    assert!(!angd.log().contains("WARN"));
}

#[test]
fn each_missing_segment_is_named_wherever_it_was() {
    let plant = Plant {
        padding: 500_000,
        ..PLANT
    };
    for lost in 0..3 {
        let folder = history(&[10]);
        let mut durable = open(&folder, MODELS);
        feed(&mut durable, plant, 10..30);
        assert!(durable.flush(DEADLINE));
        drop(durable);
        let segments = named(&folder, ".log");
        assert_eq!(segments.len(), 3);
        fs::remove_file(&segments[lost]).unwrap();
        let told = format!(
            "journal segment {} is missing; its readings are lost",
            lost + 2
        );
        assert_eq!(open(&folder, MODELS).losses(), [told]);
    }
}

#[test]
fn a_lost_journal_hides_no_later_event_behind_the_checkpoints() {
    let folder = history(&[100]);
    fs::remove_dir_all(folder.path().join("journal")).unwrap();
    fs::remove_file(folder.path().join("segments")).unwrap();
    let mut durable = open(&folder, MODELS);
    assert!(durable.losses()[0].contains("the journal is missing"));
    feed(&mut durable, PLANT, 100..150);
    drop(durable);
    assert_goes_on_unbroken(open(&folder, MODELS), 150);
}

#[test]
fn a_missing_checkpoint_is_named_and_its_predecessor_is_used() {
    let folder = history(&[100, 200, 300]);
    fs::remove_file(&named(&folder, "d0.ckpt")[0]).unwrap();
    let durable = open(&folder, MODELS);
    let [loss] = durable.losses() else {
        panic!("{:?}", durable.losses())
    };
    assert!(loss.contains("heat/") && loss.contains("i-d0 is missing; the previous"));
    assert_goes_on_unbroken(durable, 300);
}

#[test]
fn checkpoints_that_are_gone_without_a_trace_are_named_once() {
    let folder = history(&[100, 200, 300]);
    let model = folder.path().join("models/next");
    assert_eq!(files(&model).len(), 4);
    fs::remove_dir_all(model).unwrap();
    let durable = open(&folder, MODELS);
    let told = |loss: &String| loss.contains("next/") && loss.contains("no previous one");
    assert!(durable.losses().len() == 2 && durable.losses().iter().all(told));
    stop(durable);
    assert_eq!(open(&folder, MODELS).losses(), [""; 0]);
}

/// Starts on `memory`, and dies if the replay applies the event `fatal`.
fn start(memory: &Memory, fatal: Option<u64>) -> Option<Durable> {
    memory.kill();
    let (watched, earlier) = (memory.clone(), memory.trace());
    // This is called right after each run, whose events the trace still names.
    let progress = Arc::new(move || {
        let trace: Value = serde_json::from_str(&watched.trace()).unwrap_or_default();
        let [first, last] = ["start", "end"].map(|end| trace["applying"][0][end].as_u64());
        if watched.trace() != earlier && fatal.is_some() && (first..=last).contains(&fatal) {
            std::panic::resume_unwind(Box::new("out of memory"));
        }
        true
    });
    let open = || Durable::open(memory.clone(), Some(settings(HEAT)), 1, progress).unwrap();
    catch_unwind(AssertUnwindSafe(open)).ok()
}

fn readings(durable: &Durable) -> u64 {
    durable.engine().models(PLANT.start)[0].readings
}

#[test]
fn a_start_gets_past_an_event_that_kills_it_and_loses_no_other() {
    for (fatal, deaths) in [(2990, 2), (100, 3)] {
        let memory = Memory::default();
        feed(&mut start(&memory, None).unwrap(), PLANT, 0..3000);
        for _ in 0..deaths {
            assert!(start(&memory, Some(fatal)).is_none());
        }
        // Also after a kill that leaves the event in the journal.
        drop(start(&memory, Some(fatal)).unwrap());
        let mut durable = start(&memory, Some(fatal)).unwrap();
        assert_eq!((readings(&durable), durable.events_skipped()), (2999, 1));
        assert!(durable.losses()[0].contains("on plant/d1"));

        // The broker sends it again: because it was not acknowledged, or because it is retained.
        for (dup, retained) in [(true, false), (false, true)] {
            let (topic, payload) = PLANT.reading(fatal - 1);
            let arrival = ArrivedMessage {
                topic,
                payload: payload.into(),
                retained,
                dup,
                packet_id: fatal as u16,
            };
            durable.record(PLANT.time(3000), arrival);
        }
        durable.apply(&mut Output::default());
        assert_eq!((readings(&durable), durable.events_skipped()), (2999, 2));
    }
}

#[test]
fn kills_at_different_events_of_a_replay_skip_none() {
    let memory = Memory::default();
    feed(&mut start(&memory, None).unwrap(), PLANT, 0..3000);
    for killed_at in [100, 101, 2990, 2991, 2990] {
        assert!(start(&memory, Some(killed_at)).is_none());
    }
    assert_eq!(readings(&start(&memory, None).unwrap()), 3000);
}
