//! Forecasts by the clock: steps, gaps, stale sensors, meters and curves.

use crate::engine::rig::*;

const ROOM: &str = "topic = 't'\nhorizon = '30m'";

fn actuals(predictions: &[Prediction]) -> Vec<f64> {
    predictions
        .iter()
        .filter_map(|prediction| numeric(prediction).actual)
        .collect()
}

#[test]
fn a_forecast_starts_at_the_first_reading_as_same_as_now() {
    for model in [ROOM, "topic = 't'\nhorizon = 3"] {
        let mut rig = Rig::new(model);
        rig.wait(17 * SECOND);
        let first = rig.send("t", 21.5).remove(0);
        assert_eq!(
            (value(&first), numeric(&first).bounds, first.reading),
            (21.5, None, 1)
        );
    }
}

#[test]
fn irregular_readings_give_one_forecast_a_step_on_the_clocks_grid() {
    let (mut rig, mut random) = (Rig::new(ROOM), Random::new(1));
    while rig.now < START + 4 * DAY {
        rig.report(
            "t",
            daily(rig.now),
            (20.0 + 200.0 * random.uniform()) as i64 * SECOND,
        );
    }
    let predictions = rig.predictions();
    for (step, prediction) in predictions.iter().enumerate() {
        assert_eq!(prediction.time, START + (30 + 5 * step as i64) * MINUTE);
        assert_eq!(prediction.issued, prediction.time - 30 * MINUTE);
    }
    assert!(predictions.len() >= 4 * 288);
    let score = rig.status().score.unwrap();
    // "Same as now" has 0.28.
    assert!(score.error < 0.08, "{score:?}");
}

#[test]
fn a_sensor_that_reports_once_a_step_gives_its_readings_as_they_are() {
    let (mut rig, mut random) = (Rig::new(ROOM), Random::new(2));
    for phase in [0, 70, 150, 290] {
        rig = Rig::new(ROOM);
        rig.wait(phase * SECOND);
        for i in 0..100 {
            let next =
                START + (phase + 300 * (i + 1)) * SECOND + (4e6 * (random.uniform() - 0.5)) as i64;
            rig.report("t", i * i, next - rig.now);
        }
        assert_eq!(
            actuals(&rig.predictions()),
            (0..100).map(|i| f64::from(i * i)).collect::<Vec<_>>(),
            "{phase}"
        );
    }
    assert!(rig.status().dropped.is_empty());
}

#[test]
fn two_minutes_of_a_kettle_count_for_two_minutes() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '1h'\nstep = '30m'");
    for (watts, minutes) in [(0, 3), (500, 1), (0, 83), (3000, 2), (0, 70)] {
        rig.report("t", watts, minutes * MINUTE);
    }
    assert_eq!(actuals(&rig.predictions())[2..], [0.0, 200.0, 0.0, 0.0]);
}

#[test]
fn a_load_that_comes_at_the_same_time_each_day_is_foreseen() {
    for (hours, standby) in [(1, 0.5), (1, 2.0), (2, 100.0), (4, 0.5), (8, 5.0)] {
        let (mut rig, mut random) = (Rig::new(ROOM), Random::new(hours as u64));
        let load = |time: Micros| {
            if (9..9 + hours).contains(&(time % DAY / HOUR)) {
                2000.0
            } else {
                standby
            }
        };
        while rig.now < START + 16 * DAY {
            rig.report(
                "t",
                load(rig.now) * (1.0 + 0.02 * random.normal()),
                5 * MINUTE,
            );
        }
        let predictions = rig.predictions();
        let error = rms(predictions[10 * 288..]
            .iter()
            .map(|made| value(made) - load(made.time)));
        // "Same as now" has 408.
        assert!(error < 50.0, "{hours} h over {standby}: {error}");
    }
}

#[test]
fn a_dead_sensor_is_stale_and_its_return_brings_forecasts_back() {
    let mut rig = Rig::new(ROOM);
    let live = |rig: &mut Rig, minutes| -> Vec<_> {
        (0..minutes)
            .flat_map(|_| rig.report("t", daily(rig.now), MINUTE))
            .collect()
    };
    live(&mut rig, 3 * 1440);
    assert_eq!(rig.status().state, InstanceState::Predicting);
    assert!(rig.wait(2 * DAY + 7 * HOUR).len() <= 1);
    assert_eq!(
        (rig.status().state, rig.status().stale),
        (InstanceState::Stale, vec!["t".to_owned()])
    );
    assert_eq!(rig.engine.next_tick(), None);
    let (learned, back) = (rig.status().learned, live(&mut rig, 121));
    assert_eq!(rig.status().state, InstanceState::Predicting);
    assert!(
        (24..=25).contains(&back.len()) && rig.status().learned - learned <= 19,
        "{}",
        back.len()
    );
    assert!(daily_error(&back) < 1.0, "{}", daily_error(&back));
    live(&mut rig, 240);
    assert!(daily_error(&live(&mut rig, 600)) < 0.1);
}

#[test]
fn a_device_that_reports_on_change_holds_its_value_for_a_day() {
    let mut rig = Rig::new(ROOM);
    for (i, minutes) in [3, 41, 7, 180, 12, 95, 1].into_iter().enumerate() {
        rig.report("t", 20 + i, minutes * MINUTE);
    }
    assert_eq!(rig.wait(20 * HOUR).len(), 240);
    rig.wait(5 * HOUR);
    assert!(rig.status().state == InstanceState::Stale && rig.wait(HOUR).is_empty());
}

#[test]
fn the_stale_setting_and_a_missing_value_each_end_the_hold() {
    let mut rig = Rig::new(&format!("{ROOM}\nstale = '1h'"));
    assert_eq!(rig.report("t", 20, DAY).len(), 13);
    let mut rig = Rig::new(ROOM);
    rig.report("t", 20, HOUR + MINUTE);
    assert!(rig.report("t", "unavailable", 5 * HOUR).is_empty());
    assert_eq!(rig.status().state, InstanceState::Stale);
    assert_eq!(rig.report("t", 21, HOUR).len(), 12);
}

#[test]
fn a_meter_is_its_rate_across_resets_and_glitches() {
    let (mut rig, mut total) = (Rig::new(&format!("{ROOM}\ncounter = true")), 5000.0);
    for minute in 0..600 {
        total = if minute == 400 { 0.0 } else { total + 0.05 };
        rig.report(
            "t",
            if (200..202).contains(&minute) {
                0.0
            } else {
                total
            },
            MINUTE,
        );
    }
    let rates = actuals(&rig.predictions());
    assert!(
        rates.len() >= 118 && rates.iter().all(|rate| (rate - 3.0).abs() < 1e-6),
        "{rates:?}"
    );
}

#[test]
fn a_meter_that_is_silent_while_it_rests_has_a_rate_of_zero_then() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '1h'\nstep = '30m'\ncounter = true");
    let mut total = 0.0;
    for _ in 0..6 {
        for minute in 0..12 * 60 {
            total += if minute < 12 * 60 - 1 { 0.05 } else { 0.0 };
            rig.report("t", total, MINUTE);
        }
        rig.wait(12 * HOUR);
    }
    let rates = actuals(&rig.predictions());
    let last_day = &rates[rates.len() - 47..];
    assert!(
        last_day[1..23].iter().all(|rate| (rate - 3.0).abs() < 0.01),
        "{last_day:?}"
    );
    assert!(
        last_day[25..].iter().all(|rate| *rate == 0.0),
        "{last_day:?}"
    );
}

#[test]
fn an_hourly_meter_that_rests_spreads_its_increase_over_the_hour() {
    let (mut rig, mut total) = (Rig::new("topic = 't'\nhorizon = '1h'\ncounter = true"), 0.0);
    for _ in 0..6 {
        for _ in 0..10 {
            total += 3.0;
            rig.report("t", total, HOUR);
        }
        rig.wait(14 * HOUR);
    }
    let rates = actuals(&rig.predictions());
    let last_day = &rates[rates.len() - 144..];
    assert!(last_day.iter().all(|rate| *rate < 3.001), "{last_day:?}");
    assert!((last_day.iter().sum::<f64>() / 6.0 - 30.0).abs() < 0.01);
}

#[test]
fn a_brokers_backlog_gives_a_meter_no_false_rate() {
    let mut rig = Rig::new("topic = 't'\nhorizon = 1\ncounter = true");
    for second in 0..100 {
        let wait = match second {
            49 => 12 * SECOND + SECOND * 4 / 5,
            50..61 => second % 2,
            61 => SECOND / 5,
            _ => SECOND,
        };
        rig.report("t", 2 * second, wait);
    }
    let predictions = rig.predictions();
    let rates: Vec<f64> = predictions
        .iter()
        .filter_map(|made| numeric(made).observed)
        .collect();
    assert!(
        rates.len() > 80 && rates.iter().all(|rate| *rate == 7200.0),
        "{rates:?}"
    );
}

#[test]
fn dropouts_do_not_make_a_regular_sensor_one_that_reports_on_change() {
    let (mut rig, mut random) = (Rig::new(ROOM), Random::new(4));
    for _ in 0..3 {
        rig.wait(HOUR);
        (0..100).for_each(|_| _ = rig.report("t", 20.0 + random.normal(), 5 * MINUTE));
    }
    assert!(rig.wait(DAY).len() <= 4 && rig.status().state == InstanceState::Stale);
}

/// The `solar` model's error by day and its least forecast, with or without the weather forecast.
fn solar(inputs: &str) -> (f64, f64) {
    const DAYS: i64 = 30;
    let mut rig = Rig::new(&format!(
        "topic = 'pv/energy'\ncounter = true\nhorizon = '36h'\nstep = '30m'\ncurve = true\n{inputs}"
    ));
    let mut random = Random::new(3);
    let clear: Vec<f64> = (0..DAYS + 4)
        .map(|_| 0.1 + 0.9 * random.uniform())
        .collect();
    let sun = |time: Micros| {
        clear[((time - START) / DAY) as usize]
            * (-(TAU * (time % DAY) as f64 / DAY as f64).cos()).max(0.0)
    };
    let mut energy = 0.0;
    while rig.now < START + DAYS * DAY {
        if rig.now % (6 * HOUR) == 0 {
            let hours = (0..48).map(|hour| rig.now + hour * HOUR);
            let (time, sun): (Vec<_>, Vec<_>) = hours
                .map(|time| (time / SECOND, sun(time) * (1.0 + 0.1 * random.normal())))
                .unzip();
            rig.send("weather", json!({"hourly": {"time": time, "sun": sun}}));
        }
        rig.report("pv/energy", energy, 10 * MINUTE);
        energy += 5.0 * sun(rig.now - 5 * MINUTE) / 6.0;
    }
    let predictions = rig.predictions();
    let curves = |from: usize| {
        predictions[from..]
            .iter()
            .flat_map(|prediction| &numeric(prediction).curve)
    };
    assert!(
        predictions
            .iter()
            .all(|prediction| numeric(prediction).curve.len() == 72)
    );
    let least = curves(0)
        .flat_map(|point| point.bounds.into_iter().flatten().chain([point.value]))
        .fold(0.0, f64::min);
    (
        rms(curves(20 * 48).map(|point| point.value - 5.0 * sun(point.time - 15 * MINUTE))),
        least,
    )
}

#[test]
fn a_weather_forecast_improves_a_solar_curve_which_is_never_negative() {
    let with = solar(
        "inputs = [{ topic = 'weather', field = 'hourly.sun', time = 'hourly.time', ahead = true }]",
    );
    let without = solar("");
    println!(
        "solar: {} kW with the weather forecast, {} without",
        with.0, without.0
    );
    assert!(with.0 < 0.5 * without.0);
    assert_eq!((with.1, without.1), (0.0, 0.0));
}
