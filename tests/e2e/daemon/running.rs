//! The main job, and what must not stop it.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::plant::{HEAT, MODELS, PREDICTIONS, Plant, files};
use crate::support::{Angd, Broker, Mosquitto, wait_until};

fn goes_on_after_a_restart(broker: &Broker, settings: &str) {
    let (plant, config) = (Plant::new(), format!("{settings}\n{MODELS}"));
    let mut expected = plant.unbroken(MODELS, 600);
    let mut angd = Angd::prepare(broker, &config);
    for numbers in [0..203, 203..410, 410..600] {
        angd.resume();
        let client = angd.client(&[PREDICTIONS]);
        plant.publish(&client, numbers.clone());
        expected.receive(&client, numbers);
        angd.stop();
        let log = angd.log();
        // The embedded broker wants a sync for each reading, which a busy disk may not manage.
        let warns = |line: &str| line.contains("WARN") && !line.contains("cannot keep up");
        assert!(log.contains("all state in checkpoints") && !log.lines().any(warns));
    }
}

#[test]
fn predictions_after_a_restart_equal_an_unbroken_run() {
    goes_on_after_a_restart(&Broker::Embedded, "");
}

#[test]
#[ignore = "needs Mosquitto"]
fn predictions_after_a_restart_equal_an_unbroken_run_in_both_protocols() {
    for protocol in ["5", "3.1.1"] {
        let mosquitto = Mosquitto::start();
        goes_on_after_a_restart(
            &mosquitto.broker(),
            &format!("mqtt.protocol = {protocol:?}"),
        );
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn readings_sent_while_it_is_down_are_learned_when_it_is_back() {
    let (mosquitto, plant) = (Mosquitto::start(), Plant::new());
    let mut angd = Angd::start(&mosquitto.broker(), MODELS);
    let client = angd.client(&[PREDICTIONS]);
    angd.stop();
    plant.publish(&client, 0..900);
    angd.resume();
    plant.unbroken(MODELS, 900).receive(&client, 0..900);
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_starts_before_its_broker_and_keeps_its_status_true() {
    let mut mosquitto = Mosquitto::start();
    mosquitto.stop();
    let mut angd = Angd::prepare(&mosquitto.broker(), HEAT);
    angd.spawn();
    angd.wait_for_log("cannot connect");
    assert_eq!(angd.get("/healthz").0, 503);
    mosquitto.resume();
    let status = angd.client(&["angd/status"]);
    assert_eq!(status.next().payload, "online");
    wait_until("health", || angd.get("/healthz").0 == 200);

    angd.kill();
    assert_eq!(status.next().payload, "offline");
    angd.resume();
    assert_eq!(status.next().payload, "online");
    angd.stop();
    assert_eq!(status.next().payload, "offline");
    let late = angd.client(&["angd/status"]).next();
    assert!(late.retained && late.payload == "offline");
}

#[test]
fn the_embedded_broker_says_offline_before_it_goes() {
    let mut angd = Angd::start(
        &Broker::Embedded,
        "[model.all]\ntopic = '+/status'\nhorizon = 1",
    );
    let status = angd.client(&["angd/status"]);
    assert_eq!(status.next().payload, "online");
    angd.stop();
    assert_eq!(status.next().payload, "offline");
}

#[test]
fn bad_messages_are_counted_and_logged_a_few_times_and_stop_nothing() {
    let plant = Plant::new();
    // Any message counts towards the moment at which a fleet pools what it has learned.
    let model = format!("{HEAT}fleet = false");
    let angd = Angd::start(&Broker::Embedded, &model);
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 0..100);
    for _ in 0..200 {
        client.publish("plant/d0", "{\"heat\": \u{1b}[2J\n");
    }
    plant.publish(&client, 100..200);
    plant.unbroken(&model, 200).receive(&client, 0..200);
    let log = angd.log();
    let lines = log
        .lines()
        .filter(|line| line.contains("malformed") && line.contains("plant/d0"));
    assert!((1..10).contains(&lines.count()) && !log.contains('\u{1b}'));
    assert!(
        angd.get("/api/models")
            .1
            .contains(r#""reason":"malformed","count":200"#)
    );
}

#[test]
#[ignore = "needs Mosquitto"]
fn an_oversize_retained_message_is_counted_and_neither_journaled_nor_a_reconnect_loop() {
    for protocol in ["5", "3.1.1"] {
        let (mosquitto, plant) = (Mosquitto::start(), Plant::new());
        let model = format!("{HEAT}fleet = false");
        let config = format!("mqtt.protocol = {protocol:?}\n{model}");
        let mut angd = Angd::prepare(&mosquitto.broker(), &config);
        let client = angd.client(&[PREDICTIONS]);
        client.retain("plant/devices", vec![b'7'; 30 << 20]);
        angd.resume();
        client.publish("plant/d0", vec![b'7'; (1 << 20) + 1]);
        plant.publish(&client, 0..100);
        plant.unbroken(&model, 100).receive(&client, 0..100);
        assert!(!angd.log().contains("WARN broker"));
        assert!(files(&angd.state_dir()).values().sum::<u64>() < 100_000);
        assert!(
            angd.get("/api/models")
                .1
                .contains(r#""reason":"too_large""#)
        );
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_retained_reading_is_learned_live_and_not_again_at_each_connection() {
    let mosquitto = Mosquitto::start();
    let mut angd = Angd::start(&mosquitto.broker(), "[model.t]\ntopic = 't'\nhorizon = 1");
    let client = angd.client(&["angd/t/prediction"]);
    for reading in 1..=3 {
        client.retain("t", reading.to_string());
        let prediction = client.next_json();
        assert_eq!(prediction["observed"].as_f64(), Some(reading.into()));
        assert_eq!(prediction["reading"], reading);
        angd.stop();
        angd.resume();
    }
}

#[test]
fn a_forecast_in_clock_time_goes_on_between_readings() {
    let model = "[model.t]\ntopic = 't'\nhorizon = '2s'\nstep = '1s'";
    let angd = Angd::start(&Broker::Embedded, model);
    let client = angd.client(&["angd/t/prediction"]);
    client.publish("t", "21.5");
    let times = [(); 3].map(|()| client.next_json()["time"].to_string());
    assert!(times[0] < times[1] && times[1] < times[2], "{times:?}");
}

#[test]
fn a_taken_http_port_does_not_stop_the_learning_and_is_tried_again() {
    let (plant, mut angd) = (Plant::new(), Angd::prepare(&Broker::Embedded, HEAT));
    let squatter = TcpListener::bind(angd.http.trim_start_matches("http://")).unwrap();
    angd.resume();
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 0..50);
    plant.unbroken(HEAT, 50).receive(&client, 0..50);
    assert!(angd.log().contains("cannot serve the status page"));
    drop(squatter);
    angd.wait_for_log("the status page is at");
    assert_eq!(angd.get("/healthz").0, 200);
}

#[test]
fn the_state_is_private_and_a_second_daemon_is_refused() {
    let mut angd = Angd::start(&Broker::Embedded, HEAT);
    Plant::new().publish(&angd.client(&[]), 0..20);
    let second = angd.command("run").output().unwrap();
    assert_eq!(second.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&second.stderr).contains("in use by another angd"));
    angd.stop();
    let files = files(&angd.state_dir());
    assert!(files.len() > 4);
    for path in files.keys().flat_map(|file| [file, file.parent().unwrap()]) {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
}
