//! The figures of docs/accuracy.md, on public sensor data at default settings.

use std::sync::Arc;

use angd_core::config::Settings;
use angd_core::engine::{Engine, Event, EventKind, Output};
use angd_core::model::{ANOMALY_THRESHOLD, Answer};
use angd_core::time::{DAY, MINUTE};
use nalgebra::{DMatrix, DVector};

use super::*;

const TURBINE: &str = "NOX,AT,AP,AH,AFDP,GTEP,TIT,TAT,TEY,CDP";

/// The rows in which all these columns have a value.
fn columns(file: &str, names: &str) -> Vec<Vec<f64>> {
    let mut text = String::from_utf8(shared(file)).unwrap();
    if text.contains(';') {
        text = text.replace(',', ".").replace(';', ",");
    }
    let values = |row: Row| {
        let value = |name| number(&row, name).filter(|value| *value != -200.0);
        names.split(',').map(value).collect()
    };
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    rows.map(Result::unwrap).filter_map(values).collect()
}

fn error<'a>(rows: impl Iterator<Item = &'a Row>) -> f64 {
    let error = |row| Some(number(row, "predicted")? - number(row, "actual")?);
    root_mean_square(&rows.filter_map(error).collect::<Vec<_>>())
}

/// Predicts the first column of the last row from the rows before it, on standardised inputs.
fn ridge(rows: &[Vec<f64>]) -> f64 {
    let (past, inputs) = (rows.len() - 1, rows[0].len() - 1);
    let mut x = DMatrix::from_fn(rows.len(), inputs, |row, input| rows[row][1 + input]);
    for mut column in x.column_iter_mut() {
        let (mean, variance) = (column.rows(0, past).mean(), column.rows(0, past).variance());
        column.apply(|value| *value = (*value - mean) / variance.sqrt());
    }
    let known = x.rows(0, past);
    let y = DVector::from_fn(past, |row, _| rows[row][0]);
    let gram = known.tr_mul(&known) + DMatrix::identity(inputs, inputs);
    let weights = gram.lu().solve(&known.tr_mul(&y)).unwrap();
    y.mean() + x.row(past).tr_dot(&weights)
}

#[test]
#[ignore = "needs ../shared"]
fn with_few_labels_it_is_as_good_as_ridge_regression() {
    let air = "CO(GT),PT08.S1(CO),PT08.S2(NMHC),PT08.S3(NOx),PT08.S4(NO2),PT08.S5(O3),T,RH,AH";
    for (file, names) in [
        ("Folds5x2_pp.csv", "EP,AT,V,AP,RH"),
        ("gt_2011.csv", TURBINE),
        ("AirQualityUCI.csv", air),
    ] {
        let rows = &columns(file, names)[..90];
        let line =
            |row: &Vec<f64>| row.iter().map(f64::to_string).collect::<Vec<_>>().join(",") + "\n";
        let table = format!("{names}\n") + &rows.iter().map(line).collect::<String>();
        let (target, inputs) = names.split_once(',').unwrap();
        let predicted = backtest(table, &format!("--target {target} --inputs {inputs}")).rows();
        assert_eq!(
            predicted
                .iter()
                .filter_map(|row| number(row, "predicted"))
                .count(),
            82
        );
        let errors: Vec<f64> = (8..90)
            .map(|row| ridge(&rows[..=row]) - rows[row][0])
            .collect();
        let ratio = error(predicted.iter()) / root_mean_square(&errors);
        println!("{file}: {ratio:.3} of ridge regression's error");
        assert!(ratio <= 1.05);
    }
}

/// Sends the turbine's hours with a topic for each input and the labels `late` hours behind. Then
/// it asks for the first hours again, without labels.
fn turbine_answers(late: usize) -> Vec<f64> {
    const ASKED: usize = 500;
    let (hours, names) = (columns("gt_2011.csv", TURBINE), TURBINE.split(',').skip(1));
    let inputs: Vec<String> = names
        .clone()
        .map(|name| format!("{{ topic = '{name}' }}"))
        .collect();
    let config = format!(
        "[model.nox]\ntopic = 'lab'\ntarget = 'nox'\ntime = 'sampled'\ninputs = [{}]",
        inputs.join(",")
    );
    let mut engine = Engine::new(Arc::new(Settings::from_toml(&config).unwrap()), 1);
    let mut events = Vec::new();
    let mut send = |at: Micros, topic: &str, payload: String| {
        let kind = EventKind::Message {
            topic: topic.to_owned(),
            payload: payload.into(),
            retained: false,
        };
        events.push(Event {
            number: events.len() as u64 + 1,
            at,
            kind,
        });
    };
    let time = |hour: usize| START + hour as i64 * HOUR;
    for (hour, values) in hours.iter().chain(&hours[..ASKED]).enumerate() {
        for (name, value) in names.clone().zip(&values[1..]) {
            send(time(hour), name, value.to_string());
        }
        if let Some(sampled) = hour.checked_sub(late).filter(|hour| *hour < hours.len()) {
            let label =
                serde_json::json!({"nox": hours[sampled][0], "sampled": timestamp(time(sampled))});
            send(time(hour) + MINUTE, "lab", label.to_string());
        }
    }
    let mut output = Output::default();
    engine.apply(&events, &mut output);
    assert_eq!(engine.models(time(0))[0].learned, hours.len() as u64);
    let asked = output
        .predictions
        .iter()
        .filter(|published| published.prediction.time >= time(hours.len() + 2));
    asked
        .map(|published| match &published.prediction.answer {
            Answer::Number(number) => number.value,
            other => panic!("{other:?}"),
        })
        .collect()
}

#[test]
#[ignore = "needs ../shared"]
fn labels_two_hours_late_train_the_same_turbine_model() {
    let prompt = turbine_answers(0);
    assert_eq!(prompt.len(), 498);
    assert_eq!(turbine_answers(2), prompt);
}

#[test]
#[ignore = "needs ../shared"]
fn a_days_curve_is_as_good_at_six_hours_as_the_single_forecast() {
    let options = "--target OT --inputs HUFL,MUFL,LUFL --time date --step 1h --horizon";
    let single = backtest(shared("ETTh1.csv"), &format!("{options} 6h")).rows();
    let curve = backtest(shared("ETTh1.csv"), &format!("{options} 24h --curve")).rows();
    let ratio = error(curve.iter().filter(|row| row["lead"] == "6").skip(200))
        / error(single.iter().skip(200));
    println!("the curve has {ratio:.3} of the single forecast's error");
    assert!(ratio <= 1.03);
}

#[test]
#[ignore = "needs ../shared"]
fn the_anomaly_score_catches_the_machines_sudden_failures() {
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap().as_microsecond();
    // Numenta's labels: each window lasts 47 h 10 min.
    let windows = [
        "2013-12-10T06:25Z",
        "2013-12-15T17:50Z",
        "2014-01-27T14:20Z",
        "2014-02-07T14:55Z",
    ]
    .map(|start| time(start)..=time(start) + 47 * HOUR + 10 * MINUTE);
    let table = shared("machine_temperature_system_failure.csv");
    let rows = backtest(
        table,
        "--target value --time timestamp --horizon 5m --step 5m",
    )
    .rows();
    let alarming = rows
        .iter()
        .filter(|row| number(row, "anomaly") >= Some(ANOMALY_THRESHOLD));
    let alarms: Vec<Micros> = alarming.map(|row| time(&row["time"])).collect();
    let caught = windows
        .iter()
        .filter(|window| alarms.iter().any(|alarm| window.contains(alarm)))
        .count();
    let outside: Vec<Micros> = alarms
        .into_iter()
        .filter(|alarm| !windows.iter().any(|window| window.contains(alarm)))
        .collect();
    let false_alarms = outside.chunk_by(|a, b| b - a <= HOUR).count();
    let weekly = false_alarms as f64 * (7 * DAY) as f64 / (rows.len() as i64 * 5 * MINUTE) as f64;
    println!(
        "{caught} of 4 windows; {weekly:.2} false alarms a week, of {} readings in all",
        outside.len()
    );
    // The score measures surprise against a forecast of one step, so it catches the two failures that have a
    // jump in them, on 16 December and 9 February. The forecast follows a slow slide, which is for a watch to find.
    assert!(caught >= 2 && weekly < 1.0);
}

/// The error of the curves that one home publishes in its first week, where the other nine have had two weeks.
fn first_week(homes: &[Vec<f64>], new: usize, fleet: bool) -> f64 {
    const JOINS: usize = 14 * 24;
    let model = format!(
        "[model.m]\ntopic = '+'\nhorizon = '24h'\ncurve = true\ntimezone = 'UTC'\nfleet = {fleet}"
    );
    let mut engine = Engine::new(Arc::new(Settings::from_toml(&model).unwrap()), 2);
    let hours = (0..JOINS + 7 * 24).flat_map(|hour| (0..10).map(move |home| (hour, home)));
    let sent = hours.filter(|(hour, home)| if *home == new { *hour >= JOINS } else { fleet });
    let event = |(number, (hour, home)): (u64, (usize, usize))| Event {
        number,
        at: START + hour as Micros * HOUR,
        kind: EventKind::Message {
            topic: home.to_string(),
            payload: homes[hour][home].to_string().into(),
            retained: false,
        },
    };
    let (mut output, mut errors) = (Output::default(), Vec::new());
    engine.apply(&(1..).zip(sent).map(event).collect::<Vec<_>>(), &mut output);
    for published in output
        .predictions
        .iter()
        .filter(|published| published.from.key == new.to_string())
    {
        if let Answer::Number(number) = &published.prediction.answer {
            errors.extend(
                number
                    .curve
                    .iter()
                    .map(|slot| slot.value - homes[((slot.time - START) / HOUR) as usize][new]),
            );
        }
    }
    root_mean_square(&errors)
}

#[test]
#[ignore = "needs ../shared"]
fn a_new_homes_first_week_is_better_with_its_fleet() {
    for (kind, most) in [("load", 1.0), ("pv", 0.85)] {
        let homes = columns(
            "homes.csv",
            &(1..=10)
                .map(|home| format!("{kind}{home}"))
                .collect::<Vec<_>>()
                .join(","),
        );
        // Each joins in two seasons, and at another time of day.
        let starts = (0..20).map(|turn| (turn % 10, turn * (17 * 24 + 5)));
        let errors: Vec<_> = starts
            .map(|(new, start)| [true, false].map(|fleet| first_week(&homes[start..], new, fleet)))
            .collect();
        let ratios: Vec<f64> = errors
            .iter()
            .map(|[with, without]| with / without)
            .filter(|ratio| ratio.is_finite())
            .collect();
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let [with, without] =
            [0, 1].map(|side| errors.iter().map(|pair| pair[side]).sum::<f64>() / 20.0);
        println!(
            "{kind}: {with:.3} with its fleet and {without:.3} without; ratio {mean:.3}, each {ratios:.2?}"
        );
        assert!(ratios.len() >= 18 && mean < most);
    }
}
