//! A backtest is the daemon's own work, and can be handed to it.

use serde_json::Value;

use super::*;
use crate::support::{Angd, Broker};

const MODEL: &str =
    "timezone = 'UTC'\n[model.house]\ntopic = 'farm/+'\ntarget = 'heat'\ntime = 'time'\n";

/// The daemon's predictions for these hours, after the first `silent` of them.
fn through_the_daemon(angd: &Angd, hours: &[Hour], silent: usize) -> Vec<Value> {
    let client = angd.client(&["angd/house/north/prediction"]);
    for hour in hours {
        let (time, sun, heat) = (timestamp(hour.time), hour.sun, hour.heat);
        let reading = serde_json::json!({ "time": time, "sun": sun, "heat": heat });
        client.publish("farm/north", reading.to_string());
    }
    (silent..hours.len()).map(|_| client.next_json()).collect()
}

fn assert_identical(published: &[Value], written: &[Row]) {
    assert_eq!(published.len(), written.len());
    for (published, written) in published.iter().zip(written) {
        assert_eq!(published["time"], written["time"]);
        for (field, column) in [
            ("value", "predicted"),
            ("lower", "lower"),
            ("upper", "upper"),
        ] {
            assert_eq!(
                published[field].as_f64(),
                number(written, column),
                "{published}"
            );
        }
    }
}

#[test]
fn backtest_and_the_daemon_give_identical_predictions() {
    let hours = greenhouse(300, 1);
    for (settings, options) in [("", ""), ("horizon = '6h'", " --horizon 6h")] {
        let options = format!("--target heat --inputs sun --time time{options}");
        let written = backtest(table(&hours), &options).rows();
        assert!(written.len() > 280);
        let angd = Angd::start(
            &Broker::Embedded,
            &format!("{MODEL}inputs = ['sun']\n{settings}"),
        );
        let published = through_the_daemon(&angd, &hours, hours.len() - written.len());
        assert_identical(&published, &written);
    }
}

#[test]
fn a_seeded_daemon_goes_on_where_the_table_ended() {
    let hours = greenhouse(350, 2);
    let mut angd = Angd::prepare(
        &Broker::Embedded,
        &format!("{MODEL}inputs = ['sun']\nhorizon = '6h'"),
    );
    let from_config = format!("--config {}", angd.config_file().display());
    let seeding = format!("{from_config} --seed-state --instance north");
    let refused = |table: &str, options: &str, why: &str| {
        let run = attempt(table, options);
        assert!(
            run.status != Some(0) && run.stderr.contains(why),
            "{}",
            run.stderr
        );
    };
    let history = table(&hours[..300]);
    refused(
        &history,
        &format!("{from_config} --seed-state"),
        "--instance",
    );
    refused(
        &history.replace("sun", "light"),
        &from_config,
        "no column \"sun\"",
    );
    backtest(
        history.replace("sun", "light"),
        &format!("{seeding} --inputs light"),
    );
    refused(&history, &seeding, "--replace");

    angd.resume();
    refused(&history, &seeding, "--replace");
    let published = through_the_daemon(&angd, &hours[300..], 0);
    let unbroken = backtest(table(&hours), &from_config).rows();
    assert_identical(&published, &unbroken[300..]);

    angd.kill();
    backtest(table(&hours[..340]), &format!("{seeding} --replace"));
    angd.resume();
    assert_identical(
        &through_the_daemon(&angd, &hours[340..], 0),
        &unbroken[340..],
    );
}

#[test]
fn a_long_table_seeds_a_forecast_that_is_as_good_as_one_that_predicted_every_step() {
    const SEEDED: usize = 7000;
    let hours = greenhouse(SEEDED as i64 + 300, 3);
    let mut angd = Angd::prepare(
        &Broker::Embedded,
        &format!("{MODEL}horizon = '12h'\nstep = '1h'"),
    );
    let blank = |hour: i64| format!("{},1,\n", timestamp(hours[SEEDED].time + hour * HOUR));
    let file = angd.folder.path().join("history.csv");
    fs::write(&file, table(&hours[..SEEDED])).unwrap();
    let seed = |angd: &Angd| {
        let mut command = angd.command("backtest");
        let options = ["--seed-state", "--replace", "--instance", "north"];
        let output = command.arg(&file).args(options).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let scored = format!(
        "only the rows after {} are scored",
        timestamp(hours[SEEDED - 673].time)
    );
    let report = seed(&angd);
    assert!(
        report.contains(&scored) && report.contains("\n672 predictions"),
        "{report}"
    );

    angd.resume();
    let published = through_the_daemon(&angd, &hours[SEEDED..], 0);
    let from_config = format!("--config {}", angd.config_file().display());
    let unbroken = backtest(table(&hours), &from_config).rows();
    let (mut errors, mut widths) = ([0.0; 2], [0.0; 2]);
    for (seeded, row) in published
        .iter()
        .zip(&unbroken[unbroken.len() - published.len()..])
    {
        assert_eq!(seeded["time"], row["time"]);
        let seeded = ["value", "lower", "upper"].map(|field| seeded[field].as_f64().unwrap());
        let whole = ["predicted", "lower", "upper"].map(|column| number(row, column).unwrap());
        for (which, [value, lower, upper]) in [seeded, whole].into_iter().enumerate() {
            errors[which] += number(row, "actual").map_or(0.0, |actual| (value - actual).abs());
            widths[which] += upper - lower;
        }
    }
    assert!(errors[0] < 1.02 * errors[1], "{errors:?}");
    assert!((widths[0] / widths[1] - 1.0).abs() < 0.05, "{widths:?}");

    // The target's column ends long before the table does.
    fs::write(
        &file,
        table(&hours[..SEEDED]) + &(0..6000).map(blank).collect::<String>(),
    )
    .unwrap();
    assert!(seed(&angd).contains(&scored));
}
