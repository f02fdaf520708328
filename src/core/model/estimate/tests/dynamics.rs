//! Processes that follow their inputs only after a time.

use crate::engine::rig::*;
use crate::model::status::Following;

const THREE: &str = "topic = 't'\ntarget = 'y'\ninputs = ['a', 'b', 'c']";
const MINUTES: usize = 20 * 1440;
const NOISE: f64 = 0.1;

/// An input after a dead time and a lag, both in samples.
fn lagged(x: &[f64], (dead_time, lag): (usize, f64)) -> Vec<f64> {
    let follow = |level: &mut f64, at: usize| {
        *level += (1.0 - (-1.0 / lag).exp()) * (x[at.saturating_sub(dead_time)] - *level);
        Some(*level)
    };
    (0..x.len()).scan(x[0], follow).collect()
}

/// Sends three inputs each minute, and a label each `every` minutes. Returns the error of the last days'
/// estimates.
fn run(rig: &mut Rig, responses: [(usize, f64); 3], every: usize, seed: u64) -> f64 {
    let mut random = Random::new(seed);
    let inputs = [(); 3].map(|()| wander(&mut random, MINUTES, 40.0));
    let [a, b, c] = [0, 1, 2].map(|input| lagged(&inputs[input], responses[input]));
    let mut errors = Vec::new();
    for at in 0..MINUTES {
        let truth = 50.0 + 2.0 * a[at] - b[at] + c[at];
        let mut payload = json!({"a": inputs[0][at], "b": inputs[1][at], "c": inputs[2][at]});
        if at % every == 0 {
            payload["y"] = json!(truth + NOISE * random.normal());
        }
        let made = rig.report("t", payload, MINUTE);
        errors.extend(made.iter().map(|made| value(made) - truth));
    }
    rms(errors.split_off(errors.len() - 3 * 1440))
}

/// For each group of inputs: their names, and the dead time and the lag in minutes.
fn found(rig: &Rig) -> Vec<(String, f64, f64)> {
    let facts = |one: &Following| {
        let [dead_time, lag] = [one.dead_time_seconds, one.lag_seconds];
        (one.inputs.join(" "), dead_time / 60.0, lag / 60.0)
    };
    rig.status().dynamics.iter().map(facts).collect()
}

#[test]
fn a_dead_time_and_a_lag_are_found_and_told() {
    for (seed, (dead_time, lag)) in (1..).zip([(20, 0.0), (0, 15.0), (35, 12.0), (180, 60.0)]) {
        let mut rig = Rig::new(THREE);
        let error = run(&mut rig, [(dead_time, lag); 3], 180, seed);
        let [(inputs, own_dead_time, own_lag)] = &found(&rig)[..] else {
            panic!("{:?}", found(&rig))
        };
        let leeway = 2.0 + 0.1 * (dead_time as f64 + lag);
        assert!(
            error < 2.0 * NOISE
                && inputs == "a b c"
                && (own_dead_time - dead_time as f64).abs() < leeway
                && (own_lag - lag).abs() < leeway,
            "{dead_time} and {lag}: {error} with {:?}",
            found(&rig)
        );
    }
}

#[test]
fn each_input_may_have_its_own() {
    let mut rig = Rig::new(THREE);
    let error = run(&mut rig, [(45, 10.0), (0, 0.0), (12, 0.0)], 180, 5);
    assert!(error < 2.0 * NOISE, "{error} with {:?}", found(&rig));
}

#[test]
fn none_is_found_where_there_is_none() {
    for seed in 6..9 {
        let mut rig = Rig::new(THREE);
        assert!(run(&mut rig, [(0, 0.0); 3], 180, seed) < NOISE);
        assert_eq!(found(&rig), []);
    }
}

#[test]
fn what_is_stated_is_used_even_with_a_label_in_every_reading() {
    let stated = "inputs = [{ field = 'a', dead_time = '19m', lag = '10m' }, { field = 'b', dead_time = '5m' }, 'c']";
    let mut rig = Rig::new(&format!("topic = 't'\ntarget = 'y'\n{stated}"));
    let error = run(&mut rig, [(20, 10.0), (5, 0.0), (0, 0.0)], 1, 9);
    assert!(error < NOISE / 2.0, "{error}");
    assert_eq!(
        rig.status().dynamics[1].sentence(),
        "It follows b after a dead time of 5m, with a lag of 0s, as stated"
    );
}

#[test]
fn an_edit_keeps_what_was_found_and_the_labels() {
    let mut rig = Rig::new(THREE);
    run(&mut rig, [(30, 10.0); 3], 180, 10);
    let (before, (_, dead_time, lag)) = (rig.status().score.unwrap().error, found(&rig).remove(0));
    rig.edit("topic = 't'\ntarget = 'y'\ninputs = ['c', { field = 'a', dead_time = '29m', lag = '10m' }, 'b']");
    rig.retrain();
    let expected = [("c b".into(), dead_time, lag), ("a".into(), 29.0, 10.0)];
    assert_eq!(found(&rig), expected);
    let made = (0..200)
        .flat_map(|_| rig.report("t", json!({"a": 1, "b": 1, "c": 0}), MINUTE))
        .last()
        .unwrap();
    assert!((value(&made) - 51.0).abs() < before, "{made:?}");
}

#[test]
fn an_input_with_a_delay_counts_as_it_is_known() {
    for (target, topic, ago) in [
        ("topic = 't'\ntarget = 'y'", "", 0),
        ("topic = 't'\ntarget = 'y'\ndelay = '20m'", "", 20 * MINUTE),
        ("topic = 'y'", "topic = 't',", 0),
    ] {
        let model = format!("{target}\ninputs = [{{ {topic} field = 'a', delay = '20m' }}]");
        let (mut rig, mut random, mut errors) = (Rig::new(&model), Random::new(1), Vec::new());
        for _ in 0..300 {
            let a = random.normal();
            let made = rig.report("t", json!({"a": a, "y": 3.0 * a}), SECOND);
            assert!(made.iter().all(|made| made.issued - made.time == ago));
            errors.extend(made.iter().map(|made| value(made) - 3.0 * a));
            rig.report("y", 3.0 * a, MINUTE - SECOND);
        }
        assert!(errors.len() > 280, "{model}");
        assert!(rms(errors.split_off(200)) < 0.05, "{model}");
        assert_eq!(rig.status().state, InstanceState::Predicting);
    }
}
