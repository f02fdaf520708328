//! What an instance publishes.

use crate::config::Source;
use crate::signal::Bounds;
pub use crate::stored::{
    Answer, Class, Crossing, CurvePoint, Label, Numeric, Point, Prediction, ThemeWeights, Totals,
};

/// An angle from 0 up to 360.
pub fn direction(angle: f64) -> f64 {
    angle.rem_euclid(360.0) % 360.0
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

    /// Kept to the values that the target can take.
    pub fn limited(self, bounds: &Bounds, target: &Source) -> Self {
        let limit = |value| bounds.limit(value, target);
        // Where the target does not rest, a prediction below the limit is no surer for being cut off.
        let shift = if bounds.rests() {
            0.0
        } else {
            (limit(self.value) - self.value).max(0.0)
        };
        self.map(|value| limit(value + shift))
    }

    /// Applies `change` to the value and to both bounds.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            value: change(self.value),
            bounds: self.bounds.map(|bounds| bounds.map(change)),
        }
    }
}

impl CurvePoint {
    pub fn point(&self) -> Point {
        Point {
            value: self.value,
            bounds: self.bounds,
        }
    }
}

impl Numeric {
    /// The other forecast at one lead of a curve.
    pub fn other_at(&self, lead: usize) -> Option<f64> {
        *self.other.get(lead.checked_sub(1)?)?
    }

    pub fn other_at_horizon(&self) -> Option<f64> {
        *self.other.last()?
    }

    pub fn point(&self) -> Point {
        Point {
            value: self.value,
            bounds: self.bounds,
        }
    }
}

impl Prediction {
    /// Puts all that is published of an angle on the circle. An angle has no totals.
    pub fn put_on_circle(&mut self) {
        if let Answer::Number(number) = &mut self.answer {
            let point = number.point().on_circle();
            (number.value, number.bounds) = (point.value, point.bounds);
            for slot in &mut number.curve {
                let point = slot.point().on_circle();
                (slot.value, slot.bounds) = (point.value, point.bounds);
            }
            number.observed = number.observed.map(direction);
            number.totals = Totals::default();
        }
        if let Some(label) = &mut self.label {
            label.value = direction(label.value);
            label.predicted = label.predicted.map(Point::on_circle);
        }
    }

    pub fn is_finite(&self) -> bool {
        self.anomaly.is_none_or(f64::is_finite)
            && match &self.answer {
                Answer::Number(number) => {
                    let curve = number.curve.iter().map(CurvePoint::point);
                    let totals = number
                        .totals
                        .today
                        .into_iter()
                        .chain(number.totals.tomorrow);
                    number.point().is_finite() && curve.chain(totals).all(Point::is_finite)
                }
                Answer::Class(class) => class.probabilities.iter().all(|(_, p)| p.is_finite()),
                Answer::Themes(themes) => themes.weights.iter().all(|weight| weight.is_finite()),
            }
    }
}
