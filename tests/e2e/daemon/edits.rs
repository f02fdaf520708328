//! What was learned outlives an edit of the config.

use std::f64::consts::TAU;
use std::time::Duration;

use angd::durable::Durable;
use angd::mqtt::Publish;
use angd_core::engine::Output;
use angd_math::random::Random;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::plant::{MODELS, settings};
use super::reload::reload;
use super::state::{PLANT, feed, open};
use crate::support::{Angd, Broker, DEADLINE, TestClient, wait_until};

/// With a mean of 0 and a deviation of 1.
fn noise(random: &mut Random) -> f64 {
    (0..12).map(|_| random.uniform()).sum::<f64>() - 6.0
}

/// Publishes at QoS 0, which waits for no disk, and returns once the first model has them all.
fn send(angd: &Angd, client: &TestClient, topic: &str, readings: &[Value]) {
    let taken = || {
        let status: Value = serde_json::from_str(&angd.get("/api/models").1).unwrap();
        status["models"][0]["readings"].as_u64().unwrap() as usize
    };
    let before = taken();
    for reading in readings {
        (client.inner).publish(Publish::at_most_once(topic, reading.to_string()));
    }
    wait_until("the readings", || taken() == before + readings.len());
}

fn number(prediction: &Value, field: &str) -> f64 {
    prediction[field].as_f64().unwrap()
}

#[test]
fn a_new_horizon_and_input_are_learned_from_the_history() {
    const START: i64 = 1_699_999_200;
    const EDIT: usize = 30 * 24;
    let model = |name: &str, rest: &str| {
        format!("[model.{name}]\ntopic = 'load'\ntarget = 'y'\ntime = 't'\nstep = '1h'\n{rest}\n")
    };
    let (old, new) = ("horizon = '6h'", "horizon = '12h'\ninputs = ['x']");
    let mut random = Random::new(1);
    let reading = |hour: i64| {
        let y = 5.0 + 3.0 * (TAU * hour as f64 / 24.0).sin() + 0.2 * noise(&mut random);
        json!({ "t": START + 3600 * hour, "y": y, "x": noise(&mut random) })
    };
    let readings: Vec<_> = (0..32 * 24).map(reading).collect();

    let config = |edited| model("edited", edited) + &model("twin", new);
    let angd = Angd::start(&Broker::Embedded, &config(old));
    let client = angd.client(&[]);
    send(&angd, &client, "load", &readings[..EDIT]);
    reload(&angd, &config(new));
    assert!((angd.log()).contains("\"edited\" has new settings; it keeps its history"));
    let watchers = ["edited", "twin"].map(|m| angd.client(&[&format!("angd/{m}/prediction")]));
    send(&angd, &client, "load", &readings[EDIT..]);
    let [edited, twin] = watchers.map(|watcher| {
        let squares = (0..24).map(|_| {
            let prediction = watcher.next_json();
            let time: jiff::Timestamp = prediction["time"].as_str().unwrap().parse().unwrap();
            let label = &readings[((time.as_second() - START) / 3600) as usize];
            (number(&prediction, "value") - number(label, "y")).powi(2)
        });
        (squares.sum::<f64>() / 24.0).sqrt()
    });
    assert!(edited <= 1.2 * twin, "{edited} against {twin}");
}

#[test]
fn an_estimate_that_loses_a_useless_input_goes_on_at_once() {
    let mut random = Random::new(1);
    let reading = |_| {
        let [a, b, c, rest] = [(); 4].map(|()| noise(&mut random));
        json!({ "a": a, "b": b, "c": c, "y": 2.0 * a.sin() + a * b + 0.3 * rest })
    };
    let readings: Vec<_> = (0..3100).map(reading).collect();
    let config = |inputs| format!("[model.m]\ntopic = 'plant'\ntarget = 'y'\ninputs = {inputs}");
    let angd = Angd::start(&Broker::Embedded, &config("['a', 'b', 'c']"));
    let client = angd.client(&["angd/m/prediction"]);
    // Of the predictions for `count` readings, up to the one with this number.
    let median_error = |last: u64, count: usize| {
        let mut errors = Vec::new();
        loop {
            let prediction = client.next_json();
            errors.push((number(&prediction, "value") - number(&prediction, "observed")).abs());
            if prediction["reading"] == last {
                let mut errors = errors.split_off(errors.len() - count);
                errors.sort_by(f64::total_cmp);
                return errors[count / 2];
            }
        }
    };
    send(&angd, &client, "plant", &readings[..3000]);
    let before = median_error(3000, 1000);
    reload(&angd, &config("['b', 'a']"));
    send(&angd, &client, "plant", &readings[3000..]);
    let after = median_error(3100, 100);
    assert!(after <= 1.3 * before, "{after} against {before}");
}

#[test]
fn a_kill_during_retraining_changes_no_prediction() {
    let edited = MODELS.replace("horizon = 1", "horizon = 3");
    // Returns whether the engine wanted all of these slices.
    let retrain = |durable: &mut Durable, slices| {
        (0..slices).all(|_| {
            let wanted = durable.record_slice(PLANT.time(3000));
            assert!(durable.commit(0));
            durable.apply(&mut Output::default());
            wanted
        })
    };
    let run = |kill: bool, mid_round: bool| {
        let folder = TempDir::new().unwrap();
        let mut durable = open(&folder, MODELS);
        feed(&mut durable, PLANT, 0..3000);
        if mid_round {
            // The round stores instances under settings that its segment does not start with.
            assert!(!durable.checkpoint_all(Duration::ZERO).unwrap());
        }
        durable.configure(settings(&edited)).unwrap();
        assert!(retrain(&mut durable, 1));
        feed(&mut durable, PLANT, 3000..3010);
        if kill {
            assert!(durable.flush(DEADLINE));
            drop(durable);
            durable = open(&folder, &edited);
        }
        assert!(!retrain(&mut durable, 10_000));
        feed(&mut durable, PLANT, 3010..3050)
    };
    let unbroken = run(false, false);
    assert_eq!(unbroken.len(), 120);
    assert_eq!(run(true, false), unbroken);
    assert_eq!(run(true, true), unbroken);
}
