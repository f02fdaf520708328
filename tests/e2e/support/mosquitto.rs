//! A Mosquitto of the test's own.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Child, Command};

use rustix::process::Signal;
use tempfile::TempDir;

use super::{Broker, free_port, signal, wait_until};

pub struct Mosquitto {
    pub port: u16,
    folder: TempDir,
    child: Option<Child>,
}

impl Mosquitto {
    /// With Mosquitto's defaults, open to all, and keeping its sessions over a restart.
    pub fn start() -> Self {
        Self::with("allow_anonymous true")
    }

    /// `settings` follow the line that opens the listener.
    pub fn with(settings: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let place = folder.path().display();
        // Started by root, it would otherwise become a user who cannot read the test's files.
        let config = format!(
            "user root\npersistence true\npersistence_location {place}/\nset_tcp_nodelay true\n\
             listener {port} 127.0.0.1\n{settings}\n"
        );
        fs::write(folder.path().join("mosquitto.conf"), config).unwrap();
        let mut mosquitto = Self {
            port,
            folder,
            child: None,
        };
        mosquitto.resume();
        mosquitto
    }

    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    pub fn broker(&self) -> Broker {
        Broker::Outside(self.url())
    }

    /// Starts it again after `stop`.
    pub fn resume(&mut self) {
        let log = self.folder.path().join("log");
        let path = std::env::var("PATH").unwrap_or_default() + ":/usr/sbin:/usr/local/sbin";
        let mut child = Command::new("mosquitto")
            .env("PATH", path)
            .arg("-c")
            .arg(self.folder.path().join("mosquitto.conf"))
            .stderr(File::create(&log).unwrap())
            .spawn()
            .expect("this test needs mosquitto");
        wait_until("Mosquitto to listen", || {
            let ended = child.try_wait().unwrap();
            assert!(ended.is_none(), "{}", fs::read_to_string(&log).unwrap());
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
        self.child = Some(child);
    }

    /// Ends it without a save, so that it comes back as it was at its last `stop`.
    pub fn kill(&mut self) {
        let mut child = self.child.take().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    /// Stops it cleanly, so that it saves its sessions.
    pub fn stop(&mut self) {
        let mut child = self.child.take().unwrap();
        signal(&child, Signal::TERM);
        child.wait().unwrap();
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
