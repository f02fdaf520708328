//! The config file: the core's settings, and all that is about this machine and its connections.

mod cluster;
mod connection;
mod edges;
mod home_facts;
mod machine;
pub mod model_tables;
mod saving;
mod services;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use angd_core::config::document::{Checked, Document};
use angd_core::config::{Defaults, Limits, Settings};
use anyhow::Context;

pub use connection::*;
pub use edges::Unavailable;
use edges::{Edges, is_control_on, read_text};
pub use home_facts::{HomeFacts, read_json, write_json};
pub use machine::{state_dir, system_zone};
pub use saving::{check_writable, replace_config};
pub use services::{HomeAssistant, Weather};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub state_dir: PathBuf,
    /// Worker threads for the engine.
    pub threads: usize,
    /// Whether to announce instances by Home Assistant's MQTT discovery.
    pub home_assistant: bool,
    pub reads_home_assistant: Option<HomeAssistant>,
    /// Empty unless it is read.
    pub home_facts: HomeFacts,
    pub weather: Option<Weather>,
    /// Whether alarms may be answered by MQTT: `mqtt` under `[control]`.
    pub mqtt_commands: bool,
    pub mqtt: Mqtt,
    pub broker: BrokerSettings,
    pub http: Http,
    pub cluster: Option<Cluster>,
    pub settings: Arc<Settings>,
}

impl Config {
    /// Where the state is, for a person.
    pub fn place(&self) -> String {
        match &self.cluster {
            Some(Cluster { name, urls, .. }) => {
                format!("the cluster \"{name}\" at {}", urls.join(", "))
            }
            None => self.state_dir.display().to_string(),
        }
    }

    /// Reads and checks a file, with the secrets that it names and the machine's defaults.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Self::parse(&read_config(path)?, path)
    }

    /// As `load`, for text that stands for the file at `path`.
    pub fn parse(text: &str, path: &Path) -> anyhow::Result<Self> {
        let whole = Self::check(text, path).and_then(|(config, unavailable)| {
            let first = unavailable.into_iter().next();
            first.map_or(Ok(config), |first| Err(first.problem))
        });
        whole.with_context(|| path.display().to_string())
    }

    /// As `load`, for a command that does not connect: a secret that cannot be read is left empty,
    /// and is listed with the files that cannot.
    pub fn inspect(path: &Path) -> anyhow::Result<(Self, Vec<Unavailable>)> {
        Self::check(&read_config(path)?, path).with_context(|| path.display().to_string())
    }

    fn check(text: &str, path: &Path) -> Checked<(Self, Vec<Unavailable>)> {
        const MAX_THREADS: usize = 256;
        let document = Document::parse(text)?;
        let root = document.root();
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let mut edges = Edges {
            folder: path.parent().unwrap_or(&path),
            unavailable: Vec::new(),
        };
        let state_dir = root.read("state_dir", |item| edges.path(item))?;
        let state_dir = state_dir.or_else(machine::state_dir);
        let has_home = root
            .get("home_assistant")
            .is_some_and(|item| item.value().is_table());
        let home_facts = state_dir
            .as_deref()
            .filter(|_| has_home)
            .map(HomeFacts::load);
        let home_facts = home_facts.unwrap_or_default();
        let machine = Defaults {
            zone: system_zone(),
            holidays: None,
            limits: machine_limits(),
            units: Default::default(),
        };
        let settings = Settings::read(&root, home_facts.over(machine))?;
        let (home_assistant, reads_home_assistant) = edges.home_assistant(&root)?;
        let weather = edges.weather(&root, has_home)?;
        services::check_models(&root, &settings, has_home)?;
        let no_home = || root.fail("state_dir", "this user has no home folder; set state_dir");
        let threads = root.read("threads", |item| item.count(1..=MAX_THREADS))?;
        let mqtt = edges.mqtt(&root)?;
        let (broker, http) = (edges.broker(&root)?, edges.http(&root)?);
        let cluster = edges.cluster(&root, &mqtt)?;
        // A node needs no folder.
        let state_dir = state_dir.or(cluster.as_ref().map(|_| "/nonexistent".into()));
        let config = Self {
            state_dir: state_dir.ok_or_else(no_home)?,
            threads: threads.unwrap_or_else(machine::threads),
            home_assistant,
            reads_home_assistant,
            home_facts,
            weather,
            mqtt_commands: is_control_on(&root, "mqtt")?,
            mqtt,
            cluster,
            broker,
            http,
            settings: Arc::new(settings),
        };
        let embedded = config.mqtt.address.is_none();
        if embedded && config.broker.listen == config.http.listen && config.http.listen.port() != 0
        {
            let message = "[broker] and [http] listen on the same port; change one";
            return Err(root.fail(if root.has("http") { "http" } else { "broker" }, message));
        }
        // A broker alone is of use: devices can connect to it, and `angd scan` can listen to them.
        // So is a page on which a model can be added.
        let may_be_empty = embedded && root.has("broker") || config.http.takes_commands;
        if config.settings.models.is_empty() && !may_be_empty {
            let message = "there is no model; add a [model.NAME] table with a topic and a horizon, \
                or let `angd scan` write a config";
            return Err(root.fail("model", message));
        }
        Ok((config, edges.unavailable))
    }
}

/// The default limits on this machine.
fn machine_limits() -> Limits {
    static LIMITS: OnceLock<Limits> = OnceLock::new();
    *LIMITS.get_or_init(|| {
        let usual = Limits::default();
        Limits {
            memory_bytes: machine::memory_bytes().map_or(usual.memory_bytes, |bytes| bytes / 2),
            ..usual
        }
    })
}

/// Whether the limits of a config on this machine differ from `others`. A default that follows from
/// the machine's own memory is no difference.
pub fn limits_differ(own: &Limits, others: &Limits) -> bool {
    let is_memory_set = own.memory_bytes != machine_limits().memory_bytes;
    (own.payload_bytes, own.instances) != (others.payload_bytes, others.instances)
        || is_memory_set && own.memory_bytes != others.memory_bytes
}

pub fn read_config(path: &Path) -> anyhow::Result<String> {
    read_text(path).with_context(|| format!("cannot read the config {}", path.display()))
}
