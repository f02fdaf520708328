use angd_core::engine::rig::{DAY, Rig, SECOND, settings};

use super::*;

const ROOM: &str = "[model.room]\ntopic = 'room/+'\nhorizon = 1\nstale = '1h'\n";

/// An engine with its discovery, on a simulated clock.
struct Home {
    rig: Rig,
    discovery: Discovery,
    out: Vec<Publish>,
}

impl Home {
    fn new() -> Self {
        Self {
            rig: Rig::with_config(ROOM),
            discovery: Discovery::new("node", "angd"),
            out: Vec::new(),
        }
    }

    fn receive(&mut self, topic: &str, payload: impl ToString) {
        let (payload, rig, out) = (payload.to_string(), &mut self.rig, &mut self.out);
        if (self.discovery).on_message(topic, payload.as_bytes(), &rig.engine, rig.now, out) {
            return;
        }
        rig.now += 1;
        rig.send(topic, payload);
        for published in rig.output.predictions.drain(..) {
            self.discovery.on_prediction(&published, &rig.engine, out);
        }
    }

    fn tick(&mut self) {
        self.rig.now += SECOND;
        (self.discovery).on_tick(&self.rig.engine, self.rig.now, &mut self.out);
    }

    /// What was sent since the last call, in short.
    fn sent(&mut self) -> Vec<String> {
        let brief = |message: Publish| {
            let kind = message.topic.rsplit('/').next().unwrap();
            assert_eq!(message.retain, kind != "state");
            let json = serde_json::from_slice::<serde_json::Value>(&message.payload);
            match (kind, json) {
                _ if message.payload.is_empty() => format!("no {kind}"),
                ("config", Ok(json)) => json["device"]["name"].as_str().unwrap().into(),
                (_, Ok(json)) => format!("reading {}", json["reading"]),
                _ => String::from_utf8(message.payload.into()).unwrap(),
            }
        };
        self.out.drain(..).map(brief).collect()
    }

    /// With one device, whose repeats are over.
    fn settled() -> Self {
        let mut home = Self::new();
        home.receive("room/hall", 20);
        (0..60).for_each(|_| home.tick());
        let first = ["angd room hall", "reading 1", "online"];
        assert_eq!(home.sent(), [&first[..], &["reading 1"; 2]].concat());
        home
    }
}

#[test]
fn a_restarted_home_assistant_gets_the_prediction_only_while_it_holds() {
    let mut home = Home::settled();
    home.receive(BIRTH, "offline");
    assert!(home.sent().is_empty());
    home.receive(BIRTH, "online");
    assert_eq!(home.sent(), ["angd room hall", "reading 1", "online"]);

    home.rig.now += DAY;
    home.tick();
    assert_eq!(home.sent(), ["offline"]);
    home.receive(BIRTH, "online");
    (0..60).for_each(|_| home.tick());
    assert_eq!(home.sent(), ["angd room hall", "offline"]);
    home.receive("room/hall", 21);
    assert_eq!(home.sent(), ["reading 2", "online"]);
}

#[test]
fn a_fast_sensor_gives_one_state_a_second_and_its_anomaly_is_not_skipped() {
    let mut home = Home::settled();
    (0..999).for_each(|n| home.receive("room/hall", 20 + n % 2));
    home.tick();
    let sent = home.sent();
    assert!(sent.len() <= 3 && sent.last().unwrap() == "reading 1000");
    for value in [21, 20, 5000, 20, 21] {
        home.receive("room/hall", value);
    }
    home.tick();
    assert_eq!(home.sent(), ["reading 1003", "reading 1005"]);
}

#[test]
fn a_device_that_is_gone_is_cleared_until_home_assistant_has_heard() {
    let mut home = Home::settled();
    home.rig.engine.configure(settings(""));
    (home.discovery).on_connect(&home.rig.engine, home.rig.now, &mut home.out);
    home.tick();
    assert_eq!(home.sent(), ["no config", "no availability"]);
    assert_eq!(home.discovery.changed_ids().unwrap().len(), 1);
    home.receive(BIRTH, "online");
    assert_eq!(home.sent(), ["no config", "no availability"]);
    assert_eq!(home.discovery.changed_ids(), Some(Vec::new()));
}

#[test]
fn of_the_configs_that_a_broker_retains_only_our_orphans_are_cleared() {
    let mut home = Home::settled();
    let living = home.discovery.changed_ids().unwrap().remove(0);
    let [ours, theirs] = ["node", "other"].map(|node| describe::id_prefix(node) + &"0".repeat(16));
    for id in [&living, &ours, &theirs, "lamp"] {
        home.receive(&config_topic(id), "{}");
    }
    home.tick();
    assert_eq!(home.out[0].topic, config_topic(&ours));
    assert_eq!(home.sent(), ["no config", "no availability"]);
}

#[test]
fn a_fleet_is_announced_at_a_pace_and_none_is_cleared_while_it_waits() {
    let mut home = Home::new();
    (0..PACE + 10).for_each(|n| home.receive(&format!("room/{n}"), 20));
    let mut announced = Vec::new();
    for second in 0..5 {
        home.tick();
        if second == 2 {
            home.receive(BIRTH, "online");
        }
        let sent = home.sent();
        assert!(!sent.contains(&"no config".to_owned()));
        announced.push(sent.iter().filter(|s| s.starts_with("angd")).count());
    }
    assert_eq!(announced, [PACE, 10, PACE, 10, 0]);
}
