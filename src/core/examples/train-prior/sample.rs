//! Forecasts to be made of a stream, and the loss of each.

use angd_core::prior::{Blend, Outlook, PriorInput, Skill, View};
use angd_math::random::{Random, mix};

use crate::stream::Stream;

/// Moments in each stream, and leads from each moment.
const ORIGINS: usize = 16;
const LEADS: usize = 8;

/// The share of labels that each side of the interval lets through.
const MISS: f64 = 0.05;
/// What the interval's loss counts for, beside half the squared error.
const INTERVAL: f64 = 2.5;
/// Both are also taken in units of the interval itself, for this much, so that a quiet night is not ignored.
const RELATIVE: f64 = 0.15;
/// No sample's slopes are longer than this.
const STEEPEST: f64 = 12.0;

pub struct Sample {
    pub question: PriorInput,
    /// The label, and the error that is usual for the stream, in the units of the question's forecasts.
    label: f64,
    usual: f64,
}

/// The error of the best simple forecast that a history of `age` steps allows, over the whole stream.
/// In that unit, a stream that is easy to forecast counts for as much as a hard one.
fn usual_error(stream: &Stream, lead: usize, age: usize) -> f64 {
    const PROBES: usize = 128;
    let (values, days) = (&stream.sound, (lead as f64 / stream.day).ceil());
    let error = |back: f64, anchored: f64| {
        let back = (back * stream.day).round() as usize;
        let count = values.len().saturating_sub(back + lead);
        if count == 0 || back > age {
            return f64::INFINITY;
        }
        let change = |at: usize| values[at] - anchored * values[at - lead];
        let probes = (0..PROBES).map(|probe| back + lead + probe * 7919 % count);
        let squares = probes.map(|at| match back {
            0 => change(at).powi(2),
            _ => (change(at) - change(at - back)).powi(2) * 0.7,
        });
        (squares.sum::<f64>() / PROBES as f64).sqrt()
    };
    let ways = [
        (0.0, 1.0),
        (0.0, 0.0),
        (days, 0.0),
        (days, 1.0),
        (7.0, 0.0),
        (7.0, 1.0),
    ];
    ways.map(|(back, anchored)| error(back, anchored))
        .into_iter()
        .fold(1.0, f64::min)
        .max(0.004)
}

/// Adds the samples of the stream with this seed.
pub fn draw(seed: u64, samples: &mut Vec<Sample>) {
    let (stream, mut random) = (Stream::new(seed), Random::new(mix(seed)));
    let (len, day) = (stream.values.len(), stream.day);
    for _ in 0..ORIGINS {
        // Young histories are as common as grown ones.
        let (kind, share) = (random.below(16), random.uniform());
        let age = match kind {
            0 => 2.0 * day.powf(share),
            1..7 => day * 14f64.powf(share),
            _ => len as f64 * share,
        };
        let (now, lost) = match kind {
            0..7 => (random.below(len).max(age as usize), true),
            _ => (age as usize, false),
        };
        if stream.values.get(now).is_none_or(|value| value.is_nan()) {
            continue;
        }
        let past = &stream.values[if lost { now - age as usize } else { 0 }..=now];
        let weekday = stream.start.map(|start| (start + now as f64 / day) % 7.0);
        let view = View::new(past, day, weekday);
        let mut outlook = Outlook::new(view, &Skill::of(&view));
        for _ in 0..LEADS {
            let (kind, share) = (random.below(16), random.uniform());
            let lead = 1 + match kind {
                0..6 if day <= 288.0 => day * share,
                6 => 7.0 * day.min(288.0) * share,
                7 => 2.0 * day.min(1440.0) * share,
                _ => (day.min(400.0) / 2.0 + 1.0).powf(share) - 1.0,
            } as usize;
            let Some(label) = stream
                .values
                .get(now + lead)
                .filter(|label| !label.is_nan())
            else {
                continue;
            };
            let question = outlook.question(lead);
            let usual = usual_error(&stream, lead, past.len())
                * stream.gains[now + lead].max(stream.gains[now]);
            if question.scale > 0.0 {
                samples.push(Sample {
                    label: (label - question.centre) / question.scale,
                    usual: usual / question.scale,
                    question,
                });
            }
        }
    }
}

impl Sample {
    /// Writes the loss's slope in each output. Returns the size of the error and the interval's loss.
    pub fn slopes(&self, outputs: &[f64], slopes: &mut [f64]) -> [f64; 2] {
        let blend = Blend::new(&self.question, outputs);
        let (error, [below, above]) = (self.label - blend.mean, blend.widths());
        let own = (below + above) / 3.0 + 0.01 * self.usual;
        let beyond = [-error - below, error - above];
        let weight = INTERVAL * (1.0 / self.usual + RELATIVE / own);
        blend.slopes(
            -error * (self.usual.powi(-2) + RELATIVE * own.powi(-2)),
            beyond.map(|beyond| weight * (MISS - f64::from(beyond > 0.0))),
            slopes,
        );
        let length = slopes.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
        slopes
            .iter_mut()
            .for_each(|slope| *slope *= (STEEPEST / length).min(1.0));
        let pinball: f64 = beyond
            .iter()
            .map(|beyond| beyond.max(0.0) - MISS * beyond)
            .sum();
        [error.abs(), pinball].map(|loss| (loss / self.usual).min(STEEPEST))
    }
}
