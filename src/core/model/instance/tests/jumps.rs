//! A device whose clock is wrong for some readings, beside a twin whose clock is right.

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

/// The readings from `from` to `to` have timestamps that are off by `error`.
#[derive(Clone, Copy, Debug)]
struct ClockJump {
    from: Micros,
    to: Micros,
    error: Micros,
}

fn run(
    model: &str,
    delivery: Transport,
    jump: ClockJump,
    readings: impl Iterator<Item = (Micros, f64)>,
) -> Rig {
    let mut rig = Rig::new(model);
    for (time, y) in readings {
        match delivery {
            Transport::Recording => rig.now = rig.now.max(START + 60 * DAY),
            Transport::Backlog(wait) if time == jump.from => rig.outage(time + wait - rig.now),
            _ => {}
        }
        rig.wait((time - rig.now).max(SECOND / 1000));
        let is_wrong = (jump.from..jump.to).contains(&time);
        let at = timestamp(time + if is_wrong { jump.error } else { 0 });
        rig.send("t", json!({"y": y, "at": at}));
    }
    rig
}

/// Each count of readings with each error.
fn jumps(counts: [Micros; 3]) -> impl Iterator<Item = (Micros, Micros)> {
    counts
        .into_iter()
        .flat_map(|count| ERRORS.map(|error| (count, error)))
}

fn times(every: Micros, duration: Micros) -> impl Iterator<Item = Micros> {
    (0..duration / every).map(move |index| START + index * every)
}

/// The error in the week after the jump, and how many readings were taken.
fn forecast(delivery: Transport, readings: Micros, error: Micros) -> (f64, u64) {
    let from = START + 38 * DAY + 2 * HOUR;
    let jump = ClockJump {
        from,
        to: from + readings * HOUR,
        error,
    };
    let readings = times(HOUR, 47 * DAY).map(|time| (time, office(time)));
    let rig = run(OFFICE, delivery, jump, readings);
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
            let jump = ClockJump {
                from,
                to: from + count * EVERY,
                error,
            };
            let level = |time| if time < from - DAY { -18.0 } else { -8.0 };
            let reading = |time| (time, level(time) + 0.3 * Random::new(time as u64).normal());
            let states =
                run(FREEZER, delivery, jump, times(EVERY, 13 * DAY).map(reading)).alarm_states();
            if states != [(1, true)] {
                wrong.push(format!(
                    "{delivery:?}, {count} off by {} h: {states:?}",
                    error / HOUR
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_live_device_that_is_years_off_goes_by_arrival_for_as_long_as_that_lasts() {
    let jump = ClockJump {
        from: START + 30 * DAY,
        to: Micros::MAX,
        error: -9500 * DAY,
    };
    let readings = times(HOUR, 40 * DAY).map(|time| (time, office(time)));
    let rig = run(OFFICE, Transport::Live, jump, readings);
    assert_eq!(rig.dropped(Reason::BadTime).0, 240);
    let issued = Vec::from_iter(rig.predictions().iter().map(|made| made.issued / HOUR));
    assert_eq!(
        issued,
        Vec::from_iter(times(HOUR, 40 * DAY).map(|time| time / HOUR))
    );
}

#[test]
fn a_recording_that_goes_on_in_another_year_is_followed() {
    for error in [-9500 * DAY, 3650 * DAY] {
        let jump = ClockJump {
            from: START + 5 * DAY,
            to: Micros::MAX,
            error,
        };
        let readings = times(HOUR, 10 * DAY).map(|time| (time, office(time)));
        let rig = run(OFFICE, Transport::Recording, jump, readings);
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
                    let at = timestamp(rig.now + if wrong.contains(device) { error } else { 0 });
                    rig.send(&device.to_string(), json!({"y": 1, "at": at}));
                    rig.wait(if order.ends_with(device) {
                        MINUTE
                    } else {
                        1000
                    });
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
