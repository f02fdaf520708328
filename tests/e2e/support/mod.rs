//! What the end-to-end tests share: real brokers, the real binary, a client, and waiting.

mod angd;
mod client;
mod mosquitto;

use std::net::TcpListener;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use self::angd::{Angd, Broker};
pub use client::TestClient;
pub use mosquitto::Mosquitto;

/// Generous, because tests share a small machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// The path of one of the project's programs: in the folder `ANGD_TEST_BINARIES`, or else as it was
/// built with these tests. So the tests can drive a release without being compiled again.
pub fn binary(name: &str) -> String {
    let built = env!("CARGO_BIN_EXE_angd").trim_end_matches("/angd");
    let folder = std::env::var("ANGD_TEST_BINARIES").unwrap_or_else(|_| built.to_owned());
    format!("{folder}/{name}")
}

/// Polls until `probe` has a value, and fails the test if the deadline comes first.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < DEADLINE, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// A free loopback port that no other test of this process gets. It lies below those that the
/// system hands out, so it stays free while its server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let start = std::process::id().wrapping_mul(7919) % 20_000;
        let port = 10_000 + ((start + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// A count that the environment variable `name` may change.
pub fn count_from_env(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |count| count.parse().expect(name))
}

pub fn signal(child: &std::process::Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
