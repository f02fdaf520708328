//! The kinds of model: how each is read and printed, and what the rest of the program may ask of
//! it. Outside `model`, code asks for a property here and does not match on the kind.

use toml::Value;

use super::document::{Checked, ConfigItem, ConfigTable, spell};
use super::print::count;
use super::tuning;
use crate::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};

/// Predictions wait in memory for their labels, one for each step or reading of the horizon.
const MAX_AHEAD: usize = 10_000;
/// A week of quarter hours.
pub const MAX_CURVE_STEPS: usize = 672;
const MIN_STEP: Micros = 100 * MILLISECOND;
const MAX_HORIZON: Micros = 366 * DAY;
const MAX_CLASSES: usize = 100;
const MAX_THEMES: usize = 100;

/// The `step` that a model's table gives.
pub(super) fn read_step(table: &ConfigTable) -> Checked<Option<Micros>> {
    table.read("step", |i| i.duration(MIN_STEP..=MAX_HORIZON))
}

/// What a model predicts.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// What is it now? A classifier if there are classes (then at least two). Has an input.
    /// `step` is the least time between predictions when every input is on another topic.
    Estimate {
        classes: Vec<String>,
        step: Micros,
    },
    /// What will it be `ahead` readings from now?
    ForecastReadings {
        ahead: usize,
    },
    /// What will it be `ahead` steps from now?
    ForecastClock {
        step: Micros,
        ahead: usize,
        curve: bool,
    },
    Themes {
        count: usize,
    },
    /// Is anything wrong?
    Watch,
}

impl Task {
    /// The kind, as the status shows it.
    pub fn name(&self) -> &'static str {
        self.names()[0]
    }

    /// What one of its predictions is called. Home Assistant's ids are made from it, so it must
    /// never change.
    pub fn noun(&self) -> &'static str {
        self.names()[1]
    }

    fn names(&self) -> [&'static str; 2] {
        match self {
            Self::Estimate { classes, .. } if classes.is_empty() => ["estimate", "Estimate"],
            Self::Estimate { .. } => ["classifier", "Class"],
            Self::ForecastReadings { .. } | Self::ForecastClock { .. } => ["forecast", "Forecast"],
            Self::Themes { .. } => ["themes", "Theme"],
            Self::Watch => ["watch", "Alarm"],
        }
    }

    /// Empty unless it is a classifier.
    pub fn classes(&self) -> &[String] {
        match self {
            Self::Estimate { classes, .. } => classes,
            _ => &[],
        }
    }

    pub fn classifies(&self) -> bool {
        !self.classes().is_empty()
    }

    /// Whether it tells the target from the inputs of the same moment, as a number or a class.
    pub fn is_estimate(&self) -> bool {
        matches!(self, Self::Estimate { .. })
    }

    pub fn is_watch(&self) -> bool {
        *self == Self::Watch
    }

    /// Whether its target is words.
    pub fn is_text(&self) -> bool {
        self.themes().is_some()
    }

    pub fn themes(&self) -> Option<usize> {
        match *self {
            Self::Themes { count } => Some(count),
            _ => None,
        }
    }

    /// The step of a forecast in clock time.
    pub fn clock_step(&self) -> Option<Micros> {
        match *self {
            Self::ForecastClock { step, .. } => Some(step),
            _ => None,
        }
    }

    /// Gives a forecast in clock time the step that divides its horizon and is nearest to `interval`.
    pub fn slow_to(&mut self, interval: Micros) {
        if let Self::ForecastClock { step, ahead, .. } = self {
            let horizon = *step * *ahead as Micros;
            let steps =
                (1..=MAX_CURVE_STEPS as Micros).filter(|steps| horizon % (steps * MINUTE) == 0);
            let misfit = |steps: &Micros| (horizon / steps - interval).abs();
            let nearest = steps.min_by_key(misfit);
            let tolerance = interval / tuning::STEP_TOLERANCE_DIVISOR;
            if let Some(steps) = nearest.filter(|steps| misfit(steps) <= tolerance) {
                (*step, *ahead) = (horizon / steps, steps as usize);
            }
        }
    }

    /// A forecast's horizon, in clock steps if it has them and otherwise in readings.
    pub fn steps_ahead(&self) -> Option<usize> {
        match *self {
            Self::ForecastReadings { ahead } | Self::ForecastClock { ahead, .. } => Some(ahead),
            _ => None,
        }
    }

    /// The horizon of a forecast in clock time.
    pub fn clock_horizon(&self) -> Option<Micros> {
        Some(self.clock_step()? * self.steps_ahead()? as Micros)
    }

    /// Whether it publishes every step up to the horizon.
    pub fn has_curve(&self) -> bool {
        matches!(self, Self::ForecastClock { curve: true, .. })
    }

    /// A forecast's horizon as the status shows it: "30m", "1 reading" or "6 readings".
    pub fn horizon_text(&self) -> Option<String> {
        self.horizon_in("reading")
    }

    fn horizon_in(&self, unit: &str) -> Option<String> {
        Some(match (self.clock_step(), self.steps_ahead()?) {
            (Some(step), ahead) => spell(step * ahead as Micros),
            (None, 1) => format!("1 {unit}"),
            (None, ahead) => format!("{ahead} {unit}s"),
        })
    }

    /// What the model does with `target`, and when, for `angd check`. `paced_by_target` tells
    /// whether an input comes in the target's own messages.
    pub fn sentence(&self, target: &str, paced_by_target: bool, zone: &str) -> String {
        let horizon = self.horizon_text().unwrap_or_default();
        match self {
            Self::Estimate { classes, step } => {
                let when = match paced_by_target {
                    true => "for each message".to_owned(),
                    false => format!("as inputs arrive, at most every {}", spell(*step)),
                };
                match classes.is_empty() {
                    true => format!("estimates {target}, {when}"),
                    false => format!("classifies {target} as {}, {when}", classes.join(" or ")),
                }
            }
            Self::ForecastReadings { .. } => {
                format!("forecasts {target}, {horizon} ahead, for each message")
            }
            Self::ForecastClock { step, curve, .. } => format!(
                "forecasts {target}, {}{horizon} ahead, every {} (time zone {zone})",
                if *curve { "for each step up to " } else { "" },
                spell(*step),
            ),
            Self::Themes { count } => format!("finds {count} themes in {target}"),
            Self::Watch => format!("watches {target}"),
        }
    }

    /// The words after a column's name in the title of a backtest.
    pub fn caption(&self) -> String {
        let horizon = self.horizon_in("row").unwrap_or_default();
        match self {
            Self::Estimate { classes, .. } if classes.is_empty() => "estimated".to_owned(),
            Self::Estimate { .. } => "classified".to_owned(),
            Self::ForecastReadings { .. } => format!("{horizon} ahead"),
            Self::ForecastClock { step, .. } => {
                format!("{horizon} ahead in steps of {}", spell(*step))
            }
            Self::Themes { count } => format!("in {count} themes"),
            Self::Watch => "watched".to_owned(),
        }
    }

    /// The most features that the network starts with, for a model with `inputs` inputs.
    pub(super) fn features(&self, inputs: usize) -> usize {
        /// The most features that a forecast takes from its target's history and the calendar.
        const HISTORY_FEATURES: usize = 20;
        match self {
            Self::Estimate { .. } => inputs,
            Self::ForecastReadings { .. } | Self::ForecastClock { .. } => {
                HISTORY_FEATURES + 2 * inputs
            }
            Self::Themes { .. } | Self::Watch => 0,
        }
    }

    /// The outputs of its network, if it has one.
    pub(super) fn outputs(&self) -> Option<usize> {
        (!self.is_text() && !self.is_watch()).then(|| self.classes().len().max(1))
    }

    /// The settings from which [`read`] gives this task.
    pub(super) fn entries(&self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Estimate { classes, step } => {
                let mut entries = vec![("step", spell(*step).into())];
                entries.extend((!classes.is_empty()).then(|| ("classes", classes.clone().into())));
                entries
            }
            Self::ForecastReadings { ahead } => vec![("horizon", count(*ahead))],
            Self::ForecastClock { step, ahead, curve } => vec![
                ("horizon", spell(step * *ahead as Micros).into()),
                ("step", spell(*step).into()),
                ("curve", (*curve).into()),
            ],
            Self::Themes { count: themes } => vec![("themes", count(*themes))],
            Self::Watch => Vec::new(),
        }
    }
}

/// The kind of model that a `[model.NAME]` table's keys ask for, beside any watch.
pub(super) fn read(table: &ConfigTable, watches: bool) -> Checked<Task> {
    if watches && !(table.has("horizon") || table.has("inputs") || table.has("text")) {
        let why = "is for a model that predicts; add a horizon or inputs, or leave it out";
        let predicting = [
            "step",
            "curve",
            "classes",
            "themes",
            "threshold",
            "retain",
            "fleet",
            "optimizer",
            "hidden",
            "skip",
            "batch",
            "window",
            "replay",
            "tracker",
            "rate",
            "prior",
            "tau",
            "kappa",
            "seed",
        ];
        // A total has a step of its own, and so have entities.
        let has_step = table.flag_or("sum", false)? || table.has("entity");
        let predicting = &predicting[usize::from(has_step)..];
        return table.refuse(predicting, why).map(|()| Task::Watch);
    }
    if table.has("text") {
        let numeric = [
            "target",
            "inputs",
            "horizon",
            "step",
            "curve",
            "classes",
            "counter",
            "range",
            "missing",
            "optimizer",
            "hidden",
            "skip",
            "replay",
            "tracker",
            "rate",
            "prior",
        ];
        table.refuse(&numeric, "is not for a text model; leave it out")?;
        let count = table.read("themes", |i| i.count(2..=MAX_THEMES))?;
        let count = count.unwrap_or(tuning::THEMES);
        return Ok(Task::Themes { count });
    }
    let why = "needs text, the field with the words (\"\" for the whole payload)";
    table.refuse(&["themes"], why)?;
    let step = read_step(table)?;
    let curve = table.flag_or("curve", false)?;
    let needs_clock = "needs a horizon in clock time, such as \"6h\"";
    let horizon = table.get("horizon");
    if curve && horizon.as_ref().is_none_or(|h| h.integer().is_some()) {
        table.refuse(&["curve"], needs_clock)?;
    }
    let Some(horizon) = horizon else {
        return Ok(Task::Estimate {
            classes: table.read("classes", classes)?.unwrap_or_default(),
            step: step.unwrap_or(tuning::ESTIMATE_STEP),
        });
    };
    let why = "cannot go with a horizon: a classifier tells the class now. To forecast an on/off \
               value, leave out classes; the forecast is then the chance of \"on\"";
    table.refuse(&["classes"], why)?;
    if horizon.integer().is_some() {
        table.refuse(&["step"], needs_clock)?;
        let ahead = horizon.count(1..=MAX_AHEAD)?;
        return Ok(Task::ForecastReadings { ahead });
    }
    let horizon = horizon.duration(MIN_STEP..=MAX_HORIZON)?;
    let whole = curve || table.has("threshold");
    let most = if whole { MAX_CURVE_STEPS } else { MAX_AHEAD };
    let usual = default_step(horizon, most);
    let step = step.unwrap_or(usual);
    let why = if horizon % step != 0 {
        "step must divide the horizon".to_owned()
    } else if horizon / step > most as Micros {
        let what = if whole { "curve" } else { "horizon" };
        format!("a {what} has at most {most} steps, not {}", horizon / step)
    } else {
        let ahead = (horizon / step) as usize;
        return Ok(Task::ForecastClock { step, ahead, curve });
    };
    let message = format!("{why}; try a step of \"{}\"", spell(usual));
    Err(table.fail("step", message))
}

/// The round duration that divides the horizon into about `STEPS_PER_HORIZON` steps.
fn default_step(horizon: Micros, most_steps: usize) -> Micros {
    let sixtieths = [1, 2, 3, 5, 10, 15, 20, 30];
    let round = ([100, 200, 250, 500].map(|n| n * MILLISECOND).into_iter())
        .chain(sixtieths.map(|n| n * SECOND))
        .chain(sixtieths.map(|n| n * MINUTE))
        .chain([1, 2, 3, 6, 12, 24].map(|n| n * HOUR));
    let misfit = |step: Micros| {
        (horizon as f64 / step as f64 / tuning::STEPS_PER_HORIZON)
            .ln()
            .abs()
    };
    round
        .filter(|&step| horizon % step == 0 && horizon / step <= most_steps as Micros)
        .filter(|&step| step <= HOUR || horizon > tuning::MAX_HOURLY_HORIZON)
        .min_by(|&a, &b| misfit(a).total_cmp(&misfit(b)))
        .unwrap_or(horizon)
}

fn classes(item: &ConfigItem) -> Checked<Vec<String>> {
    let classes = item.list(ConfigItem::word)?;
    let distinct: std::collections::HashSet<_> = classes.iter().map(|c| c.to_lowercase()).collect();
    let whole = distinct.len() == classes.len() && !distinct.contains("");
    if !whole || !(2..=MAX_CLASSES).contains(&classes.len()) {
        return Err(item.must_be(format!(
            "2 to {MAX_CLASSES} different names, such as [\"off\", \"on\"]"
        )));
    }
    Ok(classes)
}
