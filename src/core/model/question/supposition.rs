//! The values that a question puts in place of the inputs' own.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::names::{InputKind, NamedInput};
use crate::config::{Model, Source};
use crate::decode::{ParsedNumber, Value, composed};
use crate::fault::printable;
use crate::model::sensors::Sensors;
use crate::signal::{Cell, MAX_POINTS, is_sane, part_of};
use crate::time::Micros;

/// Room for a few inputs with a week of quarter hours each, and about a millisecond to read.
pub const MAX_QUESTION_BYTES: usize = 128 << 10;

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Wrong(String),
    /// The same question may have an answer later.
    #[error("{0}")]
    TooEarly(String),
}

impl Refusal {
    pub fn untrained() -> Self {
        Self::TooEarly("it has not learned enough yet; ask again once it predicts".into())
    }
}

#[derive(Clone)]
enum Assumed {
    Held(Cell),
    /// In the order of their times.
    Points(Vec<(Micros, f64)>),
}

/// By each input's place in its model.
#[derive(Clone, Default)]
pub struct Supposition(Vec<(usize, Assumed)>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    #[serde(default)]
    inputs: Map<String, Json>,
}

fn text_of(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), Into::into)
}

fn number(json: &Json, source: &Source) -> Result<f64, String> {
    let parsed = match json.as_f64() {
        Some(number) => ParsedNumber::Value(number),
        None => Value::plain(text_of(json).as_bytes()).number(),
    };
    let number = match parsed {
        ParsedNumber::Value(number) => number,
        ParsedNumber::Switch(on) => on.into(),
        _ if source.away.is_some() => f64::NAN,
        _ => return Err(format!("must be a number, not {json}")),
    };
    match source.range {
        _ if source.away.is_some() && number != 0.0 && number != 1.0 => {
            Err(format!("must be true or false, not {json}"))
        }
        _ if !is_sane(number) => Err(format!("is {number:e}, which is too large")),
        Some([low, high]) if !(low..=high).contains(&number) => {
            Err(format!("is {number}, outside its range of {low} to {high}"))
        }
        _ => Ok(number),
    }
}

fn word(json: &Json, words: &[(String, u8)]) -> Result<u8, String> {
    let asked = composed(text_of(json).trim()).to_lowercase();
    let found = words.iter().find(|(word, _)| composed(word) == asked);
    found.map(|(_, indicator)| *indicator).ok_or_else(|| {
        let known = Vec::from_iter(words.iter().map(|(word, _)| word.as_str())).join(", ");
        format!("has never been {json}, so angd cannot tell what that does; it has been {known}")
    })
}

fn points(
    list: &[Json],
    source: &Source,
    model: &Model,
    near: Micros,
) -> Result<Vec<(Micros, f64)>, String> {
    if !source.ahead {
        return Err("is not known ahead, so it takes one value and no list".into());
    }
    if !(1..=MAX_POINTS).contains(&list.len()) {
        return Err(format!("must have 1 to {MAX_POINTS} points"));
    }
    let point = |pair: &Json| {
        let Some([time, value]) = pair.as_array().map(Vec::as_slice) else {
            return Err(format!("must be a list of [time, value], but has {pair}"));
        };
        let time = Value::plain(text_of(time).as_bytes()).time(&model.zone, near);
        let time = time.map_err(|fault| format!("has a wrong time: {}", fault.detail))?;
        Ok((time, number(value, source)?))
    };
    let mut points = list.iter().map(point).collect::<Result<Vec<_>, _>>()?;
    points.sort_by_key(|(time, _)| *time);
    Ok(points)
}

impl Supposition {
    /// From `{"inputs": {NAME: VALUE}}`. An empty text changes no input.
    pub fn read(
        json: &str,
        inputs: &[NamedInput],
        model: &Model,
        sensors: &Sensors,
    ) -> Result<Self, Refusal> {
        let wrong = |why: String| Refusal::Wrong(printable(&why, 600));
        if json.len() > MAX_QUESTION_BYTES {
            let most = MAX_QUESTION_BYTES >> 10;
            return Err(wrong(format!("a question has at most {most} KiB")));
        }
        let json = Some(json.trim()).filter(|json| !json.is_empty());
        let question: Question = serde_json::from_str(json.unwrap_or("{}")).map_err(|error| {
            wrong(format!(
                "a question is JSON such as {{\"inputs\": {{\"set_point\": 21}}}}; {error}"
            ))
        })?;
        let mut all = Self::default();
        for (name, json) in &question.inputs {
            let shown = printable(name, 100);
            let Some(input) = inputs.iter().find(|input| input.name == *name) else {
                let names = Vec::from_iter(inputs.iter().map(|input| input.name.as_str()));
                let known = Some(names.join(", ")).filter(|known| !known.is_empty());
                let known = known.unwrap_or_else(|| "none".into());
                return Err(wrong(format!("no input \"{shown}\"; it has {known}")));
            };
            let one = Self::of(input, json, model, sensors);
            (all.0).extend(one.map_err(|why| wrong(format!("\"{shown}\" {why}")))?.0);
        }
        Ok(all)
    }

    /// With one input at this value. An error goes after the input's name.
    pub fn of(
        input: &NamedInput,
        json: &Json,
        model: &Model,
        sensors: &Sensors,
    ) -> Result<Self, String> {
        let (source, near) = (input.source(model), sensors.clock.latest().unwrap_or(0));
        let assumed = match json {
            Json::Array(list) => Assumed::Points(points(list, source, model, near)?),
            _ if input.kind(model, sensors) == InputKind::Word => Assumed::Held(Cell {
                value: 0.0,
                indicator: Some(word(json, input.words(sensors))?),
            }),
            _ => Assumed::Held(Cell::number(number(json, source)?)),
        };
        let at_place = |place: usize| {
            let (mut assumed, source) = (assumed.clone(), &model.inputs[place]);
            let convert = |value: &mut f64| *value = part_of(source, *value);
            match &mut assumed {
                Assumed::Held(cell) => convert(&mut cell.value),
                Assumed::Points(points) => {
                    points.iter_mut().for_each(|point| convert(&mut point.1))
                }
            }
            (place, assumed)
        };
        Ok(Self(input.places.clone().map(at_place).collect()))
    }

    fn get(&self, place: usize) -> Option<&Assumed> {
        let found = self.0.iter().find(|(own, _)| *own == place);
        found.map(|(_, assumed)| assumed)
    }

    pub fn has(&self, place: usize) -> bool {
        self.get(place).is_some()
    }

    /// An input's value, if it is given as one for all times.
    pub fn held(&self, place: usize) -> Option<f64> {
        match self.get(place)? {
            Assumed::Held(cell) => Some(cell.value),
            Assumed::Points(_) => None,
        }
    }

    /// An input's value at a time. A list says nothing before its first point or after its last. Between them a
    /// number lies on a line, and `away` holds from one to the next.
    pub fn at(&self, model: &Model, place: usize, time: Micros) -> Option<f64> {
        let Assumed::Points(points) = self.get(place)? else {
            return self.held(place);
        };
        let next = points.partition_point(|(at, _)| *at <= time);
        let (from, before) = points[next.checked_sub(1)?];
        match points.get(next) {
            None => (from == time).then_some(before),
            Some(_) if model.inputs[place].away.is_some() => Some(before),
            Some((to, after)) => {
                Some(before + (after - before) * ((time - from) as f64 / (to - from) as f64))
            }
        }
    }

    /// The values that are held, each with its place in `Sensors::features`.
    pub fn features(&self, sensors: &Sensors) -> Vec<(usize, f64)> {
        let mut features = Vec::new();
        for (place, assumed) in &self.0 {
            let Assumed::Held(cell) = assumed else {
                continue;
            };
            let first = sensors.inputs().len();
            let set = cell.indicator.map(|index| first + usize::from(index));
            features.extend(sensors.features_of(*place).map(|feature| match feature {
                _ if feature == *place => (feature, cell.value),
                _ => (feature, f64::from(Some(feature) == set)),
            }));
        }
        features
    }
}
