//! What a scheduler asks of a curve: its totals, and whether it gets to a threshold.

use crate::engine::rig::*;
use crate::model::Crossing;

#[test]
fn totals_cover_the_local_day_to_its_end() {
    // Berlin's 29 March has 23 hours, and Kolkata's days begin in the middle of a step.
    for (zone, today, tomorrow) in [("Europe/Berlin", 11.0, 23.0), ("Asia/Kolkata", 6.5, 24.0)] {
        let mut rig = Rig::new(&format!(
            "topic = 't'\nhorizon = '36h'\ncurve = true\ntimezone = '{zone}'"
        ));
        rig.wait(25 * DAY);
        let made = rig.series([2.0; 37], HOUR);
        let (evening, noon) = (numeric(&made[24]).totals, numeric(&made[36]).totals);
        assert_eq!(noon.today.unwrap().value, 2.0 * today);
        assert_eq!(noon.tomorrow.unwrap().value, 2.0 * tomorrow);
        assert!(evening.today.is_some() && evening.tomorrow.is_none());
        let json: serde_json::Value = serde_json::from_slice(&made[36].to_json()).unwrap();
        assert_eq!(json["curve"][0]["start"], "2026-03-28T12:00:00Z");
        assert_eq!(json["totals"]["today"]["upper"], 2.0 * today);
    }
}

#[test]
fn totals_have_calibrated_bounds_whether_or_not_errors_hang_together() {
    for (fast, slow) in [(1.0, 0.0), (0.3, 1.0), (1.0, 0.5)] {
        let mut rig = Rig::new("topic = 't'\nhorizon = '48h'\nstep = '3h'\ncurve = true");
        let mut random = Random::new(1);
        let mut level = 0.0;
        let values = [(); 300 * 8].map(|()| {
            level = 0.92 * level + 0.4 * slow * random.normal();
            50.0 + level + fast * random.normal()
        });
        let made = rig.series(values, 3 * HOUR);
        let steps = 80..values.len() - 24;
        for day in 0..2 {
            let inside = steps.clone().filter(|&step| {
                let (totals, midnight) = (numeric(&made[step]).totals, step / 8 * 8 + 8);
                let (total, slots) = match day {
                    0 => (totals.today, step + 1..=midnight),
                    _ => (totals.tomorrow, midnight + 1..=midnight + 8),
                };
                let [lower, upper] = total.unwrap().bounds.unwrap();
                (lower..=upper).contains(&(3.0 * values[slots].iter().sum::<f64>()))
            });
            let coverage = inside.count() as f64 / steps.len() as f64;
            assert!(
                (0.86..0.94).contains(&coverage),
                "{fast} {slow} {day}: {coverage}"
            );
        }
    }
}

fn crossing(made: &Prediction) -> Crossing {
    numeric(made).crossing.unwrap()
}

#[test]
fn a_crossing_comes_about_as_often_as_it_says() {
    for (keep, level) in [(0.0f64, 2.0), (0.95, 1.0)] {
        let mut rig = Rig::new(&format!(
            "topic = 't'\nhorizon = '12h'\nthreshold = {{ above = {level} }}"
        ));
        let (mut random, mut y) = (Random::new(2), 0.0);
        let values = [(); 3000].map(|()| {
            y = keep * y + (1.0 - keep * keep).sqrt() * random.normal();
            y
        });
        let made = rig.series(values, HOUR);
        assert!(numeric(&made[99]).curve.is_empty());
        // By what was said, in quarters: the sum of that, how often it came, and the count.
        let mut classes = [[0.0; 3]; 4];
        for step in (200..values.len() - 12).filter(|step| values[*step] < level) {
            let said = crossing(&made[step]).probability.unwrap();
            let came = values[step + 1..=step + 12]
                .iter()
                .any(|value| *value >= level);
            let class = &mut classes[((4.0 * said) as usize).min(3)];
            *class = [class[0] + said, class[1] + f64::from(came), class[2] + 1.0];
        }
        for [said, came, count] in classes.into_iter().filter(|class| class[2] > 200.0) {
            assert!((said - came).abs() < 0.1 * count, "{keep}: {classes:?}");
        }
    }
}

#[test]
fn a_battery_says_when_it_will_be_empty() {
    let mut rig =
        Rig::new("topic = 't'\nhorizon = '8h'\nthreshold = { below = 0 }\nrange = [0, 100]");
    let mut random = Random::new(3);
    // It is charged at noon, and is empty from 22:00.
    let charge = |time: Micros| 98.0 - 10.0 * ((time / HOUR + 12) % 24) as f64;
    while rig.now < START + 20 * DAY {
        rig.report(
            "t",
            (charge(rig.now) + 0.5 * random.normal()).clamp(0.0, 100.0),
            HOUR,
        );
    }
    let made = rig.predictions();
    let at = |hour: usize| crossing(&made[19 * 24 + hour]);
    let (noon, evening, night) = (at(12), at(18), at(23));
    assert!(
        noon.probability < Some(0.1) && noon.time.is_none(),
        "{noon:?}"
    );
    assert!(evening.probability > Some(0.8), "{evening:?}");
    assert!((evening.time.unwrap() - START - 19 * DAY - 22 * HOUR).abs() <= HOUR);
    assert_eq!(
        (night.probability, night.time),
        (Some(1.0), Some(START + 19 * DAY + 23 * HOUR))
    );
    assert_eq!(crossing(&made[0]).probability, Some(1.0));
}

#[test]
fn a_threshold_that_the_target_cannot_get_to_has_no_chance() {
    let mut rig =
        Rig::new("topic = 't'\nhorizon = '6h'\nthreshold = { above = 101 }\nrange = [0, 100]");
    let mut random = Random::new(4);
    let made = rig.series(
        [(); 200].map(|()| (95.0 + 9.0 * random.normal()).min(100.0)),
        HOUR,
    );
    assert!(
        made.iter()
            .all(|made| crossing(made).probability == Some(0.0))
    );
}

#[test]
fn a_crossing_learns_that_a_level_is_further_than_the_intervals_say() {
    let mut rig =
        Rig::new("topic = 't'\nhorizon = '12h'\nstep = '1h'\nthreshold = { above = 0.99 }");
    let mut random = Random::new(5);
    // A normal distribution with the same interval is beyond the level ten times as often.
    let values = [(); 4000].map(|()| 2.0 * random.uniform() - 1.0);
    let made = rig.series(values, HOUR);
    let said = made[2000..]
        .iter()
        .filter_map(|made| crossing(made).probability.filter(|p| *p < 1.0));
    let mean = said.sum::<f64>() / 2000.0;
    assert!((0.03..0.12).contains(&mean), "{mean}");
}

#[test]
fn a_store_says_when_it_runs_out_whatever_its_refills() {
    for (sign, side) in [(1.0, "below = 10"), (-1.0, "above = -10")] {
        let mut rig = Rig::new(&format!(
            "topic = 't'\nhorizon = '14d'\nstep = '6h'\nthreshold = {{ {side} }}"
        ));
        let (mut random, mut level, mut pace) = (Random::new(6), 100.0, 0.2);
        let mut empty = Vec::new();
        while empty.len() < 14 {
            let before = level;
            level -= pace * (daily(rig.now) - 16.0) / 4.0 * (1.0 + 0.5 * random.normal());
            empty.extend((before > 10.0 && level <= 10.0).then_some(rig.now));
            if level < 4.0 {
                (level, pace) = (100.0, 0.15 + 0.07 * random.uniform());
            }
            rig.report("t", sign * (level + 0.3 * random.normal()), HOUR);
        }
        let (made, mut inside) = (rig.predictions(), 0);
        for &empty in &empty[1..] {
            let said = crossing(&made[made.partition_point(|made| made.issued < empty - 7 * DAY)]);
            assert!(
                (said.time.unwrap() - empty).abs() <= 36 * HOUR,
                "{said:?} {empty}"
            );
            let [earliest, latest] = [said.earliest, said.latest].map(Option::unwrap);
            assert!(latest - earliest < 5 * DAY);
            inside += usize::from((earliest - 6 * HOUR..=latest).contains(&empty));
        }
        assert!(inside >= 11, "{inside}");
    }
}

#[test]
fn no_forecast_of_a_battery_is_above_full() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '24h'\nstep = '1h'\ncurve = true");
    let mut random = Random::new(7);
    while rig.now < START + 14 * DAY {
        rig.report(
            "t",
            (15.0 * daily(rig.now) - 220.0 + 5.0 * random.normal()).min(100.0),
            HOUR,
        );
    }
    let made = rig.predictions();
    let slots = made[5 * 24..].iter().flat_map(|made| &numeric(made).curve);
    assert_eq!(
        slots
            .map(|slot| slot.bounds.unwrap()[1])
            .fold(0.0, f64::max),
        100.0
    );
}
