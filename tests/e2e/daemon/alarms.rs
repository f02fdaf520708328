//! An alarm on the broker, in the status and in the metrics, through all that can happen to the daemon.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Angd, Broker, Mosquitto, TestClient, wait_until};

pub const MODEL: &str =
    "[model.cold]\ntopic = 'cold/+'\nwatch = ['degrees']\nunit = '°C'\nstale = '1h'\n";
pub const TOPIC: &str = "angd/cold/cellar/alarm";

/// What a late subscriber is given.
pub fn retained(angd: &Angd) -> Option<Value> {
    let message =
        TestClient::connect(&angd.url, &[TOPIC]).next_within(Duration::from_millis(300))?;
    serde_json::from_slice(&message.payload)
        .ok()
        .filter(|_| message.retained)
}

pub fn send(angd: &Angd, level: f64, count: u32) {
    let client = angd.client(&[]);
    for n in 0..count {
        client.publish(
            "cold/cellar",
            json!({ "degrees": level + f64::from(n).sin() }).to_string(),
        );
    }
    client.flush();
}

fn stays_the_same_alarm_until_it_ends(broker: &Broker) {
    let mut angd = Angd::start(broker, MODEL);
    send(&angd, -19.0, 600);
    send(&angd, -5.0, 1);
    wait_until("the alarm", || retained(&angd).is_some());
    let raised = retained(&angd).unwrap();
    let told = ["state", "id", "reason", "field", "observed"].map(|field| &raised[field]);
    assert_eq!(json!(told), json!(["on", 1, "high", "degrees", -5.0]));
    assert!(
        angd.get("/metrics")
            .1
            .contains("angd_model_alarms{model=\"cold\"} 1.0\n")
    );
    let overview: Value = serde_json::from_str(&angd.get("/api/models").1).unwrap();
    assert_eq!(overview["alarms"][0]["text"], raised["text"]);

    for end in [Angd::kill, Angd::stop] {
        end(&mut angd);
        angd.resume();
        wait_until("the same alarm", || {
            retained(&angd).as_ref() == Some(&raised)
        });
    }
    send(&angd, -19.0, 120);
    wait_until("its end", || {
        retained(&angd).is_some_and(|alarm| alarm["state"] == "off" && alarm["id"] == 1)
    });

    angd.configure("[model.other]\ntopic = 'other'\nhorizon = 1");
    angd.signal(Signal::HUP);
    wait_until("it to go with its instance", || retained(&angd).is_none());
}

#[test]
fn it_stays_the_same_alarm_until_it_ends_on_the_embedded_broker() {
    stays_the_same_alarm_until_it_ends(&Broker::Embedded);
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_stays_the_same_alarm_until_it_ends_on_mosquitto() {
    stays_the_same_alarm_until_it_ends(&Mosquitto::start().broker());
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_is_right_on_a_broker_that_comes_back_from_an_older_save() {
    let mut mosquitto = Mosquitto::start();
    let angd = Angd::start(&mosquitto.broker(), MODEL);
    let wait_for = |state: Option<&str>| {
        wait_until("the retained alarm", || {
            retained(&angd).map(|alarm| alarm["state"].clone()) == state.map(Value::from)
        });
    };
    send(&angd, -19.0, 600);
    for (level, count, state) in [(-5.0, 1, "on"), (-19.0, 120, "off")] {
        mosquitto.stop();
        mosquitto.resume();
        send(&angd, level, count);
        wait_for(Some(state));
        mosquitto.kill();
        mosquitto.resume();
        wait_for(Some(state));
    }
    angd.configure("[model.other]\ntopic = 'other'\nhorizon = 1");
    angd.signal(Signal::HUP);
    wait_for(None);
    mosquitto.kill();
    mosquitto.resume();
    wait_for(None);
}
