//! Adds, edits and removes models for the page: checks the config as it would be, saves it and applies it.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use angd_core::config::Model;
use angd_core::config::document::Problem;
use angd_core::fault::printable;
use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};
use tracing::info;

use super::Running;
use crate::config::{Config, check_writable, model_tables, read_config, replace_config};
use crate::http::{EditCall, EditRequest, ModelEdit, Outdated, Sender};
use crate::scan::Listener;

const UNLOADED: &str =
    "the config file has other changes that angd has not loaded; reload or restart angd first";

/// The lines of `angd check` on a model.
pub type Describe = fn(&Model) -> Vec<String>;

pub struct Editor {
    path: PathBuf,
    describe: Describe,
    /// Keyed, so that a version tells nothing of the passwords in the file.
    versions: RandomState,
    listener: Option<Listener>,
}

/// An edit that gives a valid config, with the file's text before and after it.
struct Checked {
    before: String,
    after: String,
    /// The name of the model that it leaves, unless it removes one.
    name: Option<String>,
    config: Config,
}

impl Editor {
    pub fn new(path: &Path, describe: Describe) -> Self {
        Self {
            path: path.to_owned(),
            describe,
            versions: RandomState::new(),
            listener: None,
        }
    }

    pub async fn answer(&mut self, call: EditCall, daemon: &mut impl Running) {
        let answer = match call.request {
            EditRequest::Read { model } => self.read(model.as_deref()),
            EditRequest::Check(edit) => {
                let checked = self.check(&edit, daemon.config());
                checked.map(|checked| self.report(&edit, &checked, daemon.config()))
            }
            EditRequest::Apply(edit) => self.apply(&edit, &call.sender, daemon).await,
            EditRequest::UseOpenMeteo => self.use_open_meteo(&call.sender, daemon).await,
            EditRequest::Listen { search } => {
                let (settings, mqtt) = (daemon.config().settings.clone(), daemon.mqtt());
                self.listener.take_if(|listener| listener.has_ended());
                let home = daemon.config().reads_home_assistant.clone();
                let start = || Listener::start(mqtt, home, settings.prefix.clone());
                let taken = settings.models.iter().map(|model| model.name.clone());
                let listener = self.listener.get_or_insert_with(start);
                let heard = listener.heard(search, taken.collect());
                // In a task of its own, so that a stop or a reload need not wait for it.
                tokio::spawn(async {
                    let heard = heard.await.map(|heard| json!(heard));
                    drop(call.reply.send(heard));
                });
                return;
            }
        };
        drop(call.reply.send(answer));
    }

    fn version(&self, text: &str) -> String {
        format!("{:016x}", self.versions.hash_one(text))
    }

    fn read(&self, model: Option<&str>) -> anyhow::Result<Value> {
        let text = read_config(&self.path)?;
        Ok(json!({
            "version": self.version(&text),
            "table": model.map(|name| model_tables::read(&text, name)).transpose()?,
            "read_only": check_writable(&self.path).err().map(|why| format!("{why:#}")),
        }))
    }

    fn check(&self, edit: &ModelEdit, running: &Config) -> anyhow::Result<Checked> {
        let before = read_config(&self.path)?;
        ensure!(self.version(&before) == edit.version, Outdated);
        let edited = model_tables::replace(&before, edit.model.as_deref(), edit.table.as_deref())?;
        let config = Config::parse(&edited.text, &self.path).map_err(|error| {
            match error.downcast_ref::<Problem>() {
                Some(problem) if edited.lines.contains(&problem.line) => {
                    let line = problem.line + 1 - edited.lines.start;
                    anyhow!("line {line}: {}", problem.message)
                }
                _ => error,
            }
        })?;
        let mut others = running.settings.differences(&config.settings).into_iter();
        let is_edited = |name: String| [&edit.model, &edited.name].contains(&&Some(name));
        let rest = Config {
            settings: running.settings.clone(),
            ..config.clone()
        };
        ensure!(
            rest == *running
                && running.settings.limits == config.settings.limits
                && others.all(is_edited),
            UNLOADED
        );
        Ok(Checked {
            before,
            after: edited.text,
            name: edited.name,
            config,
        })
    }

    /// What the model will do, and what becomes of what it has learned.
    fn report(&self, edit: &ModelEdit, checked: &Checked, running: &Config) -> Value {
        let named = |config: &Config, name: &Option<String>| {
            let models = config.settings.models.iter();
            Vec::from_iter(
                models
                    .filter(|model| Some(&model.name) == name.as_ref())
                    .cloned(),
            )
        };
        let (old, new) = (
            named(running, &edit.model),
            named(&checked.config, &checked.name),
        );
        let lines = new.iter().flat_map(|model| (self.describe)(model));
        let stays = |old: &Model| {
            (new.iter()).any(|new| (&new.name, new.meaning) == (&old.name, old.meaning))
        };
        let state = match old.first() {
            None if new.iter().any(|model| model.period.is_some()) => {
                "It starts trained on what Home Assistant has recorded."
            }
            None => "It starts to learn with the next message.",
            Some(old) if stays(old) => "It keeps its history.",
            Some(_) if new.is_empty() => {
                "Its state is kept unused for 90 days, and comes back if you add the model again."
            }
            Some(_) => {
                "It starts afresh. Its old state is kept unused for 90 days, and comes back if you undo the edit."
            }
        };
        let lines = Vec::from_iter(lines.map(|line| printable(&line, 400)));
        json!({"model": checked.name, "lines": lines, "state": state})
    }

    /// If the daemon refuses the new config, the file gets its old text back.
    async fn save(&self, checked: Checked, daemon: &mut impl Running) -> anyhow::Result<()> {
        replace_config(&self.path, &checked.after)?;
        if let Err(why) = daemon.apply(checked.config).await {
            replace_config(&self.path, &checked.before)
                .with_context(|| format!("the edit is saved, but does not run: {why:#}"))?;
            return Err(why);
        }
        daemon.health_state().health().config_problem = None;
        Ok(())
    }

    async fn use_open_meteo(
        &self,
        sender: &Sender,
        daemon: &mut impl Running,
    ) -> anyhow::Result<Value> {
        let before = read_config(&self.path)?;
        ensure!(
            Config::parse(&before, &self.path)? == *daemon.config(),
            UNLOADED
        );
        ensure!(
            daemon.config().weather.is_none(),
            "the config has [weather] already"
        );
        let after = format!(
            "{before}\n[weather]  # Open-Meteo, which is sent Home Assistant's place to about 10 km\n"
        );
        let config = Config::parse(&after, &self.path)?;
        self.save(
            Checked {
                before,
                after,
                name: None,
                config,
            },
            daemon,
        )
        .await?;
        info!("by {sender}: added [weather] in {}", self.path.display());
        Ok(Value::Null)
    }

    async fn apply(
        &self,
        edit: &ModelEdit,
        sender: &Sender,
        daemon: &mut impl Running,
    ) -> anyhow::Result<Value> {
        let checked = self.check(edit, daemon.config())?;
        let report = self.report(edit, &checked, daemon.config());
        let name = checked.name.clone();
        self.save(checked, daemon).await?;
        let done = match (&edit.model, &name) {
            (Some(old), Some(new)) if old != new => format!("replaced model {old:?} by {new:?}"),
            (Some(old), Some(_)) => format!("edited model {old:?}"),
            (Some(old), None) => format!("removed model {old:?}"),
            (None, new) => format!("added model {:?}", new.as_deref().unwrap_or_default()),
        };
        info!("by {sender}: {done} in {}", self.path.display());
        Ok(report)
    }
}
