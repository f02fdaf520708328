//! The real binary, running in a folder of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use rustix::process::Signal;
use tempfile::TempDir;

use super::{TestClient, free_port, signal, wait_for, wait_until};

#[derive(Clone)]
pub enum Broker {
    Embedded,
    /// By its URL.
    Outside(String),
}

pub struct Angd {
    /// The broker's URL.
    pub url: String,
    /// Such as `http://127.0.0.1:12345`, without a slash.
    pub http: String,
    pub folder: TempDir,
    /// Added to the daemon's environment.
    pub env: Vec<(&'static str, String)>,
    /// A program and its arguments, through which the daemon is started.
    pub wrapper: Vec<&'static str>,
    /// The tables that say where the brokers and the page are.
    places: toml::Table,
    child: Option<Child>,
}

impl Angd {
    /// Starts the daemon, and waits until it is subscribed.
    pub fn start(broker: &Broker, config: &str) -> Self {
        let mut angd = Self::prepare(broker, config);
        angd.resume();
        angd
    }

    /// Writes the config, and starts nothing.
    pub fn prepare(broker: &Broker, config: &str) -> Self {
        let (folder, port, http_port) = (TempDir::new().unwrap(), free_port(), free_port());
        let (url, table) = match broker {
            Broker::Outside(url) => (url.clone(), format!("mqtt.url = {url:?}")),
            Broker::Embedded => (
                format!("mqtt://127.0.0.1:{port}"),
                format!("broker.listen = \"127.0.0.1:{port}\""),
            ),
        };
        let state = folder.path().join("state");
        let places =
            format!("state_dir = {state:?}\nhttp.listen = \"127.0.0.1:{http_port}\"\n{table}");
        let angd = Self {
            url,
            http: format!("http://127.0.0.1:{http_port}"),
            folder,
            env: Vec::new(),
            wrapper: Vec::new(),
            places: places.parse().unwrap(),
            child: None,
        };
        angd.configure(config);
        angd
    }

    /// Writes `config`, with the test's own state folder, broker and HTTP port in place of its.
    pub fn configure(&self, config: &str) {
        let mut config: toml::Table = config.parse().unwrap();
        for (key, place) in self.places.clone() {
            match (config.get_mut(&key), place) {
                (Some(toml::Value::Table(table)), toml::Value::Table(place)) => table.extend(place),
                (_, place) => drop(config.insert(key, place)),
            }
        }
        fs::write(self.config_file(), config.to_string()).unwrap();
    }

    pub fn config_file(&self) -> PathBuf {
        self.folder.path().join("angd.toml")
    }

    pub fn state_dir(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// The binary with a subcommand and this config.
    pub fn command(&self, subcommand: &str) -> Command {
        let angd = super::binary("angd");
        let words = [&self.wrapper[..], &[angd.as_str()]].concat();
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .args([subcommand, "--config"])
            .arg(self.config_file());
        command.env_remove("NOTIFY_SOCKET").envs(self.env.clone());
        command
    }

    /// Starts the process with an empty log, and does not wait.
    pub fn spawn(&mut self) {
        assert!(self.child.is_none());
        let log = File::create(self.folder.path().join("log")).unwrap();
        self.child = Some(self.command("run").stderr(log).spawn().unwrap());
    }

    /// Starts the process, and waits until it is subscribed.
    pub fn resume(&mut self) {
        self.spawn();
        self.wait_for_log("connected and subscribed");
    }

    pub fn child(&self) -> &Child {
        self.child.as_ref().unwrap()
    }

    /// What this run has logged so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        wait_until(text, || {
            let ended = self.child.as_mut().unwrap().try_wait().unwrap();
            let found = self.log().contains(text);
            assert!(
                found || ended.is_none(),
                "angd ended before it said {text:?}"
            );
            found
        });
    }

    /// A client of the same broker.
    pub fn client(&self, filters: &[&str]) -> TestClient {
        TestClient::connect(&self.url, filters)
    }

    /// The status and the body of a page, such as `/healthz`.
    pub fn get(&self, path: &str) -> (u16, String) {
        let request = ureq::get(format!("{}{path}", self.http)).config();
        let request = request.http_status_as_error(false).proxy(None).build();
        let mut response = request.call().unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_string().unwrap(),
        )
    }

    pub fn signal(&self, which: Signal) {
        signal(self.child(), which);
    }

    pub fn wait(&mut self) -> ExitStatus {
        let status = wait_for("angd to end", || {
            self.child.as_mut().unwrap().try_wait().unwrap()
        });
        self.child = None;
        status
    }

    /// SIGTERM, and a clean exit.
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait().success());
    }

    pub fn kill(&mut self) {
        let mut child = self.child.take().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

impl Drop for Angd {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
        if std::thread::panicking() {
            eprintln!("angd's log:\n{}", self.log());
        }
    }
}
