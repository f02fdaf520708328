//! The config's model that the options choose, if any, and the time zone.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::args::{Args, usage};
use crate::config::{Config, Model, system_zone};

pub struct Chosen {
    /// The config and the model in it, if the model is from one.
    pub configured: Option<(Config, Arc<Model>)>,
    /// The zone of the table's local times.
    pub zone: TimeZone,
}

impl Chosen {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let configured = args.config.as_ref().map(|path| {
            let (config, _) = Config::inspect(path)?;
            let models = &config.settings.models;
            let model = match &args.model {
                Some(name) => models.iter().find(|model| model.name == *name),
                None => models
                    .first()
                    .filter(|first| models.iter().all(|model| model.name == first.name)),
            };
            let Some(model) = model.cloned() else {
                let names: Vec<&str> = models
                    .iter()
                    .filter(|model| model.host.is_none())
                    .map(|model| model.name.as_str())
                    .collect();
                return Err(usage(format!(
                    "give --model with one of: {}",
                    names.join(", ")
                )));
            };
            if args.watch.is_empty() {
                return Ok((config, model));
            }
            let watch = models
                .iter()
                .find(|other| other.name == model.name && other.task.is_watch())
                .cloned();
            let watch =
                watch.ok_or_else(|| usage(format!("model \"{}\" has no watch", model.name)))?;
            Ok((config, watch))
        });
        let configured = configured.transpose()?;
        let zone = match (&args.timezone, &configured) {
            (Some(name), _) => crate::config::parse_zone(name)
                .ok_or_else(|| usage("--timezone must be a name such as Europe/Berlin, or UTC"))?,
            (None, Some((_, model))) => model.zone.clone(),
            (None, None) => system_zone(),
        };
        Ok(Self { configured, zone })
    }

    pub fn configured_model(&self) -> Option<&Model> {
        self.configured.as_ref().map(|(_, model)| &**model)
    }
}
