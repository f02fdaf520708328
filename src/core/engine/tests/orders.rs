//! Freezing, accepting and exporting.

use crate::engine::rig::*;
use crate::engine::{Action, InstanceCommand, Order};

const STEP: i64 = 10 * MINUTE;

/// `y` is `gain` times `x`, which is new each time. Returns the latest prediction's slope.
fn run(rig: &mut Rig, random: &mut Random, gain: f64, count: usize) -> f64 {
    let mut slope = 0.0;
    for _ in 0..count {
        let x = 1.0 + random.uniform();
        let said = rig.report("t", json!({"x": x, "y": gain * x}), STEP);
        slope = said.last().map_or(slope, |said| value(said) / x);
    }
    slope
}

#[test]
fn a_frozen_estimate_keeps_its_rule_and_is_scored_by_the_new_one() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['x']");
    let random = &mut Random::new(1);
    run(&mut rig, random, 2.0, 500);
    rig.tell(InstanceCommand::Freeze, "");
    assert!((run(&mut rig, random, 3.0, 500) - 2.0).abs() < 0.05);
    let status = rig.status();
    assert!(status.learned == 500 && status.score.unwrap().error > 1.0);
    assert!(status.not_learning.unwrap().contains("frozen"));
    rig.tell(InstanceCommand::Resume, "");
    assert!((run(&mut rig, random, 3.0, 500) - 3.0).abs() < 0.1);
}

#[test]
fn a_frozen_forecast_goes_on_as_well_as_it_had_learned_to() {
    for horizon in ["1", "'10m'\nstep = '10m'"] {
        let mut rig = Rig::new(&format!(
            "topic = 't'\ntarget = 'y'\ninputs = ['x']\nhorizon = {horizon}"
        ));
        let (mut random, mut x) = (Random::new(2), 0.0);
        // The next `y` is `gain` times this `x`.
        let mut follow = |rig: &mut Rig, gain: f64| {
            let mut sums = [0.0; 2];
            for turn in 0..2000 {
                let y = gain * std::mem::replace(&mut x, random.uniform() - 0.5);
                let said = rig.report("t", json!({"x": x, "y": y}), STEP);
                if turn >= 1500 {
                    sums = [sums[0] + x * value(said.last().unwrap()), sums[1] + x * x];
                }
            }
            sums[0] / sums[1]
        };
        let (before, learned) = (follow(&mut rig, 1.0), rig.status().learned);
        rig.tell(InstanceCommand::Freeze, "");
        let frozen = follow(&mut rig, -1.0);
        assert_eq!(rig.status().learned, learned);
        rig.tell(InstanceCommand::Resume, "");
        let after = follow(&mut rig, -1.0);
        assert!(
            before > 0.5 && frozen > 0.5 && after < 0.0,
            "{horizon}: {before} {frozen} {after}"
        );
    }
}

#[test]
fn a_frozen_text_model_finds_a_new_line_unusual_however_often_it_comes() {
    let mut rig = Rig::new("topic = 't'\ntext = 'line'");
    for turn in 0..600 {
        let line = ["pump started fine", "valve opened slowly"][turn % 2];
        rig.send("t", json!({"line": line}));
    }
    rig.tell(InstanceCommand::Freeze, "");
    let mut score = |line| rig.send("t", json!({"line": line}))[0].anomaly.unwrap();
    assert!(
        (0..300).all(|_| score("bearing overheated") > 0.99) && score("pump started fine") < 0.5
    );
}

fn watch(rig: &mut Rig, random: &mut Random, shift: f64, duration: Micros) {
    for _ in 0..duration / STEP {
        let y = daily(rig.now) + shift + 0.1 * random.uniform();
        rig.report("t", json!({"y": y}), STEP);
    }
}

fn states(rig: &Rig) -> Vec<bool> {
    rig.alarms().iter().map(Alarm::is_on).collect()
}

#[test]
fn a_frozen_watch_accepts_nothing_until_it_is_told_to() {
    let (mut rig, random) = (
        Rig::new("topic = 't'\nwatch = ['y']\naccept_after = '7d'"),
        &mut Random::new(3),
    );
    watch(&mut rig, random, 0.0, 15 * DAY);
    rig.tell(InstanceCommand::Freeze, "");
    watch(&mut rig, random, 0.0, 2 * DAY);
    watch(&mut rig, random, 15.0, 10 * DAY);
    assert_eq!(states(&rig), [true]);
    rig.tell(InstanceCommand::Accept, "");
    assert_eq!(
        rig.alarms()[1].ended,
        Some(crate::model::AlarmEnd::Accepted)
    );
    watch(&mut rig, random, 15.0, 3 * DAY);
    assert_eq!(states(&rig), [true, false]);
}

#[test]
fn what_is_accepted_raises_no_alarm_and_a_further_fault_does() {
    for hours in [1, 6, 30] {
        let (mut rig, random) = (Rig::new("topic = 't'\nwatch = ['y']"), &mut Random::new(4));
        watch(&mut rig, random, 0.0, 15 * DAY);
        watch(&mut rig, random, 15.0, hours * HOUR);
        rig.tell(InstanceCommand::Accept, "");
        watch(&mut rig, random, 15.0, 10 * DAY);
        assert_eq!(states(&rig), [true, false], "after {hours} h");
        watch(&mut rig, random, 80.0, DAY);
        rig.wait(DAY);
        rig.tell(InstanceCommand::Accept, "");
        rig.wait(DAY);
        assert_eq!(states(&rig)[2..], [true, true, false], "after {hours} h");
    }
}

#[test]
fn an_export_has_words_classes_and_angles_as_they_came() {
    let mut rig = Rig::new(
        "topic = 't'\ntarget = 'y'\nclasses = ['no', 'yes']\n\
         inputs = ['mode', { field = 'wind', angle = true }, { field = 'w', scale = 2 }]",
    );
    rig.send("t", json!({"y": "yes", "mode": "eco", "wind": 270, "w": 4}));
    let rows = rig.engine.export("m", "").unwrap();
    assert_eq!(rows[0], ["time", "y", "mode", "wind", "w converted"]);
    assert_eq!(rows[1][1..], ["yes", "eco", "270.0", "8.0"]);
}

#[test]
fn an_input_that_came_once_outlives_a_reset() {
    for (topic, input) in [("d/a", "s/a"), ("d/+", "s/a"), ("d/+", "s/+")] {
        let mut rig = Rig::new(&format!(
            "topic = '{topic}'\ntarget = 'y'\ninputs = ['x', {{ topic = '{input}', stale = '30d' }}]"
        ));
        rig.send("d/a", json!({"x": 1, "y": 1}));
        rig.send("s/a", 5);
        for _ in 0..2 {
            let model = "m".to_owned();
            let action = Action::Reset {
                keys: None,
                unused: Vec::new(),
            };
            rig.apply(EventKind::Command(Order { model, action }.into()));
            (0..20).for_each(|turn| {
                _ = rig.report("d/a", json!({"x": turn % 3, "y": turn % 3}), MINUTE)
            });
            assert_eq!(rig.status().learned, 20, "{topic} {input}");
        }
    }
}
