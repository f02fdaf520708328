//! The total of a portfolio, on a simulated clock.

use std::ops::Range;

use angd_core::config::Settings;
use angd_core::engine::rig::*;

const METERS: &str = "topic = 'meter/+'\ntarget = 'kw'\ntime = 't'\nsum = true\nstep = '1h'";
const FORECAST: &str = "horizon = '6h'";

/// Each peaks at an hour of its own.
fn load(meter: usize, time: Micros) -> f64 {
    let noise = Random::new(time as u64 + meter as u64).normal();
    (1.0 + meter as f64 % 3.0) * (daily(time + (meter % 5) as Micros * HOUR) - 12.0 + 0.1 * noise)
}

fn total(meters: Range<usize>, time: Micros) -> f64 {
    meters.map(|meter| load(meter, time)).sum()
}

fn send(rig: &mut Rig, meter: usize, time: Micros, kw: f64) {
    rig.send(
        &format!("meter/{meter}"),
        json!({ "t": time / SECOND, "kw": kw }),
    );
}

/// With each meter's load times a `factor`.
fn run(rig: &mut Rig, meters: Range<usize>, hours: usize, factor: f64) {
    for _ in 0..hours {
        for meter in meters.clone() {
            send(rig, meter, rig.now, factor * load(meter, rig.now));
        }
        rig.wait(HOUR);
        rig.retrain();
    }
}

/// The totals that were learned, each with its time.
fn learned(rig: &Rig) -> Vec<(Micros, f64)> {
    let made = rig.predictions().into_iter();
    made.filter_map(|one| Some((one.issued, numeric(&one).actual?)))
        .collect()
}

/// The largest share by which these are off the total of some meters.
fn worst(values: impl IntoIterator<Item = (Micros, f64)>, meters: Range<usize>) -> f64 {
    let off = values
        .into_iter()
        .map(|(time, value)| (value / total(meters.clone(), time) - 1.0).abs());
    off.reduce(f64::max).unwrap()
}

#[test]
fn members_are_added_by_their_own_times_in_whatever_order_they_come() {
    let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}"));
    // Each uploads half a day at once, just after the one before.
    for half in 0..8 {
        rig.wait(12 * HOUR - 8 * SECOND / 20);
        for meter in 0..8 {
            for time in (0..12).map(|hour| START + (12 * half + hour) * HOUR) {
                send(&mut rig, meter, time, load(meter, time));
            }
            rig.wait(SECOND / 20);
        }
    }
    rig.wait(MINUTE);
    assert_eq!((learned(&rig).len(), rig.keys()), (96, vec![String::new()]));
    assert!(worst(learned(&rig), 0..8) < 1e-9);
}

#[test]
fn meters_that_count_up_at_their_own_paces_give_the_total_rate() {
    let mut rig = Rig::new(&format!(
        "topic = 'all'\ninstance = 'id'\ntarget = 'wh'\ncounter = true\nscale = 0.001\nsum = true\nstep = '1h'\n{FORECAST}"
    ));
    for minute in 0..3 * 24 * 60 {
        for every in [5, 15, 20, 60]
            .into_iter()
            .filter(|every| (minute + every / 3) % every == 0)
        {
            rig.send(
                "all",
                json!({ "id": every, "wh": 1_000_000 * every + 100 * minute }),
            );
        }
        rig.wait(MINUTE);
    }
    let totals = learned(&rig).split_off(4);
    assert!(
        totals.len() > 60 && totals.iter().all(|(_, kw)| (kw - 24.0).abs() < 1e-6),
        "{totals:?}"
    );
}

#[test]
fn a_silent_member_is_estimated_and_named_until_it_is_back_or_has_left() {
    let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}"));
    run(&mut rig, 0..10, 5 * 24, 1.0);
    run(&mut rig, 2..10, 24, 1.0);
    let sentence = rig.status().portfolio.unwrap().sentence();
    assert_eq!(
        sentence,
        "The total of 10 members, of which 2 are silent and estimated: meter/0, meter/1"
    );
    assert!(learned(&rig).len() == 6 * 24 && worst(learned(&rig), 0..10) < 0.01);

    // The estimate follows what the others do.
    run(&mut rig, 2..10, 2, 1.3);
    let (time, latest) = *learned(&rig).last().unwrap();
    assert!(worst([(time, latest / 1.3)], 0..10) < 0.03);

    run(&mut rig, 1..10, 8 * 24, 1.0);
    assert_eq!(
        rig.status().portfolio.unwrap().sentence(),
        "The total of 9 members"
    );
    let forecasts = rig.predictions().into_iter().rev().take(24);
    assert!(worst(forecasts.map(|one| (one.time, value(&one))), 1..10) < 0.04);
}

#[test]
fn members_that_join_are_forecast_at_once_and_raise_no_alarm_but_a_real_rise_does() {
    let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}\nwatch = true"));
    run(&mut rig, 0..15, 30 * 24, 1.0);
    let before = rig.output.predictions.len();
    run(&mut rig, 0..30, 5 * 24, 1.0);
    // The first step had all that it waited for before the new members came.
    let after = rig.predictions().split_off(before + 1);
    assert!(worst(after.iter().map(|one| (one.time, value(one))), 0..30) < 0.03);
    assert!(after.iter().all(|one| one.anomaly < Some(1.0)));
    assert_eq!(rig.alarm_states(), []);

    let time = rig.now;
    run(&mut rig, 0..30, 3, 2.0);
    let alarm = &rig.alarms()[0];
    let off = |figure: f64| (figure / total(0..30, time) - 1.0).abs();
    assert!(
        off(alarm.observed / 2.0) < 0.2 && off(alarm.expected.unwrap()) < 0.4,
        "{alarm:?}"
    );
}

#[test]
fn a_recording_goes_on_without_a_silent_member_and_without_one_that_is_long_gone() {
    let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}"));
    rig.now += 30 * DAY;
    rig.message(
        "meter/gone",
        json!({ "t": (START - 90 * DAY) / SECOND, "kw": 50 }),
        true,
    );
    // It takes longer than a member's readings are kept, and no time passes meanwhile.
    for hour in 0..400 {
        for meter in usize::from(hour > 100)..10 {
            let time = START + hour as Micros * HOUR;
            send(&mut rig, meter, time, load(meter, time));
        }
        if hour == 0 {
            rig.wait(SECOND);
        }
    }
    assert!(learned(&rig).len() == 400 && worst(learned(&rig).into_iter().take(250), 0..10) < 0.01);
}

#[test]
fn a_restart_within_a_step_changes_no_total() {
    let published = [false, true].map(|restarts| {
        let mut rig = Rig::new(&format!(
            "{METERS}\n{FORECAST}\nwatch = true\nrange = [0, 99]"
        ));
        for hour in 0..90 {
            for meter in usize::from(hour > 50)..5 + usize::from(hour > 30) {
                let time = rig.now;
                send(&mut rig, meter, time, load(meter, time));
                if restarts && meter == hour % 5 {
                    rig.reload();
                }
            }
            rig.wait(HOUR);
            rig.retrain();
        }
        rig.predictions()
    });
    assert!(published[0].len() == 90 && published[0] == published[1]);
}

#[test]
fn an_outage_of_all_is_a_gap_and_one_wrong_clock_or_value_spoils_nothing() {
    let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}"));
    run(&mut rig, 0..10, 5 * 24, 1.0);
    rig.outage(20 * DAY);
    for hour in 0..48 {
        let time = rig.now;
        send(&mut rig, 0, time + 40 * DAY, load(0, time));
        send(
            &mut rig,
            1,
            time,
            if hour == 20 { 1e9 } else { load(1, time) },
        );
        run(&mut rig, 2..10, 1, 1.0);
    }
    let count = learned(&rig).len();
    assert!(
        (7 * 24 - 3..=7 * 24).contains(&count) && worst(learned(&rig), 0..10) < 0.01,
        "{count}"
    );
    assert_eq!(rig.status().portfolio.unwrap().silent, ["meter/0"]);
}

#[test]
fn its_settings_are_checked_and_written_as_they_were_read() {
    let read = |table: &str| Settings::from_toml(&format!("timezone = 'UTC'\n[model.m]\n{table}"));
    for table in [
        format!(
            "{METERS}\n{FORECAST}\ncounter = true\nscale = 2\nwatch = true\ninputs = [{{ topic = 'air' }}]"
        ),
        format!("{METERS}\ninstance = 'id'\nwatch = [{{ field = 'kw', above = 5 }}]"),
    ] {
        let settings = read(&table).unwrap();
        assert_eq!(Settings::from_toml(&settings.to_toml()).unwrap(), settings);
        for model in &settings.models {
            assert_eq!(
                Settings::from_toml(&model.to_toml()).unwrap().models[0].sum,
                model.sum
            );
            assert!(
                model.predictions().starts_with("angd/m/") && !model.predictions().contains('+')
            );
        }
    }
    for (table, why) in [
        (
            "topic = 't'\nhorizon = '1h'\nsum = true".to_owned(),
            "needs devices to add up",
        ),
        (
            "topic = 't/+'\nhorizon = 3\nsum = true".to_owned(),
            "needs a horizon in clock time",
        ),
        (
            format!("{METERS}\n{FORECAST}\ninputs = ['volts']"),
            "without a wildcard",
        ),
        (
            format!("{METERS}\n{FORECAST}\nangle = true"),
            "cannot go with angle",
        ),
    ] {
        let error = read(&table).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn an_edit_of_the_step_keeps_the_members_and_goes_on_estimating_a_silent_one() {
    // A step of two hours has the mean of the readings one and two hours before its end.
    for (step, lag) in [("30m", 0), ("2h", 90 * MINUTE)] {
        let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}"));
        run(&mut rig, 0..4, 72, 1.0);
        run(&mut rig, 1..4, 7, 1.0);
        rig.edit(&format!("{}\n{FORECAST}", METERS.replace("1h", step)));
        rig.output.predictions.clear();
        run(&mut rig, 1..4, 12, 1.0);
        let portfolio = rig.status().portfolio.unwrap();
        assert_eq!((portfolio.members, portfolio.estimated), (4, 1), "{step}");
        let totals = Vec::from_iter(
            learned(&rig)
                .into_iter()
                .map(|(time, total)| (time - lag, total)),
        );
        assert!(
            totals.len() >= 5 && worst(totals.clone(), 0..4) < 0.1,
            "{totals:?}"
        );
    }
}

#[test]
fn an_edit_of_the_scale_raises_no_alarm() {
    let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}\nwatch = true"));
    run(&mut rig, 0..4, 400, 1.0);
    rig.edit(&format!(
        "{METERS}\n{FORECAST}\nwatch = true\nscale = 0.001"
    ));
    run(&mut rig, 0..4, 48, 1.0);
    assert_eq!(rig.alarm_states(), []);
}

#[test]
fn past_predictions_still_fit_the_history_after_members_have_joined() {
    let mut rig = Rig::new(&format!("{METERS}\n{FORECAST}"));
    run(&mut rig, 0..4, 200, 1.0);
    run(&mut rig, 0..6, 48, 1.0);
    let rows = rig.engine.export_predictions("m", "").unwrap();
    for row in &rows[150..190] {
        let [actual, predicted] = [2, 3].map(|column| row[column].parse::<f64>().unwrap());
        assert!((predicted / actual - 1.0).abs() < 0.05, "{row:?}");
    }
}
