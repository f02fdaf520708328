//! State goes into a cluster and out again, and the journal stays short.

use super::site::{Site, launch};
use crate::daemon::commands::command;
use crate::daemon::plant::{MODELS, PREDICTIONS, Plant};
use crate::support::{Angd, wait_until};

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_daemons_state_goes_into_a_cluster_and_comes_back_with_nothing_lost_or_doubled() {
    let mut site = Site::empty();
    let plant = Plant {
        devices: 20,
        ..Plant::new()
    };
    let (client, mut expected) = (site.client(&[PREDICTIONS]), plant.unbroken(MODELS, 6000));
    let mut first = Angd::start(&site.mosquitto.broker(), MODELS);
    plant.publish(&client, 0..2000);
    expected.receive(&client, 0..2000);
    first.kill();

    // These wait in the daemon's session, which the cluster takes up.
    plant.publish(&client, 2000..2500);
    first.configure(&site.config(MODELS));
    launch(&mut first);
    first.wait_for_log("the cluster starts from the state in");
    site.nodes.push(first);
    site.fill(MODELS);
    plant.publish(&client, 2500..4000);
    expected.receive(&client, 2000..4000);

    let mut last = Angd::prepare(&site.mosquitto.broker(), MODELS);
    let folder = last.state_dir();
    command(&site.nodes[1], "backup", &[folder.to_str().unwrap()]).unwrap();
    site.nodes.iter_mut().for_each(|node| node.stop());
    plant.publish(&client, 4000..4500);
    last.resume();
    plant.publish(&client, 4500..6000);
    expected.receive(&client, 4000..6000);
    assert!(!last.log().contains("WARN"));
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn the_journal_is_trimmed_behind_the_snapshots_and_those_are_whole() {
    const COUNT: u64 = 10_000;
    let mut site = Site::start(MODELS);
    let plant = Plant {
        devices: 20,
        padding: 20_000,
        ..Plant::new()
    };
    let client = site.client(&[PREDICTIONS]);
    let mut expected = plant.unbroken(MODELS, COUNT + 100);
    for first in (0..COUNT).step_by(200) {
        plant.publish(&client, first..first + 200);
        expected.receive(&client, first..first + 200);
    }
    let state = |name| site.servers[0].stream(name)["state"].clone();
    wait_until("a shorter journal", || {
        state("angd_journal")["bytes"].as_u64().unwrap() < COUNT * 20_000 / 2
    });
    wait_until("the old snapshots to go", || {
        state("angd_snapshots")["messages"].as_u64() < Some(2 * 65)
    });

    site.nodes.iter_mut().for_each(|node| node.stop());
    site.nodes.clear();
    // Each server then replays its log, with all the deletions in it.
    site.servers.iter_mut().for_each(|server| server.kill());
    site.servers.iter_mut().for_each(|server| server.resume());
    site.fill(MODELS);
    plant.publish(&client, COUNT..COUNT + 100);
    expected.receive(&client, COUNT..COUNT + 100);
}
