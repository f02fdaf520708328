//! `--other-forecast` and `--json`, and what a daemon that was seeded says of its past.

use serde_json::Value;

use super::*;
use crate::daemon::commands::command;
use crate::support::{Angd, Broker};

const CURVE: &str = "--target heat --time time --horizon 48h --step 1h --curve";

/// With a column `service` that knows the sun, and is two degrees too warm. Its times are later by `shift`.
fn with_service(days: i64, shift: Micros) -> String {
    let line = |hour: Hour| {
        let service = hour.heat + 2.0 + 0.1 * Random::new(hour.time as u64).normal();
        format!("{},{service},{}\n", timestamp(hour.time + shift), hour.heat)
    };
    let hours = greenhouse(24 * days, 1).into_iter();
    "time,service,heat\n".to_owned() + &hours.map(line).collect::<String>()
}

fn report(table: &str, options: &str) -> (Value, Run) {
    let run = backtest(table, &format!("{options} --json"));
    (serde_json::from_str(&run.stdout).unwrap(), run)
}

#[test]
fn a_curve_is_scored_as_a_whole_and_by_tomorrows_total_against_the_other_forecast() {
    let (table, options) = (
        with_service(30, 0),
        format!("{CURVE} --other-forecast service"),
    );
    let (json, run) = report(&table, &options);
    let (score, scores) = (&json["score"], json["scores"].as_array().unwrap());
    assert!(score["scope"] == "whole_curve" && score["guess"] == "other_forecast");
    assert_eq!(
        scores.iter().filter(|one| one["scope"] == "lead").count(),
        48
    );

    let is_warm = |row: &&Row| {
        let time = row["time"]
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_microsecond();
        (time - START) / HOUR - number(row, "lead").unwrap() as i64 >= 200
    };
    let error = |row: &Row| Some(number(row, "predicted")? - number(row, "actual")?);
    let errors = Vec::from_iter(run.rows().iter().filter(is_warm).filter_map(error));
    let figure = |line: &Value, name: &str| line[name].as_f64().unwrap();
    assert_eq!(score["scored"], errors.len());
    assert!((figure(score, "error") / root_mean_square(&errors) - 1.0).abs() < 1e-6);
    assert!((figure(score, "baseline") - 2.0).abs() < 0.02 && figure(score, "error") < 1.0);
    let total = &scores[scores.len() - 1];
    assert!(total["label"] == "tomorrow's total" && (figure(total, "baseline") - 48.0).abs() < 0.5);

    let text = backtest(&table, &options).stdout;
    let verdict = format!("{}.\n", score["verdict"].as_str().unwrap());
    assert!(
        text.contains("\"service\"") && text.ends_with(&verdict),
        "{text}"
    );
    for (column, why) in [("heat", "give the answer away"), ("servise", "servise")] {
        let refused = attempt(&table, &format!("{CURVE} --other-forecast {column}"));
        assert!(
            refused.status != Some(0) && refused.stderr.contains(why),
            "{}",
            refused.stderr
        );
    }
}

#[test]
fn every_kind_of_report_comes_as_json() {
    let mut hours = greenhouse(900, 2);
    hours[700..].iter_mut().for_each(|hour| hour.heat += 30.0);
    let table = table(&hours);
    let options = "--target heat --inputs sun --time time";
    let (estimate, _) = report(&table, options);
    assert_eq!(
        estimate["score"]["scored"],
        backtest(&table, options).printed()[0] as u64
    );
    assert!(estimate["rows"] == 900 && estimate["from"] == "2024-03-01T00:00:00Z");

    let (watch, _) = report(&table, "--watch heat --time time");
    assert_eq!(watch["alarms"][0]["field"], "heat", "{watch}");
    let (forecast, _) = report(
        &table,
        "--target heat --time time --horizon 6h --threshold above=27",
    );
    assert_eq!(forecast["crossings"].as_array().unwrap().len(), 4);

    let rows = (0..400).map(|row| format!("{},{}\n", ["a", "b"][row % 2], row % 7));
    let fleet = format!("id,v\n{}a,oops\n", rows.collect::<String>());
    let (fleet, _) = report(&fleet, "--target v --horizon 1 --by id");
    assert!(fleet["instances"][1]["instance"] == "b" && fleet["instances"][1]["rows"] == 200);
    assert!(
        fleet["warnings"][0].as_str().unwrap().contains("oops"),
        "{fleet}"
    );
}

#[test]
fn a_daemon_shows_its_past_forecasts_beside_the_other_and_heads_a_curve_with_its_total() {
    let model = "[model.m]\ntopic = 'house'\ntime = 't'\ntarget = 'heat'\nunit = 'kW'\nhorizon = '48h'\nstep = '1h'\n\
        curve = true\nother_forecast = { topic = 'service', field = 'service', time = 't' }\n\
        [model.w]\ntopic = 'cold'\nwatch = true\n";
    let mut angd = Angd::start(&Broker::Embedded, model);
    let config = angd.config_file();
    let options = format!(
        "--config {} --model m --time time --seed-state",
        config.display()
    );
    // A stale curve has no headline, so the table ends in this hour.
    let hour = jiff::Timestamp::now().as_microsecond() / HOUR * HOUR;
    backtest(
        with_service(40, hour - (START + (40 * 24 - 1) * HOUR)),
        &options,
    );
    angd.kill();
    angd.resume();

    let (_, body) = angd.get("/api/instance?model=m&span=month");
    let json: Value = serde_json::from_str(&body).unwrap();
    let instance = &json["models"][0]["instances"][0];
    let headline = instance["headline"].as_str().unwrap();
    assert!(
        headline.starts_with("tomorrow ") && headline.ends_with(" kWh"),
        "{headline}"
    );
    assert_eq!(instance["score"]["guess"], "other_forecast");
    assert!(instance["other_forecast"]["share"].as_f64().unwrap() < 0.9);
    let past = json["detail"]["past"].as_array().unwrap();
    assert!(past.len() >= 360);
    for point in past {
        let bias = point["other"].as_f64().unwrap() - point["observed"].as_f64().unwrap();
        assert!(
            (bias - 2.0).abs() < 0.5 && point["ahead_seconds"] == 48.0 * 3600.0,
            "{point}"
        );
        assert!(
            point["predicted"].is_f64() && point["day_before"].is_f64(),
            "{point}"
        );
    }

    let exported = command(&angd, "export", &["m", "--predictions"]).unwrap();
    assert!(exported.starts_with("time,hours_ahead,actual,predicted,lower,upper,other_forecast\n"));
    assert_eq!(exported.lines().count(), 1 + 2 * 40 * 24);
    let refused = command(&angd, "export", &["w", "--predictions"]).unwrap_err();
    assert!(refused.contains("predicts no number"), "{refused}");
    angd.stop();
    assert_eq!(
        command(&angd, "export", &["m", "--predictions"]).unwrap(),
        exported
    );
}
