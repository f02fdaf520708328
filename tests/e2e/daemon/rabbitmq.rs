//! RabbitMQ's MQTT plugin, which numbers its redeliveries from 1 again.

use std::fs;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use angd::mqtt::Publish;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::support::{Angd, Broker, free_port, wait_until};

struct RabbitMq {
    port: u16,
    /// The server, and the name server that it needs.
    children: [Child; 2],
    _folder: TempDir,
}

impl RabbitMq {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let [port, nodes, names] = [(); 3].map(|()| free_port());
        let place = |name: &str| folder.path().join(name);
        let config = format!(
            "listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n"
        );
        fs::write(place("rabbitmq.conf"), config).unwrap();
        fs::write(place("plugins"), "[rabbitmq_mqtt].").unwrap();
        let start = |program| {
            let mut command = Command::new(program);
            command
                .process_group(0)
                .stdout(Stdio::null())
                .env("HOME", folder.path());
            command
                .env("ERL_EPMD_ADDRESS", "127.0.0.1")
                .env("ERL_EPMD_PORT", names.to_string());
            command
                .env("RABBITMQ_NODENAME", "test@localhost")
                .env("RABBITMQ_DIST_PORT", nodes.to_string());
            for (name, file) in [
                ("CONFIG_FILE", "rabbitmq.conf"),
                ("ENABLED_PLUGINS_FILE", "plugins"),
                ("MNESIA_BASE", "data"),
                ("LOG_BASE", "log"),
            ] {
                command.env(format!("RABBITMQ_{name}"), place(file));
            }
            command.spawn().expect("this test needs rabbitmq-server")
        };
        let rabbitmq = Self {
            port,
            children: ["epmd", "rabbitmq-server"].map(start),
            _folder: folder,
        };
        wait_until("RabbitMQ to listen", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        rabbitmq
    }
}

impl Drop for RabbitMq {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
            let _ = child.wait();
        }
    }
}

#[test]
#[ignore = "needs RabbitMQ"]
fn no_reading_is_dropped_for_a_redelivery_and_none_with_a_time_is_doubled() {
    let rabbitmq = RabbitMq::start();
    let broker = Broker::Outside(format!("mqtt://127.0.0.1:{}", rabbitmq.port));
    let mut angd = Angd::start(
        &broker,
        "[model.a]\ntopic = 'steady'\nhorizon = 1\n[model.b]\ntopic = 'timed'\ntarget = 'v'\ntime = 't'\nhorizon = 1",
    );
    assert!(angd.log().contains("session for 24h"));
    let client = angd.client(&[]);
    let readings = |angd: &Angd, model: usize| {
        let overview: serde_json::Value = serde_json::from_str(&angd.get("/api/models").1).unwrap();
        overview["models"][model]["readings"].as_u64().unwrap()
    };
    let steady = |count| {
        (0..count).for_each(|_| client.inner.publish(Publish::at_least_once("steady", "1")));
        client.flush();
    };
    // The last six are on their way to a daemon that never reads them, and come again as numbers 1 to 6.
    steady(20);
    wait_until("the first readings", || readings(&angd, 0) == 20);
    std::thread::sleep(
        std::time::Duration::from_micros(angd::durable::SYNC_INTERVAL as u64) * 5 / 4,
    );
    angd.signal(Signal::STOP);
    steady(6);
    angd.kill();
    angd.resume();
    wait_until("every reading", || readings(&angd, 0) >= 26);

    let timed = |t: u64| client.publish("timed", format!(r#"{{"t":{},"v":1}}"#, 1_772_360_100 + t));
    (0..5).for_each(timed);
    wait_until("the timed readings", || readings(&angd, 1) == 5);
    angd.kill();
    angd.resume();
    let answers = angd.client(&["angd/b/prediction"]);
    timed(5);
    assert_eq!(answers.next_json()["reading"], 6);
}
