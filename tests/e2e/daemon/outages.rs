//! Brokers that restart, and connections that stall.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use super::plant::{MODELS, PREDICTIONS, Plant};
use crate::support::{Angd, Broker, Mosquitto, TestClient, wait_until};

const PROMISED: Duration = Duration::from_secs(10);

fn wait_for_connection(angd: &Angd, number: u32, since: Instant) {
    let metric = format!("reconnects_total {number}\n");
    wait_until("a reconnection", || {
        angd.get("/metrics").1.contains(&metric) && angd.get("/healthz").0 == 200
    });
    println!("back after {:.1?}", since.elapsed());
    assert!(since.elapsed() < PROMISED);
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_is_back_within_ten_seconds_of_a_restarted_broker_with_nothing_lost() {
    // On a busy disk, more may wait for angd than Mosquitto's usual 1,000.
    let mosquitto = Mosquitto::with("allow_anonymous true\nmax_queued_messages 2000");
    let (mut mosquitto, plant) = (mosquitto, Plant::new());
    let angd = Angd::start(&mosquitto.broker(), MODELS);
    // The last outage is long enough for the longest pause between attempts.
    for (restart, seconds) in (0..).zip([0, 1, 8]) {
        let first = u64::from(restart) * 500;
        plant.publish(&angd.client(&[]), first..first + 500);
        mosquitto.stop();
        wait_until("the outage to show", || angd.get("/healthz").0 == 503);
        sleep(Duration::from_secs(seconds));
        mosquitto.resume();
        wait_for_connection(&angd, restart + 1, Instant::now());
    }
    let client = angd.client(&[PREDICTIONS]);
    plant.publish(&client, 1500..1600);
    plant.unbroken(MODELS, 1600).receive(&client, 1500..1600);
    assert!(!angd.log().contains("no longer had"));
}

/// Passes connections on to the broker. Those that are open when `stall` is called fall silent
/// for good, as when a router forgets them.
struct Router {
    port: u16,
    /// Counts in steps of two; when odd, only what goes to the broker is lost.
    stalls: Arc<AtomicU32>,
}

impl Router {
    fn start(broker_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let router = Self {
            port: listener.local_addr().unwrap().port(),
            stalls: Arc::default(),
        };
        let stalls = router.stalls.clone();
        spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", broker_port)) else {
                    return;
                };
                let born = stalls.load(SeqCst);
                let copies = (near.try_clone().unwrap(), far.try_clone().unwrap());
                for (from, to, dies) in [(near, far, born + 1), (copies.1, copies.0, born + 2)] {
                    let stalls = stalls.clone();
                    spawn(move || pass_on(from, to, || stalls.load(SeqCst) < dies));
                }
            }
        });
        router
    }

    /// The first call cuts the way to the broker, and the second the way back.
    fn stall(&self) {
        self.stalls.fetch_add(1, SeqCst);
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, alive: impl Fn() -> bool) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if alive() && to.write_all(&buffer[..length]).is_err() {
            return;
        }
    }
    if alive() {
        let _ = to.shutdown(Shutdown::Write);
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_leaves_a_stalled_connection_within_ten_seconds_and_doubles_no_redelivery() {
    let (mosquitto, plant) = (Mosquitto::start(), Plant::new());
    let router = Router::start(mosquitto.port);
    let mut angd = Angd::start(
        &Broker::Outside(format!("mqtt://127.0.0.1:{}", router.port)),
        MODELS,
    );
    let client = TestClient::connect(&mosquitto.url(), &[PREDICTIONS]);
    let mut expected = plant.unbroken(MODELS, 600);
    plant.publish(&client, 0..100);
    expected.receive(&client, 0..100);

    // These arrive, but their acknowledgements do not, so the broker will send them again.
    router.stall();
    plant.publish(&client, 100..115);
    wait_until("the readings", || {
        angd.get("/api/models").1.contains("\"readings\":115,")
    });
    router.stall();
    let stalled = Instant::now();
    plant.publish(&client, 115..500);
    angd.wait_for_log("stopped answering");
    wait_for_connection(&angd, 1, stalled);
    plant.publish(&client, 500..600);
    expected.receive(&client, 115..600);
}
