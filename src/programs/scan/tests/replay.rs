//! The config for a Statestream, run on some days of a home whose meters send only changes.

use std::collections::HashMap;

use angd_core::engine::rig::*;

use super::super::starter;
use super::homes::{FRONIUS, solcast, stream};

const DAYS: i64 = 4;
const INTERVAL: Micros = 10 * SECOND;
const HOURS: f64 = INTERVAL as f64 / HOUR as f64;
const SERIES: &str = "ha/sensor/solcast_pv_forecast_forecast_tomorrow/detailedForecast";

fn hour(time: Micros) -> f64 {
    time.rem_euclid(DAY) as f64 / HOUR as f64
}

/// In kW, as are all powers here.
fn sun(time: Micros) -> f64 {
    (4.0 * (TAU * (hour(time) - 6.0) / 24.0).sin()).max(0.0)
}

/// With lunch while the sun supplies the house, and dinner while the battery does.
fn house(time: Micros) -> f64 {
    let is_meal = matches!(hour(time) as u8, 12 | 13 | 18 | 19);
    0.4 + 1.5 * f64::from(is_meal)
}

/// Runs the config for `entities`, and gives each curve's prediction from the last evening.
fn replay(entities: &str) -> HashMap<String, Numeric> {
    let mut survey = stream("ha", entities, true);
    let series = |midnight| solcast(midnight, 30 * MINUTE, sun);
    survey.hear(SERIES, series(START + DAY).as_bytes(), None);
    survey.close();
    let mut rig = Rig::with_config(&starter::models(&survey, &Default::default()).0);
    let (mut random, mut stored) = (Random::new(1), 0.0_f64);
    let (mut totals, mut sent) = (HashMap::new(), HashMap::new());
    while rig.now < START + DAYS * DAY - HOUR {
        if rig.now % DAY == 0 {
            rig.send(SERIES, series(rig.now + DAY));
        }
        let solar = sun(rig.now) * (1.0 + 0.02 * random.normal());
        let car = 7.0 * f64::from(matches!(hour(rig.now) as u8, 1 | 2));
        let spare = solar - car - house(rig.now) - 0.02 * random.normal();
        let battery = (0.9 * spare).clamp(-stored / HOURS, (5.0 - stored) / HOURS);
        stored += battery * HOURS;
        let grid = battery - spare;
        let powers = [
            ("grid", grid),
            ("grid_import", grid.max(0.0)),
            ("grid_export", (-grid).max(0.0)),
            ("battery_charge", battery.max(0.0)),
            ("battery_discharge", (-battery).max(0.0)),
            ("photovoltaics", solar),
            ("wallbox", car),
        ];
        for (name, kw) in powers {
            let total = totals.entry(name).or_insert(1000.0);
            *total += kw * HOURS;
            let power = match name {
                "wallbox" => "go_e_wallbox_power".into(),
                _ => format!("solarnet_power_{name}"),
            };
            let watts = (power, ((1000.0 * kw).round() as i64).to_string());
            for (object, state) in [watts, (format!("{name}_energy"), format!("{total:.2}"))] {
                let before = sent.insert(object.clone(), state.clone());
                if before.as_ref() != Some(&state) {
                    rig.message(
                        &format!("ha/sensor/{object}/state"),
                        state,
                        before.is_none(),
                    );
                }
            }
        }
        rig.wait(INTERVAL);
    }
    let mut last = HashMap::new();
    for one in &rig.output.predictions {
        if one.from.model.task.has_curve() && one.prediction.issued >= rig.now - HOUR {
            last.insert(
                one.from.model.name.clone(),
                numeric(&one.prediction).clone(),
            );
        }
    }
    last
}

/// Tomorrow's total over the true one, and the curve's mean error over the true mean.
fn accuracy(forecast: &Numeric, truth: fn(Micros) -> f64) -> (f64, f64) {
    let mean = (0..24).map(|n| truth(n * HOUR + HOUR / 2)).sum::<f64>() / 24.0;
    let errors = forecast
        .curve
        .iter()
        .map(|point| (point.value - truth(point.start + HOUR / 2)).abs());
    let error = errors.sum::<f64>() / forecast.curve.len() as f64;
    (
        forecast.totals.tomorrow.unwrap().value / (24.0 * mean),
        error / mean,
    )
}

#[test]
fn a_sum_of_powers_follows_the_house_while_nothing_is_imported() {
    let curves = replay(FRONIUS);
    let (total, error) = accuracy(&curves["house_load"], house);
    assert!((total - 1.0).abs() < 0.1 && error < 0.2);
    let solar = &curves["solarnet_power_photovoltaics"];
    let (total, error) = accuracy(solar, sun);
    assert!((total - 1.0).abs() < 0.1 && error < 0.1);
    assert!(solar.other[..24].iter().all(Option::is_some));
}

#[test]
fn a_sum_of_totals_gives_the_houses_energy() {
    let meters = "grid_import grid_export battery_charge battery_discharge photovoltaics wallbox";
    let entities = meters
        .split(' ')
        .map(|name| format!("{name}_energy 1000.01 kWh\n"));
    let entities = String::from_iter(entities);
    let curves = replay(&format!("{entities}solarnet_power_grid 3 W"));
    for (name, truth) in [
        ("house_load", house as fn(_) -> _),
        ("photovoltaics_energy", sun),
    ] {
        let (total, error) = accuracy(&curves[name], truth);
        assert!((total - 1.0).abs() < 0.1 && error < 0.2, "{name}");
    }

    // Without a value that never rests, or in steps of 0.1 kWh, the sum would be far too low.
    let has_load = |entities: &str, volts: &[&str]| {
        let mut survey = stream("ha", entities, true);
        for volts in volts {
            survey.hear(
                "ha/sensor/tv_plug_voltage/state",
                volts.as_bytes(),
                Some(1.0),
            );
        }
        survey.close();
        let (text, _) = starter::models(&survey, &Default::default());
        text.contains("house_load")
    };
    let volts = ["231.2", "230.8"];
    assert!(has_load(&entities, &volts) && !has_load(&entities, &[]));
    assert!(!has_load(&entities.replace(".01", ".1"), &volts));
}

#[test]
fn a_water_meter_that_rests_raises_an_alarm_only_for_a_leak() {
    const LEAK_FROM: Micros = START + 21 * DAY;
    let mut survey = stream("ha", "watermeter_total_water_usage 412.118 m³", true);
    survey.close();
    let mut rig = Rig::with_config(&starter::models(&survey, &Default::default()).0);
    let (mut random, mut litres) = (Random::new(2), 412_118);
    while rig.now < LEAK_FROM + DAY {
        let is_drawn = (7.0..23.0).contains(&hour(rig.now)) && random.uniform() < 0.05;
        let used =
            usize::from(is_drawn) * (1 + random.below(10)) + usize::from(rig.now >= LEAK_FROM);
        litres += used;
        if used > 0 {
            let topic = "ha/sensor/watermeter_total_water_usage/state";
            rig.send(topic, litres as f64 / 1000.0);
        }
        rig.wait(MINUTE);
        assert!(
            rig.now > LEAK_FROM || rig.alarms().is_empty(),
            "{:?}",
            rig.alarms()
        );
    }
    assert!(rig.alarms().iter().any(Alarm::is_on));
}
