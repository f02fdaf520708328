//! Changes to the config, by SIGHUP or by a restart, and `angd reset`.

use std::fs;
use std::process::Output;

use rustix::process::Signal;

use super::plant::{HEAT, MODELS, PREDICTIONS, Plant};
use crate::support::{Angd, Broker, Mosquitto, wait_until};

pub fn reload(angd: &Angd, config: &str) {
    let reloads = || angd.log().matches("reloaded the config").count();
    let before = reloads();
    angd.configure(config);
    angd.signal(Signal::HUP);
    wait_until("the reload", || reloads() > before);
}

#[test]
fn a_wrong_config_leaves_the_old_one_running() {
    let (plant, mut angd) = (Plant::new(), Angd::start(&Broker::Embedded, HEAT));
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 0..50);
    fs::write(angd.config_file(), format!("{HEAT}horizn = 1")).unwrap();
    angd.signal(Signal::HUP);
    angd.wait_for_log("horizn");
    wait_until("the status to say so", || {
        angd.get("/api/models").1.contains("horizn")
    });
    angd.configure(&format!("threads = 7\n{MODELS}"));
    angd.signal(Signal::HUP);
    angd.wait_for_log("a change to threads needs a restart");
    plant.publish(&client, 50..100);
    plant.unbroken(HEAT, 100).receive(&client, 0..100);
    reload(&angd, HEAT);
    wait_until("the status to clear", || {
        !angd.get("/api/models").1.contains("restart")
    });
}

#[test]
fn a_changed_model_starts_afresh_and_undoing_the_edit_brings_it_back() {
    // A third device comes in between, which the unbroken run has not.
    let models = MODELS.replace("inputs =", "fleet = false\ninputs =");
    let (plant, mut angd) = (Plant::new(), Angd::start(&Broker::Embedded, &models));
    let mut expected = plant.unbroken(&models, 200);
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 0..100);
    expected.receive(&client, 0..100);

    reload(
        &angd,
        &models.replace("target = \"load\"", "target = \"air\""),
    );
    assert!(
        angd.log()
            .contains("model \"next\" predicts something else now, and starts afresh")
    );
    assert_eq!(angd.log().matches("afresh").count(), 1);
    let afresh = angd.client(&["angd/next/+/prediction"]);
    afresh.publish("plant/d9", plant.reading(100).1);
    assert_eq!(afresh.next_json()["reading"], 1);
    assert!(angd.get("/api/models").1.contains("\"readings\":1,"));

    // The replay passes through both edits.
    reload(&angd, &models);
    angd.kill();
    angd.resume();
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 100..200);
    expected.receive(&client, 100..200);
}

#[test]
fn a_model_added_by_a_reload_gets_the_retained_value_of_its_input() {
    let (plant, angd) = (Plant::new(), Angd::start(&Broker::Embedded, HEAT));
    let client = angd.client(&["angd/set/prediction"]);
    client.retain("setpoint", "21");
    let added =
        "[model.set]\ntopic = 'boiler'\ntarget = 'heat'\ninputs = ['load', { topic = 'setpoint' }]";
    reload(&angd, &format!("{HEAT}{added}"));
    for number in 0..20 {
        client.publish("boiler", plant.reading(number).1);
    }
    assert!(client.next_json()["value"].is_f64());
}

#[test]
#[ignore = "needs Mosquitto"]
fn subscriptions_of_an_older_config_double_no_message() {
    let (mosquitto, plant) = (Mosquitto::start(), Plant::new());
    let watching = |topic| {
        format!("mqtt.client_id = 'one'\n{HEAT}[model.other]\ntopic = '{topic}'\nhorizon = 1")
    };
    let mut expected = plant.unbroken(HEAT, 400);
    // A session left by a daemon whose state is gone.
    Angd::start(&mosquitto.broker(), &watching("+/+")).stop();
    let mut angd = Angd::start(&mosquitto.broker(), &watching("plant/+/#"));
    let client = angd.client(&["angd/heat/+/prediction"]);
    let status = angd.client(&["angd/status"]);
    let mut check = |numbers: std::ops::Range<u64>| {
        plant.publish(&client, numbers.clone());
        expected.receive(&client, numbers);
    };
    check(0..100);

    while status.next_within(std::time::Duration::ZERO).is_some() {}
    reload(&angd, &watching("plant/#"));
    assert_eq!(status.next().payload, "online");
    check(100..200);
    for (topic, numbers) in [("plant/d0", 200..300), ("+/d1", 300..400)] {
        angd.kill();
        angd.configure(&watching(topic));
        angd.resume();
        check(numbers);
    }
}

#[test]
fn turning_home_assistant_off_clears_even_the_devices_of_an_earlier_run() {
    let model = "[model.t]\ntopic = 't'\nhorizon = 1";
    let mut angd = Angd::start(
        &Broker::Embedded,
        &format!("home_assistant = true\n{model}"),
    );
    let announced = angd.client(&["homeassistant/device/+/config"]).next();
    angd.stop();
    angd.configure(&format!("home_assistant = true\n{HEAT}"));
    angd.resume();
    let client = angd.client(&["homeassistant/device/+/config"]);
    reload(&angd, HEAT);
    let cleared = client.next();
    assert!(cleared.topic == announced.topic && cleared.payload.is_empty());
}

fn reset(angd: &Angd, arguments: &[&str]) -> Output {
    angd.command("reset").args(arguments).output().unwrap()
}

#[test]
fn reset_forgets_one_instance_or_model_even_with_a_journal_to_replay() {
    let (plant, mut angd) = (Plant::new(), Angd::start(&Broker::Embedded, MODELS));
    plant.publish(&angd.client(&[]), 0..100);
    let error = |output: Output| {
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };

    angd.kill();
    assert!(error(reset(&angd, &["nxt"])).contains("the daemon has: heat, hot, next"));
    assert!(error(reset(&angd, &[""])).contains("no model"));
    assert!(error(reset(&angd, &["next", "d7"])).contains("no instance \"d7\""));
    assert!(reset(&angd, &["next", "d0"]).status.success());
    // As under sudo, which has none of the service's secrets.
    angd.configure(&format!("http.token_credential = 'token'\n{MODELS}"));
    assert!(reset(&angd, &["hot"]).status.success());
    angd.configure(MODELS);
    angd.resume();
    let heat = angd.client(&["angd/heat/+/prediction"]);
    let next = angd.client(&["angd/next/+/prediction"]);
    let hot = angd.client(&["angd/hot/d0/prediction"]);
    plant.publish(&heat, 100..200);
    plant.unbroken(HEAT, 200).receive(&heat, 100..200);
    assert_eq!(
        [next.next_json(), next.next_json()].map(|p| p["reading"].clone()),
        [1, 51]
    );
    assert!(hot.next_json()["reading"].as_u64().unwrap() < 20);
}
