//! How a model's target follows one input, as a few points and a sentence.

use serde::Serialize;
use serde_json::Value as Json;

use super::explained::rounded;
use super::names::InputKind;
use crate::fault::printable;

/// The values at which an input is tried.
const POINTS: usize = 9;
/// They leave out this share of its values at each end, of which a model knows little.
const TAIL_SHARE: f64 = 0.04;
/// An input that moves the target by less than this share of the target's usual range does not matter.
const MIN_RANGE_SHARE: f64 = 0.03;
/// A response goes one way if it goes this many times as far that way as the other.
const ONE_WAY_TIMES: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Rises,
    Falls,
    Both,
    None,
    /// The input has never varied on its own.
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct InputResponse {
    pub input: String,
    pub direction: Direction,
    /// From the first point to the last, in the target's unit for each of the input's.
    pub slope: Option<f64>,
    /// Each a value of the input, or one of its words, and the target then.
    pub points: Vec<(Json, f64)>,
    pub text: String,
}

/// The values of one input that its response is taken at.
pub struct Sweep {
    kind: InputKind,
    pub values: Vec<Json>,
}

fn usual_range(sorted: &[f64]) -> Option<[f64; 2]> {
    let (tail, last) = (
        (TAIL_SHARE * sorted.len() as f64) as usize,
        sorted.len().checked_sub(1)?,
    );
    let inner = [sorted[tail], sorted[last - tail]];
    // One that seldom moves has all of its changes in the tails.
    Some(if inner[0] < inner[1] {
        inner
    } else {
        [sorted[0], sorted[last]]
    })
}

impl Sweep {
    /// `sorted` has a sample of the input's numbers.
    pub fn new(kind: InputKind, mut sorted: Vec<f64>, words: &[(String, u8)]) -> Self {
        let spread = |[low, high]: [f64; 2]| {
            let at = |point: usize| low + (high - low) * point as f64 / (POINTS - 1) as f64;
            Vec::from_iter((0..POINTS).map(|point| at(point).min(high).into()))
        };
        let range = usual_range(&sorted);
        sorted.dedup();
        let values = match kind {
            InputKind::Word => words.iter().map(|(word, _)| word.as_str().into()).collect(),
            InputKind::Angle => spread([0.0, 360.0]),
            InputKind::Switch => vec![0.into(), 1.into()],
            InputKind::Number if sorted.len() <= POINTS => {
                sorted.into_iter().map(Json::from).collect()
            }
            InputKind::Number => range.map_or(Vec::new(), spread),
        };
        Self { kind, values }
    }

    /// With the target at each of the values. `sorted` has a sample of the target's own.
    pub fn response(self, input: &str, targets: &[f64], sorted: &[f64]) -> InputResponse {
        let points = Vec::from_iter(self.values.into_iter().zip(targets.iter().copied()));
        let lower = |a: &&(Json, f64), b: &&(Json, f64)| a.1.total_cmp(&b.1);
        let (Some(least), Some(most)) = (points.iter().min_by(lower), points.iter().max_by(lower))
        else {
            return InputResponse::unknown(input);
        };
        let (first, last, size) = (&points[0], &points[points.len() - 1], most.1 - least.1);
        let [up, down] = [1.0, -1.0].map(|sign| {
            let moves = targets.array_windows().map(|[a, b]| sign * (b - a));
            moves.map(|moved| moved.max(0.0)).sum::<f64>()
        });
        let is_ordered = matches!(self.kind, InputKind::Number | InputKind::Switch);
        let usual = usual_range(sorted).map_or(0.0, |[low, high]| high - low);
        let direction = match () {
            () if size <= MIN_RANGE_SHARE * usual => Direction::None,
            () if is_ordered && up > ONE_WAY_TIMES * down => Direction::Rises,
            () if is_ordered && down > ONE_WAY_TIMES * up => Direction::Falls,
            () => Direction::Both,
        };
        let width = last
            .0
            .as_f64()
            .zip(first.0.as_f64())
            .map(|(to, from)| to - from);
        let at = |(value, target): &(Json, f64)| {
            let number = value
                .as_f64()
                .zip(width)
                .map(|(at, width)| rounded(at, width));
            let value =
                number.unwrap_or_else(|| printable(value.as_str().unwrap_or_default(), 100));
            format!("{} at {value}", rounded(*target, size))
        };
        let name = printable(input, 100);
        let text = match direction {
            Direction::Rises => format!("It rises with {name}: from {} to {}", at(first), at(last)),
            Direction::Falls => format!("It falls with {name}: from {} to {}", at(first), at(last)),
            Direction::Both => format!("It varies with {name}: from {} to {}", at(least), at(most)),
            Direction::None | Direction::Unknown => format!("It hardly follows {name}"),
        };
        let slope = width
            .filter(|_| is_ordered)
            .map(|width| (last.1 - first.1) / width);
        InputResponse {
            input: input.to_owned(),
            direction,
            slope: slope.filter(|slope| slope.is_finite()),
            points,
            text,
        }
    }
}

impl InputResponse {
    pub fn unknown(input: &str) -> Self {
        let name = printable(input, 100);
        Self {
            input: input.to_owned(),
            direction: Direction::Unknown,
            slope: None,
            points: Vec::new(),
            text: format!(
                "angd cannot tell what \"{name}\" does, since that has never varied on its own"
            ),
        }
    }
}
