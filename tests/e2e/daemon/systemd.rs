//! What angd tells systemd, heard on a socket of the test's own.

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use angd::config::Config;
use angd::daemon::{Daemon, HealthState};
use rustix::process::Signal;

use super::plant::HEAT;
use crate::support::{Angd, Broker, DEADLINE, free_port, wait_until};

/// The next notification that holds `text`.
fn hear(socket: &UnixDatagram, text: &str) -> String {
    let (mut buffer, started) = ([0; 4096], std::time::Instant::now());
    while started.elapsed() < DEADLINE {
        let length = socket.recv(&mut buffer).expect(text);
        let said = String::from_utf8_lossy(&buffer[..length]);
        if said.contains(text) {
            return said.into();
        }
    }
    panic!("angd never said {text}");
}

/// A daemon that is yet to start, whose broker is absent, and the socket that it will notify.
fn prepare() -> (Angd, UnixDatagram) {
    let absent = Broker::Outside(format!("mqtt://127.0.0.1:{}", free_port()));
    let mut angd = Angd::prepare(&absent, HEAT);
    let path = angd.folder.path().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    angd.env.push(("NOTIFY_SOCKET", path.display().to_string()));
    angd.env.push(("WATCHDOG_USEC", "2000000".into()));
    (angd, socket)
}

#[test]
fn a_recovery_asks_for_more_time_only_while_it_makes_progress() {
    let (mut angd, socket) = prepare();
    angd.spawn();
    hear(&socket, "READY=1");
    angd.stop();
    // Reading from a pipe that nobody writes is like reading from a disk that hangs.
    let pipe = angd.state_dir().join("journal/999999999999.log");
    assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());
    angd.spawn();
    hear(&socket, "loading the state");
    hear(&socket, "EXTEND_TIMEOUT_USEC=");
    socket
        .set_read_timeout(Some(Duration::from_millis(1500)))
        .unwrap();
    wait_until("silence", || socket.recv(&mut [0; 100]).is_err());
}

#[test]
fn it_is_ready_without_its_broker_feeds_the_watchdog_and_reports_reloads_and_its_stop() {
    let (mut angd, socket) = prepare();
    angd.spawn();
    hear(&socket, "READY=1");
    assert!(hear(&socket, "cannot connect").starts_with("STATUS=broker mqtt://127.0.0.1:"));
    hear(&socket, "WATCHDOG=1");
    hear(&socket, "WATCHDOG=1");

    std::fs::write(angd.config_file(), "nonsense").unwrap();
    angd.signal(Signal::HUP);
    assert!(hear(&socket, "RELOADING=1").contains("MONOTONIC_USEC="));
    hear(&socket, "READY=1");
    assert_eq!(hear(&socket, "reload refused").lines().count(), 1);
    angd.signal(Signal::TERM);
    hear(&socket, "STOPPING=1");
    assert!(angd.wait().success());
}

#[test]
fn lines_for_journald_start_with_their_priority_and_have_no_time() {
    let (mut angd, _socket) = prepare();
    let log = std::fs::File::create(angd.folder.path().join("log")).unwrap();
    let log = log.metadata().unwrap();
    let stream = format!("{}:{}", log.dev(), log.ino());
    angd.env.push(("JOURNAL_STREAM", stream));
    angd.spawn();
    angd.wait_for_log("\n<4>broker mqtt://");
    assert!(angd.log().starts_with("<6>angd "));
}

/// The watchdog is fed only when this beat has moved.
#[tokio::test]
async fn the_beat_stops_while_the_engine_is_stuck() {
    let angd = Angd::prepare(&Broker::Embedded, HEAT);
    let config = Config::load(&angd.config_file()).unwrap();
    let health_state = Arc::<HealthState>::default();
    let daemon = Daemon::start(config, Default::default(), health_state.clone())
        .await
        .unwrap();
    let (release, held) = mpsc::channel::<()>();
    let (entered, stuck) = tokio::sync::oneshot::channel();
    let block = move |_: &_, _| {
        let _ = (entered.send(()), held.recv());
    };
    daemon.queries.send(Box::new(block)).await.unwrap();
    stuck.await.unwrap();
    let beat = health_state.last_beat();
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(health_state.last_beat(), beat);
    drop(release);
    wait_until("the beat", || health_state.last_beat() > beat);
}
