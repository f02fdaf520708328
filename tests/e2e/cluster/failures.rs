//! Nodes that die, pause and stop, and NATS servers that are lost.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use angd::durable::crash_guard::checksum;
use angd_core::cluster::{PARTITIONS, partition};
use angd_core::engine::{Event, EventKind};
use angd_math::random::Random;
use rustix::process::Signal;
use serde_json::json;

use super::jetstream::JetStream;
use super::site::{Server, Site, launch, overview};
use crate::daemon::plant::{Expected, MODELS, PREDICTIONS, Plant};
use crate::support::{
    Angd, Broker, Mosquitto, TestClient, count_from_env, free_port, wait_for, wait_until,
};

fn fleet() -> Plant {
    Plant {
        devices: 100,
        ..Plant::new()
    }
}

/// A prediction may come again after a takeover, but each must be the unbroken run's.
fn receive(expected: &mut Expected, client: &TestClient, numbers: std::ops::Range<u64>) -> usize {
    let (mut missing, mut repeated) = (expected.missing(numbers.clone()), 0);
    assert!(missing > 0, "nothing is expected for {numbers:?}");
    while missing > 0 {
        let (number, is_new) = expected.compare(&client.next());
        missing -= usize::from(is_new && numbers.contains(&number));
        repeated += usize::from(!is_new);
    }
    repeated
}

/// Stops the load also if the test fails.
struct Done<'a>(&'a AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Sends about 500 readings a second during `work`, and returns how many that made.
fn under_load(plant: &Plant, client: &TestClient, work: impl FnOnce()) -> u64 {
    let (sent, done, inner) = (AtomicU64::new(0), AtomicBool::new(false), &client.inner);
    scope(|threads| {
        threads.spawn(|| {
            while !done.load(SeqCst) {
                let (topic, payload) = plant.reading(sent.fetch_add(1, SeqCst));
                inner.publish(angd::mqtt::Publish::at_least_once(topic, payload));
                sleep(Duration::from_millis(2));
            }
        });
        let _done = Done(&done);
        work();
    });
    client.flush();
    sent.into_inner()
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn through_kills_pauses_and_a_lost_server_it_predicts_what_an_unbroken_daemon_does() {
    let faults = count_from_env("ANGD_TEST_FAULTS", 50);
    let mut random = Random::new(count_from_env("ANGD_TEST_SEED", 1));
    let (mut site, plant) = (Site::start(MODELS), fleet());
    let client = site.client(&[PREDICTIONS]);
    let began = Instant::now();
    let sent = under_load(&plant, &client, || {
        for fault in 0..faults {
            if fault == faults / 2 {
                let leader = site.servers[0].stream("angd_journal")["cluster"]["leader"].clone();
                site.servers
                    .iter_mut()
                    .find(|server| leader == format!("s{}", server.port))
                    .unwrap()
                    .kill();
            }
            let node = &mut site.nodes[random.below(3)];
            if random.below(2) == 0 {
                node.kill();
                launch(node);
            } else {
                // Some pauses outlast a lease.
                node.signal(Signal::STOP);
                sleep(Duration::from_millis(random.below(8000) as u64));
                node.signal(Signal::CONT);
            }
            // Some faults come in the middle of a takeover.
            match random.below(4) {
                0 => site.settle(),
                _ => sleep(Duration::from_millis(random.below(1500) as u64)),
            }
        }
        site.settle();
    });
    let seconds = began.elapsed().as_secs_f64();
    plant.publish(&client, sent..sent + 500);
    let mut expected = plant.unbroken(MODELS, sent + 500);
    let predictions = expected.missing(0..sent);
    let repeated = receive(&mut expected, &client, sent..sent + 500);
    let lost = expected.missing(0..sent);
    println!("{sent} readings; {repeated} predictions came twice, and {lost} never");
    // The manual allows a node that dies or stalls to lose the predictions of its last second.
    let allowed = faults as f64 * predictions as f64 / seconds;
    assert!(
        lost as f64 <= allowed,
        "{lost} were lost, and {allowed:.0} may be"
    );
    site.wait_for_readings(sent + 500);
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn nodes_stop_and_join_under_load_with_each_prediction_once_and_the_status_online() {
    let (mut site, plant) = (Site::start(MODELS), fleet());
    let (client, status) = (site.client(&[PREDICTIONS]), site.client(&["angd/status"]));
    let sent = under_load(&plant, &client, || {
        for _ in 0..3 {
            let mut node = site.nodes.remove(site.intake());
            node.stop();
            site.settle();
            site.fill(MODELS);
        }
    });
    plant.unbroken(MODELS, sent).receive(&client, 0..sent);
    let said = Vec::from_iter(std::iter::from_fn(|| status.next_within(Duration::ZERO)));
    assert!(
        said.len() > 3 && said.iter().all(|message| message.payload == "online"),
        "{said:?}"
    );

    site.nodes.iter().for_each(|node| node.signal(Signal::TERM));
    assert!(site.nodes.iter_mut().all(|node| node.wait().success()));
    while status.next().payload != "offline" {}
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn without_a_majority_nothing_is_acknowledged_and_the_status_says_why() {
    let (mut site, plant) = (Site::start(MODELS), fleet());
    let (client, mut expected) = (site.client(&[PREDICTIONS]), plant.unbroken(MODELS, 2000));
    plant.publish(&client, 0..1000);
    receive(&mut expected, &client, 0..1000);

    site.servers[1..]
        .iter_mut()
        .for_each(|server| server.kill());
    plant.publish(&client, 1000..2000);
    for node in &site.nodes {
        wait_until(
            "the reason",
            || matches!(node.get("/healthz"), (503, why) if why.contains("no majority")),
        );
    }
    assert!(client.next_within(Duration::ZERO).is_none());
    // Only the broker has them now, so had any been acknowledged, it would be lost.
    site.nodes.iter_mut().for_each(|node| node.kill());
    site.servers[1..]
        .iter_mut()
        .for_each(|server| server.resume());
    site.nodes.iter_mut().for_each(launch);
    receive(&mut expected, &client, 1000..2000);
    site.settle();
    site.wait_for_readings(2000);
    assert_eq!(
        overview(&site.nodes[1], "")["models"][0]["instance_count"],
        100
    );
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_node_that_cannot_reach_the_broker_leaves_its_work_to_the_others() {
    let (mut site, plant) = (Site::empty(), fleet());
    let nowhere = Broker::Outside(format!("mqtt://127.0.0.1:{}", free_port()));
    let mut cut_off = Angd::prepare(&nowhere, &site.config(MODELS));
    launch(&mut cut_off);
    cut_off.wait_for_log("serves 64");
    let mut node = Angd::prepare(&site.mosquitto.broker(), &site.config(MODELS));
    launch(&mut node);
    node.wait_for_log("serves 64");
    node.wait_for_log("holds the MQTT session");
    site.nodes.push(node);
    let client = site.client(&[PREDICTIONS]);
    plant.publish(&client, 0..1000);
    plant.unbroken(MODELS, 1000).receive(&client, 0..1000);
    assert!(
        overview(&site.nodes[0], "")["problems"]
            .to_string()
            .contains("Cannot use the broker")
    );
}

/// An earlier copy of the journal stands for what a power cut leaves of it.
#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_journal_that_goes_back_costs_its_lost_readings_and_no_later_one() {
    let (mosquitto, mut server) = (Mosquitto::start(), Server::with(""));
    let table = server.table();
    let mut node = Angd::prepare(
        &mosquitto.broker(),
        &format!("[model.m]\ntopic = 'room'\nhorizon = 1\n{table}"),
    );
    launch(&mut node);
    node.wait_for_log("holds the MQTT session");
    let client = node.client(&["angd/m/prediction"]);
    let report = || {
        client.publish("room", "20");
        client.next_json()["reading"].as_u64().unwrap()
    };
    assert_eq!([report(), report()], [1, 2]);
    node.stop();
    server.kill();
    let journal = server.store().join("$G/streams/angd_journal");
    let copy = server.store().with_extension("copy");
    assert!(
        Command::new("cp")
            .arg("-a")
            .args([&journal, &copy])
            .status()
            .unwrap()
            .success()
    );
    server.resume();
    launch(&mut node);
    assert_eq!(
        Vec::from_iter((0..20).map(|_| report())),
        Vec::from_iter(3..23)
    );

    server.kill();
    fs::remove_dir_all(&journal).unwrap();
    fs::rename(copy, journal).unwrap();
    server.resume();
    assert!(!node.wait().success() && node.log().contains("has lost the end of the journal"));
    launch(&mut node);
    node.wait_for_log("serves 64");
    node.wait_for_log("holds the MQTT session");
    assert_eq!([report(), report()], [3, 4]);
}

/// Leaves the trace of two nodes in a row that have died at this event.
fn leave_trace(server: &Server, place: usize, event: u64) {
    let trace = json!({ "applying": [{ "start": event, "end": event }, 1], "skipped": [] });
    let subject = format!("$KV.angd_notes.{place}.trace");
    JetStream::connect(server).publish(&subject, trace.to_string().as_bytes());
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_partition_skips_an_event_at_which_two_nodes_died_and_so_does_every_replay() {
    let (mosquitto, server) = (Mosquitto::start(), Server::with(""));
    let config = format!(
        "[model.m]\ntopic = 'room/+'\nhorizon = 1\n{}",
        server.table()
    );
    let [mut intake, mut owner] = [(); 2].map(|()| Angd::prepare(&mosquitto.broker(), &config));
    launch(&mut intake);
    intake.wait_for_log("holds the MQTT session");
    intake.wait_for_log("serves 64");
    launch(&mut owner);
    owner.wait_for_log("serves 32");
    let (place, key) = wait_for("a key of the second node", || {
        let nodes = overview(&owner, "")["health"]["cluster"]["nodes"].take();
        let node = nodes
            .as_array()?
            .iter()
            .find(|node| node["intake"] == false)?;
        let place = node["partitions"][0].as_u64()? as usize;
        Some((
            place,
            (0..).find(|key: &u32| partition("m", &key.to_string()) == place)?,
        ))
    });
    let (client, topic) = (intake.client(&[PREDICTIONS]), format!("room/{key}"));
    let next = || {
        let prediction = client.next_json();
        (
            prediction["reading"].as_u64().unwrap(),
            prediction["observed"].as_f64().unwrap(),
        )
    };

    owner.kill();
    // The first event is the connection.
    leave_trace(&server, place, 3);
    for value in ["20", "21", "22"] {
        client.publish(&topic, value);
    }
    assert_eq!([next(), next()], [(1, 20.0), (2, 22.0)]);
    intake.wait_for_log("skips event 3, because two nodes died at it");

    intake.stop();
    launch(&mut owner);
    client.publish(&topic, "23");
    assert_eq!(next(), (3, 23.0));
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn the_intake_skips_a_message_at_which_two_nodes_died() {
    let (mosquitto, server) = (Mosquitto::start(), Server::with(""));
    let config = |topic| {
        format!(
            "[model.m]\ntopic = '{topic}'\nhorizon = 1\n{}",
            server.table()
        )
    };
    let mut node = Angd::prepare(&mosquitto.broker(), &config("hall/+"));
    launch(&mut node);
    node.wait_for_log("holds the MQTT session");
    node.stop();

    let client = node.client(&[PREDICTIONS]);
    client.retain("room/fatal", "20");
    client.flush();
    let (topic, payload, retained) = ("room/fatal".into(), "20".into(), true);
    let kind = EventKind::Message {
        topic,
        payload,
        retained,
    };
    let event = Event {
        number: 0,
        at: 0,
        kind,
    };
    leave_trace(&server, PARTITIONS, checksum(&event).unwrap());
    node.configure(&config("room/+"));
    launch(&mut node);
    node.wait_for_log("two nodes died at it: a message of 2 bytes on room/fatal");
    client.publish("room/later", "20");
    assert_eq!(client.next().topic, "angd/m/later/prediction");
    assert_eq!(overview(&node, "")["health"]["events_skipped"], 1);
}
