//! A prediction as it is published.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::prediction::{Answer, Crossing, CurvePoint, Label, Point, Prediction, Totals};
use crate::time::timestamp;

impl Prediction {
    pub fn to_json(&self) -> Vec<u8> {
        /// A numeric prediction fits without growing.
        const USUAL_BYTES: usize = 256;
        let mut json = Vec::with_capacity(USUAL_BYTES);
        serde_json::to_writer(&mut json, self).expect("writing to memory cannot fail");
        json
    }
}

fn bound_entries<M: SerializeMap>(map: &mut M, bounds: Option<[f64; 2]>) -> Result<(), M::Error> {
    map.serialize_entry("lower", &bounds.map(|b| b[0]))?;
    map.serialize_entry("upper", &bounds.map(|b| b[1]))
}

impl Serialize for Point {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("value", &self.value)?;
        bound_entries(&mut map, self.bounds)?;
        map.end()
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let days = [("today", self.today), ("tomorrow", self.tomorrow)].into_iter();
        serializer.collect_map(days.filter_map(|(day, total)| Some((day, total?))))
    }
}

impl Serialize for Crossing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("probability", &self.probability)?;
        map.serialize_entry("time", &self.time.map(timestamp))?;
        map.serialize_entry("earliest", &self.earliest.map(timestamp))?;
        map.serialize_entry("latest", &self.latest.map(timestamp))?;
        map.end()
    }
}

impl Serialize for CurvePoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("start", &timestamp(self.start))?;
        map.serialize_entry("time", &timestamp(self.time))?;
        map.serialize_entry("value", &self.value)?;
        bound_entries(&mut map, self.bounds)?;
        map.end()
    }
}

struct ByClass<'a>(&'a [(String, f64)]);

impl Serialize for ByClass<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(class, p)| (class, p)))
    }
}

/// A label, beside the answer that tells what its numbers stand for.
struct LabelJson<'a>(Label, &'a Answer);

impl Serialize for LabelJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(label, answer) = *self;
        let spelt = |value: f64| match answer {
            Answer::Class(class) => {
                let found = class.probabilities.get(value.round() as usize);
                json!(found.map(|(name, _)| name))
            }
            _ => json!(value),
        };
        let predicted = label.predicted;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("time", &timestamp(label.time))?;
        map.serialize_entry("value", &spelt(label.value))?;
        map.serialize_entry("predicted", &predicted.map(|point| spelt(point.value)))?;
        bound_entries(&mut map, predicted.and_then(|point| point.bounds))?;
        map.end()
    }
}

impl Serialize for Prediction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.write_entries(&mut map, |totals| totals)?;
        map.end()
    }
}

impl Prediction {
    /// `totals` gives what is written for those of a curve.
    pub(super) fn write_entries<M: SerializeMap, T: Serialize>(
        &self,
        map: &mut M,
        totals: impl FnOnce(Totals) -> T,
    ) -> Result<(), M::Error> {
        map.serialize_entry("time", &timestamp(self.time))?;
        map.serialize_entry("issued", &timestamp(self.issued))?;
        match &self.answer {
            Answer::Number(number) => {
                map.serialize_entry("value", &number.value)?;
                bound_entries(map, number.bounds)?;
                if !number.curve.is_empty() {
                    map.serialize_entry("curve", &number.curve)?;
                    map.serialize_entry("totals", &totals(number.totals))?;
                }
                if let Some(crossing) = &number.crossing {
                    map.serialize_entry("crossing", crossing)?;
                }
                map.serialize_entry("observed", &number.observed)?;
            }
            Answer::Class(class) => {
                map.serialize_entry("value", &class.value)?;
                map.serialize_entry("probabilities", &ByClass(&class.probabilities))?;
                bound_entries(map, None)?;
                map.serialize_entry("observed", &class.observed)?;
            }
            Answer::Themes(themes) => {
                map.serialize_entry("themes", &themes.weights)?;
                map.serialize_entry("theme", &themes.theme)?;
                map.serialize_entry("words", &themes.words)?;
            }
        }
        if let Some(label) = self.label {
            map.serialize_entry("label", &LabelJson(label, &self.answer))?;
        }
        if let Some(extrapolating) = &self.extrapolating {
            map.serialize_entry("extrapolating", extrapolating)?;
        }
        map.serialize_entry("anomaly", &self.anomaly)?;
        map.serialize_entry("reading", &self.reading)?;
        map.serialize_entry("learned", &self.learned)
    }
}
