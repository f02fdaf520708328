//! Intervals, anomaly scores, limits on values, and the running score.

use crate::engine::rig::*;
use crate::model::{ANOMALY_THRESHOLD, Guess};

const NEXT: &str = "topic = 't'\nhorizon = 1";
const ESTIMATE: &str = "topic = 't'\ntarget = 'y'\ninputs = ['a']";

fn alarms(predictions: &[Prediction]) -> Vec<u64> {
    let alarming = predictions
        .iter()
        .filter(|prediction| prediction.anomaly >= Some(ANOMALY_THRESHOLD));
    alarming.map(|prediction| prediction.reading).collect()
}

#[test]
fn the_interval_stays_calibrated_as_the_noise_changes() {
    let (mut rig, mut random) = (Rig::new(ESTIMATE), Random::new(1));
    for (size, power) in [(0.1, 1), (1.0, 1), (0.05, 2), (0.3, 3)] {
        let mut inside = 0;
        for _ in 0..1500 {
            let a = random.normal();
            let y = a + size * random.normal().powi(power);
            let bounds = rig
                .report("t", json!({"y": y, "a": a}), SECOND)
                .first()
                .and_then(|answer| numeric(answer).bounds);
            inside += i32::from(bounds.is_some_and(|[lower, upper]| lower <= y && y <= upper));
        }
        assert!((1305..=1395).contains(&inside), "{size}: {inside}");
        assert!((rig.status().score.unwrap().coverage.unwrap() - 0.9).abs() < 0.03);
    }
}

#[test]
fn one_spike_raises_one_alarm() {
    for model in [NEXT, "topic = 't'\nhorizon = '6s'\nstep = '1s'"] {
        let (mut rig, mut random) = (Rig::new(model), Random::new(2));
        for i in 1..=3000 {
            let spike = if i == 2500 { 4.0 } else { 0.0 };
            rig.report(
                "t",
                20.0 + (f64::from(i) / 30.0).sin() + 0.1 * random.normal() + spike,
                SECOND,
            );
        }
        assert_eq!(alarms(&rig.predictions()[100..]), [2500], "{model}");
    }
}

#[test]
fn a_flat_signal_is_predicted_exactly_and_is_not_anomalous() {
    for (model, payload) in [
        (NEXT, json!(21.3)),
        ("topic = 't'\nhorizon = '1h'", json!(0)),
        (ESTIMATE, json!({"y": 21.3, "a": 2})),
    ] {
        let mut rig = Rig::new(model);
        (0..1008).for_each(|_| _ = rig.report("t", &payload, 10 * MINUTE));
        for prediction in &rig.predictions()[100..] {
            assert_eq!(
                (Some(value(prediction)), prediction.anomaly),
                (numeric(prediction).observed, Some(0.0))
            );
        }
    }
}

#[test]
fn values_and_bounds_stay_inside_the_range() {
    let mut rig = Rig::new(&format!("{NEXT}\nrange = [-10, 100]"));
    let mut random = Random::new(3);
    for i in 0..1000 {
        rig.report(
            "t",
            (45.0 + 70.0 * (f64::from(i) / 9.0).sin() + 5.0 * random.normal()).clamp(-10.0, 100.0),
            SECOND,
        );
    }
    for prediction in rig.predictions() {
        let Numeric { value, bounds, .. } = *numeric(&prediction);
        let [lower, upper] = bounds.unwrap_or([value; 2]);
        assert!(
            [-10.0, lower, value, upper, 100.0].is_sorted(),
            "{prediction:?}"
        );
    }
}

#[test]
fn a_rare_spike_counts_in_the_mean() {
    let (mut rig, mut random) = (Rig::new(NEXT), Random::new(4));
    (0..8000)
        .for_each(|_| _ = rig.report("t", if random.below(50) == 0 { 2000 } else { 0 }, SECOND));
    let mean = rig.predictions()[4000..].iter().map(value).sum::<f64>() / 4000.0;
    assert!((30.0..55.0).contains(&mean), "{mean}");
}

#[test]
fn the_score_is_honest_about_a_random_walk() {
    let (mut rig, mut random, mut y) = (Rig::new(NEXT), Random::new(5), 0.0);
    for _ in 0..3000 {
        y += random.normal();
        rig.report("t", y, SECOND);
    }
    let score = rig.status().score.unwrap();
    assert!(
        !score.beats_baseline()
            && (score.baseline - 1.0).abs() < 0.06
            && score.error < 1.03 * score.baseline,
        "{score:?}"
    );
}

#[test]
fn a_verdict_is_against_the_best_simple_guess_and_outlives_a_glitch() {
    let score = |horizon: &str, signal: &dyn Fn(f64, f64) -> f64| {
        let mut rig = Rig::new(&format!("topic = 't'\nhorizon = '{horizon}'\nstep = '30m'"));
        let mut random = Random::new(1);
        rig.series(
            (0..1440).map(|i| signal(f64::from(i), random.normal())),
            30 * MINUTE,
        );
        rig.status().score.unwrap()
    };
    let noise = score("1h", &|_, noise| 20.0 + 0.5 * noise);
    assert!(
        noise.guess == Guess::Mean && !noise.beats_baseline(),
        "{noise:?}"
    );
    let cycle = score("12h", &|i, noise| 10.0 * (TAU * i / 48.0).sin() + noise);
    assert!(
        cycle.guess == Guess::UsualDay && cycle.baseline < 1.1,
        "{cycle:?}"
    );
    let slow = |i: f64, noise: f64| 21.0 + 2.0 * (TAU * i / 37.0).sin() + 0.03 * noise;
    // One is far enough out to be withheld, and one is not.
    for glitch in [85.0, 27.0] {
        let spoilt = score("1h", &|i, noise| {
            if i == 1380.0 { glitch } else { slow(i, noise) }
        });
        assert!(
            spoilt.error < 2.0 * score("1h", &slow).error,
            "{glitch}: {spoilt:?}"
        );
    }
}

#[test]
fn a_classifier_that_only_knows_the_commonest_class_is_no_better() {
    let mut rig = Rig::new(&format!("{ESTIMATE}\nclasses = ['no', 'yes']"));
    let mut random = Random::new(1);
    (0..2000).for_each(|_| {
        _ = rig.report(
            "t",
            json!({"y": random.below(5) == 0, "a": random.normal()}),
            SECOND,
        )
    });
    let score = rig.status().score.unwrap();
    assert!(
        score.guess == Guess::CommonestClass && !score.beats_baseline(),
        "{score:?}"
    );
}

#[test]
fn the_trackers_correction_fades_when_labels_stop() {
    let (mut rig, mut random, mut bias) = (Rig::new(ESTIMATE), Random::new(6), 0.0);
    for i in 0..3000 {
        let a = random.normal();
        bias = if i < 2995 {
            0.9 * bias + 0.2 * random.normal()
        } else {
            1.0
        };
        rig.report("t", json!({"y": a + bias, "a": a}), SECOND);
    }
    let answers: Vec<_> = (0..500)
        .flat_map(|_| rig.report("t", json!({"a": 0}), SECOND))
        .collect();
    let width = |answer: &Prediction| {
        numeric(answer)
            .bounds
            .map(|[lower, upper]| upper - lower)
            .unwrap()
    };
    assert!(
        value(&answers[0]) > 0.7 && value(&answers[499]).abs() < 0.3,
        "{:?}",
        [&answers[0], &answers[499]]
    );
    assert!(width(&answers[499]) > 1.5 * width(&answers[0]));
}

#[test]
fn a_classifier_tells_three_classes_apart() {
    let classes = ["low", "mid", "high"];
    let mut rig = Rig::new(&format!("{ESTIMATE}\nclasses = {classes:?}"));
    let mut random = Random::new(7);
    for _ in 0..1500 {
        let a = 3.0 * random.uniform();
        rig.report("t", json!({"y": classes[a as usize], "a": a}), SECOND);
    }
    for (a, class) in [0.5, 1.5, 2.5].into_iter().zip(classes) {
        let Answer::Class(answer) = rig.send("t", json!({"a": a})).remove(0).answer else {
            panic!()
        };
        assert!(
            answer.value == class && answer.probabilities[a as usize].1 > 0.9,
            "{answer:?}"
        );
    }
}

#[test]
fn the_input_that_matters_is_named_first() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['noise', 'cause']");
    let mut random = Random::new(8);
    for _ in 0..500 {
        let cause = random.normal();
        rig.report(
            "t",
            json!({"y": cause, "noise": random.normal(), "cause": cause}),
            SECOND,
        );
    }
    let (name, share) = rig
        .engine
        .detail("m", "", rig.now)
        .unwrap()
        .importance
        .remove(0);
    assert!(name == "cause" && share > 0.9);
}
