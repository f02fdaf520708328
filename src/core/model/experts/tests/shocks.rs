//! Faults and lasting changes in a signal.

use crate::engine::rig::*;

const BEFORE: usize = 3000;
const NOISE: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
enum ModelKind {
    Estimate,
    Forecast,
    /// An estimate, with the trouble in one of its inputs.
    Input,
}

/// The error of each prediction, when `spoil` stands between a sensor and angd. It is given the
/// number of the sample, counted from the end of the training.
fn errors(kind: ModelKind, after: usize, spoil: impl Fn(i64, f64) -> f64) -> Vec<f64> {
    let mut rig = Rig::new(match kind {
        ModelKind::Forecast => "topic = 't'\ntarget = 'y'\nhorizon = 1",
        _ => "topic = 't'\ntarget = 'y'\ninputs = ['a', 'b']",
    });
    let (mut random, mut forecast) = (Random::new(7), f64::NAN);
    let sample = |i: usize| {
        let a = 10.0 + random.normal();
        let b = random.normal();
        let age = i as i64 - BEFORE as i64;
        let y = 20.0
            + NOISE * random.normal()
            + match kind {
                ModelKind::Forecast => 3.0 * (i as f64 * TAU / 17.0).sin(),
                _ => 2.0 * (a - 10.0).sin() + b,
            };
        let (a, y) = match kind {
            ModelKind::Input => (spoil(age, a), y),
            _ => (a, spoil(age, y)),
        };
        let predicted = rig
            .report("t", json!({"y": y, "a": a, "b": b}), SECOND)
            .first()
            .map_or(f64::NAN, value);
        y - match kind {
            ModelKind::Forecast => std::mem::replace(&mut forecast, predicted),
            _ => predicted,
        }
    };
    (0..BEFORE + after)
        .map(sample)
        .collect::<Vec<_>>()
        .split_off(BEFORE)
}

/// The error over some samples, as a multiple of that of a model that had no trouble.
#[track_caller]
fn assert_within(
    limit: f64,
    kind: ModelKind,
    errors: &[f64],
    samples: std::ops::Range<usize>,
    what: &str,
) {
    let control = self::errors(kind, samples.end, |_, value| value);
    let ratio = rms(errors[samples.clone()].to_vec()) / rms(control[samples].to_vec());
    assert!(ratio < limit, "{kind:?}, {what}: {ratio} times the error");
}

#[test]
fn wild_readings_cost_nothing() {
    for kind in [ModelKind::Estimate, ModelKind::Forecast, ModelKind::Input] {
        for (wild, count) in [
            (1e30, 1),
            (1e30, 20),
            (65535.0, 20),
            (-127.0, 1),
            (-127.0, 20),
        ] {
            let errors = errors(kind, 500, |age, value| {
                if (0..count).contains(&age) {
                    wild
                } else {
                    value
                }
            });
            assert_within(1.3, kind, &errors, 100..500, &format!("{count} of {wild}"));
        }
    }
}

#[test]
fn predictions_stay_sane_while_readings_are_absurd() {
    for kind in [ModelKind::Forecast, ModelKind::Estimate] {
        let mut rig = Rig::new(match kind {
            ModelKind::Forecast => "topic = 't'\ntarget = 'y'\nhorizon = 1",
            _ => "topic = 't'\ntarget = 'y'\ninputs = ['a']",
        });
        for i in 0..400 {
            let a = (f64::from(i) / 3.0).sin();
            let wild = (300..320).contains(&i);
            let answers = rig.report(
                "t",
                json!({"y": if wild { 1e30 } else { 20.0 + a }, "a": a}),
                SECOND / 10,
            );
            if i >= 300 {
                assert!(
                    (value(&answers[0]) - 20.0).abs() < 3.0,
                    "{kind:?}: {answers:?}"
                );
                assert!(!wild || answers[0].anomaly == Some(1.0));
            }
        }
    }
}

#[test]
fn a_wild_first_reading_is_outgrown() {
    for model in ["inputs = ['a']", "horizon = '30m'"] {
        let mut rig = Rig::new(&format!("topic = 't'\ntarget = 'y'\n{model}"));
        let mut random = Random::new(5);
        for i in 0..1000 {
            let a = daily(rig.now);
            let y = if i == 0 {
                4294967295.0
            } else {
                a + NOISE * random.normal()
            };
            rig.report("t", json!({"y": y, "a": a}), 5 * MINUTE);
        }
        let predictions = &rig.predictions()[500..];
        assert!(daily_error(predictions) < 2.0 * NOISE, "{model}");
        let widths = predictions
            .iter()
            .map(|made| numeric(made).bounds.map(|[lower, upper]| upper - lower));
        assert!(rms(widths.map(Option::unwrap)) < 10.0 * NOISE, "{model}");
    }
}

#[test]
fn a_glitch_in_a_flat_spell_leaves_later_forecasts_sane() {
    let spoil = |age, value| match age {
        -1500 => -127.0,
        ..0 => 21.0,
        _ => value,
    };
    for kind in [ModelKind::Estimate, ModelKind::Forecast] {
        assert!(
            errors(kind, 500, spoil)
                .iter()
                .all(|error| error.abs() < 200.0),
            "{kind:?}"
        );
    }
}

#[test]
fn a_young_model_does_not_extrapolate_from_rounding() {
    for model in ["inputs = ['a']", "inputs = ['a']\nhorizon = 1"] {
        let mut rig = Rig::new(&format!("topic = 't'\ntarget = 'y'\n{model}"));
        let mut random = Random::new(3);
        for i in 0..60 {
            let noise = random.normal();
            let a = if i < 20 {
                1.0 + 1e-13 * noise
            } else {
                2.0 + noise
            };
            rig.report("t", json!({"y": 20.0 + noise, "a": a}), SECOND);
        }
        let worst = rig
            .predictions()
            .iter()
            .map(|made| (value(made) - 20.0).abs())
            .fold(0.0, f64::max);
        assert!(worst < 30.0, "{model}: {worst}");
    }
}

#[test]
fn a_jump_in_level_or_a_new_unit_is_learned_within_a_thousand_samples() {
    for kind in [ModelKind::Estimate, ModelKind::Forecast, ModelKind::Input] {
        for (factor, shift) in [(1.0, 50.0), (1.8, 32.0), (1000.0, 0.0), (0.001, 0.0)] {
            let mut errors = errors(kind, 1500, |age, value| {
                if age >= 0 {
                    factor * value + shift
                } else {
                    value
                }
            });
            if !matches!(kind, ModelKind::Input) {
                errors.iter_mut().for_each(|error| *error /= factor);
            }
            assert_within(
                1.35,
                kind,
                &errors,
                1000..1500,
                &format!("times {factor} plus {shift}"),
            );
        }
    }
}

#[test]
fn a_sensor_that_was_flat_is_learned_once_it_moves() {
    for kind in [ModelKind::Estimate, ModelKind::Forecast, ModelKind::Input] {
        let errors = errors(kind, 1500, |age, value| if age < 0 { 15.0 } else { value });
        assert!(errors.iter().all(|error| error.abs() < 30.0), "{kind:?}");
        assert_within(1.35, kind, &errors, 1000..1500, "flat");
    }
}

#[test]
fn a_fault_that_passes_does_not_cost_what_was_learned() {
    for kind in [ModelKind::Estimate, ModelKind::Forecast, ModelKind::Input] {
        for (factor, shift) in [(0.0, 0.0), (0.0, 85.0), (1000.0, 0.0), (1.0, 50.0)] {
            let errors = errors(kind, 900, |age, value| {
                if (0..600).contains(&age) {
                    factor * value + shift
                } else {
                    value
                }
            });
            assert_within(
                1.35,
                kind,
                &errors,
                700..900,
                &format!("times {factor} plus {shift}"),
            );
        }
    }
}

#[test]
fn an_optimizer_that_diverges_falls_back_and_says_so() {
    for optimizer in ["sgd", "adam", "ang-paper", "ang-online"] {
        let mut rig = Rig::new(&format!(
            "topic = 't'\ntarget = 'y'\ninputs = ['a']\ntracker = false\noptimizer = '{optimizer}'\nrate = 500"
        ));
        let mut random = Random::new(1);
        for _ in 0..400 {
            let a = random.normal();
            rig.report("t", json!({"y": 5.0 + a, "a": a}), SECOND);
        }
        assert!(rig.status().fallbacks > 0, "{optimizer}");
        assert!(rig.output.notices.iter().any(
            |notice| matches!(&notice.kind, NoticeKind::News(news) if news.contains("fell back"))
        ));
        assert_eq!(rig.predictions().len(), 392);
        assert!(
            rig.predictions()
                .iter()
                .all(|prediction| (value(prediction) - 5.0).abs() < 10.0),
            "{optimizer}"
        );
    }
}
