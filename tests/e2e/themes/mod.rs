//! Text models in the daemon and in `backtest`.
#![cfg(feature = "broker")]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Angd, Broker, TestClient};

const CONFIG: &str = r#"
[model.events]
topic = "plant/+/log"
text = "message"
themes = 4

[model.console]
topic = "console"
text = ""
themes = 4
"#;
const ANSWERS: [&str; 2] = ["angd/events/+/prediction", "angd/console/prediction"];
const NEW_KIND: &str = "Smoke detected near furnace";

/// Three kinds of line in turn, each with something in it that never repeats.
fn line(number: usize) -> String {
    match number % 3 {
        0 => format!("Pump pressure {number} kPa"),
        1 => format!("Door opened by badge {:08x}", number * 7919),
        _ => format!("Tür zu: 10.0.{}.{}", number / 256, number % 256),
    }
}

/// Sends the lines as a device's log, and returns the answers.
fn log(client: &TestClient, device: &str, lines: impl Iterator<Item = String>) -> Vec<Value> {
    let answer = |line| {
        client.publish(
            &format!("plant/{device}/log"),
            json!({ "message": line }).to_string(),
        );
        let message = client.next();
        assert_eq!(message.topic, format!("angd/events/{device}/prediction"));
        serde_json::from_slice(&message.payload).unwrap()
    };
    lines.map(answer).collect()
}

/// All of an answer but its times.
fn substance(answers: &[Value]) -> Vec<[&Value; 5]> {
    let fields = ["themes", "theme", "words", "anomaly", "reading"];
    answers
        .iter()
        .map(|answer| fields.map(|field| &answer[field]))
        .collect()
}

#[test]
fn each_device_gets_themes_of_its_own_and_a_new_kind_of_line_stands_out() {
    let angd = Angd::start(&Broker::Embedded, CONFIG);
    let client = angd.client(&ANSWERS);
    let answers = log(&client, "a", (0..300).map(line));
    assert!(answers[0]["anomaly"].is_null() && answers[299]["reading"] == 300);
    let expected = ["kpa pressure pump", "badge by door opened", "tür zu"];
    for (answer, expected) in answers[297..].iter().zip(expected) {
        let weights: Vec<f64> = serde_json::from_value(answer["themes"].clone()).unwrap();
        assert!(weights.len() == 4 && (weights.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        assert!(weights[answer["theme"].as_u64().unwrap() as usize] > 0.9);
        let mut words: Vec<String> = serde_json::from_value(answer["words"].clone()).unwrap();
        words.sort();
        assert_eq!(words.join(" "), expected);
        assert!(answer["anomaly"].as_f64().unwrap() < 0.5 && answer.get("value").is_none());
    }

    let [old, fresh] = ["a", "b"].map(|d| log(&client, d, [NEW_KIND.into()].into_iter()).remove(0));
    assert!(old["anomaly"].as_f64().unwrap() >= 0.99);
    assert!(fresh["anomaly"].is_null() && fresh["reading"] == 1);
    assert!(angd.get("/api/models").1.contains("\"themes\""));
    assert!(angd.get("/metrics").1.contains("model=\"events\""));
}

#[test]
fn empty_text_takes_the_whole_payload() {
    let angd = Angd::start(&Broker::Embedded, CONFIG);
    let client = angd.client(&ANSWERS);
    let answers = (0..33).map(|_| {
        client.publish("console", "[12.5] REBOOTING");
        client.next_json()
    });
    assert_eq!(
        answers.collect::<Vec<_>>()[32]["words"],
        json!(["rebooting"])
    );
}

#[test]
fn no_way_out_shows_a_secret() {
    let mut angd = Angd::start(
        &Broker::Embedded,
        &CONFIG.replace("text = \"message\"", "text = \"message\"\ntime = \"at\""),
    );
    let lines = (0..300).map(|number| match number % 4 {
        _ if number == 250 => "Unknown person tulip turned away".to_owned(),
        0 => "Login with password=tulip".to_owned(),
        _ => line(number),
    });
    let lines: Vec<String> = lines.collect();
    let client = angd.client(&ANSWERS);
    let mut shown = String::new();
    for line in &lines {
        client.publish(
            "plant/a/log",
            json!({ "message": line, "at": line }).to_string(),
        );
        shown += &client.next_json().to_string();
    }
    angd.wait_for_log("is not a time");
    shown.extend([
        angd.get("/api/models").1,
        angd.get("/metrics").1,
        angd.log(),
    ]);

    let [table, out] = ["log.csv", "out.csv"].map(|name| angd.folder.path().join(name));
    let mut rows: Vec<String> = lines
        .iter()
        .map(|line| format!("2026-03-01,{line}\n"))
        .collect();
    rows.insert(200, "tulip,\n".into());
    fs::write(&table, format!("time,line\n{}", rows.concat())).unwrap();
    let output = Command::new(crate::support::binary("angd"))
        .arg("backtest")
        .arg(&table)
        .args(["--text", "line", "--time", "time", "--out"])
        .arg(&out)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    shown.extend([format!("{output:?}"), fs::read_to_string(out).unwrap()]);
    assert!(shown.contains("password") && shown.contains("skipped 1 row"));
    assert!(!shown.contains("tulip"));
}

#[test]
fn a_stop_and_a_crash_change_no_answer() {
    let mut angd = Angd::start(&Broker::Embedded, CONFIG);
    let unbroken = log(&angd.client(&ANSWERS), "a", (0..200).map(line));
    let mut broken = log(&angd.client(&ANSWERS), "b", (0..75).map(line));
    angd.stop();
    angd.resume();
    broken.extend(log(&angd.client(&ANSWERS), "b", (75..140).map(line)));
    angd.kill();
    angd.resume();
    broken.extend(log(&angd.client(&ANSWERS), "b", (140..200).map(line)));
    assert_eq!(substance(&broken), substance(&unbroken));
}

#[test]
fn backtest_gives_the_daemons_themes_and_anomalies() {
    let lines: Vec<String> = (0..200).map(line).chain([NEW_KIND.into()]).collect();
    let angd = Angd::start(&Broker::Embedded, CONFIG);
    let answers = log(&angd.client(&ANSWERS), "a", lines.iter().cloned());

    let [table, out] = ["log.csv", "out.csv"].map(|name| angd.folder.path().join(name));
    let rows: String = lines.iter().map(|line| format!("info,{line}\n")).collect();
    fs::write(&table, format!("level,line\n{rows}")).unwrap();
    let output = Command::new(crate::support::binary("angd"))
        .arg("backtest")
        .arg(&table)
        .args(["--text", "line", "--themes", "4", "--out"])
        .arg(&out)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Row {
        #[serde(alias = "reading")]
        row: usize,
        theme: usize,
        anomaly: Option<f64>,
    }
    let mut written = csv::Reader::from_path(out).unwrap();
    let written: Vec<Row> = written.deserialize().map(Result::unwrap).collect();
    assert_eq!(
        written,
        serde_json::from_value::<Vec<Row>>(answers.into()).unwrap()
    );
}
