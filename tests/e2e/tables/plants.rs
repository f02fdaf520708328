//! A historian's tags with a laboratory's list, shutdowns, and labels that come late.

use super::*;
use crate::support::{Angd, Broker};
use angd_core::time::MINUTE;

const MINUTES: usize = 8000;
const DEAD_TIME: usize = 12;

/// A tag for each minute.
fn tag() -> Vec<f64> {
    let (mut random, mut level) = (Random::new(1), 0.0);
    let next = |_| {
        level = 0.9 * level + random.normal();
        (100.0 * level).round() / 100.0
    };
    (0..MINUTES).map(next).collect()
}

fn at(minute: usize) -> jiff::Timestamp {
    timestamp(START + minute as Micros * MINUTE)
}

/// The label every hour and a half, which follows the tag after a dead time.
fn label(tag: &[f64], minute: usize) -> Option<f64> {
    (minute % 90 == 89).then(|| 50.0 + 2.0 * tag[minute - DEAD_TIME])
}

/// Writes the laboratory's list as a German spreadsheet saves it, newest first. Returns its path.
fn lab(folder: &TempDir, tag: &[f64]) -> String {
    let line = |minute| {
        Some(format!(
            "{};{}\n",
            at(minute).strftime("%d.%m.%Y %H:%M"),
            label(tag, minute)?.to_string().replace('.', ",")
        ))
    };
    let path = folder.path().join("lab.csv");
    fs::write(
        &path,
        "Sampled;Viscosity\n".to_owned() + &(0..MINUTES).rev().filter_map(line).collect::<String>(),
    )
    .unwrap();
    path.display().to_string()
}

fn historian(tag: &[f64], minutes: std::ops::Range<usize>) -> String {
    "Timestamp,flow\n".to_owned()
        + &minutes
            .map(|minute| format!("{},{}\n", at(minute), tag[minute]))
            .collect::<String>()
}

#[test]
fn a_second_row_for_one_time_corrects_the_label() {
    let (tag, folder) = (tag(), TempDir::new().unwrap());
    let [clean, corrected] = [None, Some(4049)].map(|mistyped| {
        let line = |minute| {
            let wrong = mistyped
                .filter(|at| *at == minute)
                .map(|_| format!("{},47\n", at(minute)));
            Some(format!(
                "{}{},{}\n",
                wrong.unwrap_or_default(),
                at(minute),
                label(&tag, minute)?
            ))
        };
        let path = folder.path().join("lab.csv");
        fs::write(
            &path,
            "Timestamp,y\n".to_owned() + &(0..MINUTES).filter_map(line).collect::<String>(),
        )
        .unwrap();
        let options = format!(
            "{} --target y --inputs flow --time Timestamp",
            path.display()
        );
        let out = backtest(historian(&tag, 0..MINUTES), &options).out;
        out.lines()
            .map(|line| line.split(',').step_by(2).take(2).collect())
            .collect::<Vec<String>>()
    });
    assert!(clean.len() > 7000 && clean == corrected);
}

#[test]
fn several_files_give_what_one_table_of_them_all_does() {
    let (tag, folder) = (tag(), TempDir::new().unwrap());
    let line = |minute| {
        format!(
            "{},{},{}\n",
            at(minute),
            tag[minute],
            label(&tag, minute).map_or(String::new(), |y| y.to_string())
        )
    };
    let whole = backtest(
        "Timestamp,flow,Viscosity\n".to_owned() + &(0..MINUTES).map(line).collect::<String>(),
        "--target Viscosity --inputs flow --time Timestamp",
    );
    assert!(
        whole
            .stdout
            .contains("It follows flow after a dead time of 12m, with a lag of 0s, as found."),
        "{}",
        whole.stdout
    );

    // The second export overlaps the first.
    let later = folder.path().join("later.csv");
    fs::write(&later, historian(&tag, 3000..MINUTES)).unwrap();
    let files = format!("{} {}", later.display(), lab(&folder, &tag));
    let options = "--target viscosity --inputs flow --time Timestamp,Sampled --dates day-first";
    assert!(backtest(historian(&tag, 0..4000), &format!("{files} {options}")).out == whole.out);

    for (options, why) in [
        (
            "--target viscosity --inputs flwo --time Timestamp,Sampled",
            "in in.csv, no column \"flwo\" (did you mean \"flow\"?)",
        ),
        (
            "--target viscosity --inputs flow --time Timestamp",
            "lab.csv: no column \"Timestamp\"",
        ),
        ("--target viscosity --inputs flow", "give --time Timestamp"),
        (
            "--target flow --horizon 1 --time Timestamp,Sampled",
            "lab.csv has none of the model's columns",
        ),
        (
            "--target viscosity --inputs flow --time Timestamp,Sampled --where line=1",
            "none of the tables has a column \"line\"",
        ),
    ] {
        let run = attempt(historian(&tag, 0..10), &format!("{files} {options}"));
        assert!(
            run.status != Some(0) && run.stderr.contains(why),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_soft_sensor_is_seeded_from_both_files_with_its_dead_time() {
    let model = "[model.m]\ntopic = 'lab'\ntarget = 'viscosity'\ntime = 't'\ninputs = [{ topic = 'plc', field = 'flow', time = 't' }]";
    let tag = tag();
    let folder = TempDir::new().unwrap();
    let mut angd = Angd::prepare(&Broker::Embedded, model);
    let options = format!(
        "--config {} --seed-state --time Timestamp,Sampled --dates day-first",
        angd.config_file().display()
    );
    backtest(
        historian(&tag, 0..MINUTES),
        &format!("{} {options}", lab(&folder, &tag)),
    );
    angd.resume();
    let client = angd.client(&["angd/m/prediction"]);
    client.publish("plc", format!(r#"{{"t": "{}", "flow": 0}}"#, at(MINUTES)));
    let value = client.next_json()["value"].as_f64().unwrap();
    assert!(
        (value - 50.0 - 2.0 * tag[MINUTES - DEAD_TIME]).abs() < 0.2,
        "{value}"
    );
    assert!(
        angd.get("/api/models")
            .1
            .contains(r#""inputs":["flow on plc"],"dead_time_seconds":720.0"#)
    );
}

#[test]
fn a_late_label_stands_beside_the_estimate_of_its_own_time() {
    let (tag, folder) = (tag(), TempDir::new().unwrap());
    let config = folder.path().join("angd.toml");
    fs::write(
        &config,
        "[model.m]\ntopic = 't'\ntarget = 'y'\ndelay = '2h'\ninputs = ['x']",
    )
    .unwrap();
    let line = |minute: usize| {
        format!(
            "{},{},{}\n",
            at(minute),
            tag[minute],
            minute
                .checked_sub(120)
                .map_or(String::new(), |then| tag[then].to_string())
        )
    };
    let run = backtest(
        "t,x,y\n".to_owned() + &(0..2000).map(line).collect::<String>(),
        &format!("--config {} --time t", config.display()),
    );
    let rows = run.rows();
    for row in &rows[200..rows.len() - 120] {
        assert_eq!(
            row["actual"].parse(),
            Ok(tag[row["row"].parse::<usize>().unwrap() - 1])
        );
    }
    assert!(run.printed()[1] < 0.05, "{}", run.stdout);
}

#[test]
fn rows_of_a_shutdown_are_neither_learned_nor_scored() {
    let line = |(row, x): (usize, &f64)| match row / 100 % 4 {
        3 => format!("{x},0,Cleaning,0\n"),
        _ => format!("{x},{},Run,1\n", 9.0 + x),
    };
    let table =
        "x,y,mode,on\n".to_owned() + &tag().iter().enumerate().map(line).collect::<String>();
    let [by_flag, by_word, always] = [" --learn-while on", " --learn-while mode=run", ""]
        .map(|rule| backtest(&table, &format!("--target y --inputs x{rule}")).printed());
    assert!(
        by_flag == by_word && by_flag[0] == 5800.0 && by_flag[1] < 0.02 && always[1] > 0.5,
        "{by_flag:?} {always:?}"
    );
}
