//! Labels that come late, or again; and inputs far from all that was learned.

use crate::engine::rig::*;

const LAB: &str =
    "topic = 'lab'\ntarget = 'y'\ntime = 'at'\ninputs = [{ topic = 'plc', field = 'x' }]";
const ONE_TOPIC: &str = "topic = 'lab'\ntarget = 'y'\ntime = 'at'\ninputs = ['x']";
const INTERVAL: Micros = 10 * MINUTE;

fn label(rig: &mut Rig, time: Micros, y: impl Into<serde_json::Value>) -> Vec<Prediction> {
    rig.send("lab", json!({"at": timestamp(time), "y": y.into()}))
}

/// Sends an input at each `INTERVAL`, and for every sixth the label `3x`, delayed by `late` intervals.
fn run(rig: &mut Rig, topic: &str, inputs: &[f64], late: usize) {
    let start = rig.now;
    for (at, x) in inputs.iter().enumerate() {
        rig.send(topic, json!({"at": timestamp(rig.now), "x": x}));
        if let Some(at) = at.checked_sub(late).filter(|at| at % 6 == 0) {
            label(rig, start + at as Micros * INTERVAL, 3.0 * inputs[at]);
        }
        rig.wait(INTERVAL);
    }
}

fn trained(model: &str, topic: &str) -> (Rig, Vec<f64>) {
    let (mut rig, inputs) = (Rig::new(model), wander(&mut Random::new(1), 600, 3.0));
    run(&mut rig, topic, &inputs, 0);
    (rig, inputs)
}

#[test]
fn a_label_a_week_late_is_learned_and_published_with_the_estimate_of_its_time() {
    for (model, topic) in [(LAB, "plc"), (ONE_TOPIC, "lab")] {
        let (mut rig, inputs) = (Rig::new(model), wander(&mut Random::new(2), 3000, 3.0));
        run(&mut rig, topic, &inputs, 7 * 144);
        let made = rig.predictions();
        let labelled: Vec<_> = made
            .iter()
            .filter_map(|made| Some((made.label?, numeric(made).observed)))
            .collect();
        assert_eq!(rig.status().learned, 332, "{model}");
        assert_eq!(labelled.len(), 332 - 7, "{model}");
        for (label, observed) in &labelled[200..] {
            let then = made.iter().find(|made| made.time == label.time).unwrap();
            assert!((label.predicted.unwrap().value - value(then)).abs() < 1e-3);
            assert!((value(then) - label.value).abs() < 0.2 && observed.is_none());
        }

        assert_eq!(rig.status().not_learning, None);

        label(&mut rig, START + 10 * MINUTE, 1);
        assert_eq!(rig.dropped(Reason::Late).0, 1);
    }
}

#[test]
fn each_label_of_a_batch_is_published() {
    let (mut rig, inputs) = trained(LAB, "plc");
    for at in [301, 302, 303, 304] {
        let time = START + at * INTERVAL;
        let made = label(&mut rig, time, 3.0 * inputs[at as usize]);
        let json: serde_json::Value = serde_json::from_slice(&made[0].to_json()).unwrap();
        assert_eq!(json["label"]["time"], json!(timestamp(time)));
        let number = |key: &str| json["label"][key].as_f64().unwrap();
        assert!((number("predicted") - number("value")).abs() < 0.2);
    }
}

#[test]
fn at_one_hertz_labels_a_day_late_are_as_good_as_prompt_ones() {
    let inputs = wander(&mut Random::new(3), 30 * 3600, 2.0);
    let [prompt, late] = [0, 24 * 3600].map(|late| {
        let mut rig = Rig::new(LAB);
        for (at, x) in inputs.iter().enumerate() {
            rig.send("plc", json!({"x": x}));
            if let Some(at) = at
                .checked_sub(late)
                .filter(|at| at % 300 == 0 && *at < 5 * 3600)
            {
                label(&mut rig, START + at as Micros * SECOND, 3.0 * inputs[at]);
            }
            rig.wait(SECOND);
        }
        value(&rig.send("plc", json!({"x": 1}))[0])
    });
    assert!(
        (prompt - 3.0).abs() < 0.05 && (late - prompt).abs() < 0.01,
        "{prompt} and {late}"
    );
}

#[test]
fn a_label_sent_again_replaces_the_first_and_a_missing_one_retracts_it() {
    for (model, topic) in [(LAB, "plc"), (ONE_TOPIC, "lab")] {
        let at = START + 301 * INTERVAL;
        let after = |labels: &[Option<f64>]| {
            let (mut rig, inputs) = trained(model, topic);
            for off in labels {
                label(&mut rig, at, off.map(|off| 3.0 * inputs[301] + off));
            }
            let status = rig.status();
            let made = rig.send(topic, json!({"at": timestamp(rig.now), "x": 2}));
            (status.learned, status.score.unwrap().error, value(&made[0]))
        };
        let is_near = |a: (u64, f64, f64), b: (u64, f64, f64)| {
            a.0 == b.0 && (a.1 - b.1).abs() < 1e-3 && (a.2 - b.2).abs() < 1e-3
        };
        let (right, none) = (after(&[Some(0.0)]), after(&[]));
        assert!(!is_near(after(&[Some(9.0)]), right));
        for (labels, same) in [
            (&[Some(9.0), Some(0.0)][..], right),
            (&[Some(900.0), Some(0.0)], right),
            (&[Some(0.0), Some(0.0)], right),
            (&[Some(9.0), None, Some(0.0)], right),
            (&[Some(9.0), None], none),
        ] {
            let got = after(labels);
            assert!(is_near(got, same), "{labels:?}: {got:?}, not {same:?}");
        }
    }
}

#[test]
fn the_score_of_late_labels_is_that_of_what_was_published() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ndelay = '2h'\ninputs = ['x']");
    let mut random = Random::new(4);
    let inputs = wander(&mut random, 6000, 5.0);
    let unseen = wander(&mut random, 6000, 60.0);
    let (truth, mut errors) = (|at: usize| inputs[at] + unseen[at], Vec::new());
    for (at, x) in inputs.iter().enumerate() {
        let y = at.checked_sub(120).map(truth);
        let made = rig.report("t", json!({"x": x, "y": y}), MINUTE);
        errors.extend(made.iter().map(|made| value(made) - truth(at)));
    }
    let (score, real) = (rig.status().score.unwrap(), rms(errors.split_off(3000)));
    assert!(
        (score.error / real - 1.0).abs() < 0.25 && score.coverage > Some(0.8),
        "{score:?}, really {real}"
    );
}

#[test]
fn inputs_far_from_all_that_was_learned_are_flagged_and_widen_the_interval() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['a', 'b']");
    let mut random = Random::new(5);
    for _ in 0..1000 {
        let a = random.normal();
        let [b, y] = [(); 2].map(|()| a + 0.1 * random.normal());
        rig.report("t", json!({"a": a, "b": b, "y": y}), SECOND);
    }
    let is_flagged = |made: &Prediction| made.extrapolating == Some(true);
    let flagged = rig.predictions().into_iter().filter(is_flagged).count();
    assert!(flagged < 5, "{flagged}");
    // Within what was learned; beyond it; so far beyond that it is withheld; and each within, but not together.
    for (a, b, far) in [(2, 2, false), (8, 8, true), (500, 0, true), (2, -2, true)] {
        let made = rig.report("t", json!({"a": a, "b": b}), SECOND).remove(0);
        let [lower, upper] = numeric(&made).bounds.unwrap();
        assert_eq!(made.extrapolating, Some(far), "{a} and {b}");
        assert_eq!(upper - lower > 1.0, far, "{a} and {b}");
    }
}

#[test]
fn a_label_with_a_mistyped_year_holds_up_no_other() {
    let mut rig = Rig::new(
        "topic = 'lab'\ntarget = 'y'\ntime = 'at'\ninputs = [{ topic = 'plc', field = 'x', time = 'at' }]",
    );
    let at = |minute: i64| START - 30 * DAY + minute * MINUTE;
    for minute in 0..100 {
        rig.send("plc", json!({"at": timestamp(at(minute)), "x": minute % 7}));
        let mistake = if minute == 50 { 365 * DAY } else { 0 };
        label(&mut rig, at(minute) + mistake, minute % 7);
    }
    assert_eq!(rig.status().learned, 99);
}

#[test]
fn a_label_has_no_estimate_beside_it_if_its_moment_had_none() {
    let mut rig = Rig::new(
        "topic = 'lab'\ntarget = 'y'\ntime = 'at'\ninputs = [{ topic = 'a' }, { topic = 'b' }]",
    );
    for minute in 0..300 {
        rig.send("a", minute % 7);
        if !(200..260).contains(&minute) {
            rig.send("b", minute % 5);
        }
        if minute < 100 {
            label(&mut rig, START + minute * MINUTE, minute % 7);
        }
        rig.wait(MINUTE);
    }
    for (minute, had_one) in [(190, true), (230, false), (270, true)] {
        let made = label(&mut rig, START + minute * MINUTE, 3).remove(0);
        assert_eq!(made.label.unwrap().predicted.is_some(), had_one, "{minute}");
    }
}
