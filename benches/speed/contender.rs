//! A Mosquitto of the benchmark's own, and the programs that answer readings through it.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::process::{self, Process};
use crate::{Bench, plant};

const READY: &str = "connected and subscribed";

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Angd,
    Echo,
    Wabbit,
    Forest,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Angd => "angd",
            Self::Echo => "rumqttc echo",
            Self::Wabbit => "paho with Vowpal Wabbit",
            Self::Forest => "paho with River's forest",
        }
    }
}

/// A fresh broker, and a folder for angd's config and state.
pub struct Stage {
    pub port: u16,
    _broker: Process,
    folder: TempDir,
}

impl Stage {
    pub fn new() -> Result<Self> {
        let folder = process::folder()?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let config = folder.path().join("mosquitto.conf");
        let settings = "allow_anonymous true\nset_tcp_nodelay true";
        fs::write(&config, format!("listener {port} 127.0.0.1\n{settings}\n"))?;
        let path = std::env::var("PATH")? + ":/usr/sbin:/usr/local/sbin";
        let mut command = Command::new("mosquitto");
        let _broker = Process::start(command.env("PATH", path).arg("-c").arg(config), " running")?;
        Ok(Self {
            port,
            _broker,
            folder,
        })
    }

    pub fn state_dir(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// The daemon with an estimate on `topic`, once it is subscribed.
    pub fn angd(&self, topic: &str) -> Result<Process> {
        Process::start(&mut self.daemon(topic, "state", "")?, READY)
    }

    /// Its command, with a state folder of this name and these tables.
    pub fn daemon(&self, topic: &str, folder: &str, tables: &str) -> Result<Command> {
        self.daemon_with(folder, &(plant::model(topic, plant::ESTIMATE) + tables))
    }

    /// The same with no other tables.
    pub fn daemon_with(&self, folder: &str, tables: &str) -> Result<Command> {
        let config = self.folder.path().join(folder).with_extension("toml");
        let places = format!(
            "state_dir = '{folder}'\ntimezone = 'UTC'\nmqtt.url = 'mqtt://127.0.0.1:{}'\n\
             http.listen = '127.0.0.1:0'\n",
            self.port
        );
        fs::write(&config, places + tables)?;
        let mut command = process::angd();
        command.args(["run", "--config"]).arg(config);
        Ok(command)
    }

    /// A contender on the topic `plant`. With `nagle` a peer lets the kernel gather its small
    /// writes, which costs latency and may save time; angd has no such setting.
    pub fn start(&self, bench: &Bench, contender: Contender, nagle: bool) -> Result<Process> {
        const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/peer.py");
        let (program, arguments) = match contender {
            Contender::Angd => return self.angd("plant"),
            Contender::Echo => (std::env::current_exe()?, &["echo"][..]),
            Contender::Wabbit => (bench.python.clone(), &[SCRIPT, "wabbit"][..]),
            Contender::Forest => (bench.python.clone(), &[SCRIPT, "forest"][..]),
        };
        let mut command = Command::new(program);
        command.args(arguments).arg(self.port.to_string());
        Process::start(command.arg(if nagle { "nagle" } else { "nodelay" }), READY)
    }
}
