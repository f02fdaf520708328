//! An instance's answers to what if, why, and how its target follows each input.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::state::Instance;
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Prediction, direction};
use crate::model::question::{
    Explained, InputKind, InputResponse, NamedInput, Refusal, Supposed, Supposition, Sweep,
    Variation, named_inputs,
};
use crate::model::status::InstanceState;
use crate::time::{Micros, timestamp};

/// The most inputs whose responses are shown. Each takes about as long as ten questions.
const MAX_RESPONSES: usize = 12;
/// With more weight than this, another forecast hides too much of what an input changes.
const MAX_OTHER_SHARE: f64 = 0.2;

/// An input that a question may set.
#[derive(Clone, Debug, Serialize)]
pub struct AskableInput {
    pub name: String,
    pub kind: InputKind,
    pub ahead: bool,
    /// As it stands, in the form that a question would give it.
    pub value: Json,
    pub words: Vec<String>,
}

impl Instance {
    fn suppose(&self, plan: &Plan, supposition: &Supposition) -> Result<Supposed, Refusal> {
        if self.is_retraining() {
            let why = "it is learning its history again; ask again in a moment";
            return Err(Refusal::TooEarly(why.into()));
        }
        let mut supposed = self.kind.suppose(plan, &self.sensors, supposition)?;
        let mut amounts = supposed.parts.iter().flat_map(|part| part.amounts);
        if !(supposed.prediction.is_finite() && amounts.all(f64::is_finite)) {
            let why = "with these inputs the prediction is not a finite number";
            return Err(Refusal::Wrong(why.into()));
        }
        if plan.model.target.angle.is_some() {
            supposed.prediction.put_on_circle();
        }
        Ok(supposed)
    }

    /// The prediction under the inputs of a `question`, which is JSON.
    pub fn ask(&self, plan: &Plan, question: &str, gateway: Micros) -> Result<Explained, Refusal> {
        let (model, task) = (&*plan.model, &plan.model.task);
        if task.is_watch() || task.is_text() {
            let kind = if task.is_watch() {
                "only watches"
            } else {
                "finds themes in text"
            };
            let why =
                format!("this model {kind}; only an estimate or a forecast answers questions");
            return Err(Refusal::Wrong(why));
        }
        let inputs = named_inputs(model);
        let supposition = Supposition::read(question, &inputs, model, &self.sensors)?;
        let Supposed { prediction, parts } = self.suppose(plan, &supposition)?;
        let asked = Vec::from_iter(
            inputs
                .iter()
                .filter(|one| supposition.has(one.places.start)),
        );
        if let Some(input) = asked
            .iter()
            .find(|input| input.source(model).is_other_forecast)
        {
            let why = format!(
                "\"{}\" is the other forecast, which a question cannot set",
                input.name
            );
            return Err(Refusal::Wrong(why));
        }
        for input in asked.iter().filter(|input| input.source(model).ahead) {
            let times = step_times(plan, &prediction);
            let has_value =
                |time: &Micros| supposition.at(model, input.places.start, *time).is_some();
            if !times.iter().any(has_value) {
                let [first, last] = [times[0], prediction.time].map(timestamp);
                return Err(Refusal::Wrong(format!(
                    "the points of \"{}\" cover no step of the forecast, which is from {first} to {last}",
                    input.name
                )));
            }
        }
        let mut explained = Explained::new(prediction, &parts, &inputs, model);
        if !asked.is_empty() {
            let variation = Variation::of(model, &self.sensors.history);
            for input in asked
                .iter()
                .filter(|one| !variation.varies_alone(&one.places))
            {
                explained.cannot_tell.push(input.name.clone());
                explained
                    .warnings
                    .push(InputResponse::unknown(&input.name).text);
            }
        }
        if let Some(other) = self.kind.other_forecast().filter(|_| !asked.is_empty()) {
            let mut warning =
                "The other forecast stays as it is, so the answer may show only part of the change"
                    .to_owned();
            if other.share > MAX_OTHER_SHARE {
                explained.cannot_tell = Vec::from_iter(asked.iter().map(|one| one.name.clone()));
                let percent = 100.0 * other.share;
                warning = format!(
                    "It cannot tell: the other forecast has {percent:.0}% of the weight, and stays as it is"
                );
            }
            explained.warnings.push(warning);
        }
        if explained.prediction.extrapolating == Some(true) {
            let warning = "Extrapolating: the inputs are far from all that it has learned";
            explained.warnings.push(warning.into());
        }
        if self.state(plan, gateway) == InstanceState::Stale {
            let issued = timestamp(explained.prediction.issued);
            let warning = format!("It is stale, so the answer is as of {issued:.0}");
            explained.warnings.push(warning);
        }
        Ok(explained)
    }

    /// The latest prediction with its reasons; with `only`, if that is the latest.
    pub fn explain(&self, plan: &Plan, only: Option<&Prediction>) -> Option<Explained> {
        let latest = self.latest.as_ref();
        let latest = latest.filter(|latest| only.is_none_or(|only| only == *latest))?;
        let parts = self.suppose(plan, &Supposition::default()).ok()?.parts;
        let inputs = named_inputs(&plan.model);
        Some(Explained::new(latest.clone(), &parts, &inputs, &plan.model))
    }

    pub fn askable_inputs(&self, plan: &Plan) -> Vec<AskableInput> {
        let (model, sensors) = (&*plan.model, &self.sensors);
        let askable = |input: NamedInput| AskableInput {
            kind: input.kind(model, sensors),
            ahead: input.source(model).ahead,
            value: self.standing_value(plan, &input),
            words: Vec::from_iter(input.words(sensors).iter().map(|(word, _)| word.clone())),
            name: input.name,
        };
        let inputs = named_inputs(model).into_iter();
        inputs
            .filter(|input| !model.task.is_watch() && !input.source(model).is_other_forecast)
            .map(askable)
            .collect()
    }

    fn standing_value(&self, plan: &Plan, input: &NamedInput) -> Json {
        let (series, first) = (self.sensors.inputs(), input.places.start);
        let number = |at_place: &dyn Fn(usize) -> Option<f64>| match input.places.len() {
            1 => at_place(first),
            _ => Some(direction(
                at_place(first)?.atan2(at_place(first + 1)?).to_degrees(),
            )),
        };
        if input.source(&plan.model).ahead {
            let times = self
                .latest
                .iter()
                .flat_map(|latest| step_times(plan, latest));
            let point = |time| {
                let at_place =
                    |place: usize| series[place].ahead_at(&plan.model.inputs[place], time);
                Some(json!([timestamp(time), number(&at_place)?]))
            };
            return times.filter_map(point).collect();
        }
        let indicator = series[first]
            .timeline
            .last()
            .and_then(|last| last.indicator);
        let mut words = input.words(&self.sensors).iter();
        match words.find(|(_, own)| Some(*own) == indicator) {
            Some((word, _)) => word.as_str().into(),
            None => number(&|place| Some(series[place].timeline.last()?.value)).into(),
        }
    }

    /// None unless it beats its baseline: what moves a poor prediction says nothing of what moves the target.
    pub fn responses(&self, plan: &Plan) -> Vec<InputResponse> {
        let (model, sensors, history) = (&*plan.model, &self.sensors, &self.sensors.history);
        let is_good = self.score(plan).is_some_and(|score| score.beats_baseline());
        if !is_good || model.inputs.is_empty() || model.task.classifies() || self.is_retraining() {
            return Vec::new();
        }
        let variation = Variation::of(model, history);
        let response = |input: NamedInput| {
            if !variation.varies_alone(&input.places) {
                return Some(InputResponse::unknown(&input.name));
            }
            let sorted = variation.sorted(history, 1 + input.places.start);
            let mut sweep = Sweep::new(input.kind(model, sensors), sorted, input.words(sensors));
            let mut cases = Vec::new();
            sweep.values.retain(|value| {
                let case = Supposition::of(&input, value, model, sensors);
                case.map(|case| cases.push(case)).is_ok()
            });
            let now = |case| match self.suppose(plan, case).ok()?.prediction.answer {
                Answer::Number(number) => Some(number.value),
                _ => None,
            };
            let means = self.kind.mean_under(plan, sensors, &cases, &variation.rows);
            let targets = means.or_else(|| cases.iter().map(now).collect())?;
            Some(sweep.response(&input.name, &targets, &variation.sorted(history, 0)))
        };
        self.main_inputs(plan)
            .into_iter()
            .filter_map(response)
            .collect()
    }

    /// Those that move the prediction most, in the order of the config.
    fn main_inputs(&self, plan: &Plan) -> Vec<NamedInput> {
        let mut inputs = named_inputs(&plan.model);
        inputs.retain(|input| !input.source(&plan.model).is_other_forecast);
        if inputs.len() > MAX_RESPONSES {
            let importance = self.described(plan, "", self.heard).importance;
            // A forecast's own past comes before the inputs.
            let shares = &importance[importance.len() - plan.model.inputs.len()..];
            let share =
                |input: &NamedInput| -> f64 { input.places.clone().map(|at| shares[at].1).sum() };
            inputs.sort_by(|a, b| share(b).total_cmp(&share(a)));
            inputs.truncate(MAX_RESPONSES);
            inputs.sort_by_key(|input| input.places.start);
        }
        inputs
    }
}

/// The end of each step up to a forecast's horizon.
fn step_times(plan: &Plan, forecast: &Prediction) -> Vec<Micros> {
    let task = &plan.model.task;
    let (step, steps) = (
        task.clock_step().unwrap_or(0),
        task.steps_ahead().unwrap_or(1),
    );
    Vec::from_iter(
        (0..steps as Micros)
            .rev()
            .map(|left| forecast.time - left * step),
    )
}
