//! Fault codes, rare loads and fires.

use proptest::prelude::*;

use super::each;
use crate::engine::rig::*;

const ROOM: &str = "topic = 't'\nhorizon = '30m'";
const ESTIMATE: &str = "topic = 't'\ntarget = 'y'\ninputs = ['a']";
const STEP: Micros = 5 * MINUTE;

/// Every five minutes, with a slow wander.
fn room(days: usize, seed: u64) -> Vec<f64> {
    let (mut random, mut wander) = (Random::new(seed), 0.0);
    let reading = |step: usize| {
        wander = 0.98 * wander + 0.05 * random.normal();
        (100.0 * (daily(step as i64 * STEP) + wander)).round() / 100.0
    };
    (0..days * 288).map(reading).collect()
}

#[test]
fn a_fault_code_that_keeps_coming_is_named_and_never_forecast() {
    let (clean, mut random) = (room(30, 1), Random::new(1));
    let error = |made: &[Prediction]| {
        let pairs = made.iter().zip(&clean[6..]);
        rms(pairs.map(|(made, y)| value(made) - y))
    };
    let twin = error(&Rig::new(ROOM).series(clean.clone(), STEP));
    for code in [65535.0, 3276.7, -999.0, -127.0, 85.0, 0.0] {
        let (mut rig, mut values) = (Rig::new(ROOM), clean.clone());
        for _ in 0..15 {
            values[864 + random.below(7700)..][..[1, 1, 2, 5][random.below(4)]].fill(code);
        }
        let made = rig.series(values, STEP);
        assert_eq!(made.len(), clean.len(), "{code}");
        assert!(error(&made) < 1.15 * twin, "{code}");
        assert_eq!(rig.status().fault_codes, [format!("{code:?} from t")]);
    }
}

#[test]
fn a_sensor_that_sends_only_its_fault_code_is_not_stale_and_gets_no_confident_forecast() {
    let mut rig = Rig::new(ROOM);
    rig.series(room(3, 1), STEP);
    let made = rig.series([-127.0; 300], STEP);
    assert_eq!(made.len(), 300);
    assert_eq!(each(&made, |made| made.observed), [-127.0; 300]);
    assert!(made.iter().all(|made| (value(made) - 20.0).abs() < 8.0));
    assert!(made[7..].iter().all(|made| numeric(made).bounds.is_none()));
    assert_eq!(rig.status().state, InstanceState::Predicting);
    assert!(rig.status().not_learning.unwrap().contains("fault code"));
}

#[test]
fn an_estimate_goes_on_while_its_input_sends_a_fault_code() {
    let mut rig = Rig::new(ESTIMATE);
    let mut random = Random::new(1);
    for i in 0..900 {
        let a = 20.0 + random.normal();
        let faulty = i > 300 && i % 200 < 90;
        let (sent, leeway) = if faulty { (65535.0, 12.0) } else { (a, 1.0) };
        let made = rig.report("t", json!({"y": 2.0 * a, "a": sent}), MINUTE);
        assert!(i < 300 || (value(&made[0]) - 2.0 * a).abs() < leeway, "{i}");
    }
    assert_eq!(rig.status().state, InstanceState::Predicting);
    assert_eq!(rig.status().fault_codes, ["65535.0 from a on t"]);
}

#[test]
fn a_fault_code_in_a_weather_forecast_is_named() {
    let mut rig = Rig::new(&format!(
        "{ROOM}\ninputs = [{{ topic = 'w', field = 'air', time = 'at', ahead = true }}]"
    ));
    let times: Vec<Micros> = (0..100).map(|hour| START + hour * HOUR).collect();
    let mut air: Vec<f64> = times.iter().copied().map(daily).collect();
    (air[29], air[59], air[89]) = (-999.0, -999.0, -999.0);
    rig.send("w", json!({"air": air, "at": times}));
    assert_eq!(rig.status().fault_codes, ["-999.0 from air on w"]);
}

#[test]
fn a_wild_first_input_is_outgrown() {
    let mut rig = Rig::new(ESTIMATE);
    let mut random = Random::new(1);
    for i in 0..200 {
        let a = 20.0 + random.normal();
        let sent = if i == 0 { 65535.0 } else { a };
        let made = rig.report("t", json!({"y": 2.0 * a, "a": sent}), MINUTE);
        assert!(i < 60 || (value(&made[0]) - 2.0 * a).abs() < 0.5, "{i}");
    }
}

#[test]
fn a_kettle_is_real_in_any_unit() {
    let seen = [1.0, 1000.0].map(|unit| {
        let mut random = Random::new(2);
        let watts = (0..14 * 8640).map(
            |i| if i % 8640 / 12 == 300 { 2000.0 } else { 2.0 } * (1.0 + 0.02 * random.normal()),
        );
        let made = Rig::new(ROOM).series(watts.map(|watts| watts / unit), 10 * SECOND);
        made.iter()
            .filter(|made| numeric(made).actual > Some(300.0 / unit))
            .count()
    });
    assert_eq!(seen, [14, 14]);
}

#[test]
fn a_rare_load_gets_every_forecast_and_is_seen_whole_from_its_second_run() {
    let mut random = Random::new(3);
    let on = |i: usize| (7 * 288..7 * 288 + 20).contains(&(i % (15 * 288)));
    let watts = (0..53 * 288).map(|i| {
        if on(i) {
            3000.0 + 30.0 * random.normal()
        } else {
            1.0 + random.uniform()
        }
    });
    let made = Rig::new(ROOM).series(watts.map(|watts| (10.0 * watts).round() / 10.0), STEP);
    let seen = each(&made, |made| made.actual.filter(|watts| *watts > 2000.0));
    assert_eq!((made.len(), seen.len()), (53 * 288, 78));
    let lowers = each(&made, |made| Some(made.bounds?[0]));
    let least = lowers.into_iter().fold(0.0, f64::min);
    assert_eq!(least, 0.0);
}

#[test]
fn a_heater_that_reports_its_rating_for_an_hour_a_day_is_forecast() {
    for rating in [3000.0, 850.0] {
        let mut random = Random::new(8);
        let watts = (0..12 * 144).map(|slot| match slot % 144 / 6 {
            13 => rating,
            _ => (20 + random.below(21)) as f64 / 10.0,
        });
        let mut rig = Rig::new("topic = 't'\nhorizon = '24h'\nstep = '1h'");
        let made = rig.series(watts, 10 * MINUTE);
        let top = made.iter().rev().take(24).map(value).fold(0.0, f64::max);
        assert!(top > rating * 2.0 / 3.0, "{top}");
        assert!(rig.status().fault_codes.is_empty());
    }
}

#[test]
fn an_overheat_is_published() {
    let (mut rig, mut random) = (Rig::new(ROOM), Random::new(4));
    rig.series(room(3, 4), STEP);
    let made = rig.series((0..15).map(|_| 600.0 + random.normal()), STEP);
    assert!(made.len() == 15 && made.iter().all(|made| numeric(made).observed > Some(500.0)));
    assert_eq!(rig.status().state, InstanceState::Predicting);
}

#[test]
fn a_forecast_can_go_below_zero_before_the_first_frost() {
    let mut random = Random::new(5);
    let air = |hour: i32| {
        14.0 - 0.28 * f64::from(hour) / 24.0
            + 4.0 * (TAU * f64::from(hour) / 24.0).sin()
            + 0.1 * random.normal()
    };
    let values: Vec<f64> = (0..45 * 24).map(air).collect();
    let frost = values.iter().position(|value| *value < 0.0).unwrap();
    let made = Rig::new("topic = 't'\nhorizon = '6h'").series(values, HOUR);
    assert!(numeric(&made[frost - 6]).bounds.unwrap()[0] < 0.0);
}

#[test]
fn a_load_that_is_never_quite_zero_is_not_forecast_below_it() {
    let mut random = Random::new(6);
    let spiky: Vec<f64> = (0..2000)
        .map(|_| 0.2 * (1.2 * random.normal()).exp())
        .collect();
    let smooth = (0..2000).map(|hour| {
        (1.0 + 0.93 * (TAU * f64::from(hour) / 24.0).sin()) * (1.0 + 0.1 * random.normal())
    });
    for (values, from) in [(spiky, 0), (smooth.collect(), 12 * 24)] {
        let made = Rig::new("topic = 't'\nhorizon = '6h'").series(values, HOUR);
        let bounds = each(&made[from..], |made| made.bounds);
        assert!(bounds.iter().all(|[lower, _]| *lower >= 0.0));
    }
}

#[test]
fn a_flat_signal_is_not_unusual_after_two_blips() {
    let values = (0..1500).map(|i| if i == 600 || i == 900 { 21.6 } else { 21.5 });
    let made = Rig::new("topic = 't'\nhorizon = '1m'").series(values, 10 * SECOND);
    let unusual = made
        .iter()
        .filter(|made| made.anomaly >= Some(0.99) && numeric(made).actual == Some(21.5));
    assert_eq!(unusual.count(), 0);
}

#[test]
fn an_input_that_rests_at_a_value_which_f32_rounds_starts_no_more_passes() {
    let passes = [21.3, 21.5].map(|rest| {
        let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['a', 's']\nwindow = 500");
        let mut random = Random::new(7);
        for i in 0..3000 {
            let a = random.normal();
            let s = if i < 100 { 20.0 } else { rest };
            rig.report("t", json!({"y": a.sin(), "a": a, "s": s}), SECOND);
        }
        rig.status().pass
    });
    assert_eq!(passes[0], passes[1]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_change_of_unit_changes_the_predictions_only_by_its_factor(
        seed: u64,
        power in -9.0..9.0f64,
        input_power in -9.0..9.0f64,
        kind in prop::sample::select(vec!["", "horizon = 2", "horizon = '30m'\ncurve = true", "horizon = '30m'\ncounter = true"]),
    ) {
        let run = |unit: f64, input_unit: f64| {
            let mut rig = Rig::new(&format!("topic = 't'\ntarget = 'y'\ninputs = ['a']\n{kind}"));
            let (mut random, mut total) = (Random::new(seed), 500.0);
            for (i, level) in room(2, seed).into_iter().enumerate() {
                let a = random.normal();
                let load = if i > 200 && i % 150 < 5 { 2000.0 + 50.0 * a } else { level + a };
                total += load / 12.0;
                let y = if random.below(100) == 0 { 65535.0 } else if kind.contains("counter") { total } else { load };
                rig.report("t", json!({"y": y * unit, "a": (5.0 + a) * input_unit}), STEP);
            }
            let numbers = |made: &Prediction| {
                let (Numeric { value, bounds, observed, .. }, none) = (numeric(made), f64::MIN_POSITIVE);
                let [lower, upper] = bounds.unwrap_or([none; 2]);
                [*value, lower, upper, observed.unwrap_or(none)].map(|number| number / unit)
            };
            rig.predictions().iter().flat_map(numbers).collect::<Vec<_>>()
        };
        let (plain, scaled) = (run(1.0, 1.0), run(10f64.powf(power), 10f64.powf(input_power)));
        prop_assert_eq!(plain.len(), scaled.len());
        // The window rounds to seven digits, and learning carries that on.
        for (plain, scaled) in plain.iter().zip(&scaled) {
            prop_assert!((plain - scaled).abs() <= 1e-3 * plain.abs().max(20.0), "{plain} and {scaled}");
        }
    }
}
