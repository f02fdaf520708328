//! Real days: nights, summer time, and sensors that rest.

use crate::engine::rig::*;

/// From 0 at night to 3,000 at noon.
fn sun(time: Micros) -> f64 {
    (-3000.0 * (TAU * time.rem_euclid(DAY) as f64 / DAY as f64).cos())
        .max(0.0)
        .round()
}

fn hour(time: Micros) -> Micros {
    time.rem_euclid(DAY) / HOUR
}

#[test]
fn there_is_no_sun_at_night_whatever_an_input_says() {
    let mut rig =
        Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['x']\nhorizon = '24h'\ncurve = true");
    let mut random = Random::new(1);
    for _ in 0..25 {
        let clear = 0.3 + 0.7 * random.uniform();
        for _ in 0..24 {
            rig.report(
                "t",
                json!({"y": clear * sun(rig.now), "x": random.normal()}),
                HOUR,
            );
        }
    }
    let predictions = rig.predictions();
    let slots = predictions[4 * 24..]
        .iter()
        .flat_map(|made| &numeric(made).curve);
    for slot in slots.filter(|slot| !(4..21).contains(&hour(slot.time))) {
        assert!(
            slot.value < 30.0 && slot.bounds.unwrap()[1] < 90.0,
            "{slot:?}"
        );
    }
}

#[test]
fn no_bound_is_far_beyond_what_a_tank_has_held() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '24h'");
    let mut random = Random::new(2);
    let mut level = 3000.0;
    for _ in 0..60 * 24 {
        level += if level < 1900.0 && random.below(30) == 0 {
            1200.0
        } else {
            -6.0
        };
        rig.report("t", level + random.normal(), HOUR);
    }
    let made = rig.predictions();
    let bounds = made.iter().filter_map(|made| numeric(made).bounds);
    assert!(bounds.flatten().all(|bound| (0.0..5000.0).contains(&bound)));
    let covers = |(made, later): &(&Prediction, &Prediction)| {
        let both = numeric(made).bounds.zip(numeric(later).actual);
        both.is_some_and(|([lower, upper], actual)| (lower..=upper).contains(&actual))
    };
    let covered = made.iter().zip(&made[24..]).filter(covers).count();
    assert!(
        covered > made.len() * 82 / 100,
        "{covered} of {}",
        made.len()
    );
}

#[test]
fn summer_time_costs_the_sun_and_a_household_two_days_at_most() {
    let change = START + 27 * DAY + HOUR;
    for follows in [0, HOUR] {
        let mut rig = Rig::new("topic = 't'\nhorizon = '24h'\ntimezone = 'Europe/Berlin'");
        let mut random = Random::new(3);
        let truth = |time: Micros| sun(time + if time >= change { follows } else { 0 });
        while rig.now < change + 9 * DAY {
            rig.report("t", truth(rig.now) + 30.0 * random.normal(), HOUR);
        }
        let predictions = rig.predictions();
        let error = |from: Micros| {
            let week = predictions
                .iter()
                .filter(|made| (from..from + 7 * DAY).contains(&made.time));
            rms(week.map(|made| value(made) - truth(made.time)))
        };
        // An hour's slip errs by 550.
        let (before, after) = (error(change - 7 * DAY), error(change + 2 * DAY));
        assert!(before < 20.0 && after < 25.0, "{follows}: {before} {after}");
    }
}

/// Ten days of a sensor that gives its `value` by day, and by night `says` something or nothing.
fn sleeper(value: impl Fn(Micros) -> f64, says: Option<&str>) -> Rig {
    let mut rig = Rig::new("topic = 't'\nhorizon = '24h'\nstep = '1h'\ncurve = true");
    while rig.now < START + 10 * DAY {
        match (sun(rig.now) > 1.0, says) {
            (true, _) => _ = rig.send("t", value(rig.now)),
            (false, Some(text)) => _ = rig.send("t", text),
            (false, None) => {}
        }
        rig.wait(15 * MINUTE);
    }
    rig
}

#[test]
fn an_inverter_rests_at_zero_and_is_stale_when_it_does_not_wake() {
    for says in [None, Some("unavailable")] {
        let mut rig = sleeper(
            |time| sun(time) * (0.9 + 0.01 * (time / DAY % 7) as f64),
            says,
        );
        let predictions = rig.predictions();
        let late: Vec<_> = predictions
            .iter()
            .filter(|made| made.time >= START + 5 * DAY)
            .collect();
        assert_eq!(late.len(), 6 * 24, "{says:?}");
        assert_eq!(rig.status().state, InstanceState::Predicting);
        let last = numeric(late[late.len() - 1]);
        // The day's total is 3 kW times 24 h over π.
        let energy: f64 = last.curve.iter().map(|slot| slot.value).sum();
        assert!(
            last.actual == Some(0.0) && (energy / 22_918.0 - 0.93).abs() < 0.05,
            "{last:?}"
        );
        rig.wait(10 * HOUR);
        assert_eq!(rig.status().state, InstanceState::Stale);
    }
}

#[test]
fn a_thermometer_that_rests_is_not_taken_for_zero() {
    let rig = sleeper(daily, None);
    let predictions = rig.predictions();
    let late = predictions
        .iter()
        .filter(|made| made.time >= START + 5 * DAY);
    assert_eq!(late.clone().count(), 6 * 24);
    assert!(
        late.flat_map(|made| &numeric(made).curve)
            .all(|slot| (14.0..26.0).contains(&slot.value))
    );
}

#[test]
fn a_week_of_quarter_hours_and_a_month_of_days_follow_the_week() {
    let load = |time: Micros| {
        if (time - START) / DAY % 7 < 5 {
            10.0
        } else {
            4.0
        }
    };
    for (horizon, step, every) in [("7d", "15m", 15 * MINUTE), ("28d", "1d", DAY)] {
        let model = format!("topic = 't'\nhorizon = '{horizon}'\nstep = '{step}'");
        let (mut rig, mut random) = (Rig::new(&model), Random::new(4));
        while rig.now < START + (2400 * every).min(200 * DAY) {
            rig.report("t", load(rig.now) + 0.3 * random.normal(), every);
        }
        rig.edit(&format!("{model}\ncurve = true"));
        let made = rig.send("t", load(rig.now));
        let error = rms(numeric(&made[0])
            .curve
            .iter()
            .map(|slot| slot.value - load(slot.time)));
        assert!(error < 0.6, "{horizon}: {error}");
    }
}
