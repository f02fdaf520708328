use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::{angd, assert_says, outcome, run};
use crate::support::{Mosquitto, TestClient, free_port, wait_until};

/// One report from each device of a mixed home.
fn traffic(client: &TestClient, round: u32) {
    let (n, wave) = (f64::from(round), (f64::from(round) / 3.0).sin());
    let now = jiff::Timestamp::now();
    let climate = |base: f64| {
        json!({ "temperature": base + wave, "battery": 90, "linkquality": round % 99,
            "last_seen": now.as_millisecond() })
    };
    let plug = json!({ "Time": now, "ENERGY": { "Total": 12.0 + n / 1e3, "Power": 60.0 + wave } });
    let radio = |id: u8| json!({ "model": "Nexus-TH", "id": id, "humidity": 50.0 + wave });
    for (topic, payload) in [
        ("zigbee2mqtt/Küche", climate(21.0)),
        ("zigbee2mqtt/<b>hall", climate(18.0)),
        (
            "zigbee2mqtt/door",
            json!({ "contact": round.is_multiple_of(2) }),
        ),
        ("tele/washer/SENSOR", plug),
        ("tele/washer/STATE", json!({ "UptimeSec": round })),
        ("porch/sensor/pressure/state", json!(1013.0 + wave)),
        ("shed/sensor/pressure/state", json!(1009.0 + wave)),
        ("shed/sensor/wifi_signal/state", json!(wave - 60.0)),
        ("rtl_433/box/events", radio(7)),
        ("rtl_433/box/events", radio(9)),
        ("angd/other/prediction", json!({ "value": wave })),
    ] {
        client.publish(topic, payload.to_string());
    }
    client.publish("camera/frame", [0xff, 0xd8, 0, 0x1b, round as u8]);
    std::thread::sleep(Duration::from_millis(50));
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_scan_of_mixed_devices_runs_as_it_is_and_predicts() {
    let folder = tempfile::tempdir().unwrap();
    let (users, config) = (folder.path().join("users"), folder.path().join("angd.toml"));
    let mut passwd = Command::new("mosquitto_passwd");
    passwd.args(["-b", "-c"]).arg(&users);
    assert_eq!(run(passwd.args(["ada", "hunter2"])).0, 0);
    let mosquitto = Mosquitto::with(&format!("password_file {}", users.display()));
    let url = mosquitto.url().replace("//", "//ada:hunter2@");
    let devices = TestClient::connect(&url, &[]);
    devices.retain("zigbee2mqtt/bridge/info", r#"{"channel": 11}"#);
    let witness = TestClient::connect(&url, &["#"]);

    let mut scan = angd(&["scan", "--url", &url, "--seconds", "4"]);
    let scan = scan.stdout(File::create(&config).unwrap());
    let mut scan = scan.stderr(Stdio::piped()).spawn().unwrap();
    let mut round = 0;
    wait_until("the scan to end", || {
        round += 1;
        traffic(&devices, round);
        scan.try_wait().unwrap().is_some()
    });
    let (code, _, report) = outcome(scan.wait_with_output().unwrap());
    assert_eq!(code, 0, "{report}");
    assert_says(&report, &["zigbee2mqtt/Küche  (", "left out: link quality"]);
    let text = fs::read_to_string(&config).unwrap();
    assert!(!report.contains(['\x1b', '\0']) && !(report + &text).contains("hunter2"));
    assert_eq!(
        ["\n[model.", "\n# [model."].map(|start| text.matches(start).count()),
        [2, 3],
        "{text}"
    );
    let (running, comments) = text.split_once("off its lines.").unwrap();
    fs::write(
        &config,
        running.to_owned() + &comments.replace("\n# ", "\n"),
    )
    .unwrap();

    // The scan published nothing: the broker carried only the devices' messages.
    devices.publish("end", "");
    let carried = std::iter::repeat_with(|| witness.next()).take_while(|m| m.topic != "end");
    assert_eq!(carried.count() as u32, 1 + 12 * round);
    drop(witness);

    let with_config = |subcommand| {
        let mut command = angd(&[subcommand, "--config"]);
        command.arg(&config).env("ANGD_MQTT_PASSWORD", "hunter2");
        command.env("STATE_DIRECTORY", folder.path().join("state"));
        command.env_remove("NOTIFY_SOCKET");
        command
    };
    assert_eq!(run(&mut with_config("check")).0, 0);
    let listener = TestClient::connect(&url, &["angd/+/+/prediction", "angd/+/+/+/prediction"]);
    let _daemon = Running(with_config("run").stderr(Stdio::null()).spawn().unwrap());
    let expected = [
        ("temperature/Küche", 21.0),
        ("temperature/<b>hall", 18.0),
        ("energy_power/washer", 0.06),
        ("pressure/porch", 1013.0),
        ("pressure/shed", 1009.0),
        ("humidity/Nexus-TH/7", 50.0),
        ("humidity/Nexus-TH/9", 50.0),
    ];
    let mut heard = BTreeSet::new();
    wait_until("a prediction for every device", || {
        round += 1;
        traffic(&devices, round);
        while let Some(message) = listener
            .next_within(Duration::ZERO)
            .filter(|message| !message.topic.starts_with("angd/power/"))
        {
            let is_it = |name| message.topic == format!("angd/{name}/prediction");
            let (name, level) = expected.into_iter().find(|e| is_it(e.0)).expect(&text);
            let prediction: Value = serde_json::from_slice(&message.payload).unwrap();
            let value = prediction["value"].as_f64().unwrap();
            if heard.insert(name) {
                assert!((value - level).abs() <= 3.0, "{name}: {value}");
            }
        }
        heard.len() == expected.len()
    });
    assert_says(&text, &["target = \"ENERGY.Total\"", "curve = true"]);
}

#[test]
#[cfg(feature = "broker")]
fn a_scan_needs_something_to_predict_and_takes_it_from_retained_messages() {
    use crate::support::{Angd, Broker};
    let daemon = Angd::start(&Broker::Embedded, "");
    let scan = || run(&mut angd(&["scan", "--url", &daemon.url, "--seconds", "1"]));
    let (code, config, errors) = scan();
    assert_eq!((code, &*config), (1, ""));
    assert_says(&errors, &["heard nothing worth predicting", "--seconds"]);

    daemon.client(&[]).retain("tank/level", "1.5");
    wait_until("a config", || scan().1.contains("topic = \"tank/level\""));
}

#[test]
fn a_scan_that_fails_says_why_without_the_password() {
    let closed = format!("mqtt://ada:hunter2@127.0.0.1:{}", free_port());
    for (url, status, cause) in [(&*closed, 1, "refused"), ("ada:hunter2", 2, "mqtt://")] {
        let (code, config, errors) = run(&mut angd(&["scan", "--url", url]));
        assert_eq!((code, &*config), (status, ""));
        assert!(
            errors.contains(cause) && !errors.contains("hunter2"),
            "{errors}"
        );
    }
}
