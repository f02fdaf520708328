//! Device timestamps, and clocks that are wrong.

use super::timed;
use crate::engine::rig::*;

const STEP: Micros = 10 * MINUTE;
const TIMED: &str = "topic = 't'\ntarget = 'y'\ntime = 'at'\nhorizon = '1h'";

/// Reports once a step for a while, by a device clock that is off by `offset`.
fn run(rig: &mut Rig, duration: Micros, offset: Micros) -> Vec<Prediction> {
    let report = |_| rig.report("t", timed(daily(rig.now), rig.now + offset), STEP);
    (0..duration / STEP).flat_map(report).collect()
}

fn trained(model: &str) -> Rig {
    let mut rig = Rig::new(model);
    run(&mut rig, 4 * DAY, 0);
    rig
}

fn values(predictions: &[Prediction]) -> Vec<(Micros, f64)> {
    let point = |made: &Prediction| (made.time, value(made));
    predictions.iter().map(point).collect()
}

#[track_caller]
fn assert_healthy(rig: &mut Rig) {
    run(rig, 2 * HOUR, 0);
    let predictions = run(rig, DAY, 0);
    assert_eq!(predictions.len(), 144);
    assert_eq!(predictions[143].time, rig.now - STEP + HOUR);
    let error = daily_error(&predictions);
    assert!(error < 0.15, "{error}");
}

#[test]
fn a_recording_gives_the_same_forecasts_at_any_speed() {
    let (live, mut fast) = (trained(TIMED), Rig::new(TIMED));
    fast.wait(400 * DAY);
    for event in &live.events {
        fast.apply(event.kind.clone());
        fast.wait(SECOND / 1000);
    }
    assert_eq!(values(&fast.predictions()), values(&live.predictions()));
}

#[test]
fn repeated_and_late_readings_change_nothing() {
    let (mut control, mut rig) = (trained(TIMED), trained(TIMED));
    for _ in 0..20 {
        let expected = values(&run(&mut control, HOUR, 0));
        assert_eq!(values(&run(&mut rig, HOUR, 0)), expected);
        let last = rig.events.last().unwrap().kind.clone();
        rig.apply(last);
        rig.send("t", timed(3.0, rig.now - 47 * MINUTE));
    }
    assert_eq!(rig.dropped(Reason::Repeated).0, 20);
    assert_eq!(rig.dropped(Reason::Late).0, 20);
}

#[test]
fn readings_out_of_order_within_a_step_all_count() {
    let mut rig = Rig::new(TIMED);
    rig.wait(DAY);
    let swapped = |minute: Micros| match minute % 10 {
        3 => minute + 1,
        4 => minute - 1,
        _ => minute,
    };
    for minute in (0..=60).map(swapped) {
        rig.send("t", timed(minute, START + minute * MINUTE));
    }
    let last = rig.predictions().pop().unwrap();
    assert_eq!(numeric(&last).actual, Some(54.5));
    assert!(rig.status().dropped.is_empty());
}

#[test]
fn a_device_whose_clock_is_not_set_goes_by_arrival() {
    let mut rig = trained(TIMED);
    let offset = SECOND - rig.now;
    let predictions = run(&mut rig, 6 * HOUR, offset);
    assert!(predictions.len() == 36 && daily_error(&predictions) < 0.1);
    assert_eq!(rig.dropped(Reason::BadTime).0, 36);
    assert_healthy(&mut rig);

    let mut rig = Rig::new(TIMED);
    run(&mut rig, 3 * DAY, -START);
    assert_healthy(&mut rig);
}

#[test]
fn a_device_clock_that_jumps_and_comes_back_does_not_stop_the_forecasts() {
    for offset in [3650 * DAY, 5 * HOUR, -5 * HOUR, -400 * DAY] {
        for duration in [STEP, 3 * STEP, 6 * HOUR] {
            println!("off by {} h for {} min", offset / HOUR, duration / MINUTE);
            let mut rig = trained(TIMED);
            run(&mut rig, duration, offset);
            assert_healthy(&mut rig);
        }
    }
}

#[test]
fn a_gateway_clock_that_jumps_does_not_stop_the_forecasts() {
    for model in [TIMED, "topic = 't'\ntarget = 'y'\nhorizon = '1h'"] {
        for jump in [-START, -3 * DAY, -HOUR, 3650 * DAY] {
            println!("{model}: by {} h", jump / HOUR);
            let mut rig = trained(model);
            let learned = rig.status().learned;
            rig.now += jump;
            run(&mut rig, 3 * STEP, -jump);
            rig.now -= jump;
            assert_healthy(&mut rig);
            assert!(rig.status().learned - learned <= 3 + 156);
        }
    }
}

#[test]
fn local_times_run_on_through_both_changes_of_summer_time() {
    let zone = jiff::tz::TimeZone::get("Europe/Berlin").unwrap();
    for (day, wait) in [(26, STEP), (236, STEP), (236, 1000)] {
        let mut rig = Rig::new(&format!("{TIMED}\ntimezone = 'Europe/Berlin'"));
        rig.wait(day * DAY);
        let times: Vec<Micros> = (0..288).map(|step| rig.now + step * STEP).collect();
        for time in &times {
            let local = zone.to_datetime(timestamp(*time)).to_string();
            rig.report("t", json!({"y": daily(*time), "at": local}), wait);
        }
        let offset = |time| zone.to_offset(timestamp(time));
        assert_ne!(offset(times[0]), offset(times[287]));
        let issued = Vec::from_iter(rig.predictions().iter().map(|made| made.issued));
        assert_eq!(issued, times);
        assert!(rig.status().dropped.is_empty());
    }
}
