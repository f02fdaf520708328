//! All that spans topics or devices works as on one machine. A lone daemon beside the cluster gets the same messages.

use std::collections::BTreeMap;

use angd::mqtt::Publish;
use angd_math::random::Random;
use serde_json::{Value, json};

use super::site::{Site, overview};
use crate::support::{Angd, TestClient, wait_until};

const MODELS: &str = r#"
[model.joined]
topic = "room/+/heat"
target = "v"
time = "at"
# With an input of its own, it predicts at each reading, and not by the clock.
inputs = ["fan", { topic = "room/+/valve", field = "v", time = "at" }, { topic = "weather", field = "v", time = "at" }]

[model.listed]
topic = "gateway"
instance = "id"
target = "v"
time = "at"
horizon = 1
watch = true
stale = "1d"

[model.press]
topic = "spBv1.0/g/DDATA/+/+"
target = "Temp"
horizon = 1

[model.single]
topic = "weather"
target = "v"
time = "at"
horizon = 1

[model.misspelt]
topic = "room/+/heat"
target = "w"
horizon = 1
"#;
const DEVICES: u64 = 12;

fn varint(number: u64) -> Vec<u8> {
    match number {
        ..128 => vec![number as u8],
        _ => [vec![number as u8 | 128], varint(number >> 7)].concat(),
    }
}

/// A Sparkplug payload with one metric of the type Int32, which only a birth names.
fn metric(is_birth: bool, alias: u64, value: u64, at: u64, seq: u64) -> Vec<u8> {
    let name = if is_birth {
        &b"\x0a\x04Temp\x20\x03"[..]
    } else {
        &[]
    };
    let metric = [name, &[2 << 3], &varint(alias), &[10 << 3], &varint(value)].concat();
    [
        &[1 << 3][..],
        &varint(at),
        &[2 << 3 | 2, metric.len() as u8],
        &metric,
        &[3 << 3],
        &varint(seq % 256),
    ]
    .concat()
}

fn send(client: &TestClient, start: u64, rounds: std::ops::Range<u64>) {
    let publish = |topic: &str, payload: Vec<u8>| {
        client.inner.publish(Publish::at_least_once(topic, payload))
    };
    // The fleets grow from one device, so that some start from the others' fleet model.
    let devices = |round: u64| DEVICES.min(1 + round.saturating_sub(40) / 10);
    for round in rounds {
        let (mut random, at) = (Random::new(round), start + 1000 * round);
        let reading = |value: f64| {
            json!({ "at": at, "v": value, "fan": round % 7 })
                .to_string()
                .into_bytes()
        };
        let weather = (round as f64 / 9.0).sin();
        publish("weather", reading(weather));
        let mut listed = Vec::new();
        for device in 0..devices(round) {
            let valve = random.uniform();
            publish(&format!("room/{device}/valve"), reading(valve));
            publish(
                &format!("room/{device}/heat"),
                reading(3.0 * valve - weather + 0.1 * random.normal()),
            );
            let fault = if device == 2 && round >= 390 {
                50.0
            } else {
                0.0
            };
            listed.push(
                json!({ "id": format!("m{device}"), "at": at, "v": fault + random.normal() }),
            );
            let is_birth = round % 100 == 0;
            let verb = if is_birth { "DBIRTH" } else { "DDATA" };
            publish(
                &format!("spBv1.0/g/{verb}/n/d{device}"),
                metric(
                    is_birth,
                    round / 100 + device,
                    100 + random.below(9) as u64,
                    at,
                    (0..round).map(devices).sum::<u64>() + device,
                ),
            );
        }
        publish("gateway", json!(listed).to_string().into());
    }
    publish("gateway", b"{broken".to_vec());
    client.flush();
}

/// What was published, without the prefix and all that depends on when a message arrived.
#[derive(Default)]
struct Heard(BTreeMap<(String, u64), Value>);

impl Heard {
    fn take(&mut self, client: &TestClient) {
        while let Some(message) = client.next_within(std::time::Duration::ZERO) {
            let json: Value = serde_json::from_slice(&message.payload).unwrap();
            let fields = [
                "value", "lower", "upper", "observed", "anomaly", "learned", "state", "reason",
            ];
            let number = json["reading"].as_u64().or(json["id"].as_u64()).unwrap();
            let topic = message.topic.split_once('/').unwrap().1.to_owned();
            self.0
                .insert((topic, number), json!(fields.map(|field| &json[field])));
        }
    }
}

/// What the status says of each model and instance, but for times.
fn status(angd: &Angd) -> Value {
    let all = overview(angd, "");
    let pick = |from: &Value, fields: &[&str]| {
        Value::from_iter(fields.iter().map(|field| (*field, from[field].clone())))
    };
    let model = |model: &Value| {
        let mut dropped = Vec::from_iter(
            model["dropped"]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| pick(one, &["reason", "count"]).to_string()),
        );
        dropped.sort();
        let instances = model["instances"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| pick(one, &["key", "readings", "learned", "value"]));
        json!([
            pick(
                model,
                &[
                    "name",
                    "instance_count",
                    "readings",
                    "learned",
                    "predictions",
                    "scored",
                    "problems",
                    "watch"
                ]
            ),
            dropped,
            Vec::from_iter(instances)
        ])
    };
    json!([
        all["alarms"][0]["key"],
        all["models"]
            .as_array()
            .map(|models| Vec::from_iter(models.iter().map(model)))
    ])
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn joins_instance_fields_sparkplug_fleets_and_alarms_are_a_lone_daemons() {
    let mut site = Site::start(MODELS);
    let lone = Angd::start(
        &site.mosquitto.broker(),
        &format!("mqtt.prefix = 'lone'\n{MODELS}"),
    );
    let listen = |prefix| {
        site.client(
            &[
                &format!("{prefix}/+/prediction"),
                &format!("{prefix}/+/+/#"),
            ]
            .map(|filter| filter.as_str()),
        )
    };
    let (ours, theirs) = (listen("angd"), listen("lone"));
    let start = jiff::Timestamp::now().as_millisecond() as u64 - 3_600_000;
    send(&ours, start, 0..250);
    wait_until("the lone daemon", || {
        lone.get("/api/models").1.contains("\"malformed\"")
    });
    wait_until("the same status", || {
        status(&site.nodes[1]) == status(&lone)
    });
    // The aliases and all else have to come from JetStream now.
    for _ in 0..2 {
        site.nodes.remove(site.intake()).stop();
        site.fill(MODELS);
    }
    send(&ours, start, 250..400);

    let (mut cluster, mut alone) = (Heard::default(), Heard::default());
    let last = ("single/prediction".to_owned(), 400);
    wait_until("the last predictions", || {
        cluster.take(&ours);
        alone.take(&theirs);
        alone.0.contains_key(&last)
            && status(&site.nodes[0]) == status(&lone)
            && cluster.0.len() == alone.0.len()
    });
    for (key, expected) in &alone.0 {
        assert_eq!(cluster.0.get(key), Some(expected), "{key:?}");
    }
    for topic in [
        "joined/11/prediction",
        "listed/m11/prediction",
        "listed/m2/alarm",
        "press/n/d11/prediction",
    ] {
        assert!(
            cluster.0.keys().any(|(heard, _)| heard == topic),
            "nothing on {topic}"
        );
    }
    assert!(
        status(&site.nodes[2])
            .to_string()
            .contains("has had the field")
    );
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn home_assistant_keeps_its_devices_through_a_handover_and_loses_one_that_is_reset() {
    const ROOMS: &str = "home_assistant = true\n[model.m]\ntopic = 'room/+'\nhorizon = 1";
    let mut site = Site::start(ROOMS);
    let client = site.client(&["homeassistant/device/+/config"]);
    (0..30).for_each(|reading| client.publish(&format!("room/{}", reading % 10), "20"));
    let announced = || {
        let mut topics = std::collections::BTreeSet::new();
        while topics.len() < 10 {
            let message = client.next();
            assert!(!message.payload.is_empty());
            topics.insert(message.topic);
        }
        topics
    };
    let first = announced();
    client.publish("homeassistant/status", "online");
    assert_eq!(announced(), first);

    site.nodes.drain(1..).for_each(|mut node| node.stop());
    site.settle();
    crate::daemon::commands::command(&site.nodes[0], "reset", &["m", "3"]).unwrap();
    let cleared = std::iter::repeat_with(|| client.next()).find(|message| {
        assert!(first.contains(&message.topic));
        message.payload.is_empty()
    });
    client.publish("homeassistant/status", "online");
    let mut kept = std::collections::BTreeSet::new();
    while kept.len() < 9 {
        kept.extend(
            Some(client.next())
                .filter(|message| !message.payload.is_empty())
                .map(|message| message.topic),
        );
    }
    assert!(!kept.contains(&cleared.unwrap().topic));
}
