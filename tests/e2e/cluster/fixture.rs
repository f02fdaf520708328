//! The streams of a cluster that a release has written, which every later build must open whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use angd_core::stored::FORMAT;
use serde_json::{Value, json};

use super::jetstream::JetStream;
use super::site::{Server, launch, overview};
use crate::daemon::commands::command;
use crate::support::{Angd, Mosquitto, wait_until};

const STREAMS: [&str; 5] = [
    "angd_journal",
    "angd_snapshots",
    "angd_roster",
    "KV_angd_leases",
    "KV_angd_notes",
];

fn path(name: &str) -> PathBuf {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    fixtures.join(name)
}

fn models() -> String {
    fs::read_to_string(path("cluster-2.toml")).unwrap()
}

/// A stream's config, and each message's sequence number, subject and payload.
fn read(stream: &str) -> (Value, Vec<(u64, String, Vec<u8>)>) {
    let file = |ending| fs::read(path(&format!("cluster-2/{stream}.{ending}"))).unwrap();
    let (mut index, payloads): (Value, _) =
        (serde_json::from_slice(&file("json")).unwrap(), file("bin"));
    let rows: Vec<(u64, String, usize)> = serde_json::from_value(index["messages"].take()).unwrap();
    let mut rest = &payloads[..];
    let messages = rows.into_iter().map(|(number, subject, length)| {
        (number, subject, rest.split_off(..length).unwrap().to_vec())
    });
    (index["config"].take(), messages.collect())
}

/// A server with the fixture's streams, and a node for it that has not been started.
fn load(mosquitto: &Mosquitto) -> (Server, JetStream, Angd) {
    let server = Server::with("");
    let jetstream = JetStream::connect(&server);
    for stream in STREAMS {
        let (config, messages) = read(stream);
        jetstream.succeed(&format!("CREATE.{stream}"), &config);
        for (number, subject, payload) in messages {
            // Copies use up the numbers of messages that had been deleted.
            while let copy = jetstream.publish(&subject, &payload)
                && copy < number
            {
                jetstream.succeed(&format!("MSG.DELETE.{stream}"), &json!({ "seq": copy }));
            }
        }
    }
    let node = Angd::prepare(&mosquitto.broker(), &(models() + &server.table()));
    (server, jetstream, node)
}

fn stored_format(jetstream: &JetStream) -> u32 {
    let roster = jetstream.last("angd_roster", "angd.roster");
    u32::from_le_bytes(*roster.first_chunk().unwrap())
}

/// Each instance's status, by `MODEL/KEY`.
fn instances(angd: &Angd) -> Vec<(String, Value)> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let of_model = |model: Value| {
        list(&model["instances"]).into_iter().map(move |one| {
            let [name, key] = [&model["name"], &one["key"]].map(|text| text.as_str().unwrap());
            (format!("{name}/{key}"), one.clone())
        })
    };
    let models = list(&overview(angd, "")["models"]);
    models.into_iter().flat_map(of_model).collect()
}

/// Counts must be the release's. An error may be a little larger, since a newer learner has replayed the journal.
fn assert_whole(angd: &Angd) {
    let recorded: Value =
        serde_json::from_slice(&fs::read(path("cluster-2.json")).unwrap()).unwrap();
    let recorded = recorded.as_object().unwrap();
    wait_until("the replay", || {
        let found = instances(angd);
        let has_all = |(name, now): &(String, Value)| now["readings"] == recorded[name]["readings"];
        found.len() == recorded.len() && found.iter().all(has_all)
    });
    for (name, now) in instances(angd) {
        let then = &recorded[&name];
        let is_frozen = now["not_learning"].to_string().contains("frozen");
        // A forecast in clock time retrains, and meanwhile also counts a label for which no forecast was due.
        let learned = then["learned"].as_u64().unwrap() + u64::from(name == "clock/");
        assert_eq!(now["learned"], learned, "{name}");
        assert_eq!(is_frozen, then["frozen"], "{name}");
        assert_eq!(
            now["fleet_distance"].is_number(),
            then["in_fleet"],
            "{name}"
        );
        for part in ["state", "id", "since", "reason", "field"] {
            assert_eq!(now["watch"]["alarm"][part], then["alarm"][part], "{name}");
        }
        if let Some(error) = then["error"].as_f64() {
            let now = now["score"]["error"].as_f64().unwrap();
            assert!(now <= 1.1 * error + 0.01, "{name}: {now}, and was {error}");
        }
    }
    assert!(!angd.log().contains("is lost") && !angd.log().contains("are gone"));
}

#[test]
fn the_fixture_of_a_cluster_is_never_written_again() {
    let mut hasher = crc32fast::Hasher::new();
    let streams = STREAMS.map(|name| [format!("/{name}.json"), format!("/{name}.bin")]);
    for file in streams.concat().into_iter().chain([".json".to_owned()]) {
        hasher.update(&fs::read(path(&format!("cluster-2{file}"))).unwrap());
    }
    assert_eq!(hasher.finalize(), 0x8415_e420);
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_released_cluster_opens_whole_and_goes_on_predicting() {
    let mosquitto = Mosquitto::start();
    let (_server, jetstream, mut node) = load(&mosquitto);
    launch(&mut node);
    node.wait_for_log("holds the MQTT session");
    assert_whole(&node);
    assert_eq!(stored_format(&jetstream), FORMAT);
    node.stop();
    launch(&mut node);
    node.wait_for_log("holds the MQTT session");
    assert_whole(&node);

    let client = node.client(&["angd/+/prediction", "angd/pump/+/prediction"]);
    // The fleet has never had the last of these.
    let pumps = ["p0", "p1", "p2", "p3", "p4", "new"];
    let (mut heard, mut turn) = (BTreeSet::new(), 0);
    wait_until("a prediction of each instance", || {
        turn += 1;
        for pump in pumps {
            let reading = json!({ "speed": turn % 20, "power": 10 + 2 * (turn % 20) });
            client.publish(&format!("pump/{pump}"), reading.to_string());
        }
        client.publish("rig", json!({ "load": 60, "grade": "high" }).to_string());
        client.publish("room", "20");
        client.publish("log", "pump started");
        while let Some(message) = client.next_within(Duration::from_millis(300)) {
            let json: Value = serde_json::from_slice(&message.payload).unwrap();
            if heard.insert(message.topic.clone()) && message.topic.contains("pump") {
                assert!(
                    (json["value"].as_f64().unwrap() - 12.0).abs() < 1.0,
                    "{json}"
                );
            }
        }
        heard.len() == pumps.len() + 4
    });
    let learned = |name| {
        let mut all = instances(&node).into_iter();
        all.find(|one| one.0 == name).unwrap().1["learned"].clone()
    };
    assert_eq!(["pump/p0", "pump/p1"].map(learned), [300, 400]);
    wait_until("it to learn", || learned("pump/p2") == 480 + turn);
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_released_cluster_is_left_alone_while_one_of_its_nodes_runs_and_can_be_backed_up() {
    let mosquitto = Mosquitto::start();
    let (_server, jetstream, mut node) = load(&mosquitto);
    let (_, subject, lease) = read("KV_angd_leases").1.remove(0);
    let mut lease: Value = serde_json::from_slice(&lease).unwrap();
    launch(&mut node);
    // For longer than it takes to find a node dead.
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(7) {
        lease["count"] = json!(lease["count"].as_u64().unwrap() + 1);
        jetstream.publish(&subject, lease.to_string().as_bytes());
        sleep(Duration::from_millis(200));
    }
    assert!(matches!(node.get("/healthz"), (503, why) if why.contains("earlier release")));
    node.stop();
    let refusal = command(&node, "reset", &["pump"]).unwrap_err();
    assert!(refusal.contains("earlier release"), "{refusal}");

    let mut lone = Angd::prepare(&mosquitto.broker(), &models());
    command(&node, "backup", &[lone.state_dir().to_str().unwrap()]).unwrap();
    assert_eq!(stored_format(&jetstream), 2);
    lone.resume();
    assert_whole(&lone);
}
