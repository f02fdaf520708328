//! The three simulators against a real daemon, and the demo.

#[cfg(feature = "broker")]
mod demo;
#[cfg(feature = "broker")]
mod optimizers;
mod shared;

use std::process::{Command, Output};

use serde_json::Value;

use crate::support::{Angd, Broker, Mosquitto, binary, free_port};

const BENCHMARKS: &str = include_str!("../../../config/benchmarks.toml");
#[cfg(feature = "broker")]
const PAPER: &str = include_str!("../../../config/paper.toml");
const MACKEY_GLASS: &str = "angd-sim-mackey-glass";
const SPIRAL: &str = "angd-sim-spiral";
const ROAD: &str = "angd-sim-road";

fn run(simulator: &str, args: &[&str]) -> Output {
    Command::new(binary(simulator)).args(args).output().unwrap()
}

/// The result of a run in which no prediction is missing.
fn score(simulator: &str, angd: &Angd, args: &[&str]) -> Value {
    let output = run(simulator, &[&["--json", "--url", &angd.url], args].concat());
    assert!(output.status.success(), "{output:?}\n{}", angd.log());
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!("{result}");
    assert_eq!(result["missing"], 0);
    result
}

#[track_caller]
fn assert_fails(output: &Output, code: i32, complaint: &str) {
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(error.contains(complaint), "{error}");
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(code), &b""[..])
    );
}

fn mackey_glass_beats_the_paper(broker: &Broker) {
    let angd = Angd::start(broker, BENCHMARKS);
    let first = score(MACKEY_GLASS, &angd, &["--epochs", "1"]);
    assert!(first["train_samples"] == 10_000 && first["test_samples"] == 1_000);
    assert!(first["test_mse"].as_f64().unwrap() < 9.08e-7);
    // Only an untrained instance would go the very same way again.
    assert_eq!(
        score(MACKEY_GLASS, &angd, &[])["test_mse"],
        first["test_mse"]
    );
    assert_ne!(
        score(MACKEY_GLASS, &angd, &["--seed", "1"])["test_mse"],
        first["test_mse"]
    );
}

#[test]
#[cfg(feature = "broker")]
fn mackey_glass_beats_the_paper_through_the_embedded_broker() {
    mackey_glass_beats_the_paper(&Broker::Embedded);
}

#[test]
#[ignore = "needs Mosquitto"]
fn mackey_glass_beats_the_paper_through_mosquitto() {
    mackey_glass_beats_the_paper(&Mosquitto::start().broker());
}

#[test]
#[cfg(feature = "broker")]
fn the_papers_own_algorithm_learns_through_the_daemon() {
    let angd = Angd::start(&Broker::Embedded, PAPER);
    let [one, four] = ["1", "4"].map(|epochs| {
        score(MACKEY_GLASS, &angd, &["--epochs", epochs])["test_mse"]
            .as_f64()
            .unwrap()
    });
    // Repeating the latest value scores 8.0e-4.
    assert!(four < one && four < 8.0e-4);
}

#[test]
fn a_simulator_says_so_when_there_is_no_broker() {
    let url = format!("mqtt://ada:hunter2@127.0.0.1:{}", free_port());
    let output = run(MACKEY_GLASS, &["--url", &url]);
    assert_fails(&output, 1, "no daemon answers");
    assert!(!String::from_utf8_lossy(&output.stderr).contains("hunter2"));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_simulator_tells_a_missing_daemon_from_one_with_another_config() {
    let mosquitto = Mosquitto::start();
    let args = ["--url", &mosquitto.url(), "--rate", "2"];
    assert_fails(&run(SPIRAL, &args), 1, "no daemon answers at mqtt://");
    let _angd = Angd::start(
        &mosquitto.broker(),
        "model.room = { topic = 'room', horizon = 1 }",
    );
    assert_fails(&run(SPIRAL, &args[..2]), 1, "no model \"spiral\"");
}

#[test]
#[cfg(feature = "broker")]
fn a_simulator_gives_no_score_when_its_daemon_dies() {
    let mut angd = Angd::start(&Broker::Embedded, BENCHMARKS);
    let watcher = angd.client(&["angd/mackey_glass/+/prediction"]);
    let simulator = Command::new(binary(MACKEY_GLASS))
        .args(["--url", &angd.url, "--rate", "50"])
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    watcher.next();
    angd.kill();
    assert_fails(&simulator.wait_with_output().unwrap(), 1, "lost the broker");
}

#[test]
fn the_road_simulator_says_where_to_get_its_data() {
    let url = format!("mqtt://127.0.0.1:{}", free_port());
    assert_fails(&run(ROAD, &["--url", &url]), 2, "archive.ics.uci.edu");
    assert_fails(
        &run(ROAD, &["--url", &url, "--data", "absent.txt"]),
        1,
        "archive.ics.uci.edu",
    );
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let url = format!("mqtt://127.0.0.1:{}", free_port());
    assert_fails(
        &run(MACKEY_GLASS, &["--url", &url, "--epochs", "0"]),
        2,
        "--epochs",
    );
    assert_fails(
        &run(MACKEY_GLASS, &["--url", &url, "--rate", "NaN"]),
        2,
        "--rate",
    );
    assert_fails(&run(MACKEY_GLASS, &["--url", "ftp://"]), 2, "--url");
}
