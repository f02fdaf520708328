//! What the networks beside the prior are given. All that concerns the target is a distance, mostly
//! from the prior's forecast, so a sample from before a jump still holds after it.

use std::f64::consts::TAU;

use crate::config::Model;
use crate::model::forecast::moment::{Moment, Trends};

use crate::prior::{PriorForecast, Simple};
use crate::signal::source_name;

const OWN: [&str; 11] = [
    "mean of a week",
    "now",
    "a step ago",
    "a lead ago",
    "mean of an hour",
    "mean of a day",
    "a day ago",
    "usual day",
    "usual weekday",
    "sine",
    "cosine",
];
/// The feature that says how far the prior has moved from the level.
pub const PRIOR_MOVE: usize = 0;
/// Of an input, and of one that is known ahead.
const PLAIN: [&str; 2] = ["value", "trend"];
const AHEAD: [&str; 4] = ["surprise", "relative surprise", "value", "height"];

/// No distance counts for more than this many of its usual errors, or one jump would be all that is learned.
pub const FARTHEST: f64 = 40.0;
/// A relative surprise levels off at this many.
const SURPRISING: f64 = 3.0;

/// Where the features are. The indicators of words come after them all.
pub struct FeatureLayout {
    /// The `ahead` inputs' surprises; and their heights, with the prior's move.
    pub effects: [Vec<usize>; 2],
    /// Each with its name, and with its input if it has one.
    pub features: Vec<(String, Option<usize>)>,
}

impl FeatureLayout {
    pub fn of(model: &Model) -> Self {
        let own = OWN
            .into_iter()
            .chain(model.needs_every_lead().then_some("lead"));
        let mut features: Vec<_> = own.map(|name| (name.to_owned(), None)).collect();
        let mut effects: [Vec<usize>; 2] = Default::default();
        for (input, source) in model.inputs.iter().enumerate() {
            let first = features.len();
            if source.ahead {
                effects[0].extend([first, first + 1]);
                effects[1].push(first + 3);
            }
            let names: &[&str] = if source.ahead { &AHEAD } else { &PLAIN };
            let named = |name| (format!("{name} of {}", source_name(source)), Some(input));
            features.extend(names.iter().map(named));
        }
        if !effects[1].is_empty() {
            effects[1].push(PRIOR_MOVE);
        }
        Self { effects, features }
    }
}

/// All that the features of one step are made from.
pub struct StepInputs<'a> {
    pub model: &'a Model,
    pub moment: &'a Moment<'a>,
    pub seen: &'a Simple<'a>,
    pub trends: &'a Trends,
}

impl StepInputs<'_> {
    pub fn features(&self, lead: usize, guess: &PriorForecast, x: &mut Vec<f64>) {
        let Self {
            model,
            moment,
            seen,
            trends,
        } = *self;
        let (view, [now, hour, day, week]) = (&seen.view, seen.levels());
        let within =
            |distance: f64, error: f64| distance.clamp(-FARTHEST * error, FARTHEST * error);
        let off = |value: f64| within(value - guess.mean, guess.scale + seen.daily_error());
        let ago = |steps: usize| within(view.at(steps) - now, seen.error(steps));
        x.clear();
        x.extend([
            off(week),
            off(now),
            ago(1),
            ago(lead.max(2)),
            off(hour),
            off(day),
        ]);
        x.extend([ago(view.back[1]), off(guess.usual[0]), off(guess.usual[1])]);
        let steps = moment.end / model.task.clock_step().unwrap_or(1);
        let days = view.weekday.unwrap_or(steps as f64 / view.day) + lead as f64 / view.day;
        x.extend(<[f64; 2]>::from((TAU * days).sin_cos()));
        x.extend(model.needs_every_lead().then_some(lead as f64));

        let mut beside = guess.beside.iter();
        for (input, (source, now)) in model.inputs.iter().zip(moment.inputs).enumerate() {
            let Some(beside) = source.ahead.then(|| beside.next()).flatten() else {
                x.extend([*now, trends.of(input) - now]);
                continue;
            };
            // The prior lacks only what the input's own past would not have told. That may add to the
            // target, or move it by a share of what is in doubt, as clouds do at noon and not at night.
            let then = (moment.ahead)(input, lead).unwrap_or(f64::NAN);
            let surprise = then - beside.mean;
            let relative = surprise / beside.error.hypot(surprise / SURPRISING);
            x.extend([surprise, relative * (guess.widths[0] + guess.widths[1])]);
            x.extend([then, then - beside.week]);
        }
        x.extend(moment.indicators);
    }
}
