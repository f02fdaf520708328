//! The status, the commands and a reload cover the whole cluster from any node.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::site::{Site, launch, overview};
use crate::daemon::alarms::{self, retained, send};
use crate::daemon::answers::{FROM_THE_PAGE, post};
use crate::daemon::commands::command;
use crate::support::{binary, wait_until};

const ROOMS: &str = "[model.m]\ntopic = 'room/+'\nhorizon = 1\n";

/// Sends a reading, and returns its prediction's `reading` and `learned`.
fn report(site: &Site, model: &str, room: &str) -> [u64; 2] {
    let client = site.client(&[&format!("angd/{model}/{room}/prediction")]);
    client.publish(&format!("room/{room}"), "20");
    let json = client.next_json();
    ["reading", "learned"].map(|field| json[field].as_u64().unwrap())
}

/// Room N has had N + 1 readings.
fn rooms(site: &Site) {
    let client = site.client(&[]);
    for room in 0..20 {
        (0..=room).for_each(|value| client.publish(&format!("room/r{room:02}"), value.to_string()));
    }
    site.wait_for_readings(210);
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn any_node_shows_all_instances_and_who_holds_them() {
    let site = Site::start(ROOMS);
    rooms(&site);
    for node in &site.nodes {
        wait_until("all to answer it", || {
            node.get("/metrics")
                .1
                .contains("angd_model_readings_total{model=\"m\"} 210\n")
        });
        let page = overview(node, "?offset=5&limit=10");
        let listed = |field| {
            Vec::from_iter(
                page["models"][0]["instances"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|one| one[field].clone()),
            )
        };
        assert_eq!(json!(listed("readings")), json!(Vec::from_iter(6..16)));
        assert!(
            listed("node").iter().all(Value::is_string)
                && listed("node").iter().any(|name| *name != listed("node")[0])
        );
        assert_eq!(
            overview(node, "?sort=silence&limit=1")["models"][0]["instances"][0]["key"],
            "r00"
        );
        assert_eq!(
            overview(node, "?search=r1")["models"][0]["found"]["instance_count"],
            10
        );
        assert_eq!(
            [
                node.get("/api/instance?model=m&key=r07").0,
                node.get("/api/instance?model=m&key=r77").0
            ],
            [200, 404]
        );
    }
    wait_until("all nodes' counts", || {
        let status = Command::new(binary("angd"))
            .args(["status", "--url", &site.nodes[2].http])
            .output();
        let text = String::from_utf8(status.unwrap().stdout).unwrap();
        assert_eq!(
            [
                text.matches(" partitions with ").count(),
                text.matches("and the MQTT session").count()
            ],
            [3, 1],
            "{text}"
        );
        text.contains("210 messages received")
    });
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn commands_reach_every_partition_and_outlive_all_nodes() {
    let mut site = Site::start(ROOMS);
    rooms(&site);
    let (said, refused) = (
        |verb, words: &[&str]| command(&site.nodes[0], verb, words).unwrap(),
        |verb, words: &[&str]| command(&site.nodes[1], verb, words).unwrap_err(),
    );
    assert!(refused("reset", &["m", "r1"]).contains("the nearest are"));
    assert!(refused("rename", &["m", "r01", "r19"]).contains("reset it first"));
    assert!(said("freeze", &["m", "r1*"]).contains("10 instances"));
    assert!(said("export", &["m", "r02"]).ends_with("Z,2.0\n"));
    let past = said("export", &["m", "r19", "--predictions"]);
    assert!(
        past.starts_with("time,actual,predicted,") && past.lines().count() > 1,
        "{past}"
    );
    said("reset", &["m", "r05"]);
    assert_ne!(
        angd_core::cluster::partition("m", "r09"),
        angd_core::cluster::partition("m", "hall")
    );
    said("rename", &["m", "r09", "hall"]);
    let table = site.nodes[0].folder.path().join("past.csv");
    std::fs::write(
        &table,
        (0..5000).fold("value\n".to_owned(), |text, row| {
            format!("{text}{}\n", f64::from(row).sin())
        }),
    )
    .unwrap();
    let seed = [
        table.to_str().unwrap(),
        "--model",
        "m",
        "--target",
        "value",
        "--seed-state",
        "--instance",
        "attic",
    ];
    said("backtest", &seed);
    assert!(refused("backtest", &seed).contains("already learned"));

    site.nodes.iter_mut().for_each(|node| node.kill());
    site.nodes.iter_mut().for_each(launch);
    site.settle();
    let counts = ["r05", "r09", "hall", "r08", "r12", "attic"].map(|room| report(&site, "m", room));
    assert_eq!(
        counts,
        [
            [1, 0],
            [1, 0],
            [11, 10],
            [10, 9],
            [14, 12],
            [5001, counts[5][1].max(4999)]
        ]
    );

    site.nodes.iter_mut().for_each(|node| node.stop());
    assert!(
        command(&site.nodes[0], "reset", &["m"])
            .unwrap_err()
            .contains("no node")
    );
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_node_with_other_models_is_told_so_and_its_reload_reaches_all() {
    let mut site = Site::start(ROOMS);
    rooms(&site);
    let other = ROOMS.replace("model.m", "model.n");
    let further = ROOMS.replace("= 1", "= 2");
    site.nodes[2].stop();
    site.nodes[2].configure(&site.config(&other));
    launch(&mut site.nodes[2]);
    site.nodes[2]
        .wait_for_log("differs from the cluster's models, which it runs instead, in: m, n");
    wait_until("the others to show it", || {
        overview(&site.nodes[0], "")["problems"]
            .to_string()
            .contains("differs")
    });
    site.settle();
    assert_eq!(report(&site, "m", "r19")[0], 21);

    site.nodes[2].signal(Signal::HUP);
    site.nodes[2].wait_for_log("reloaded the config");
    site.nodes[0].wait_for_log("differs");
    assert!((0..20).all(|room| report(&site, "n", &format!("r{room:02}"))[0] == 1));

    // The state of a model that has left waits for it. A cluster that was stopped takes the first node's models.
    site.nodes.iter_mut().for_each(|node| node.stop());
    site.nodes
        .iter()
        .for_each(|node| node.configure(&site.config(&further)));
    site.nodes.iter_mut().for_each(launch);
    site.settle();
    wait_until("the retraining", || {
        overview(&site.nodes[1], "?search=r19")["models"][0]["instances"][0]["pass"].as_u64()
            > Some(0)
    });
    assert_eq!(report(&site, "m", "r19")[0], 22);
    wait_until("no problem", || {
        overview(&site.nodes[1], "")["problems"] == json!([])
    });
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn the_clock_reaches_every_partition_and_a_message_may_be_larger_than_nats_allows() {
    let site = Site::start(
        "limits.payload = '3MB'\n[model.m]\ntopic = 'room/+'\ntarget = 'v'\nhorizon = '2s'\nstep = '1s'",
    );
    let client = site.client(&["angd/m/+/prediction"]);
    let padded = |bytes| json!({ "v": 20, "note": "x".repeat(bytes) }).to_string();
    client.publish("room/large", padded(2_000_000));
    client.publish("room/too", padded(4_000_000));
    (0..10).for_each(|room| client.publish(&format!("room/{room}"), padded(0)));
    // Only a tick closes a step.
    let mut heard = std::collections::BTreeSet::new();
    while heard.len() < 11 {
        heard.insert(client.next().topic);
    }
    assert!(heard.contains("angd/m/large/prediction"));
    assert_eq!(
        overview(&site.nodes[0], "")["models"][0]["dropped"][0]["reason"],
        "too_large"
    );
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn an_alarm_is_answered_by_mqtt_from_a_page_and_by_command() {
    let site = Site::start(&format!("[control]\nmqtt = true\n{}", alarms::MODEL));
    let node = &site.nodes[0];
    let wait_for = |pointer: &str, value: &str| {
        wait_until(value, || {
            retained(node).is_some_and(|alarm| alarm.pointer(pointer) == Some(&json!(value)))
        });
    };
    send(node, -19.0, 600);
    send(node, -5.0, 1);
    wait_for("/state", "on");
    (site.client(&[])).publish("angd/cold/cellar/command", r#"{"do": "ack", "by": "Bo"}"#);
    wait_for("/acknowledged/by", "Bo");

    let page = "[control]\nmqtt = true\npage = true\n[http]\ntoken = 'sesame'";
    node.configure(&site.config(&format!("{page}\n{}", alarms::MODEL)));
    node.signal(Signal::HUP);
    wait_until("the reload", || {
        node.log().matches("the status page is at").count() == 2
    });
    assert_eq!(post(node, &FROM_THE_PAGE, r#"{"do": "ack"}"#).0, 200);
    wait_for("/acknowledged/by", "page");

    let refusal = command(node, "accept", &["cold", "--alarm", "9"]).unwrap_err();
    assert!(refusal.contains("no alarm 9"), "{refusal}");
    command(
        node,
        "shelve",
        &["cold", "--for", "1h", "--note", "service"],
    )
    .unwrap();
    let log = command(node, "export", &["cold", "--alarms"]).unwrap();
    assert!(log.lines().count() == 5 && log.contains("service"), "{log}");
}
