//! How far a signal moves over each span, and the shape of its values.

use super::days::{OVER_A_DAY, SPANS};
use super::view::{Sum, View, median, or};

/// The recent past is cut into 7 blocks, each a day as far as these bounds on its steps allow.
const BLOCKS: usize = 7;
const BLOCK_STEPS: [usize; 2] = [16, 288];

/// A root mean square, taken in three ways. NaN if it is not known.
#[derive(Clone, Copy)]
pub struct Size {
    pub latest: f64,
    /// That of the median block, which a fault does not change.
    pub middling: f64,
    pub overall: f64,
}

impl Size {
    fn of(squares: [Sum; BLOCKS]) -> Self {
        let mut all = Sum::default();
        squares.iter().for_each(|block| _ = all.join(*block));
        let mut means = squares.iter().map(|block| block.mean());
        Self {
            middling: median(means.clone()).sqrt(),
            latest: means.find(|mean| !mean.is_nan()).unwrap_or(f64::NAN).sqrt(),
            overall: all.mean().sqrt(),
        }
    }

    /// Follows a lasting change soon, and forgets a passing one.
    pub fn typical(self) -> f64 {
        (self.latest * self.middling).sqrt() + 0.02 * self.latest + 0.002 * self.overall
    }
}

pub struct Moves {
    /// The change over each span; the same beyond yesterday's change; and the first, just lately.
    pub plain: [Size; SPANS],
    pub unusual: [Size; SPANS],
    pub lately: [f64; SPANS],
    /// The lowest and the highest value in the whole view, and in the blocks.
    pub range: [f64; 2],
    pub recent_range: [f64; 2],
    /// Of the values, and of the changes from step to step.
    pub skews: [f64; 2],
    /// The mean size of those changes over their root mean square, which is low if they come in jumps.
    pub evenness: f64,
    /// The shares of steps that are at the lowest value, and that repeat the one before.
    pub resting: f64,
    pub repeating: f64,
    /// For how many steps the value has been what it is.
    pub unchanged: usize,
}

fn range(values: &[f64]) -> [f64; 2] {
    let mut lanes = [[f64::INFINITY; 4], [f64::NEG_INFINITY; 4]];
    for chunk in values.chunks(4) {
        for (lane, value) in chunk.iter().enumerate() {
            lanes[0][lane] = if *value < lanes[0][lane] {
                *value
            } else {
                lanes[0][lane]
            };
            lanes[1][lane] = if *value > lanes[1][lane] {
                *value
            } else {
                lanes[1][lane]
            };
        }
    }
    [
        lanes[0].into_iter().fold(f64::INFINITY, f64::min),
        lanes[1].into_iter().fold(f64::NEG_INFINITY, f64::max),
    ]
}

impl Moves {
    pub fn of(view: &View, spans: &[usize; SPANS]) -> Self {
        let steps = spans[OVER_A_DAY].clamp(BLOCK_STEPS[0], BLOCK_STEPS[1]);
        let block =
            |index: usize, lag: usize| view.ago(index * steps + lag, (index + 1) * steps + lag);
        let square = |[now, then]: [f64; 2]| (now - then).powi(2);
        let recent = view.ago(0, BLOCKS * steps);
        let (recent_range, mean) = (range(recent), Sum::of(recent).mean());
        let pairs = [recent, view.ago(1, BLOCKS * steps + 1)];
        let plain = spans.map(|lag| {
            Size::of(std::array::from_fn(|at| {
                Sum::over([block(at, 0), block(at, lag)], square)
            }))
        });
        let unusual = |lag: usize, at: usize| {
            let runs = [0, lag, view.back[1], view.back[1] + lag].map(|lag| block(at, lag));
            Sum::over(runs, |[a, b, c, d]| ((a - b) - (c - d)).powi(2) / 2.0)
        };
        let power = |n: i32| Sum::over([recent], |[value]| (value - mean).powi(n)).mean();
        let change = plain[0].overall;
        let now = view.at(0);
        Self {
            unusual: spans.map(|lag| Size::of(std::array::from_fn(|at| unusual(lag, at)))),
            lately: spans.map(|lag| {
                let steps = (8 + lag).min(steps);
                Sum::over([view.ago(0, steps), view.ago(lag, lag + steps)], square)
                    .mean()
                    .sqrt()
            }),
            range: range(view.ago(0, view.back[view.back.len() - 1].max(BLOCKS * steps))),
            skews: [
                power(3) / power(2).powf(1.5),
                Sum::over(pairs, |[a, b]| (a - b).powi(3)).mean() / change.powi(3),
            ],
            evenness: or(
                Sum::over(pairs, |[a, b]| (a - b).abs()).mean() / change,
                0.0,
            ),
            resting: Sum::over([recent], |[value]| f64::from(value == recent_range[0])).mean(),
            repeating: Sum::over(pairs, |[a, b]| f64::from(a == b)).mean(),
            unchanged: recent
                .iter()
                .rev()
                .take_while(|value| **value == now)
                .count(),
            plain,
            recent_range,
        }
    }
}
