//! A device whose clock is wrong for some readings, beside a twin whose clock is right.

use std::ops::Range;

use super::timed;
use crate::engine::rig::*;

const OFFICE: &str = "topic = 't'\ntarget = 'y'\ntime = 'at'\nhorizon = '24h'\nstep = '1h'";
const FREEZER: &str = "topic = 't'\ntarget = 'y'\ntime = 'at'\nwatch = true";
const ERRORS: [Micros; 8] = [
    -START,
    -9500 * DAY,
    -90 * DAY,
    -5 * HOUR,
    30 * HOUR,
    10 * DAY,
    90 * DAY,
    3650 * DAY,
];

/// How readings reach angd.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Transport {
    Live,
    /// From the first wrong one on, they have waited at the broker for this long.
    Backlog(Micros),
    Recording,
}

/// The readings in the `wrong` span of time have timestamps that are off by `error`.
fn run(
    model: &str,
    delivery: Transport,
    wrong: Range<Micros>,
    error: Micros,
    readings: impl Iterator<Item = (Micros, f64)>,
) -> Rig {
    let mut rig = Rig::new(model);
    for (time, y) in readings {
        match delivery {
            Transport::Recording => rig.now = rig.now.max(START + 60 * DAY),
            Transport::Backlog(wait) if time == wrong.start => rig.outage(time + wait - rig.now),
            _ => {}
        }
        rig.wait((time - rig.now).max(SECOND / 1000));
        let off = if wrong.contains(&time) { error } else { 0 };
        rig.send("t", timed(y, time + off));
    }
    rig
}

/// Each count of readings with each error.
fn jumps(counts: [Micros; 3]) -> impl Iterator<Item = (Micros, Micros)> {
    let with_errors = |count| ERRORS.map(|error| (count, error));
    counts.into_iter().flat_map(with_errors)
}

fn times(every: Micros, duration: Micros) -> impl Iterator<Item = Micros> {
    (0..duration / every).map(move |index| START + index * every)
}

fn office_hours(duration: Micros) -> impl Iterator<Item = (Micros, f64)> {
    times(HOUR, duration).map(|time| (time, office(time)))
}

/// The error in the week after the jump, and how many readings were taken.
fn forecast(delivery: Transport, readings: Micros, error: Micros) -> (f64, u64) {
    let from = START + 38 * DAY + 2 * HOUR;
    let span = from..from + readings * HOUR;
    let rig = run(OFFICE, delivery, span, error, office_hours(47 * DAY));
    let predictions = rig.predictions();
    let week = &predictions[predictions.len() - 7 * 24..];
    (office_error(week), rig.status().readings)
}

#[test]
fn wrong_timestamps_cost_a_forecast_only_the_readings_that_carry_them() {
    let mut worse = Vec::new();
    for delivery in [
        Transport::Live,
        Transport::Backlog(DAY),
        Transport::Recording,
    ] {
        let (twin, all) = forecast(delivery, 0, 0);
        for (count, off) in jumps([2, 5, 30]) {
            let (error, taken) = forecast(delivery, count, off);
            // It takes three readings to show that a clock was set back.
            if error > 1.2 * twin || taken + count as u64 + 2 < all {
                let hours = off / HOUR;
                worse.push(format!("{delivery:?}, {count} off by {hours} h: {error:.2} for {twin:.2}, {taken} of {all}"));
            }
        }
    }
    assert!(worse.is_empty(), "{worse:#?}");
}

#[test]
fn wrong_timestamps_neither_raise_an_alarm_nor_end_one() {
    const EVERY: Micros = 5 * MINUTE;
    let (from, mut wrong) = (START + 11 * DAY, Vec::new());
    for delivery in [
        Transport::Live,
        Transport::Backlog(4 * HOUR),
        Transport::Recording,
    ] {
        // A recording that leaps to a time which has passed looks like one in which the sensor was silent.
        let is_gap = |error| delivery == Transport::Recording && (0..40 * DAY).contains(&error);
        for (count, error) in jumps([1, 3, 30]).filter(|(_, error)| !is_gap(*error)) {
            let span = from..from + count * EVERY;
            let level = |time| if time < from - DAY { -18.0 } else { -8.0 };
            let reading = |time| (time, level(time) + 0.3 * Random::new(time as u64).normal());
            let readings = times(EVERY, 13 * DAY).map(reading);
            let states = run(FREEZER, delivery, span, error, readings).alarm_states();
            if states != [(1, true)] {
                let hours = error / HOUR;
                wrong.push(format!(
                    "{delivery:?}, {count} off by {hours} h: {states:?}"
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_live_device_that_is_years_off_goes_by_arrival_for_as_long_as_that_lasts() {
    let (span, readings) = (START + 30 * DAY..Micros::MAX, office_hours(40 * DAY));
    let rig = run(OFFICE, Transport::Live, span, -9500 * DAY, readings);
    assert_eq!(rig.dropped(Reason::BadTime).0, 240);
    let issued = Vec::from_iter(rig.predictions().iter().map(|made| made.issued / HOUR));
    let hours = Vec::from_iter(times(HOUR, 40 * DAY).map(|time| time / HOUR));
    assert_eq!(issued, hours);
}

#[test]
fn a_recording_that_goes_on_in_another_year_is_followed() {
    for error in [-9500 * DAY, 3650 * DAY] {
        let (span, readings) = (START + 5 * DAY..Micros::MAX, office_hours(10 * DAY));
        let rig = run(OFFICE, Transport::Recording, span, error, readings);
        assert_eq!(rig.status().readings, 240 - 23);
        let last = rig.predictions().pop().unwrap();
        assert_eq!(last.issued, START + 239 * HOUR + error);
    }
}

#[test]
fn a_sum_goes_on_when_either_of_its_clocks_is_set() {
    let model = "topic = 'a'\ntarget = 'y'\ntime = 'at'\nhorizon = 1\nadd = [{ topic = 'b', field = 'y', time = 'at' }]";
    for wrong in ["a", "b", "ab"] {
        for (error, order) in [(HOUR, "ab"), (-HOUR, "ab"), (HOUR, "ba"), (-HOUR, "ba")] {
            let mut rig = Rig::new(model);
            let mut sums = |error: Micros| {
                let before = rig.predictions().len();
                for device in order.repeat(30).chars() {
                    let at = rig.now + if wrong.contains(device) { error } else { 0 };
                    let is_last = order.ends_with(device);
                    rig.send(&device.to_string(), timed(1, at));
                    rig.wait(if is_last { MINUTE } else { 1000 });
                }
                rig.predictions().len() - before
            };
            let counts = [0, error, 0].map(&mut sums);
            assert!(
                counts.iter().all(|count| *count >= 25),
                "{wrong} {error} {order}: {counts:?}"
            );
        }
    }
}
