//! Gives what a backtest learned to the daemon.

use std::collections::HashSet;
use std::sync::Arc;

use angd_core::config::Model;
use angd_core::engine::Engine;
use angd_core::topic;
use anyhow::bail;

use super::args::{Args, usage};
use super::chosen::ChosenModel;
use crate::config::Config;
use crate::control::{self, CommandChannel, Reply, Request};
use crate::durable;

pub struct Seed<'c> {
    config: &'c Config,
    model: &'c Arc<Model>,
    channel: CommandChannel,
    replace: bool,
    skipped: HashSet<String>,
    seeded: Vec<String>,
}

/// How many levels a model's keys have.
fn levels(model: &Model) -> usize {
    model.predictions().matches('+').count()
}

/// The key to seed without `--by`.
pub fn key(args: &Args, chosen: &ChosenModel) -> anyhow::Result<String> {
    let Some(model) = chosen.configured_model().filter(|_| args.seed_state) else {
        return Ok(String::new());
    };
    let is_one = !args.replays_fleet(model);
    match (levels(model), &args.instance, is_one) {
        (0, None, true) | (1.., _, false) => Ok(String::new()),
        (0, ..) => Err(usage("this model has only one instance; leave out --instance and --by")),
        (levels, key, _) => key.as_ref().and_then(|key| control::key_of(key, levels)).ok_or_else(|| {
            let pattern = model.predictions();
            usage(format!("give --instance with what the + stand for in {pattern}, joined by /; or --by with the column that has it"))
        }),
    }
}

impl<'c> Seed<'c> {
    pub fn open(args: &Args, chosen: &'c ChosenModel) -> anyhow::Result<Option<Self>> {
        let Some((config, model)) = chosen.configured.as_ref().filter(|_| args.seed_state) else {
            return Ok(None);
        };
        Ok(Some(Self {
            config,
            model,
            channel: CommandChannel::of(config, Some(config.settings.clone()))?,
            replace: args.replace,
            skipped: HashSet::new(),
            seeded: Vec::new(),
        }))
    }

    /// For a device's cells in the columns of `--by`.
    pub fn key_for(&self, device: &[String]) -> anyhow::Result<String> {
        let (levels, mut key) = (levels(self.model), String::new());
        let parts: Vec<&str> = match device {
            [only] if levels > 1 => only.split('/').collect(),
            _ => device.iter().map(String::as_str).collect(),
        };
        if parts.len() != levels {
            let (device, pattern) = (device.join("/"), self.model.predictions());
            return Err(usage(format!(
                "\"{device}\" does not fill the + in {pattern}; give --by a column for each"
            )));
        }
        topic::write_key(&mut key, &parts);
        Ok(key)
    }

    /// Finds the instances that have learned something, and are to be left alone. If all are, that is an error.
    pub fn skip_trained(
        &mut self,
        keys: Vec<String>,
        mut warn: impl FnMut(String),
    ) -> anyhow::Result<()> {
        if self.replace {
            return Ok(());
        }
        let request = Request::Learned {
            model: self.model.name.clone(),
            meaning: self.model.meaning,
            keys: keys.clone(),
        };
        let Reply::Counts(counts) = self.channel.ask(request)? else {
            bail!("the daemon is of another release; restart it");
        };
        let learned: u64 = counts.iter().sum();
        let taken = keys.iter().zip(counts).filter(|(_, count)| *count > 0);
        let taken: Vec<String> = taken.map(|(key, _)| key.clone()).collect();
        let whom = control::names(&self.model.name, &taken);
        let why =
            format!("{whom} had already learned {learned} samples; add --replace to discard them");
        match taken.len() {
            0 => {}
            count if count == keys.len() => bail!(why),
            _ => warn(format!("not seeded: {why}")),
        }
        self.skipped.extend(taken);
        Ok(())
    }

    pub fn send(&mut self, engine: &Engine, key: &str) -> anyhow::Result<()> {
        if self.skipped.contains(key) {
            return Ok(());
        }
        for id in engine.changed() {
            if let Some(state) = engine.transplant(&id, self.model.clone(), key) {
                self.channel.ask(Request::Seed {
                    format: state.format,
                    checkpoint: durable::encode_checkpoint(&state),
                })?;
            }
        }
        self.seeded.push(key.to_owned());
        Ok(())
    }

    /// Returns a line that says what was done.
    pub fn finish(self) -> anyhow::Result<String> {
        self.channel.close(true)?;
        let whom = control::names(&self.model.name, &self.seeded);
        Ok(format!("\nSeeded {whom} in {}.\n", self.config.place()))
    }
}
