//! The model to test: from the options or from a config, with its sources pointed at the rows.

use std::sync::Arc;

use jiff::tz::TimeZone;
use toml::{Table, Value};

use super::args::{Args, usage};
use super::columns::Columns;
use crate::config::{Config, Model, Problem, Settings, system_zone};
use crate::decode::Format;
use crate::time::Micros;
use crate::topic::Filter;

/// No column has this name, because a header loses the spaces around it.
pub const TIME_FIELD: &str = " time";

/// The topic of the rows, or of the series at this index if it is known ahead.
pub fn topic(ahead: Option<usize>) -> String {
    ahead.map_or("table".to_owned(), |index| format!("table/{index}"))
}

pub struct Chosen {
    /// The config and the model in it, if the model is from one.
    pub configured: Option<(Config, Arc<Model>)>,
    /// The zone of the table's local times.
    pub zone: TimeZone,
}

/// Checks the options as the settings of the same names are checked.
fn read(settings: Table) -> anyhow::Result<Model> {
    let text = format!("model.backtest = {}", Value::Table(settings));
    match Settings::from_toml(&text).map_err(anyhow::Error::downcast::<Problem>) {
        Ok(settings) => Ok(Model::clone(&settings.models[0])),
        Err(Ok(problem)) if problem.message.starts_with("needs") => Err(usage(
            "give --horizon to forecast, or --inputs to estimate from; or --watch in place of --target",
        )),
        Err(Ok(problem)) if problem.message.starts_with("input ") => Err(usage(problem.message)),
        Err(Ok(problem)) => Err(usage(format!("in the options, {}", problem.message))),
        Err(Err(error)) => Err(error),
    }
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

    /// The model as the engine is to run it. One from a config keeps its name and its meaning.
    /// Rows that are days `apart` set the step, unless that is given.
    pub fn model(
        &self,
        args: &Args,
        columns: &Columns,
        apart: Option<Micros>,
    ) -> anyhow::Result<Model> {
        let mut model = match self.configured_model() {
            Some(model) => model.clone(),
            None => Model {
                zone: self.zone.clone(),
                ..read(settings(args, columns))?
            },
        };
        if let Some(apart) =
            apart.filter(|_| self.configured.is_none() && args.options.step.is_none())
        {
            model.task.slow_to(apart);
        }
        model.instance = None;
        let sources = [&mut model.target].into_iter().chain(&mut model.inputs);
        for (index, (source, series)) in sources.zip(&columns.series).enumerate() {
            let topic = topic(source.ahead.then_some(index));
            source.topic = Filter::new(&topic).map_err(anyhow::Error::msg)?;
            source.field = series.name.clone();
            source.format = Format::Auto;
            source.time = columns.is_timed().then(|| TIME_FIELD.to_owned());
        }
        Ok(model)
    }
}

fn settings(args: &Args, columns: &Columns) -> Table {
    fn table<const N: usize>(entries: [(&str, Option<Value>); N]) -> Table {
        let given = entries.into_iter();
        given
            .filter_map(|(k, v)| Some((k.to_owned(), v?)))
            .collect()
    }
    fn list<T: Clone + Into<Value>>(values: &[T]) -> Option<Value> {
        (!values.is_empty()).then(|| values.to_vec().into())
    }
    let options = &args.options;
    let text = |option: &Option<String>| option.clone().map(Value::from);
    let flag = |on: bool| on.then_some(Value::from(true));
    let inputs = columns.series[1..].iter().map(|series| {
        table([
            ("field", Some(series.name.as_str().into())),
            ("missing", list(&options.missing)),
            ("ahead", flag(series.ahead)),
            ("time", series.ahead.then(|| TIME_FIELD.into())),
        ])
    });
    let horizon = options.horizon.as_deref();
    let horizon = horizon.map(|h| h.parse().map_or(h.into(), Value::Integer));
    let target = if options.text.is_some() {
        "text"
    } else {
        "target"
    };
    let watches = !args.watch.is_empty();
    let names: Vec<&str> = columns
        .series
        .iter()
        .map(|series| series.name.as_str())
        .collect();
    table([
        ("topic", Some(topic(None).into())),
        (target, (!watches).then(|| names[0].into())),
        (
            "inputs",
            list(&inputs.collect::<Vec<_>>()).filter(|_| !watches),
        ),
        ("watch", list(&names).filter(|_| watches)),
        ("alarms", text(&options.alarms)),
        ("horizon", horizon),
        ("step", text(&options.step)),
        ("curve", flag(options.curve)),
        ("classes", list(&options.classes)),
        ("counter", flag(options.counter)),
        ("missing", list(&options.missing)),
        ("range", list(&options.range)),
        (
            "stale",
            text(&options.stale).or((columns.changes_only && !watches).then(|| "1d".into())),
        ),
        ("optimizer", text(&options.optimizer)),
        ("themes", options.themes.map(Value::from)),
    ])
}
