//! Devices that learn from each other.

use crate::engine::rig::*;
use crate::engine::{Choice, Sort};

const FLEET: &str = "topic = 'd/+'\ntarget = 'y'\ninputs = ['a', 'b']";
const NOISE: f64 = 0.2;

/// Sends a reading of a device whose label is `distort` of the usual one. Returns the error, if it predicted.
fn reading(
    rig: &mut Rig,
    random: &mut Random,
    device: impl std::fmt::Display,
    distort: impl Fn(f64) -> f64,
) -> Option<f64> {
    let [a, b] = [(); 2].map(|()| 4.0 * random.uniform() - 2.0);
    let y = distort(2.0 * a.sin() + a * b + NOISE * random.normal());
    let topic = format!("d/{device}");
    let made = rig.report(&topic, json!({"a": a, "b": b, "y": y}), MINUTE);
    made.first().map(|made| value(made) - y)
}

/// Eight devices with 300 readings each. `faulty` is the number of them that have the `fault`.
fn fleet(model: &str, faulty: usize, fault: fn(f64) -> f64) -> Rig {
    let (mut rig, mut random) = (Rig::new(model), Random::new(1));
    for device in (0..2400).map(|turn| turn % 8) {
        reading(&mut rig, &mut random, device, |y| {
            if device < faulty { fault(y) } else { y }
        });
    }
    rig
}

fn newcomer(rig: &mut Rig, readings: usize, distort: fn(f64) -> f64) -> Vec<f64> {
    let mut random = Random::new(2);
    (0..readings)
        .filter_map(|_| reading(rig, &mut random, "new", distort))
        .collect()
}

/// The keys of the first instances in an order.
fn first(rig: &Rig, sort: Sort, count: usize) -> Vec<String> {
    let choice = Choice {
        sort,
        ..Choice::default()
    };
    let (_, listed) = rig.engine.instances("m", &choice, 0..count, rig.now);
    listed.into_iter().map(|status| status.key).collect()
}

#[test]
fn a_new_device_is_right_from_the_first_whatever_faulty_ones_there_are() {
    let faults: [fn(f64) -> f64; 5] = [|y| y, |y| 1000.0 * y, |y| -y, |y| y + 2.0, |_| 0.0];
    for (index, fault) in faults.into_iter().enumerate() {
        let errors = newcomer(&mut fleet(FLEET, 2, fault), 30, |y| y);
        assert_eq!(errors.len(), 30, "fault {index}");
        let error = rms(errors);
        assert!(error < 1.5 * NOISE, "fault {index}: {error}");
    }
}

#[test]
fn its_very_first_estimate_may_be_negative_if_the_fleets_labels_are() {
    let made = fleet(FLEET, 0, |y| y).send("d/new", json!({"a": -1.5, "b": 1, "y": 5}));
    assert!((value(&made[0]) + 3.5).abs() < NOISE, "{made:?}");
}

#[test]
fn a_device_unlike_the_others_does_no_worse_than_alone() {
    let kinds: [fn(f64) -> f64; 5] = [
        |y| -y,
        |y| 1e4 + 100.0 * y,
        |y| 0.001 * y,
        |y| y * y,
        |y| y + 1.0,
    ];
    for (index, kind) in kinds.into_iter().enumerate() {
        let [with, alone] = ["", "fleet = false"].map(|setting| {
            let mut rig = fleet(&format!("{FLEET}\n{setting}"), 0, |y| y);
            newcomer(&mut rig, 400, kind)
        });
        assert_eq!((with.len(), alone.len()), (400, 392));
        for span in [12..50, 50..200, 200..392] {
            let [with, alone] =
                [&with[8..], &alone].map(|errors| rms(errors[span.clone()].to_vec()));
            assert!(
                with < 1.15 * alone,
                "kind {index}, {span:?}: {with} against {alone}"
            );
        }
    }
}

#[test]
fn with_the_setting_off_no_device_changes_anothers_predictions() {
    let apart = format!("{FLEET}\nfleet = false");
    let mut rig = fleet(&apart, 0, |y| y);
    assert_eq!(
        newcomer(&mut rig, 100, |y| y),
        newcomer(&mut Rig::new(&apart), 100, |y| y)
    );
    assert!(rig.output.fleet_updates.is_empty() && rig.status().fleet_distance.is_none());
}

#[test]
fn a_new_classifier_knows_the_fleets_words_in_whatever_order_it_meets_them() {
    let mut rig =
        Rig::new("topic = 'd/+'\ntarget = 'y'\ninputs = ['mode']\nclasses = ['cold', 'hot']");
    let mut random = Random::new(3);
    let modes = [
        ("heat", "hot"),
        ("cool", "cold"),
        ("boost", "hot"),
        ("off", "cold"),
    ];
    for turn in 0..1200 {
        let (mode, y) = modes[random.below(4)];
        let topic = format!("d/{}", turn % 6);
        rig.report(&topic, json!({"mode": mode, "y": y}), SECOND);
    }
    for (mode, y) in modes.into_iter().rev() {
        let made = rig.send("d/new", json!({"mode": mode, "y": y})).remove(0);
        assert!(
            matches!(&made.answer, Answer::Class(class) if class.value == y),
            "{made:?}"
        );
    }
}

#[test]
fn among_500_those_that_degrade_or_were_always_bad_come_first() {
    let (mut rig, mut random) = (Rig::new(FLEET), Random::new(4));
    for round in 0..150 {
        for device in 0..500 {
            let wear = (f64::from(round) - 75.0).max(0.0) / 75.0;
            let off = match device % 50 {
                7 => 0.8,
                31 if device < 250 => wear,
                31 => wear * random.normal(),
                _ => 0.0,
            };
            reading(&mut rig, &mut random, device, |y| y + off);
        }
        rig.output.predictions.clear();
    }
    let among_30 = |sort, is_bad: fn(u32) -> bool| {
        let keys = first(&rig, sort, 30).into_iter();
        keys.filter(|key| is_bad(key.parse().unwrap())).count()
    };
    assert_eq!(among_30(Sort::Fleet, |id| [7, 31].contains(&(id % 50))), 20);
    assert_eq!(among_30(Sort::Error, |id| id % 50 == 31 && id > 250), 5);
    assert_eq!(first(&rig, Sort::Silence, 3), ["0", "1", "2"]);
}

#[test]
fn an_input_that_all_share_does_not_hide_a_devices_silence() {
    let mut rig = Rig::new("topic = 'd/+'\ntarget = 'y'\ninputs = ['a', { topic = 'outside' }]");
    for device in ["b", "a", "c"] {
        rig.report(&format!("d/{device}"), json!({"a": 1, "y": 1}), MINUTE);
    }
    rig.send("outside", 1);
    assert_eq!(first(&rig, Sort::Silence, 1), ["b"]);
}

#[test]
fn a_device_without_its_fleets_dead_time_does_not_suffer_for_it() {
    let [with, alone] = ["", "fleet = false"].map(|setting| {
        let mut rig = Rig::new(&format!(
            "topic = 'd/+'\ntarget = 'y'\ninputs = ['x']\n{setting}"
        ));
        let mut errors = Vec::new();
        for (device, dead_time, labels) in [(0, 6, 40), (1, 6, 40), (2, 6, 40), (3, 0, 16)] {
            let inputs = wander(&mut Random::new(device), 20 * labels, 3.0);
            errors.clear();
            for (at, x) in inputs.iter().enumerate().skip(dead_time) {
                let y = 50.0 + 3.0 * inputs[at - dead_time];
                let reading = match at % 20 == 6 {
                    true => json!({"x": x, "y": y}),
                    false => json!({"x": x}),
                };
                let made = rig.report(&format!("d/{device}"), reading, MINUTE);
                let trained = made.iter().filter(|made| made.learned > 8);
                errors.extend(trained.map(|made| value(made) - y));
            }
        }
        rms(errors)
    });
    assert!(with < alone + 0.2, "{with} against {alone}");
}
