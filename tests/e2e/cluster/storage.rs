//! Streams with limits, stores that are full, and state that JetStream has dropped.

use std::time::Duration;

use serde_json::json;

use super::jetstream::JetStream;
use super::site::{Server, Site, launch, overview};
use crate::support::{Angd, Mosquitto, TestClient, wait_until};

const MODEL: &str = "[model.m]\ntopic = 'room'\ntarget = 'v'\nhorizon = 1\n";
const PREDICTION: &str = "angd/m/prediction";

fn start(mosquitto: &Mosquitto, table: &str) -> (Angd, TestClient) {
    let mut node = Angd::prepare(&mosquitto.broker(), &format!("{MODEL}{table}"));
    launch(&mut node);
    node.wait_for_log("holds the MQTT session");
    let client = node.client(&[PREDICTION]);
    (node, client)
}

fn send(client: &TestClient, padding: usize) {
    client.publish(
        "room",
        json!({ "v": 20, "note": "x".repeat(padding) }).to_string(),
    );
}

/// The number of the reading that the next prediction answers.
fn answered(client: &TestClient) -> u64 {
    client.next_json()["reading"].as_u64().unwrap()
}

fn report(client: &TestClient) -> u64 {
    send(client, 0);
    answered(client)
}

#[track_caller]
fn wait_for_health(node: &Angd, status: u16, words: &str) {
    wait_until(words, || {
        let (found, text) = node.get("/healthz");
        found == status && text.contains(words)
    });
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_limit_that_discards_is_refused_and_running_nodes_make_up_for_what_it_took() {
    let (mosquitto, server) = (Mosquitto::start(), Server::with(""));
    let (mut node, client) = start(&mosquitto, &server.table());
    let jetstream = JetStream::connect(&server);
    let mut readings = (0..20).map(|_| report(&client)).max().unwrap();
    for (stream, setting, limit) in [
        ("angd_journal", "max_msgs", 3),
        ("angd_snapshots", "max_bytes", 5000),
    ] {
        jetstream.edit(stream, json!({ setting: limit, "discard": "old" }));
        wait_for_health(&node, 503, &format!("{stream} has {setting}"));
        send(&client, 0);
        assert!(client.next_within(Duration::from_secs(1)).is_none());
        jetstream.edit(stream, json!({ setting: -1 }));
        readings += 1;
        assert_eq!(answered(&client), readings);
    }
    // One that can be backed up has all its snapshots, and the journal from there on.
    wait_until("new snapshots", || {
        let folder = tempfile::tempdir().unwrap();
        let backup = node
            .command("backup")
            .arg(folder.path().join("copy"))
            .output();
        backup.unwrap().status.success()
    });
    node.stop();
    launch(&mut node);
    assert_eq!(report(&client), readings + 1);
    assert!(!node.log().contains("are gone"));
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn entries_that_are_gone_are_named_and_cost_no_other_reading() {
    let (mosquitto, server) = (Mosquitto::start(), Server::with(""));
    let (mut node, client) = start(&mosquitto, &server.table());
    let jetstream = JetStream::connect(&server);
    let state = || jetstream.info("angd_journal")["state"].take();
    // What is left of the last of these is the end of a frame.
    assert_eq!([report(&client), report(&client)], [1, 2]);
    send(&client, 400_000);
    assert_eq!(answered(&client), 3);
    let cut = state()["last_seq"].as_u64().unwrap();
    assert_eq!([report(&client), report(&client)], [4, 5]);
    node.stop();
    let kept = state()["last_seq"].as_u64().unwrap() - cut + 1;
    jetstream.edit(
        "angd_journal",
        json!({ "max_msgs": kept, "discard": "old" }),
    );
    launch(&mut node);
    wait_for_health(&node, 503, "angd_journal has max_msgs");
    wait_for_health(&node, 503, "are gone already");

    jetstream.edit("angd_journal", json!({ "max_msgs": -1 }));
    assert_eq!(report(&client), 3);
    wait_for_health(&node, 200, &format!("between 1 and {} are gone", cut - 1));
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn every_node_fails_its_health_check_while_a_snapshot_is_gone() {
    let (mosquitto, server) = (Mosquitto::start(), Server::with(""));
    let (mut first, _) = start(&mosquitto, &server.table());
    let jetstream = JetStream::connect(&server);
    first.stop();
    // That of the intake is the last.
    let last = jetstream.info("angd_snapshots")["state"]["last_seq"].take();
    jetstream.succeed("MSG.DELETE.angd_snapshots", &json!({ "seq": last }));
    let mut second = Angd::prepare(&mosquitto.broker(), &format!("{MODEL}{}", server.table()));
    for node in [&mut first, &mut second] {
        launch(node);
        wait_for_health(node, 503, "is gone");
    }
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn an_account_that_requires_sizes_is_used_and_its_journal_makes_room_for_itself() {
    let limits = "accounts { A { users: [{ user: a, password: a }], jetstream { max_file: 32MB, max_bytes_required: true } } }";
    let mosquitto = Mosquitto::start();
    let server = Server::with(&format!("{limits}\nno_auth_user: a"));
    let (mut node, client) = start(&mosquitto, &server.table());
    let config = JetStream::connect(&server).info("angd_journal")["config"].take();
    assert_eq!(config["discard"], "new");
    assert!((1..=4 << 20).contains(&config["max_bytes"].as_i64().unwrap()));
    // In one burst, more than the journal holds.
    (0..60).for_each(|_| send(&client, 100_000));
    (1..=60).for_each(|reading| assert_eq!(answered(&client), reading));
    node.stop();
    launch(&mut node);
    assert_eq!(report(&client), 61);
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_full_store_is_named_as_that_by_every_node_and_loses_no_reading() {
    let mut site = Site::empty();
    for server in &mut site.servers {
        server.restart_with("max_file_store: 4MB");
    }
    site.fill(MODEL);
    let client = site.client(&[PREDICTION]);
    (0..60).for_each(|_| send(&client, 100_000));
    for node in &site.nodes {
        wait_for_health(node, 503, "is full");
    }
    // That must hold although the servers now answer nothing.
    for _ in 0..8 {
        std::thread::sleep(Duration::from_millis(250));
        let problems = site.nodes.iter().map(|node| node.get("/healthz"));
        for (status, text) in problems {
            assert!(status == 503 && text.contains("is full"), "{text}");
        }
    }
    site.servers.iter_mut().for_each(Server::kill);
    for server in &mut site.servers {
        server.restart_with("");
    }
    site.settle();
    site.wait_for_readings(60);
    assert_eq!(
        overview(&site.nodes[0], "")["health"]["state_losses"],
        json!([])
    );
}
