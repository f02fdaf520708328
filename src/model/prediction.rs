//! What an instance publishes.

use crate::stored::{self, Mirror};
use crate::time::Micros;

/// An angle from 0 up to 360.
pub fn direction(angle: f64) -> f64 {
    angle.rem_euclid(360.0) % 360.0
}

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

    /// A point whose bounds lie `below` under the value and `above` over it.
    pub fn within(value: f64, [below, above]: [f64; 2]) -> Self {
        Self {
            value,
            bounds: Some([value - below, value + above]),
        }
    }

    pub fn widths(self) -> Option<[f64; 2]> {
        self.bounds
            .map(|[lower, upper]| [self.value - lower, upper - self.value])
    }

    fn is_finite(self) -> bool {
        self.value.is_finite() && self.bounds.iter().flatten().all(|bound| bound.is_finite())
    }

    /// As an angle from 0 up to 360, with bounds that lie around it by at most half a turn.
    pub fn on_circle(self) -> Self {
        let value = direction(self.value);
        self.widths().map_or(Self::bare(value), |widths| {
            Self::within(value, widths.map(|width| width.min(180.0)))
        })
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
    /// For an estimate: a label that has come for an earlier moment, and whether the inputs are far from
    /// all that it has learned.
    pub label: Option<Label>,
    pub extrapolating: Option<bool>,
}

/// For a classifier, its numbers are indexes into the classes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    pub time: Micros,
    pub value: f64,
    /// What was published for that moment.
    pub predicted: Option<Point>,
}
crate::mirror!(Label {
    time,
    value,
    predicted
});

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Number(Numeric),
    Class(Class),
    Themes(ThemeWeights),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Numeric {
    pub value: f64,
    /// The 90% interval.
    pub bounds: Option<[f64; 2]>,
    /// Empty unless the model asks for a curve.
    pub curve: Vec<CurvePoint>,
    pub totals: Totals,
    /// With a threshold.
    pub crossing: Option<Crossing>,
    /// The target in the latest reading.
    pub observed: Option<f64>,
    /// Not published: the target's true value for the step or reading at `issued`, which earlier
    /// forecasts (or this estimate, or the one in its `label`) are scored against.
    pub actual: Option<f64>,
    /// Not published: what the naive baseline says, which is the target's latest known value.
    pub naive: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    /// Where its slot begins, and where it ends.
    pub start: Micros,
    pub time: Micros,
    pub value: f64,
    pub bounds: Option<[f64; 2]>,
}

impl CurvePoint {
    pub fn point(&self) -> Point {
        Point {
            value: self.value,
            bounds: self.bounds,
        }
    }
}

/// A curve's sums, in its unit times hours, over the days that it covers to their end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub today: Option<Point>,
    pub tomorrow: Option<Point>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Crossing {
    /// The probability of reaching the threshold within the horizon; `None` while there is no interval.
    pub probability: Option<f64>,
    /// If the probability is at least one half, the median time of the simulated paths that reach it.
    pub time: Option<Micros>,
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
    /// The weight of each theme. They sum to 1.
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
    learned,
    label,
    extrapolating
});
crate::mirror!(Point { value, bounds });
crate::mirror!(Numeric {
    value,
    bounds,
    curve,
    totals,
    crossing,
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

crate::mirror!(CurvePoint {
    start,
    time,
    value,
    bounds
});
crate::mirror!(Totals { today, tomorrow });
crate::mirror!(Crossing { probability, time });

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
    /// Puts all that is published of an angle on the circle. An angle has no totals.
    pub fn put_on_circle(&mut self) {
        if let Answer::Number(number) = &mut self.answer {
            let Numeric { value, bounds, .. } = *number;
            Point {
                value: number.value,
                bounds: number.bounds,
            } = Point { value, bounds }.on_circle();
            for slot in &mut number.curve {
                Point {
                    value: slot.value,
                    bounds: slot.bounds,
                } = slot.point().on_circle();
            }
            (number.observed, number.totals) = (number.observed.map(direction), Totals::default());
        }
        if let Some(label) = &mut self.label {
            (label.value, label.predicted) = (
                direction(label.value),
                label.predicted.map(Point::on_circle),
            );
        }
    }

    pub fn is_finite(&self) -> bool {
        self.anomaly.is_none_or(f64::is_finite)
            && match &self.answer {
                Answer::Number(number) => {
                    let Numeric {
                        value,
                        bounds,
                        totals,
                        ..
                    } = *number;
                    let mut points = number
                        .curve
                        .iter()
                        .map(CurvePoint::point)
                        .chain(totals.today)
                        .chain(totals.tomorrow);
                    Point { value, bounds }.is_finite() && points.all(Point::is_finite)
                }
                Answer::Class(class) => class.probabilities.iter().all(|(_, p)| p.is_finite()),
                Answer::Themes(themes) => themes.weights.iter().all(|weight| weight.is_finite()),
            }
    }
}
