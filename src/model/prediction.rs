//! What an instance publishes, and its JSON.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::stored::{self, Mirror};
use crate::time::{Micros, timestamp};

/// A predicted number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub value: f64,
    /// The 90% interval.
    pub bounds: Option<[f64; 2]>,
}

impl Point {
    pub fn bare(value: f64) -> Self {
        Self {
            value,
            bounds: None,
        }
    }

    /// Applies `change` to the value and to both bounds.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            value: change(self.value),
            bounds: self.bounds.map(|bounds| bounds.map(change)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The moment that the prediction is for.
    pub time: Micros,
    pub issued: Micros,
    pub answer: Answer,
    pub anomaly: Option<f64>,
    pub reading: u64,
    pub learned: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Number(Numeric),
    Class(Class),
    Themes(ThemeWeights),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Numeric {
    pub value: f64,
    /// The 90% interval.
    pub bounds: Option<[f64; 2]>,
    /// Empty unless the model asks for a curve.
    pub curve: Vec<CurvePoint>,
    /// The target in the latest reading.
    pub observed: Option<f64>,
    /// Not published: the target's true value for the step or reading at `issued`, which earlier
    /// forecasts (or this estimate) are scored against.
    pub actual: Option<f64>,
    /// Not published: what the naive baseline says, which is the target's latest known value.
    pub naive: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    pub time: Micros,
    pub value: f64,
    pub bounds: Option<[f64; 2]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub value: String,
    /// In the order of the model's classes.
    pub probabilities: Vec<(String, f64)>,
    pub observed: Option<String>,
    /// Not published: what the naive baseline says, which is the latest known class.
    pub naive: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ThemeWeights {
    /// They sum to 1.
    pub weights: Vec<f64>,
    /// The leading theme, counted from 0.
    pub theme: usize,
    /// The leading theme's top words.
    pub words: Vec<String>,
}

crate::mirror!(Prediction {
    time,
    issued,
    answer,
    anomaly,
    reading,
    learned
});
crate::mirror!(Point { value, bounds });
crate::mirror!(Numeric {
    value,
    bounds,
    curve,
    observed,
    actual,
    naive
});
crate::mirror!(Class {
    value,
    probabilities,
    observed,
    naive
});
crate::mirror!(ThemeWeights {
    weights,
    theme,
    words
});

impl Mirror for CurvePoint {
    type Stored = (i64, stored::Point);

    fn store(&self) -> Self::Stored {
        (
            self.time,
            stored::Point {
                value: self.value,
                bounds: self.bounds,
            },
        )
    }

    fn restore((time, stored::Point { value, bounds }): Self::Stored) -> Option<Self> {
        Some(Self {
            time,
            value,
            bounds,
        })
    }
}

impl Mirror for Answer {
    type Stored = stored::Answer;

    fn store(&self) -> stored::Answer {
        match self {
            Self::Number(number) => stored::Answer::Number(number.store()),
            Self::Class(class) => stored::Answer::Class(class.store()),
            Self::Themes(themes) => stored::Answer::Themes(themes.store()),
        }
    }

    fn restore(stored: stored::Answer) -> Option<Self> {
        match stored {
            stored::Answer::Number(number) => Mirror::restore(number).map(Self::Number),
            stored::Answer::Class(class) => Mirror::restore(class).map(Self::Class),
            stored::Answer::Themes(themes) => Mirror::restore(themes).map(Self::Themes),
        }
    }
}

impl Prediction {
    pub fn is_finite(&self) -> bool {
        let finite = |value: f64, bounds: Option<[f64; 2]>| {
            value.is_finite() && bounds.iter().flatten().all(|b| b.is_finite())
        };
        self.anomaly.is_none_or(f64::is_finite)
            && match &self.answer {
                Answer::Number(number) => {
                    finite(number.value, number.bounds)
                        && number
                            .curve
                            .iter()
                            .all(|point| finite(point.value, point.bounds))
                }
                Answer::Class(class) => class.probabilities.iter().all(|(_, p)| p.is_finite()),
                Answer::Themes(themes) => themes.weights.iter().all(|weight| weight.is_finite()),
            }
    }

    pub fn to_json(&self) -> Vec<u8> {
        /// A numeric prediction fits without growing.
        const USUAL_BYTES: usize = 256;
        let mut json = Vec::with_capacity(USUAL_BYTES);
        serde_json::to_writer(&mut json, self).expect("writing to memory cannot fail");
        json
    }
}

fn value_entries<M: SerializeMap>(
    map: &mut M,
    value: f64,
    bounds: Option<[f64; 2]>,
) -> Result<(), M::Error> {
    map.serialize_entry("value", &value)?;
    map.serialize_entry("lower", &bounds.map(|b| b[0]))?;
    map.serialize_entry("upper", &bounds.map(|b| b[1]))
}

impl Serialize for CurvePoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("time", &timestamp(self.time))?;
        value_entries(&mut map, self.value, self.bounds)?;
        map.end()
    }
}

struct ByClass<'a>(&'a [(String, f64)]);

impl Serialize for ByClass<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(class, p)| (class, p)))
    }
}

impl Serialize for Prediction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("time", &timestamp(self.time))?;
        map.serialize_entry("issued", &timestamp(self.issued))?;
        match &self.answer {
            Answer::Number(number) => {
                value_entries(&mut map, number.value, number.bounds)?;
                if !number.curve.is_empty() {
                    map.serialize_entry("curve", &number.curve)?;
                }
                map.serialize_entry("observed", &number.observed)?;
            }
            Answer::Class(class) => {
                map.serialize_entry("value", &class.value)?;
                map.serialize_entry("probabilities", &ByClass(&class.probabilities))?;
                map.serialize_entry("lower", &())?;
                map.serialize_entry("upper", &())?;
                map.serialize_entry("observed", &class.observed)?;
            }
            Answer::Themes(themes) => {
                map.serialize_entry("themes", &themes.weights)?;
                map.serialize_entry("theme", &themes.theme)?;
                map.serialize_entry("words", &themes.words)?;
            }
        }
        map.serialize_entry("anomaly", &self.anomaly)?;
        map.serialize_entry("reading", &self.reading)?;
        map.serialize_entry("learned", &self.learned)?;
        map.end()
    }
}
