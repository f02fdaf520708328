//! A retained forecast is on the broker for as long as it holds, and no longer.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::{Angd, Broker, Mosquitto, TestClient, wait_until};

const TOPIC: &str = "angd/room/hall/prediction";

fn model(step: &str, more: &str) -> String {
    format!("[model.room]\ntopic = 'room/+'\nhorizon = '1h'\nstep = '{step}'\n{more}")
}

/// What a late subscriber is given.
fn is_retained(url: &str) -> bool {
    let message = TestClient::connect(url, &[TOPIC]).next_within(Duration::from_millis(300));
    message.is_some_and(|message| message.retained && message.payload.starts_with(b"{"))
}

fn forecast(angd: &Angd) {
    angd.client(&[]).publish("room/hall", "20");
    wait_until("the forecast to be retained", || is_retained(&angd.url));
}

fn goes_with_its_sensor_and_its_setting(broker: &Broker) {
    let mut angd = Angd::start(broker, &model("1h", "retain = true"));
    forecast(&angd);
    assert!(
        angd.get("/metrics")
            .1
            .contains("predictions_published_total 1\n")
    );
    angd.stop();
    angd.resume();
    wait_until("it to be back", || is_retained(&angd.url));

    angd.configure(&model("1h", ""));
    angd.signal(Signal::HUP);
    wait_until("it to go with the setting", || !is_retained(&angd.url));

    angd.configure(&model("2s", "retain = true\nstale = '4s'").replace("room/+", "room/#"));
    angd.stop();
    angd.resume();

    wait_until("it to be there while the sensor is", || {
        angd.client(&[]).publish("room/hall", "20");
        is_retained(&angd.url)
    });
    wait_until("it to go with the sensor", || !is_retained(&angd.url));
}

#[test]
fn it_goes_with_its_sensor_and_its_setting_on_the_embedded_broker() {
    goes_with_its_sensor_and_its_setting(&Broker::Embedded);
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_goes_with_its_sensor_and_its_setting_on_mosquitto() {
    goes_with_its_sensor_and_its_setting(&Mosquitto::start().broker());
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_stop_clears_it_and_after_a_kill_it_expires() {
    let mosquitto = Mosquitto::start();
    let mut angd = Angd::start(&mosquitto.broker(), &model("1h", "retain = true"));
    forecast(&angd);
    angd.stop();
    assert!(!is_retained(&angd.url));

    let mut angd = Angd::start(&mosquitto.broker(), &model("2s", "retain = true"));
    forecast(&angd);
    angd.kill();
    assert!(is_retained(&angd.url));
    wait_until("it to expire", || !is_retained(&angd.url));
}

#[test]
#[ignore = "needs Mosquitto"]
fn without_expiry_the_next_start_clears_what_a_kill_left() {
    let (mosquitto, old) = (Mosquitto::start(), "mqtt.protocol = '3.1.1'\n");
    let mut angd = Angd::start(
        &mosquitto.broker(),
        &format!("{old}{}", model("1h", "retain = true")),
    );
    forecast(&angd);
    wait_until("the note", || angd.state_dir().join("retained").exists());
    angd.kill();
    angd.configure(&format!("{old}[model.other]\ntopic = 'other'\nhorizon = 1"));
    angd.resume();
    wait_until("it to be cleared", || !is_retained(&angd.url));
}
