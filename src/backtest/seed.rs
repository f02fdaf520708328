//! Gives what a backtest learned to the daemon.

use std::sync::Arc;

use anyhow::ensure;

use super::args::{Args, usage};
use super::chosen::Chosen;
use crate::config::{Config, Model};
use crate::durable::{self, Durable};
use crate::engine::Engine;
use crate::store::Disk;
use crate::topic;

pub struct Seed<'c> {
    config: &'c Config,
    model: &'c Model,
    key: String,
    replace: bool,
}

impl<'c> Seed<'c> {
    /// Refuses before the replay what would be refused after it.
    pub fn prepare(args: &Args, chosen: &'c Chosen) -> anyhow::Result<Option<Self>> {
        let Some((config, model)) = chosen.configured.as_ref().filter(|_| args.seed_state) else {
            return Ok(None);
        };

        let parts: Vec<_> = args
            .instance
            .iter()
            .flat_map(|key| key.split('/'))
            .map(topic::read_part)
            .collect();
        let pattern = model.predictions();
        match pattern.matches('+').count() {
            count if count == parts.len() => {}
            0 => {
                return Err(usage(
                    "this model has only one instance; leave out --instance",
                ));
            }
            _ => {
                return Err(usage(format!(
                    "give --instance with what the + stand for in {pattern}, joined by /"
                )));
            }
        }
        let mut key = String::new();
        topic::write_key(
            &mut key,
            &parts.iter().map(|part| &**part).collect::<Vec<_>>(),
        );
        let seed = Self {
            config,
            model,
            key,
            replace: args.replace,
        };
        seed.check_vacant()?;
        Ok(Some(seed))
    }

    /// Opening the store also fails while a daemon runs.
    fn check_vacant(&self) -> anyhow::Result<()> {
        let settings = Some(self.config.settings.clone());
        let disk = Disk::open(&self.config.state_dir, || ())?;
        let durable = Durable::open(disk, settings, 1, Arc::new(|| true))?;
        let detail = durable.engine().detail(&self.model.name, &self.key, 0);
        let learned = detail.map_or(0, |detail| detail.status.learned);
        ensure!(
            self.replace || learned == 0,
            "{} has already learned {learned} samples; add --replace to discard them",
            self.name()
        );
        Ok(())
    }

    fn name(&self) -> String {
        match self.key.as_str() {
            "" => format!("model \"{}\"", self.model.name),
            key => format!("instance \"{key}\" of model \"{}\"", self.model.name),
        }
    }

    /// Returns a line that says what was done.
    pub fn plant(self, engine: &Engine) -> anyhow::Result<String> {
        self.check_vacant()?;
        let instances = engine.changed().into_iter().filter(|id| id.key.is_some());
        let transplant = |id| engine.transplant(&id, self.model.clone().into(), &self.key);
        let checkpoints = instances.filter_map(transplant).collect();
        let folder = &self.config.state_dir;
        durable::seed(Disk::open(folder, || ())?, checkpoints)?;
        Ok(format!(
            "\nSeeded {} in {}.\n",
            self.name(),
            folder.display()
        ))
    }
}
