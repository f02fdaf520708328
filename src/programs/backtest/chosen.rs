//! The config's model that the options choose, if any, and the time zone.

use std::path::Path;
use std::sync::Arc;

use angd_core::config::{Condition, Model, Source};
use jiff::tz::TimeZone;

use super::args::{Args, usage};
use crate::config::{Config, system_zone};

pub struct ChosenModel {
    /// The config and the model in it, if the model is from one.
    pub configured: Option<(Config, Arc<Model>)>,
    /// That model as it is replayed.
    replayed: Option<Model>,
    /// The zone of the table's local times.
    pub zone: TimeZone,
}

/// The config at `path`, and the model in it that the options choose.
fn from_config(path: &Path, args: &Args) -> anyhow::Result<(Config, Arc<Model>)> {
    let (config, _) = Config::inspect(path)?;
    let models = &config.settings.models;
    let is_only = |first: &&Arc<Model>| models.iter().all(|model| model.name == first.name);
    let model = match &args.model {
        Some(name) => models.iter().find(|model| model.name == *name),
        None => models.first().filter(is_only),
    };
    let Some(model) = model.cloned() else {
        let named = models.iter().filter(|model| model.host.is_none());
        let names = Vec::from_iter(named.map(|model| model.name.as_str())).join(", ");
        return Err(usage(format!("give --model with one of: {names}")));
    };
    if args.watch.is_empty() {
        return Ok((config, model));
    }
    let is_its_watch = |other: &&Arc<Model>| other.name == model.name && other.task.is_watch();
    let watch = models.iter().find(is_its_watch).cloned();
    let watch = watch.ok_or_else(|| usage(format!("model \"{}\" has no watch", model.name)))?;
    Ok((config, watch))
}

impl ChosenModel {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let configured = args.config.as_ref().map(|path| from_config(path, args));
        let configured = configured.transpose()?;
        let zone = match (&args.timezone, &configured) {
            (Some(name), _) => angd_core::config::parse_zone(name)
                .ok_or_else(|| usage("--timezone must be a name such as Europe/Berlin, or UTC"))?,
            (None, Some((_, model))) => model.zone.clone(),
            (None, None) => system_zone(),
        };
        let replayed = configured.as_ref().map(|(_, model)| Model::clone(model));
        Ok(Self {
            configured,
            replayed,
            zone,
        })
    }

    pub fn configured_model(&self) -> Option<&Model> {
        self.replayed.as_ref()
    }

    /// An export holds some sources' values already converted. Points those sources at their columns, and
    /// turns their conversion off.
    pub fn read_export(&mut self, is_column: impl Fn(&str) -> bool) {
        let point = |source: &mut Source, ending: &str| {
            let names = [false, true].map(|is_alone| source.heading(is_alone) + ending);
            let is_exported = |name: &String| !ending.is_empty() && is_column(name);
            let name = names.into_iter().find(is_exported)?;
            (source.field, source.counter, source.scale, source.delay) = (name, false, 1.0, 0);
            source.add.clear();
            source.away = source.away.as_ref().map(|_| Condition::On);
            Some(())
        };
        let Some(model) = &mut self.replayed else {
            return;
        };
        for source in [&mut model.target].into_iter().chain(&mut model.inputs) {
            point(source, source.heading_end());
        }
        if let Some(rule) = &mut model.learn_while
            && point(&mut rule.source, Source::CONVERTED).is_some()
        {
            rule.condition = Condition::On;
        }
    }

    /// Removes the inputs for which `has` is false, and returns their names. An estimate must keep one, and a watch
    /// that is given sources all.
    pub fn drop_inputs(&mut self, has: impl Fn(&Source) -> bool) -> Vec<String> {
        let Some(((_, model), replayed)) = self.configured.as_mut().zip(self.replayed.as_mut())
        else {
            return Vec::new();
        };
        let is_kept: Vec<bool> = replayed.inputs.iter().map(has).collect();
        let has_given = model.watched.iter().any(|rule| !rule.given.is_empty());
        if has_given || model.task.is_estimate() && !is_kept.contains(&true) {
            return Vec::new();
        }
        let lacking = model
            .inputs
            .iter()
            .zip(&is_kept)
            .filter(|(_, kept)| !**kept);
        let mut names = Vec::from_iter(lacking.map(|(source, _)| source.name().to_owned()));
        names.dedup();
        for model in [Arc::make_mut(model), replayed] {
            let mut kept = is_kept.iter();
            model.inputs.retain(|_| kept.next() == Some(&true));
            let mut kept = [&true].into_iter().chain(&is_kept);
            model.watched.retain(|_| kept.next() == Some(&true));
        }
        names
    }
}
