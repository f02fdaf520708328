//! NATS with a login and with TLS, and a cluster that cannot start.

use tempfile::TempDir;

use super::site::{Server, launch};
use crate::daemon::brokers::{authority, predicts};
use crate::daemon::plant::{HEAT, PREDICTIONS};
use crate::support::{Angd, Mosquitto};

/// Runs a node with these lines under `[cluster]` until it has logged `words`.
fn says(mosquitto: &Mosquitto, cluster: &str, words: &str) -> Angd {
    let mut node = Angd::prepare(&mosquitto.broker(), &format!("{HEAT}[cluster]\n{cluster}"));
    node.env.push(("NATS_SECRET", "sesame".into()));
    launch(&mut node);
    node.wait_for_log(words);
    node
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_login_and_certificates_are_checked_both_ways_and_never_shown() {
    let (mosquitto, folder) = (Mosquitto::start(), TempDir::new().unwrap());
    let [ca, cert, key] = authority(folder.path(), "ours");
    let [other_ca, ..] = authority(folder.path(), "theirs");
    let server = Server::with(&format!(
        "tls {{ cert_file: {cert:?}, key_file: {key:?}, ca_file: {ca:?}, verify: true }}\n\
         authorization {{ user: angd, password: sesame }}"
    ));
    let table = |ca, password| {
        format!(
            "url = 'tls://127.0.0.1:{}'\nreplicas = 1\nca_file = {ca:?}\ncert_file = {cert:?}\nkey_file = {key:?}\nuser = 'angd'\n{password}",
            server.port
        )
    };
    let wrong = says(
        &mosquitto,
        &table(&ca, "password = 'sesame2'"),
        "NATS refused the login",
    );
    assert!(matches!(wrong.get("/healthz"), (503, why) if why.contains("refused the login")));
    let distrustful = says(
        &mosquitto,
        &table(&other_ca, "password_env = 'NATS_SECRET'"),
        "certificate",
    );
    let mut right = says(
        &mosquitto,
        &table(&ca, "password_env = 'NATS_SECRET'"),
        "holds the MQTT session",
    );
    predicts(&right.client(&[PREDICTIONS]));
    assert!(
        right
            .command("freeze")
            .arg("heat")
            .output()
            .unwrap()
            .status
            .success()
    );
    let locked_out = right
        .command("freeze")
        .arg("heat")
        .env_remove("NATS_SECRET")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&locked_out.stderr).contains("password_env"));
    right.stop();
    for mut node in [wrong, distrustful] {
        node.stop();
        assert!(!node.log().contains("sesame") && !right.log().contains("sesame"));
    }
}

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn a_token_is_taken_and_too_few_servers_are_named() {
    let mosquitto = Mosquitto::start();
    let server = Server::with("authorization { token: sesame }");
    let table = format!(
        "url = 'nats://127.0.0.1:{}'\ntoken_env = 'NATS_SECRET'\n",
        server.port
    );
    says(&mosquitto, &table, "with replicas = 3");
    says(
        &mosquitto,
        &format!("{table}replicas = 1"),
        "holds the MQTT session",
    );
    says(
        &mosquitto,
        &table.replace("nats:", "tls:"),
        "cannot connect to NATS",
    );
}
