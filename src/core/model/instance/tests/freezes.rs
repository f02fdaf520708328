//! Nothing that comes while an instance is frozen is learned, then or later.

use super::timed;
use crate::engine::InstanceCommand::{Freeze, Resume};
use crate::engine::rig::*;

const ESTIMATE: &str = "topic = 't'\ntarget = 'y'\ntime = 'at'\ninputs = ['x']\ntracker = false";
const STEP: Micros = 10 * MINUTE;

/// `y` is `gain` times `x`. Returns the last prediction's slope.
fn feed(rig: &mut Rig, topic: &str, gain: f64, count: usize) -> f64 {
    let reading = |_| {
        let x = 1.0 + Random::new(rig.now as u64).uniform();
        let payload = json!({"at": timestamp(rig.now), "x": x, "y": gain * x});
        let made = rig.report(topic, payload, STEP);
        made.last().map_or(f64::NAN, |made| value(made) / x)
    };
    (0..count).map(reading).fold(f64::NAN, |_, slope| slope)
}

fn label(rig: &mut Rig, time: Micros, y: impl Into<serde_json::Value>) {
    rig.send("t", timed(y, time));
    rig.retrain();
}

/// The estimate for an `x` of 1.5, which comes without a label.
fn ask(rig: &mut Rig) -> f64 {
    value(&rig.report("t", json!({"at": timestamp(rig.now), "x": 1.5}), STEP)[0])
}

#[test]
fn a_correction_is_learned_only_if_it_comes_again_after_the_resume() {
    let mut rig = Rig::new(ESTIMATE);
    feed(&mut rig, "t", 2.0, 300);
    rig.tell(Freeze, "");
    let before = ask(&mut rig);
    let correct = |rig: &mut Rig| (200..300).for_each(|row| label(rig, START + row * STEP, 4.5));
    correct(&mut rig);
    label(&mut rig, START, ());
    assert_eq!((ask(&mut rig), rig.status().learned), (before, 300));
    let corrected = rig.exported().into_iter().filter(|row| row[1] == "4.5");
    assert_eq!(corrected.count(), 100);

    rig.tell(Resume, "");
    rig.edit(&format!("{ESTIMATE}\nwindow = 1000"));
    rig.retrain();
    assert!((ask(&mut rig) - 3.0).abs() < 0.05);
    correct(&mut rig);
    assert!(ask(&mut rig) > 3.3);
}

#[test]
fn a_late_label_for_a_time_when_it_was_frozen_is_not_learned() {
    let mut rig = Rig::new(ESTIMATE);
    feed(&mut rig, "t", 2.0, 50);
    let mut times = Vec::new();
    for command in [Resume, Freeze, Resume] {
        rig.tell(command, "");
        times.push(rig.now);
        (0..3).for_each(|_| _ = ask(&mut rig));
        rig.reload();
    }
    let learned = times.into_iter().map(|time| {
        label(&mut rig, time, 3.0);
        rig.status().learned
    });
    assert_eq!(learned.collect::<Vec<_>>(), [51, 51, 52]);
    assert_eq!(rig.exported().len(), 53);
}

#[test]
fn an_estimate_retrains_to_what_it_knew_however_long_it_was_frozen() {
    let mut rig = Rig::new(ESTIMATE);
    feed(&mut rig, "t", 2.0, 300);
    rig.tell(Freeze, "");
    feed(&mut rig, "t", 3.0, 5000);
    rig.reload();
    rig.edit(&format!("{ESTIMATE}\nwindow = 1000"));
    rig.retrain();
    assert!((ask(&mut rig) - 3.0).abs() < 0.05);
    assert!(rig.exported().len() > 300 + 4000);

    rig.tell(Resume, "");
    feed(&mut rig, "t", 2.0, 4500);
    assert!(rig.exported().len() <= 4096, "the frozen rows never go");
}

#[test]
fn a_forecast_retrains_to_what_it_knew_however_long_it_was_frozen() {
    for horizon in ["1", "'10m'\nstep = '10m'"] {
        let model = format!("topic = 't'\ntarget = 'y'\ninputs = ['x']\nhorizon = {horizon}");
        let (mut rig, mut random, mut x) = (Rig::new(&model), Random::new(2), 0.0);
        // The next `y` is `gain` times this `x`. Returns the gain that the forecasts have.
        let mut follow = |rig: &mut Rig, gain: f64, count: usize| {
            let mut sums = [0.0; 2];
            for _ in 0..count {
                let y = gain * std::mem::replace(&mut x, random.uniform() - 0.5);
                let made = rig.report("t", json!({"x": x, "y": y}), STEP);
                sums[0] += x * made.last().map_or(0.0, value);
                sums[1] += x * x;
            }
            sums[0] / sums[1]
        };
        follow(&mut rig, 1.0, 1500);
        rig.tell(Freeze, "");
        follow(&mut rig, -1.0, 4500);
        rig.reload();
        rig.edit(&format!("{model}\nwindow = 1000"));
        rig.retrain();
        let gain = follow(&mut rig, -1.0, 200);
        assert!(gain > 0.5, "{horizon}: {gain}");
        assert!(rig.exported().len() > 1500 + 4000, "{horizon}");
    }
}

#[test]
fn a_step_that_is_open_at_the_resume_is_not_learned() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '1h'\nstep = '1h'");
    let minutes = |rig: &mut Rig, count: u32| {
        rig.series((0..count).map(|minute| f64::from(minute).sin()), MINUTE);
        rig.status().learned
    };
    let learned = minutes(&mut rig, 10 * 60 + 10);
    rig.tell(Freeze, "");
    minutes(&mut rig, 30);
    rig.tell(Resume, "");
    assert_eq!(minutes(&mut rig, 30), learned);
    assert_eq!(minutes(&mut rig, 60), learned + 1);
}

#[test]
fn a_text_model_exports_its_frozen_lines_and_does_not_relearn_them() {
    let mut rig = Rig::new("topic = 't'\ntext = ''\nthemes = 2");
    let lines = ["pump started fine", "valve opened slowly"];
    (0..600).for_each(|turn| _ = rig.report("t", lines[turn % 2], SECOND));
    rig.tell(Freeze, "");
    (0..300).for_each(|_| _ = rig.report("t", "bearing overheated", SECOND));
    rig.edit("topic = 't'\ntext = ''\nthemes = 3");
    rig.retrain();
    assert_eq!(rig.exported().len(), 900);
    assert!(rig.send("t", "bearing overheated")[0].anomaly > Some(0.99));
}

#[test]
fn a_young_instance_stays_with_what_its_fleet_knew_when_it_was_frozen() {
    let mut rig = Rig::new(&ESTIMATE.replace("'t'", "'d/+'"));
    let others = |rig: &mut Rig, gain: f64, turns: usize| {
        (0..3 * turns).for_each(|turn| _ = feed(rig, &format!("d/{}", turn % 3), gain, 1));
    };
    others(&mut rig, 2.0, 200);
    feed(&mut rig, "d/new", 2.0, 2);
    rig.tell(Freeze, "new");
    for _ in 0..2 {
        others(&mut rig, 3.0, 1000);
        let slope = feed(&mut rig, "d/new", 3.0, 1);
        assert!((slope - 2.0).abs() < 0.05, "{slope}");
        rig.reload();
    }
    rig.tell(Resume, "new");
    assert!(feed(&mut rig, "d/new", 3.0, 1) > 2.3);
}

#[test]
fn a_fleet_is_not_taught_what_its_frozen_instances_see() {
    let mut rig = Rig::new("topic = 'd/+'\nhorizon = '6h'\nstep = '1h'");
    let hours = |rig: &mut Rig, devices: &[&str], sign: f64, count: usize| {
        let mut made = Vec::new();
        for _ in 0..count {
            let y = 20.0 + sign * (daily(rig.now) - 20.0);
            made.extend(devices.iter().flat_map(|topic| rig.send(topic, y)));
            rig.wait(HOUR);
        }
        made
    };
    hours(&mut rig, &["d/a", "d/b"], 1.0, 5 * 24);
    rig.tell(Freeze, "a");
    rig.tell(Freeze, "b");
    // A fleet pools anew only while some instance learns.
    hours(&mut rig, &["d/a", "d/b", "d/c"], -1.0, 20 * 24);
    let error = daily_error(&hours(&mut rig, &["d/new"], 1.0, 12));
    assert!(error < 1.5, "{error}");
}

#[test]
fn a_meters_misreading_is_taken_out_of_the_frozen_readings_too() {
    let mut rig = Rig::new("topic = 't'\ncounter = true\nhorizon = '1h'\nstep = '1h'");
    let (mut random, mut total) = (Random::new(1), 100.0);
    for turn in 0..1000 {
        if turn == 800 {
            rig.tell(Freeze, "");
        }
        total += 0.05 + 0.1 * random.uniform();
        let misreading = if (900..915).contains(&turn) { 0.8 } else { 0.0 };
        rig.report("t", total + misreading, STEP);
    }
    let rows = rig.engine.export("m", "").unwrap();
    let rates = rows.iter().filter_map(|row| row[1].parse::<f64>().ok());
    assert!(rows.len() > 160 && rates.fold(0.0, f64::max) < 1.0);
}
