//! Standardisation over the window, unmoved by one episode of wild values.

use super::window::Window;

/// Features are clipped at this many standard deviations.
const CLIP: f64 = 6.0;
/// The window is cut into this many stretches of time. An extreme that only a stretch or two
/// reach is an episode; one that more of them reach recurs, like a kettle's spike, and counts.
const STRETCHES: usize = 32;
/// The longest burst of wild values that a young window, whose stretches are short, sets aside.
const BURST: usize = 24;

/// Fewer samples than this say too little about the range to call anything an outlier.
const SETTLED: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub mean: f64,
    /// Zero for a column that never changes.
    pub sd: f64,
    /// The recurring range.
    pub span: f64,
    low: f64,
    high: f64,
    /// The extremes of the values that are not outliers, also of those since the scale was taken.
    seen: [f64; 2],
}

crate::mirror!(Scale {
    mean,
    sd,
    span,
    low,
    high,
    seen
});

impl Scale {
    pub const UNKNOWN: Self = Self {
        mean: 0.0,
        sd: 0.0,
        span: 0.0,
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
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
            ((value - self.mean) / self.sd).clamp(-CLIP, CLIP)
        }
    }

    pub fn clips(&self, value: f64) -> bool {
        self.sd > 0.0 && (value - self.mean).abs() > CLIP * self.sd
    }

    pub fn is_outlier(&self, value: f64) -> bool {
        value < self.low || value > self.high
    }

    pub fn see(&mut self, value: f64) {
        if !self.is_outlier(value) {
            self.seen = [self.seen[0].min(value), self.seen[1].max(value)];
        }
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

    /// The scale of every column. A value more than `margin` spans outside the recurring range is
    /// an outlier.
    pub fn of(window: &Window, margin: f64) -> Vec<Self> {
        let mut scales = recurring_ranges(window, margin);
        let mut sums = vec![[0.0; 3]; window.width()];
        for row in 0..window.len() {
            for ((value, scale), [count, sum, squares]) in
                window.row(row).zip(&mut scales).zip(&mut sums)
            {
                if value >= scale.low && value <= scale.high {
                    scale.see(value);
                    let offset = value - scale.mean;
                    *count += 1.0;
                    *sum += offset;
                    *squares += offset * offset;
                }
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

/// For each column its bounds, and the middle of its range in place of a mean.
fn recurring_ranges(window: &Window, margin: f64) -> Vec<Scale> {
    let (len, width) = (window.len(), window.width());
    let stretch = len.div_ceil(STRETCHES).max(1);
    let mut extremes = vec![[f64::INFINITY, f64::NEG_INFINITY]; STRETCHES * width];
    for row in 0..len {
        for (value, [low, high]) in window.row(row).zip(&mut extremes[row / stretch * width..]) {
            (*low, *high) = (low.min(value), high.max(value));
        }
    }
    let range = |column: usize| {
        let seen = extremes
            .iter()
            .skip(column)
            .step_by(width)
            .filter(|[low, high]| low <= high);
        let (mut lows, mut highs): (Vec<f64>, Vec<f64>) =
            seen.map(|[low, high]| (*low, *high)).unzip();
        if lows.is_empty() {
            return Scale::UNKNOWN;
        }
        lows.sort_by(f64::total_cmp);
        highs.sort_by(|a, b| b.total_cmp(a));
        let whole_span = highs[0] - lows[0];
        let episodes = if len < SETTLED {
            0
        } else {
            (2 + BURST / stretch).min(lows.len() / 4)
        };
        let (low, high) = (lows[episodes], highs[episodes]);
        let (mean, span) = (low + (high - low) / 2.0, high - low);
        if len < SETTLED || span <= 0.0 {
            return Scale {
                mean,
                span: whole_span,
                ..Scale::UNKNOWN
            };
        }
        Scale {
            mean,
            span,
            low: low - margin * span,
            high: high + margin * span,
            ..Scale::UNKNOWN
        }
    };
    (0..width).map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn scale_of(label: impl Fn(usize, f64) -> f64) -> Scale {
        let (mut window, mut random) = (Window::new(0), Random::new(1));
        (0..2000).for_each(|i| window.push(label(i, random.normal()), &[], 8192));
        Scale::of(&window, 4.0)[0]
    }

    #[test]
    fn twenty_wild_values_in_a_row_leave_the_scale_alone() {
        let scale = scale_of(|i, noise| {
            if (900..920).contains(&i) {
                65535.0
            } else {
                20.0 + noise
            }
        });
        assert!(
            (scale.mean - 20.0).abs() < 0.1 && (scale.sd - 1.0).abs() < 0.1,
            "{scale:?}"
        );
        assert!(scale.is_outlier(65535.0) && !scale.is_outlier(26.0));
    }

    #[test]
    fn a_rare_spike_that_recurs_counts_in_full() {
        let scale = scale_of(|i, noise| if i % 400 == 7 { 2000.0 } else { 0.1 * noise });
        assert!(
            (scale.mean - 5.0).abs() < 0.1 && !scale.is_outlier(2000.0),
            "{scale:?}"
        );
    }

    #[test]
    fn a_flat_column_has_no_spread() {
        let scale = scale_of(|_, _| 21.3);
        assert_eq!((scale.mean, scale.sd, scale.feature(5.0)), (21.3, 0.0, 0.0));
    }
}
