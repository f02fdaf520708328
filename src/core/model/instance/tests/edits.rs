//! What was learned outlives an edit of the settings, and a release that learns differently.

use crate::engine::rig::*;
use crate::stored::{Layout, Sections};

const LOAD: &str = "topic = 't'\ntarget = 'y'\ntime = 'at'";

/// Reports a noisy daily cycle with a useless input. The noise depends on the time alone.
fn report(rig: &mut Rig, duration: Micros, every: Micros) -> Vec<Prediction> {
    let report = |_| {
        let mut random = Random::new(rig.now as u64);
        let y = daily(rig.now) + 0.2 * random.normal();
        let payload = json!({"y": y, "x": random.normal(), "at": timestamp(rig.now)});
        rig.report("t", payload, every)
    };
    (0..duration / every).flat_map(report).collect()
}

#[test]
fn on_the_day_after_an_edit_a_forecast_is_as_good_as_if_it_had_always_been_so() {
    for (every, old, new) in [
        (
            HOUR,
            "horizon = '6h'\nstep = '1h'",
            "horizon = '12h'\nstep = '1h'\ninputs = ['x']",
        ),
        (
            HOUR,
            "horizon = '6h'\ninputs = ['x']",
            "horizon = '12h'\nstep = '1h'\ncurve = true",
        ),
        (
            HOUR,
            "horizon = '6h'",
            "horizon = '6h'\nhidden = [6]\noptimizer = 'ang-block'",
        ),
        (HOUR, "horizon = '1h'", "horizon = '6h'"),
        (HOUR, "horizon = 1", "horizon = '6h'"),
        (HOUR, "inputs = ['x']", "horizon = '6h'"),
        (5 * MINUTE, "horizon = '30m'", "horizon = '6h'"),
        (5 * MINUTE, "horizon = '6h'", "horizon = '3h'\nstep = '15m'"),
    ] {
        let [old, new] = [old, new].map(|settings| format!("{LOAD}\n{settings}"));
        let (mut edited, mut twin) = (Rig::new(&old), Rig::new(&new));
        let [edited, twin] = [&mut edited, &mut twin].map(|rig| {
            report(rig, 30 * DAY, every);
            rig.edit(&new);
            rig.retrain();
            report(rig, DAY, every)
        });
        // Against the readings, whose own noise is 0.2 each.
        let noise = 0.2 * (every as f64 / (twin[1].time - twin[0].time) as f64).sqrt();
        let [error, least] = [&edited, &twin].map(|made| daily_error(made).hypot(noise));
        assert!(
            edited.len() >= twin.len() && error < 1.2 * least,
            "{old} to {new}: {error} for {least}"
        );
    }
}

const PLANT: &str = "topic = 't'\ntarget = 'y'";

/// The median error over some samples of a target that follows `a`, `b` and `mode`.
fn plant(rig: &mut Rig, samples: usize, fields: &[&str]) -> f64 {
    let sample = |_| {
        let mut random = Random::new(rig.now as u64);
        let [a, b, c, noise] = [(); 4].map(|()| random.normal());
        let (mode, lift) = [("eco", 0.0), ("boost", 3.0)][random.below(2)];
        let y = 2.0 * a.sin() + a * b + lift + 0.3 * noise;
        let mut payload = json!({"y": y, "a": a, "b": b, "c": c, "mode": mode});
        let object = payload.as_object_mut().unwrap();
        object.retain(|field, _| field == "y" || fields.contains(&field.as_str()));
        let made = rig.report("t", payload, SECOND);
        made.first()
            .map_or(f64::INFINITY, |made| (value(made) - y).abs())
    };
    let mut errors: Vec<f64> = (0..samples).map(sample).collect();
    errors.sort_by(f64::total_cmp);
    errors[samples / 2]
}

const ALL: &[&str] = &["a", "b", "c", "mode"];

fn trained_plant(inputs: &str) -> (Rig, f64) {
    let mut rig = Rig::new(&format!("{PLANT}\ninputs = {inputs}"));
    plant(&mut rig, 2000, ALL);
    let error = plant(&mut rig, 1000, ALL);
    (rig, error)
}

#[test]
fn an_estimate_that_loses_a_useless_input_goes_on_at_once() {
    let (mut rig, before) = trained_plant("['a', 'b', 'c', 'mode']");
    rig.edit(&format!("{PLANT}\ninputs = ['mode', 'b', 'a']"));
    assert!(rig.retrain() > 4, "it came in one piece");
    assert!(plant(&mut rig, 100, ALL) < 1.3 * before);
    assert_eq!(rig.status().learned, 3100);
    let news = "retrains under the new settings, from its history of 3000 samples";
    assert_eq!(rig.news(), [news]);
}

#[test]
fn an_input_that_was_taken_away_by_mistake_comes_back_with_its_history() {
    let (mut rig, before) = trained_plant("['a', 'b', 'mode']");
    rig.edit(&format!("{PLANT}\ninputs = ['a', 'bb']"));
    rig.retrain();
    plant(&mut rig, 5, ALL);
    rig.edit(&format!("{PLANT}\ninputs = ['a', 'b', 'mode']"));
    rig.retrain();
    assert!(plant(&mut rig, 100, ALL) < 1.3 * before);
}

#[test]
fn an_input_without_a_history_joins_in_as_its_values_come() {
    let (mut rig, without) = trained_plant("['a', 'mode']");
    let (_, with) = trained_plant("['a', 'b', 'mode']");
    rig.edit(&format!("{PLANT}\ninputs = ['a', 'b', 'mode']"));
    rig.retrain();
    assert!(rig.news()[0].contains("no history of b on t"));
    assert!(plant(&mut rig, 200, &["a", "mode"]) < 1.3 * without);
    let status = rig.status();
    assert_eq!(status.state, InstanceState::Predicting);
    assert_eq!(status.learned, 3200);
    assert_eq!(status.waiting_for, ["b on t"]);
    plant(&mut rig, 1000, ALL);
    assert!(plant(&mut rig, 500, ALL) < 1.3 * with);
}

#[test]
fn readings_that_come_while_it_retrains_are_answered_and_learned() {
    let new = format!("{LOAD}\nhorizon = '12h'\nstep = '1h'");
    let [mut interrupted, mut undisturbed] =
        [0, 1].map(|_| Rig::new(&format!("{LOAD}\nhorizon = '6h'")));
    for rig in [&mut interrupted, &mut undisturbed] {
        report(rig, 20 * DAY, HOUR);
        rig.edit(&new);
    }
    undisturbed.retrain();
    report(&mut undisturbed, DAY, HOUR);
    let meanwhile = report(&mut interrupted, DAY, HOUR);
    assert_eq!(meanwhile.len(), 24);
    assert_eq!(interrupted.status().state, InstanceState::WarmingUp);
    interrupted.retrain();
    let [a, b] = [&mut interrupted, &mut undisturbed].map(|rig| report(rig, DAY, HOUR));
    assert!(rms(a.iter().zip(&b).map(|(a, b)| value(a) - value(b))) < 1e-3);
}

#[test]
fn a_text_model_finds_another_number_of_themes_in_its_history() {
    const LINES: [&str; 3] = [
        "pump started",
        "pressure low in boiler",
        "door opened by night shift",
    ];
    let mut rig = Rig::new("topic = 't'\ntext = ''\nthemes = 2");
    (0..900).for_each(|i| _ = rig.report("t", LINES[i % 3], SECOND));
    rig.edit("topic = 't'\ntext = ''\nthemes = 3");
    rig.retrain();
    let mut themes = LINES.map(|line| match rig.send("t", line).remove(0) {
        Prediction {
            answer: Answer::Themes(themes),
            anomaly: Some(..0.5),
            ..
        } => themes.theme,
        other => panic!("{other:?}"),
    });
    themes.sort_unstable();
    assert_eq!(themes, [0, 1, 2]);

    rig.edit("topic = 't'\ntext = ''\nthemes = 3\nwindow = 500");
    assert_eq!((rig.retrain(), rig.status().pass), (1, 903 / 32));
}

#[test]
fn a_learner_with_other_features_than_this_releases_is_rebuilt_from_the_history() {
    let (mut rig, before) = trained_plant("['a', 'b', 'mode']");
    let id = rig.engine.changed().pop().unwrap();
    let mut checkpoint = rig.engine.checkpoint(&id).unwrap();
    let mut sections = Sections::from_bytes(&checkpoint.body).unwrap();
    sections.put(&Layout {
        features: Vec::new(),
        experts: Vec::new(),
    });
    checkpoint.body = sections.to_bytes();
    rig.engine.restore(&checkpoint).unwrap();
    assert!(rig.retrain() > 0 && plant(&mut rig, 100, ALL) < 1.3 * before);
}
