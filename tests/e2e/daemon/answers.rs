//! Answers to an alarm: from the command line, by MQTT and from the page.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::alarms::{MODEL, TOPIC, retained, send};
use super::commands::command;
use crate::support::{Angd, Broker, Mosquitto, TestClient, wait_until};

const COMMANDS: &str = "angd/cold/cellar/command";

fn wait_for_alarm(angd: &Angd, what: &str, holds: impl Fn(&Value) -> bool) {
    wait_until(what, || retained(angd).is_some_and(|alarm| holds(&alarm)));
}

fn raise(angd: &Angd) {
    send(angd, -19.0, 600);
    send(angd, -5.0, 1);
    wait_for_alarm(angd, "the alarm", |alarm| {
        alarm["state"] == "on" && alarm.get("acknowledged") == Some(&Value::Null)
    });
}

/// The status and the body of the answer to a command from the page.
pub fn post(angd: &Angd, headers: &[(&str, &str)], json: &str) -> (u16, String) {
    let request = ureq::post(format!("{}/api/command?model=cold&key=cellar", angd.http)).config();
    let request = request.http_status_as_error(false).proxy(None).build();
    let request = (headers.iter()).fold(request, |request, (name, value)| {
        request.header(*name, *value)
    });
    let mut response = request.send(json).unwrap();
    let body = response.body_mut().read_to_string().unwrap();
    (response.status().as_u16(), body)
}

pub const FROM_THE_PAGE: [(&str, &str); 2] = [
    ("Authorization", "Bearer sesame"),
    ("Content-Type", "application/json"),
];

#[test]
fn commands_outlive_a_kill_and_are_in_the_log() {
    let mut angd = Angd::start(&Broker::Embedded, MODEL);
    raise(&angd);
    command(&angd, "ack", &["cold", "--by", "Ann", "--note", "=1+1"]).unwrap();
    command(&angd, "shelve", &["cold", "cel*", "--for", "2d"]).unwrap();
    angd.kill();
    angd.resume();
    wait_for_alarm(&angd, "who has seen it", |alarm| {
        alarm["state"] == "on" && alarm["acknowledged"]["by"] == "Ann"
    });
    let status = angd.get("/api/models").1;
    assert!(status.contains("Acknowledged by Ann") && status.contains("Shelved until"));

    let refused = |verb, words: &[&str]| command(&angd, verb, words).unwrap_err();
    assert!(refused("accept", &["cold", "--alarm", "9"]).contains("no alarm 9"));
    assert!(refused("shelve", &["cold", "--for", "soon"]).contains("must be a duration"));
    command(&angd, "accept", &["cold", "--note", "new setpoint"]).unwrap();
    wait_for_alarm(&angd, "its end", |alarm| alarm["state"] == "off");
    assert!(refused("ack", &["cold"]).contains("no alarm is up"));

    angd.stop();
    command(&angd, "unshelve", &["cold"]).unwrap();
    let log = command(&angd, "export", &["cold", "--alarms"]).unwrap();
    let events = Vec::from_iter(log.lines().map(|line| line.split(',').nth(1).unwrap()));
    assert_eq!(
        events,
        ["event", "alarm", "ack", "shelve", "accept", "unshelve"]
    );
    assert!(
        log.contains(",Ann,'=1+1,") && log.contains("new setpoint"),
        "{log}"
    );
}

fn commands_come_by_mqtt_once_they_are_allowed(broker: &Broker) {
    let mut angd = Angd::start(broker, MODEL);
    raise(&angd);
    let client = angd.client(&[]);
    client.retain(COMMANDS, r#"{"do": "accept"}"#);
    angd.configure(&format!("[control]\nmqtt = true\n{MODEL}"));
    angd.signal(Signal::HUP);
    angd.wait_for_log("it is retained");
    for (topic, json, why) in [
        (COMMANDS, "{", "send JSON such as"),
        (
            COMMANDS,
            r#"{"do": "ack", "alarm": 5}"#,
            "alarm 5 is not the one",
        ),
        (
            "angd/cold/attic/command",
            r#"{"do": "ack"}"#,
            "no such instance",
        ),
        (
            "angd/cold/command",
            r#"{"do": "ack"}"#,
            "name one in the topic",
        ),
    ] {
        client.publish(topic, json);
        angd.wait_for_log(why);
    }
    client.publish(COMMANDS, r#"{"do": "ack", "by": "Bo", "note": "door"}"#);
    wait_for_alarm(&angd, "who has seen it", |alarm| {
        alarm["state"] == "on" && alarm["acknowledged"]["by"] == "Bo"
    });
    client.publish(COMMANDS, r#"{"do": "accept"}"#);
    wait_for_alarm(&angd, "its end", |alarm| alarm["state"] == "off");
}

#[test]
fn commands_come_by_the_embedded_broker_once_they_are_allowed() {
    commands_come_by_mqtt_once_they_are_allowed(&Broker::Embedded);
}

#[test]
#[ignore = "needs Mosquitto"]
fn commands_come_by_mosquitto_once_they_are_allowed() {
    commands_come_by_mqtt_once_they_are_allowed(&Mosquitto::start().broker());
}

#[test]
fn home_assistants_button_acknowledges_an_alarm() {
    let config = format!("home_assistant = true\n[control]\nmqtt = true\n{MODEL}");
    let angd = Angd::start(&Broker::Embedded, &config);
    let home = angd.client(&["homeassistant/device/+/config"]);
    raise(&angd);
    let button = &home.next_json()["components"]["acknowledge"];
    let [topic, payload] =
        ["command_topic", "payload_press"].map(|key| button[key].as_str().unwrap());
    home.publish(topic, payload);
    wait_for_alarm(&angd, "who has seen it", |alarm| {
        alarm["acknowledged"]["by"] == "Home Assistant"
    });
}

#[test]
fn the_page_takes_commands_only_if_allowed_with_the_token_and_from_itself() {
    const ACK: &str = r#"{"do": "ack"}"#;
    let open = Angd::prepare(
        &Broker::Embedded,
        &format!("[control]\npage = true\n{MODEL}"),
    );
    assert!(
        command(&open, "check", &[])
            .unwrap_err()
            .contains("add a token or a proxy")
    );

    let config = format!("[http]\ntoken = 'sesame'\n{MODEL}");
    let mut angd = Angd::start(&Broker::Embedded, &config);
    raise(&angd);
    assert_eq!(post(&angd, &FROM_THE_PAGE, ACK).0, 403);
    angd.stop();
    angd.configure(&format!("[control]\npage = true\n{config}"));
    angd.resume();
    let [token, kind] = FROM_THE_PAGE;
    for (headers, status) in [
        (&[kind][..], 401),
        (&[token, ("Content-Type", "text/plain")], 403),
        (&[token, kind, ("Sec-Fetch-Site", "same-site")], 403),
    ] {
        assert_eq!(post(&angd, headers, ACK).0, status, "{headers:?}");
    }
    let (status, why) = post(&angd, &FROM_THE_PAGE, r#"{"do": "unshelve"}"#);
    assert!(status == 400 && why.contains("not shelved"), "{why}");
    assert_eq!(post(&angd, &FROM_THE_PAGE, ACK).0, 200);
    wait_for_alarm(&angd, "who has seen it", |alarm| {
        alarm["acknowledged"]["by"] == "page"
    });
}

fn assert_ended_and_then_cleared(listener: &TestClient) {
    let closing = listener.next_json();
    let told = ["state", "id", "ended"].map(|field| &closing[field]);
    assert_eq!(json!(told), json!(["off", 1, "removed"]));
    assert!(listener.next().payload.is_empty());
}

fn listen(angd: &Angd) -> TestClient {
    let listener = angd.client(&[TOPIC]);
    while listener.next_within(Duration::from_millis(300)).is_some() {}
    listener
}

#[test]
fn an_alarm_is_ended_before_it_goes_with_its_instance() {
    let angd = Angd::start(&Broker::Embedded, MODEL);
    raise(&angd);
    let listener = listen(&angd);
    command(&angd, "reset", &["cold"]).unwrap();
    assert_ended_and_then_cleared(&listener);
}

#[test]
#[ignore = "needs Mosquitto"]
fn an_alarm_is_ended_if_its_model_was_removed_while_angd_was_stopped() {
    let mosquitto = Mosquitto::start();
    let mut angd = Angd::start(&mosquitto.broker(), MODEL);
    raise(&angd);
    angd.stop();
    let listener = listen(&angd);
    angd.configure("[model.other]\ntopic = 'other'\nhorizon = 1");
    angd.resume();
    assert_ended_and_then_cleared(&listener);
}
