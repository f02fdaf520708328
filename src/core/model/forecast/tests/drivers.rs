//! Forecasts that follow the calendar, the weather and a plan.

use std::ops::Range;

use crate::engine::rig::*;

const CURVE: &str = "topic = 't'\nhorizon = '24h'\nstep = '1h'\ncurve = true";
const AHEAD: &str = "{ topic = 'plan', field = 'v', time = 't', ahead = true }";

/// Publishes `plan` for the next two days.
fn announce(rig: &mut Rig, plan: impl Fn(Micros) -> f64) -> Vec<Prediction> {
    let times = (0..48).map(|hour| rig.now + hour * HOUR);
    let (t, v): (Vec<_>, Vec<_>) = times.map(|time| (time / SECOND, plan(time))).unzip();
    rig.send("plan", json!({ "t": t, "v": v }))
}

/// Runs by the hour until `days` have passed since the start.
fn run(rig: &mut Rig, days: Micros, plan: impl Fn(Micros) -> f64, target: impl Fn(Micros) -> f64) {
    while rig.now < START + days * DAY {
        if rig.now % (12 * HOUR) == 0 {
            announce(rig, &plan);
        }
        rig.report("t", target(rig.now), HOUR);
    }
}

/// What was forecast a day ahead for these days, over what came.
fn share(rig: &Rig, days: Range<Micros>, target: impl Fn(Micros) -> f64) -> f64 {
    let is_inside = |made: &&Prediction| days.contains(&day(made.time));
    let made = rig.predictions();
    let both = made
        .iter()
        .filter(is_inside)
        .map(|made| [value(made), target(made.time)]);
    let [said, came] = both.fold([0.0; 2], |sums, both| {
        [sums[0] + both[0], sums[1] + both[1]]
    });
    said / came
}

/// The day of the hour that ends at `time`.
fn day(time: Micros) -> Micros {
    (time - 1 - START).div_euclid(DAY)
}

fn noise(time: Micros) -> f64 {
    Random::new(time as u64).normal()
}

/// Passes through a new random value each midnight.
fn weather(time: Micros) -> f64 {
    let [before, after] = [0, 1].map(|next| noise(time / DAY + next));
    before + (after - before) * (time % DAY) as f64 / DAY as f64
}

#[test]
fn a_first_holiday_is_taken_for_a_sunday_and_spoils_no_later_day() {
    // Good Friday and Easter Monday of 2026.
    let load = |time| match day(time) {
        32 | 35 => 5.0 + 0.5 * noise(time),
        _ => office(time),
    };
    let shares = ["'DE'", "false"].map(|region| {
        let mut rig = Rig::new(&format!("{CURVE}\nholidays = {region}"));
        run(&mut rig, 43, |_| 0.0, load);
        [32, 35, 36, 39, 42].map(|day| share(&rig, day..day + 1, load))
    });
    assert!(
        shares[0].iter().all(|share| (0.9..1.2).contains(share)),
        "{shares:?}"
    );
    assert!(shares[1][0] > 2.0, "{shares:?}");
}

#[test]
fn a_place_that_works_on_holidays_shows_that_once() {
    let mut rig = Rig::new(&format!("{CURVE}\nholidays = 'DE'"));
    run(&mut rig, 61, |_| 0.0, office);
    // The first of May, after the two days of Easter.
    let share = share(&rig, 60..61, office);
    assert!((0.85..1.1).contains(&share), "{share}");
}

#[test]
fn a_first_trip_is_forecast_and_so_is_the_return() {
    let is_away = |time| (20..29).contains(&day(time));
    let load = |time| match is_away(time) {
        true => 0.2,
        false => 0.2 + (daily(time) - 19.0).max(0.0) * (0.2 * noise(time)).exp(),
    };
    let mut rig = Rig::new(&format!("{CURVE}\naway = {AHEAD}"));
    run(&mut rig, 32, |time| is_away(time).into(), load);
    let shares = [20..21, 24..28, 29..31].map(|days| share(&rig, days, load));
    assert!(
        shares[0] < 2.0 && shares[1] < 1.3 && (0.85..1.15).contains(&shares[2]),
        "{shares:?}"
    );
}

#[test]
fn the_first_frost_is_forecast_from_last_winter_also_after_an_edit() {
    let air = |time| {
        weather(time) * 3.0
            + if (60..370).contains(&day(time)) {
                24.0
            } else {
                3.0
            }
    };
    let heat = |time| 0.3 + 0.15 * (15.0 - air(time)).max(0.0) * (1.0 + 0.1 * noise(time));
    let model = format!("topic = 't'\nhorizon = '24h'\nstep = '3h'\ninputs = [{AHEAD}]");
    let mut rig = Rig::new(&model);
    run(&mut rig, 360, air, heat);
    rig.edit(&format!("{model}\nseed = 2"));
    rig.retrain();
    run(&mut rig, 374, air, heat);
    let share = share(&rig, 370..373, heat);
    assert!((0.8..1.15).contains(&share), "{share}");
}

#[test]
fn a_useless_input_costs_next_to_nothing() {
    let errors = [String::new(), format!("inputs = [{AHEAD}]")].map(|inputs| {
        let mut rig = Rig::new(&format!("{CURVE}\n{inputs}"));
        run(&mut rig, 50, weather, office);
        office_error(&rig.predictions()[500..])
    });
    assert!(errors[1] < 1.05 * errors[0], "{errors:?}");
}

fn driven_rig() -> Rig {
    let mut rig = Rig::new(&format!("{CURVE}\ninputs = [{AHEAD}]"));
    run(&mut rig, 30, weather, |time| {
        10.0 + 2.0 * weather(time) + 0.1 * noise(time)
    });
    announce(&mut rig, weather);
    rig.report("t", 10.0 + 2.0 * weather(rig.now), MINUTE);
    rig
}

#[test]
fn a_new_plan_brings_a_new_forecast_at_once_and_the_same_plan_none() {
    let mut rig = driven_rig();
    let (before, scored) = (rig.predictions().pop().unwrap(), rig.status().score);
    rig.now -= MINUTE;
    assert!(announce(&mut rig, weather).is_empty());
    rig.reload();
    let raised = -weather(before.time).signum();
    let revised = announce(&mut rig, |time| weather(time) + raised);
    assert_eq!((revised.len(), revised[0].time), (1, before.time));
    let change = raised * (value(&revised[0]) - value(&before));
    assert!((1.5..2.5).contains(&change), "{change}");
    assert_eq!(rig.status().score, scored);
}

#[test]
fn a_plan_beyond_all_that_was_seen_says_so_and_widens_the_interval() {
    let mut rig = driven_rig();
    let usual = rig.predictions().pop().unwrap();
    let width = |made: &Prediction| numeric(made).bounds.map(|[lower, upper]| upper - lower);
    assert_eq!(usual.extrapolating, Some(false));
    // A sensor that gave the second would be doubted.
    for planned in [5.5, -15.0] {
        let far = announce(&mut rig, |_| planned).remove(0);
        assert_eq!(far.extrapolating, Some(true));
        assert!(
            width(&far) > width(&usual).map(|usual| 3.0 * usual),
            "{far:?} {usual:?}"
        );
    }
    let coded = announce(&mut rig, |_| -999.0).remove(0);
    assert_eq!(coded.extrapolating, Some(false));
}

#[test]
fn curtailed_hours_follow_the_weather_and_their_values_shape_nothing() {
    let is_held = |time: Micros| day(time) % 3 == 0 && (10..15).contains(&(time % DAY / HOUR));
    let free = |time| 10.0 + 2.0 * weather(time) + 0.1 * noise(time);
    let [low, high] = [9.0, 11.0].map(|held| {
        let mut rig = Rig::new(&format!(
            "{CURVE}\ninputs = [{AHEAD}]\nlearn_while = {{ topic = 'free' }}"
        ));
        while rig.now < START + 30 * DAY {
            announce(&mut rig, weather);
            rig.send("free", !is_held(rig.now));
            rig.report(
                "t",
                if is_held(rig.now) {
                    held
                } else {
                    free(rig.now)
                },
                HOUR,
            );
        }
        let made = rig.predictions().into_iter().skip(500);
        Vec::from_iter(
            made.filter(|made| is_held(made.issued))
                .map(|made| value(&made) - free(made.time)),
        )
    });
    assert!(
        low.len() >= 15 && low == high && rms(low.clone()) < 0.4,
        "{low:?} {high:?}"
    );
}

#[test]
fn a_useless_input_that_joins_a_long_history_does_no_harm_in_its_first_week() {
    let (joins, mut ratios) = (START + 90 * DAY, Vec::new());
    for seed in 0..3 {
        let load = |time: Micros| {
            let evening = f64::from((17..22).contains(&((time - 1) % DAY / HOUR)));
            3.0 + evening + 0.3 * noise(time + seed) + 0.3 * noise(day(time) + 1000 * seed)
        };
        let error = |has_input: bool| {
            let mut rig = Rig::new(&format!("{CURVE}\ninputs = [{AHEAD}]"));
            while rig.now < joins + 8 * DAY {
                if has_input && rig.now >= joins && rig.now % (12 * HOUR) == 0 {
                    announce(&mut rig, weather);
                }
                rig.report("t", load(rig.now), HOUR);
            }
            let made = rig.predictions();
            let week = made
                .iter()
                .filter(|made| made.issued > joins && made.issued % HOUR == 0);
            let errors = Vec::from_iter(week.map(|made| (value(made) - load(made.time)).abs()));
            errors.iter().sum::<f64>() / errors.len() as f64
        };
        ratios.push(error(true) / error(false));
    }
    assert!(ratios.iter().all(|ratio| *ratio < 1.02), "{ratios:?}");
}
