//! NATS servers, a broker and nodes, all of the test's own.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Child, Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Angd, Mosquitto, TestClient, free_port, wait_for, wait_until};

pub struct Server {
    pub port: u16,
    monitor: u16,
    folder: TempDir,
    settings: String,
    child: Option<Child>,
}

fn program() -> Command {
    let mut command = Command::new("nats-server");
    command.env(
        "PATH",
        std::env::var("PATH").unwrap_or_default() + ":/usr/sbin",
    );
    command
}

impl Server {
    /// A lone one, with these lines in its config.
    pub fn with(settings: &str) -> Self {
        let mut server = Self {
            port: free_port(),
            monitor: free_port(),
            folder: TempDir::new().unwrap(),
            settings: settings.to_owned(),
            child: None,
        };
        server.restart_with("");
        server
    }

    /// With these lines under `jetstream`. Like the sample, it syncs each write if its version can.
    pub fn restart_with(&mut self, jetstream: &str) {
        self.kill();
        let version = program()
            .arg("-v")
            .output()
            .expect("this test needs nats-server");
        let sync = match String::from_utf8_lossy(&version.stdout).contains("v2.9.") {
            true => "",
            false => "sync_interval: always",
        };
        let (port, monitor, folder) = (self.port, self.monitor, self.folder.path());
        let config = format!(
            "server_name: s{port}\nlisten: 127.0.0.1:{port}\nhttp: 127.0.0.1:{monitor}\n\
             jetstream {{\nstore_dir: {folder:?}\n{sync}\n{jetstream}\n}}\n{}\n",
            self.settings
        );
        fs::write(folder.join("nats.conf"), config).unwrap();
        self.resume();
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// The `[cluster]` table for this server alone.
    pub fn table(&self) -> String {
        format!("[cluster]\nurl = {:?}\nreplicas = 1\n", self.url())
    }

    fn three() -> Vec<Self> {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("nats://127.0.0.1:{port}"));
        let one = |port| {
            Self::with(&format!(
                "cluster {{ name: test, listen: 127.0.0.1:{port}, routes: {routes:?} }}"
            ))
        };
        ports.into_iter().map(one).collect()
    }

    pub fn resume(&mut self) {
        let (log, mut command) = (self.folder.path().join("log"), program());
        command
            .arg("-c")
            .arg(self.folder.path().join("nats.conf"))
            .stderr(File::create(&log).unwrap());
        let child = self.child.insert(command.spawn().unwrap());
        wait_until("NATS to listen", || {
            assert!(
                child.try_wait().unwrap().is_none(),
                "{}",
                fs::read_to_string(&log).unwrap()
            );
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// For a server that is not running.
    pub fn store(&self) -> std::path::PathBuf {
        self.folder.path().join("jetstream")
    }

    /// What its own monitor says of a stream.
    pub fn stream(&self, name: &str) -> Value {
        let request = ureq::get(format!(
            "http://127.0.0.1:{}/jsz?streams=true",
            self.monitor
        ));
        let all: Value = request
            .config()
            .proxy(None)
            .build()
            .call()
            .unwrap()
            .body_mut()
            .read_json()
            .unwrap();
        let streams = all["account_details"][0]["stream_detail"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        streams
            .into_iter()
            .find(|stream| stream["name"] == name)
            .unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            let telling = log.lines().filter(|line| {
                line.contains("JetStream") && !line.contains("[INF]") || line.contains("leader")
            });
            eprintln!("NATS's log:\n{}", Vec::from_iter(telling).join("\n"));
        }
    }
}

pub struct Site {
    pub nodes: Vec<Angd>,
    pub servers: Vec<Server>,
    pub mosquitto: Mosquitto,
}

pub fn overview(angd: &Angd, query: &str) -> Value {
    serde_json::from_str(&angd.get(&format!("/api/models{query}")).1).unwrap_or_default()
}

/// Starts a node, and waits for its page.
pub fn launch(node: &mut Angd) {
    node.spawn();
    node.wait_for_log("the status page is at");
}

impl Site {
    /// With three servers, and no node.
    pub fn empty() -> Self {
        // It must keep all that comes while no node holds the session.
        let mosquitto = Mosquitto::with("allow_anonymous true\nmax_queued_messages 1000000");
        Self {
            nodes: Vec::new(),
            servers: Server::three(),
            mosquitto,
        }
    }

    pub fn start(models: &str) -> Self {
        let mut site = Self::empty();
        site.fill(models);
        site
    }

    /// Adds nodes until there are three, and waits until they work.
    pub fn fill(&mut self, models: &str) {
        while self.nodes.len() < 3 {
            let mut node = Angd::prepare(&self.mosquitto.broker(), &self.config(models));
            launch(&mut node);
            self.nodes.push(node);
        }
        self.settle();
    }

    pub fn config(&self, models: &str) -> String {
        let urls = self.servers.iter().map(Server::url);
        format!("{models}\n[cluster]\nurl = {:?}", Vec::from_iter(urls))
    }

    pub fn client(&self, filters: &[&str]) -> TestClient {
        TestClient::connect(&self.mosquitto.url(), filters)
    }

    /// Waits until the partitions are spread evenly over exactly its nodes, and the session is held.
    pub fn settle(&self) {
        let is_settled = |node: &Angd| {
            let health = &overview(node, "?limit=0")["health"];
            let nodes = health["cluster"]["nodes"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            let is_even = |node: &Value| {
                node["partitions"]
                    .as_array()
                    .unwrap()
                    .len()
                    .abs_diff(64 / self.nodes.len())
                    <= 1
            };
            nodes.len() == self.nodes.len()
                && nodes.iter().all(is_even)
                && health["cluster"]["unserved"] == 0
                && node.get("/healthz").0 == 200
        };
        wait_until("the cluster to settle", || {
            self.nodes.iter().all(is_settled)
        });
        let intake = &self.nodes[self.intake()];
        wait_until("the session", || {
            intake.log().rfind("holds the MQTT session")
                > intake.log().rfind("let go of the MQTT session")
        });
    }

    /// The index of the node that holds the session.
    pub fn intake(&self) -> usize {
        wait_for("an intake", || {
            let nodes = overview(&self.nodes[0], "?limit=0")["health"]["cluster"]["nodes"].clone();
            let intake = nodes
                .as_array()?
                .iter()
                .find(|node| node["intake"] == true)?;
            let port = intake["name"].as_str()?.rsplit_once(':')?.1;
            self.nodes.iter().position(|node| node.http.ends_with(port))
        })
    }

    /// Waits until the first model has had exactly `count` readings.
    pub fn wait_for_readings(&self, count: u64) {
        wait_until("the readings", || {
            let readings = overview(&self.nodes[0], "?limit=0")["models"][0]["readings"].as_u64();
            assert!(readings <= Some(count), "{readings:?} readings of {count}");
            readings == Some(count)
        });
    }
}
