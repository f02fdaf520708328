//! Standardisation over the window.

use bincode::{Decode, Encode};

use super::tuning::{CLIP_SDS, FLAT_RANGE_SHARE};
use super::window::Window;

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Scale {
    pub mean: f64,
    /// Zero for a column that never changes.
    pub sd: f64,
    /// The extremes in the window, and among the values since the scale was taken.
    seen: [f64; 2],
}

impl Scale {
    pub const UNKNOWN: Self = Self {
        mean: 0.0,
        sd: 0.0,
        seen: [f64::INFINITY, f64::NEG_INFINITY],
    };
    /// Leaves the index of a class as it is.
    pub const CLASS: Self = Self {
        sd: 1.0,
        ..Self::UNKNOWN
    };

    /// A feature as the network takes it. A missing one stands at the mean.
    pub fn feature(&self, value: f64) -> f64 {
        if self.sd == 0.0 || value.is_nan() {
            0.0
        } else {
            ((value - self.mean) / self.sd).clamp(-CLIP_SDS, CLIP_SDS)
        }
    }

    pub fn clips(&self, value: f64) -> bool {
        self.sd > 0.0 && (value - self.mean).abs() > CLIP_SDS * self.sd
    }

    pub fn span(&self) -> f64 {
        (self.seen[1] - self.seen[0]).max(0.0)
    }

    /// How far a value is outside those that have been seen, in multiples of their range. Rounding does not
    /// count.
    pub fn beyond(&self, value: f64) -> f64 {
        let distance = (value - self.confine(value, 0.0)).abs();
        let is_outside = distance > 0.0 && self.seen[0] <= self.seen[1];
        match self.span() {
            _ if !is_outside => 0.0,
            0.0 => distance / (FLAT_RANGE_SHARE * value.abs()),
            span => distance / span,
        }
    }

    pub fn see(&mut self, value: f64) {
        self.seen = [self.seen[0].min(value), self.seen[1].max(value)];
    }

    /// Keeps a value within `margin` times their range of those that have been seen. That range may
    /// be mere rounding, which must not be extrapolated from.
    pub fn confine(&self, value: f64, margin: f64) -> f64 {
        let [least, most] = self.seen;
        if least > most {
            return self.mean;
        }
        let reach = margin * (most - least);
        value.min(most + reach).max(least - reach)
    }

    /// The scale of every column.
    pub fn of(window: &Window) -> Vec<Self> {
        let mut scales = vec![Self::UNKNOWN; window.width()];
        let mut sums = vec![[0.0; 3]; window.width()];
        for row in 0..window.len() {
            for ((value, scale), [count, sum, squares]) in
                window.row(row).zip(&mut scales).zip(&mut sums)
            {
                if value.is_nan() {
                    continue;
                }
                // Sums are of the distance from the first value, which is exactly zero for a flat column.
                if *count == 0.0 {
                    scale.mean = value;
                }
                scale.see(value);
                let offset = value - scale.mean;
                *count += 1.0;
                *sum += offset;
                *squares += offset * offset;
            }
        }
        for (scale, [count, sum, squares]) in scales.iter_mut().zip(sums) {
            if count > 0.0 {
                let offset = sum / count;
                scale.mean += offset;
                scale.sd = (squares / count - offset * offset).max(0.0).sqrt();
            }
        }
        scales
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use angd_math::random::Random;

    fn scale_of(label: impl Fn(f64) -> f64) -> Scale {
        let (mut window, mut random) = (Window::new(0), Random::new(1));
        (0..2000).for_each(|_| window.push(label(random.normal()), &[], 8192));
        Scale::of(&window)[0]
    }

    #[test]
    fn a_small_spread_around_a_large_level_is_found() {
        let scale = scale_of(|noise| 1e9 + noise);
        assert!(
            (scale.mean - 1e9).abs() < 0.1 && (scale.sd - 1.0).abs() < 0.1,
            "{scale:?}"
        );
    }

    #[test]
    fn a_flat_column_has_no_spread() {
        let scale = scale_of(|_| 21.3);
        assert_eq!((scale.mean, scale.sd, scale.feature(5.0)), (21.3, 0.0, 0.0));
    }
}
