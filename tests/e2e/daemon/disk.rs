//! A disk that takes no more. A limit on the size of files fails writes as a full one does.
#![cfg(target_os = "linux")]

use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, geteuid, getrlimit, prlimit};

use super::plant::{MODELS, PREDICTIONS, Plant, files, written};
use crate::support::{Angd, Mosquitto, wait_until};

fn limit_files(angd: &Angd, bytes: Option<u64>) {
    let limit = getrlimit(Resource::Fsize);
    let limit = Rlimit {
        current: bytes.or(limit.current),
        ..limit
    };
    prlimit(Some(Pid::from_child(angd.child())), Resource::Fsize, limit).unwrap();
}

/// Leaves room for a record and a half, and returns once the daemon has met the end of it.
fn fill_disk(angd: &Angd, publish: impl FnOnce()) {
    let segment = files(&angd.state_dir().join("journal")).pop_last();
    limit_files(angd, Some(written(&segment.unwrap().0) + 250));
    publish();
    wait_for_complaint(angd);
}

fn wait_for_complaint(angd: &Angd) {
    wait_until("the status", || {
        angd.get("/api/models")
            .1
            .contains("cannot write the journal")
    });
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_full_disk_is_reported_stops_no_prediction_and_heals() {
    let (mosquitto, plant) = (Mosquitto::start(), Plant::new());
    let mut angd = Angd::start(&mosquitto.broker(), MODELS);
    let (client, mut expected) = (angd.client(&[PREDICTIONS]), plant.unbroken(MODELS, 400));
    plant.publish(&client, 0..100);
    expected.receive(&client, 0..100);
    fill_disk(&angd, || plant.publish(&client, 100..300));
    expected.receive(&client, 100..300);

    limit_files(&angd, None);
    angd.wait_for_log("can be written again");
    assert!(!angd.get("/api/models").1.contains("cannot write"));
    angd.kill();
    angd.resume();
    plant.publish(&client, 300..400);
    expected.receive(&client, 300..400);
}

#[test]
#[ignore = "needs Mosquitto"]
fn what_a_full_disk_did_not_take_is_not_acknowledged_and_comes_again() {
    let (mosquitto, plant) = (Mosquitto::start(), Plant::new());
    let mut angd = Angd::start(&mosquitto.broker(), MODELS);
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 0..100);
    plant.unbroken(MODELS, 100).receive(&client, 0..100);
    fill_disk(&angd, || plant.publish(&client, 100..300));
    angd.signal(rustix::process::Signal::TERM);
    assert_eq!(angd.wait().code(), Some(1));

    angd.resume();
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 300..400);
    plant.unbroken(MODELS, 400).receive(&client, 300..400);
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_starts_on_a_read_only_folder_says_so_and_heals() {
    let (mosquitto, plant) = (Mosquitto::start(), Plant::new());
    let mut angd = Angd::prepare(&mosquitto.broker(), MODELS);
    if geteuid().is_root() {
        // Root would write whatever the modes say.
        let lose = ["--bounding-set=-dac_override", "--inh-caps=-dac_override"];
        angd.wrapper = [&["setpriv"][..], &lose].concat();
    }
    let state = angd.state_dir();
    let chmod = |mode| {
        let changed = Command::new("chmod")
            .args(["-R", mode])
            .arg(&state)
            .status();
        assert!(changed.unwrap().success());
    };
    angd.resume();
    let (client, mut expected) = (angd.client(&[PREDICTIONS]), plant.unbroken(MODELS, 300));
    plant.publish(&client, 0..100);
    expected.receive(&client, 0..100);
    angd.kill();

    chmod("u-w");
    angd.resume();
    plant.publish(&client, 100..200);
    expected.receive(&client, 100..200);
    wait_for_complaint(&angd);
    chmod("u+w");
    angd.wait_for_log("can be written again");
    angd.kill();
    angd.resume();
    plant.publish(&client, 200..300);
    expected.receive(&client, 200..300);
}
