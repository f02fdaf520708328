//! State that no config uses.

use std::sync::Arc;

use angd::durable::{Durable, KEPT_FOR};
use angd::mqtt::Publish;
use angd::store::{Memory, Store};
use angd_core::time::{DAY, HOUR, Micros};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::plant::{HEAT, MODELS, settings};
use super::state::{PLANT, feed, history, named, open, stop};
use crate::support::{Angd, Broker, DEADLINE};

/// Runs with no event for the time `span`, and stops.
fn idle(mut durable: Durable, span: Micros) {
    for now in (0..=span).step_by(HOUR as usize) {
        durable.maintain(now);
        assert!(durable.flush(DEADLINE));
    }
    stop(durable);
}

#[test]
fn unused_state_is_not_deleted() {
    let model = |k| format!("[model.m{k}]\ntopic = 't/{k}'\nhorizon = 1\n");
    let all: String = (0..150).map(model).collect();
    let mut angd = Angd::start(&Broker::Embedded, &all);
    let client = angd.client(&[]);
    for number in 0..4 * 150 {
        let (topic, value) = (format!("t/{}", number % 150), (number % 7).to_string());
        client.inner.publish(Publish::at_least_once(topic, value));
    }
    client.flush();
    angd.configure(&model(0));
    angd.signal(Signal::HUP);
    angd.wait_for_log("reloaded the config");
    assert_eq!(angd.log().matches("its state is kept until 2").count(), 149);
    angd.stop();
    angd.configure(&all);
    angd.resume();
    let status: Value = serde_json::from_str(&angd.get("/api/models").1).unwrap();
    let models = status["models"].as_array().unwrap().iter();
    let readings = models.map(|model| model["readings"].as_u64().unwrap());
    assert_eq!(readings.sum::<u64>(), 4 * 150);
}

#[test]
fn unused_state_goes_after_ninety_days_of_running_however_they_are_spread() {
    let folder = history(&[50]);
    let kept = |folder: &TempDir| named(folder, "d0.ckpt").len();
    idle(open(&folder, HEAT), KEPT_FOR / 2);
    idle(open(&folder, HEAT), KEPT_FOR / 2 - DAY);
    assert_eq!(kept(&folder), 3);
    idle(open(&folder, HEAT), 2 * DAY);
    assert_eq!(kept(&folder), 1);
    // It was deleted on purpose, and so is not missing.
    assert_eq!(open(&folder, MODELS).losses(), [""; 0]);
}

#[test]
fn state_is_as_old_as_its_last_use_and_not_as_its_last_change() {
    let memory = Memory::default();
    let open = |models| {
        memory.kill();
        Durable::open(memory.clone(), Some(settings(models)), 1, Arc::new(|| true)).unwrap()
    };
    let mut durable = open(MODELS);
    feed(&mut durable, PLANT, 0..50);
    idle(durable, 2 * KEPT_FOR);
    idle(open(HEAT), KEPT_FOR - DAY);
    stop(open(MODELS));
    idle(open(HEAT), KEPT_FOR - DAY);
    assert_eq!(memory.groups().unwrap().len(), 3);
}
