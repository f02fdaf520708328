//! Checked settings for the engine. Nothing that reads these checks them again.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use angd_math::Tuning;
use jiff::tz::TimeZone;

use super::feed::Feed;
use super::sum::Sum;
use super::task::Task;
use super::tuning;
use crate::decode::{Format, sparkplug};
use crate::holidays::Holidays;
use crate::time::Micros;
use crate::topic::{self, Filter};

/// All that decides what the engine does with an event.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub models: Vec<Arc<Model>>,
    pub limits: Limits,
    /// What every topic that angd publishes starts with.
    pub prefix: Arc<str>,
}

impl Settings {
    /// Whether a model has this name and meaning, and so uses the state that is filed under them.
    pub fn has_model(&self, name: &str, meaning: u64) -> bool {
        (self.models.iter()).any(|model| model.name == name && model.meaning == meaning)
    }

    /// Whether a model predicts what none of these others does.
    pub fn has_more_than(&self, others: &Self) -> bool {
        (self.models.iter()).any(|model| !others.has_model(&model.name, model.meaning))
    }

    /// The names of the models that are not the same in both.
    pub fn differences(&self, others: &Self) -> Vec<String> {
        let all = self.models.iter().chain(&others.models);
        let odd =
            all.filter(|model| !(self.models.contains(model) && others.models.contains(model)));
        let names: BTreeSet<_> = odd.map(|model| model.name.clone()).collect();
        names.into_iter().collect()
    }

    /// The filters of every source on MQTT.
    pub fn filters(&self) -> Vec<Filter> {
        let mut seen = HashSet::new();
        let sources = self.models.iter().flat_map(|model| model.all_sources());
        sources
            .filter(|source| source.feed.is_none())
            .flat_map(Source::filters)
            .filter(|filter| seen.insert(filter.clone()))
            .collect()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            models: Vec::new(),
            limits: Limits::default(),
            prefix: topic::PREFIX.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub payload_bytes: usize,
    /// The most instances, over all models.
    pub instances: usize,
    /// For all instances together, each counted at the size that it will grow to.
    pub memory_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            payload_bytes: 1 << 20,
            instances: 50_000,
            memory_bytes: 4 << 30,
        }
    }
}

/// One `[model.NAME]` table, or its `watch`, whose sources stand as the target and the inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub name: String,
    /// A stable hash of what it predicts, under which its state is filed.
    pub meaning: u64,
    /// The model's own topic, with its `target` or `text`.
    pub target: Source,
    /// None has more wildcards than the model's own topic. The source of `away` is the last.
    pub inputs: Vec<Source>,
    pub task: Task,
    /// The fields of the payloads on the model's own topic that tell devices apart.
    pub instance: Vec<String>,
    /// The prefix of published topics, as in `Settings`.
    pub prefix: Arc<str>,
    /// Whether it may ask a Sparkplug node for its births.
    pub rebirth: bool,
    pub zone: TimeZone,
    pub learning: Learning,
    /// The target's unit, for display.
    pub unit: Option<String>,
    /// Only for a forecast in clock time.
    pub threshold: Option<Threshold>,
    /// Whether the broker keeps the latest prediction, for as long as it holds.
    pub retain: bool,
    /// For a watch beside another model of its name: the noun for that model's predictions.
    pub host: Option<&'static str>,
    pub alarms: Alarms,
    /// For a watch: the rule of each source that it watches. Those come first, and the others are given.
    pub watched: Vec<WatchRule>,
    /// How long an alarm lasts before its fault is taken as normal; `None` for never.
    pub accept_after: Option<Micros>,
    pub learn_while: Option<While>,
    /// Only for a forecast in clock time, or a watch.
    pub holidays: Option<Arc<Holidays>>,
    /// Whether its instances may learn from each other.
    pub fleet: bool,
    /// If its target is the total of its devices. `target` is then that total, and `instance` is empty.
    pub sum: Option<Box<Sum>>,
    /// If its target is an entity that is read at regular times. Those readings alone then tell that time passes.
    pub period: Option<Micros>,
    /// Set while it runs on a table. Its predictions are then not written as JSON.
    pub backtest: Option<Backtest>,
}

/// Which steps of a table a forecast in clock time works on. Earlier steps only teach its expected value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backtest {
    /// From this time it forecasts at the leads that it learns from, as when it retrains.
    pub learns_from: Micros,
    /// From this time it makes whole predictions.
    pub predicts_from: Micros,
}

impl Backtest {
    pub const EVERY_STEP: Self = Self {
        learns_from: Micros::MIN,
        predicts_from: Micros::MIN,
    };

    /// For a forecast of `leads` steps that is only to start trained: at how many of the last steps it has to learn, and to predict.
    pub fn seed_steps(leads: usize) -> [usize; 2] {
        let predicted = tuning::SEED_PREDICTED_STEPS.max(tuning::SEED_PREDICTED_HORIZONS * leads);
        [tuning::SEED_LEARNED_STEPS.max(predicted), predicted]
    }
}

/// A unit times hours.
pub fn total_unit(unit: &str) -> String {
    match unit.strip_suffix("/h") {
        Some(amount) => amount.to_owned(),
        None if unit.ends_with(['W', 'A']) => format!("{unit}h"),
        None => format!("{unit}·h"),
    }
}

/// What a watch is told of one source.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchRule {
    /// The places among the model's sources of those that it depends on.
    pub given: Vec<usize>,
    /// Fixed limits, and how long a value may be past one.
    pub above: Option<f64>,
    pub below: Option<f64>,
    pub lasting: Micros,
}

/// When a model may learn.
#[derive(Clone, Debug, PartialEq)]
pub struct While {
    pub source: Source,
    pub condition: Condition,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// On, or any number but zero.
    On,
    Is(Vec<String>),
    Above(f64),
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::On => write!(f, "on"),
            Self::Is(values) => write!(f, "{}", values.join(" or ")),
            Self::Above(level) => write!(f, "above {level}"),
        }
    }
}

/// How a target follows an input: not at all for the dead time, and then 63% of the way within the lag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Response {
    pub dead_time: Micros,
    pub lag: Micros,
}
crate::mirror!(Response { dead_time, lag });

/// How readily a watch raises one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Alarms {
    Fewer,
    #[default]
    Usual,
    More,
}

impl Alarms {
    /// The factor on a watch's margins.
    pub fn leniency(self) -> f64 {
        match self {
            Self::Fewer => tuning::FEWER_ALARMS,
            Self::Usual => 1.0,
            Self::More => tuning::MORE_ALARMS,
        }
    }
}

/// A level that a forecast says when the target will get to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Above(f64),
    Below(f64),
}

impl std::fmt::Display for Threshold {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Above(level) => write!(f, "above {level}"),
            Self::Below(level) => write!(f, "below {level}"),
        }
    }
}

impl Threshold {
    /// Whether a target that `limit` keeps to the values that it can take may get there.
    pub fn is_within(self, limit: impl Fn(f64) -> f64) -> bool {
        match self {
            Self::Above(level) => limit(level) >= level,
            Self::Below(level) => limit(level) <= level,
        }
    }
}

/// Where one series of values comes from. An input on the model's own topic has the model's
/// `format`, `time` and `stale` unless its table gives its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub topic: Filter,
    /// If angd fetches it, and it does not come by MQTT.
    pub feed: Option<Feed>,
    /// A dotted path; empty when the payload is the value itself.
    pub field: String,
    pub format: Format,
    /// The field with the device's timestamp.
    pub time: Option<String>,
    /// How long before its timestamp or arrival a value was true.
    pub delay: Micros,
    pub range: Option<[f64; 2]>,
    /// Sentinel values that stand for "no value".
    pub missing: Vec<f64>,
    pub counter: bool,
    pub stale: Option<Micros>,
    /// A timestamped series about the future; `time` is then set. Only in a forecast in clock time.
    pub ahead: bool,
    /// Of a watched source, for its alarms.
    pub unit: Option<String>,
    /// Of an estimate's input, if it is stated.
    pub response: Option<Response>,
    pub quality: Option<Quality>,
    /// The source's value is multiplied by `scale`, and then the values of its terms are added.
    pub scale: f64,
    pub add: Vec<Source>,
    /// For a term that comes in one row with its source: no reading has to wait for it.
    pub is_never_late: bool,
    pub angle: Option<Angle>,
    /// For the source of `away`: its value is 1 while this holds, and else 0.
    pub away: Option<Condition>,
    /// The source of `other_forecast`, which is an `ahead` input too.
    pub is_other_forecast: bool,
}

/// A field that says whether a value can be used.
#[derive(Clone, Debug, PartialEq)]
pub struct Quality {
    pub field: String,
    /// The values that say so; empty for the usual ones.
    pub is: Vec<String>,
}

/// What is taken of degrees on a circle. An input becomes two: its sine and its cosine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Angle {
    Whole,
    Sine,
    Cosine,
}

impl Source {
    pub const CONVERTED: &str = " converted";

    /// The heading of its column in an export. `is_alone` says that its field tells it from the other
    /// sources.
    pub fn heading(&self, is_alone: bool) -> String {
        match self.field.as_str() {
            "" => self.topic.as_str().to_owned(),
            field if is_alone => field.to_owned(),
            field => format!("{}/{field}", self.topic.as_str()),
        }
    }

    /// The suffix of that heading, if the values were converted from those that were sent.
    pub fn heading_end(&self) -> &'static str {
        match () {
            () if self.counter => " per hour",
            () if self.scale != 1.0 || !self.add.is_empty() || self.delay != 0 => Self::CONVERTED,
            () if self.away.is_some() => Self::CONVERTED,
            () => "",
        }
    }

    /// What has to be subscribed to for it.
    pub fn filters(&self) -> impl Iterator<Item = Filter> {
        let is_sparkplug = self.format == Format::Sparkplug;
        let implied = is_sparkplug.then(|| sparkplug::implied(self.topic.as_str()));
        let implied = implied.into_iter().flatten();
        std::iter::once(self.topic.clone()).chain(implied.flat_map(|filter| Filter::new(&filter)))
    }

    /// What its settings make of the values that are sent; empty if they stay as they are. Stored state is
    /// filed under this text.
    pub fn conversion(&self) -> String {
        let scale = (self.scale != 1.0).then(|| format!(" times {:?}", self.scale));
        let terms = self.add.iter().map(|term| {
            let (field, topic) = (&term.field, term.topic.as_str());
            format!(" plus {field:?} on {topic:?}{}", term.conversion())
        });
        let angle = self.angle.map(|angle| match angle {
            Angle::Whole => " as an angle".to_owned(),
            Angle::Sine => " as a sine".to_owned(),
            Angle::Cosine => " as a cosine".to_owned(),
        });
        let away = self
            .away
            .as_ref()
            .map(|condition| format!(" is {condition}"));
        scale
            .into_iter()
            .chain(terms)
            .chain(angle)
            .chain(away)
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Learning {
    pub tuning: Tuning,
    /// Units in each hidden layer.
    pub hidden: Vec<usize>,
    pub skip: bool,
    /// Samples in a mini-batch (for a text model, 32 messages by default).
    pub batch: usize,
    /// Samples kept for replay and scaling; at least one batch.
    pub window: usize,
    /// Batches replayed beside each fresh one. With none, a pass is `window` fresh samples.
    pub replay: usize,
    /// Whether predictions are corrected from the latest errors.
    pub tracker: bool,
    pub seed: u64,
}

impl Learning {
    /// How many samples the window holds. A forecast keeps only part of a long one.
    pub fn capacity(&self, forecasts: bool) -> usize {
        let part = self.window * tuning::FORECAST_WINDOW_EIGHTHS / 8;
        match forecasts {
            true => part.max(self.window.min(tuning::FORECAST_WHOLE_WINDOW)),
            false => self.window,
        }
    }
}

impl Default for Learning {
    fn default() -> Self {
        Self {
            tuning: Tuning::default(),
            hidden: vec![tuning::HIDDEN_UNITS],
            skip: true,
            batch: tuning::BATCH,
            window: tuning::WINDOW,
            replay: tuning::REPLAY_BATCHES,
            tracker: true,
            seed: 0,
        }
    }
}

impl Model {
    /// The target, then the inputs.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.target].into_iter().chain(&self.inputs)
    }

    /// The source of `away`, with its place among the inputs.
    pub fn away(&self) -> Option<(usize, &Source)> {
        let last = self.inputs.iter().enumerate().next_back();
        last.filter(|(_, source)| source.away.is_some())
    }

    /// The source of `other_forecast`, with its place among the inputs: the last, or the one before `away`.
    pub fn other_forecast(&self) -> Option<(usize, &Source)> {
        let mut last = self.inputs.iter().enumerate().rev().take(2);
        last.find(|(_, source)| source.is_other_forecast)
    }

    /// The source of `learn_while`.
    pub fn gate(&self) -> Option<&Source> {
        self.learn_while.as_ref().map(|rule| &rule.source)
    }

    /// Every source that it reads: the target, the inputs, the source of `learn_while`, and the terms of
    /// their sums.
    pub fn all_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources()
            .chain(self.gate())
            .chain(self.sources().flat_map(|source| &source.add))
    }

    /// Whether it has one instance, which always exists.
    pub fn is_single(&self) -> bool {
        self.key_levels() == 0
    }

    /// The number of levels in an instance's key.
    pub fn key_levels(&self) -> usize {
        match self.sum {
            Some(_) => 0,
            None => self.target.topic.wildcards() + self.instance.len(),
        }
    }

    /// Whether one topic of this source serves many instances: all whose keys start with what its wildcards match.
    pub fn shares(&self, source: &Source) -> bool {
        source.topic != self.target.topic && source.topic.wildcards() < self.key_levels()
    }

    /// Whether its instances do learn from each other. They do not for an angle, which each counts from a
    /// direction of its own.
    pub fn pools(&self) -> bool {
        let can = match self.task.clock_step() {
            Some(step) => step <= tuning::MAX_POOLED_STEP,
            None => self.task.is_estimate() && self.inputs.len() <= tuning::MAX_POOLED_INPUTS,
        };
        can && self.fleet && self.target.angle.is_none() && !self.is_single()
    }

    /// The text behind this hash must never change, and must hold no default.
    pub(super) fn what_it_predicts(&self) -> u64 {
        let (target, task) = (&self.target, &self.task);
        let (nature, field) = match target.counter {
            _ if task.is_watch() && target.is_state() => ("watch", target.field.as_str()),
            _ if task.is_watch() => ("watch", ""),
            _ if task.is_text() => ("text", target.field.as_str()),
            true => ("rate", target.field.as_str()),
            false => ("value", target.field.as_str()),
        };
        let (instance, conversion) = (self.instance.join("\n"), target.conversion());
        let mut parts = vec![nature, target.topic.as_str(), field, &instance];
        parts.extend(task.classes().iter().map(String::as_str));
        if !conversion.is_empty() && !task.is_watch() {
            parts.push(&conversion);
        }
        // An entity's values are converted to its unit.
        let unit = if task.is_watch() {
            &target.unit
        } else {
            &self.unit
        };
        parts.extend(unit.as_deref().filter(|_| target.is_state()));
        let parts = parts.iter().map(|part| format!("{}:{part}", part.len()));
        topic::fingerprint(&parts.collect::<String>())
    }

    /// Whether what one model has learned serves the other without retraining. Both must predict the same
    /// thing.
    pub fn learns_like(&self, other: &Self) -> bool {
        fn values(input: &Source) -> impl PartialEq {
            (
                &input.topic,
                &input.field,
                input.counter,
                input.ahead,
                input.is_other_forecast,
                input.conversion(),
                input.response.map(|response| (response, input.delay)),
            )
        }
        (&self.task, &self.learning, &self.learn_while)
            == (&other.task, &other.learning, &other.learn_while)
            && (&self.holidays, &self.watched) == (&other.holidays, &other.watched)
            && self.needs_every_lead() == other.needs_every_lead()
            && self.sources().map(values).eq(other.sources().map(values))
    }

    /// Whether it forecasts every step up to its horizon.
    pub fn needs_every_lead(&self) -> bool {
        self.task.has_curve() || self.threshold.is_some()
    }

    /// The unit of a curve's totals, which is the target's times hours.
    pub fn total_unit(&self) -> Option<String> {
        self.unit.as_deref().map(total_unit)
    }

    /// Where an instance publishes: its predictions, or for a watch its alarms.
    pub fn topic(&self, key: &str) -> String {
        let is_watch = self.task.is_watch();
        let what = if is_watch { "alarm" } else { "prediction" };
        topic::published(&self.prefix, &self.name, key, what)
    }

    /// A topic filter for what all of its instances publish.
    pub fn predictions(&self) -> String {
        self.topic(&vec!["+"; self.key_levels()].join("/"))
    }

    /// The most inputs that the network starts with, for the limit on parameters.
    pub fn features(&self) -> usize {
        self.task.features(self.inputs.len())
    }
}
