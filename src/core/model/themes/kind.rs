//! A text model as a kind of model.

use std::ops::Range;

use angd_math::random::mix;
use jiff::Timestamp;

use super::model::Themes;
use super::secrets::without_secrets;
use super::words::words;
use crate::fault::{Fault, Reason, printable};
use crate::model::kind::{Kind, KindContext, LearningProgress, Restored};
use crate::model::plan::Plan;
use crate::model::prediction::{Answer, Prediction};
use crate::model::sensors::{Reading, Sensors};
use crate::model::status::{ANOMALY_THRESHOLD, Detail, ThemeSummary};
use crate::signal::{Field, Granularity};
use crate::stored::{Mirror, Sections, Unfit};
use crate::time::{DAY, Micros, timestamp};

/// Joins a line's words in the history. No word has it.
const SEPARATOR: &str = "\n";

/// The most unusual lines that are kept.
const UNUSUAL: usize = 20;
/// The most characters that are kept of each.
const LINE_CHARS: usize = 300;

/// Each of the first 512 messages is scored by guessing a hidden word.
const ALL_QUIZZED: u64 = 512;
/// After those, one message in 16 is, since a guess costs as much as several messages.
const QUIZZED: u64 = 16;

/// The latest first.
#[derive(Default)]
struct UnusualLines {
    lines: Vec<(Timestamp, String)>,
}
crate::mirror!(UnusualLines { lines });

pub struct TextModel {
    themes: Themes,
    unusual: UnusualLines,
}

impl TextModel {
    pub fn new(plan: &Plan) -> Self {
        Self {
            themes: Themes::new(count(plan), &plan.model.learning),
            unusual: UnusualLines::default(),
        }
    }

    /// Scores the themes by a message that they have not learned yet: one of its words is hidden, and
    /// guessed from the others.
    fn quiz(&mut self, sensors: &mut Sensors, words: &[String], time: Micros) {
        // Drawn by a hash, so that no regular pattern in the stream can bias the choice.
        let draw = mix(sensors.learned);
        let is_drawn = sensors.learned <= ALL_QUIZZED || draw.is_multiple_of(QUIZZED);
        if !is_drawn || words.len() < 2 || self.themes.batches() == 0 {
            return;
        }
        let hidden = words[(mix(draw) % words.len() as u64) as usize].as_str();
        let others: Vec<_> = words
            .iter()
            .map(String::as_str)
            .filter(|word| *word != hidden)
            .collect();
        if let Some([own, baseline]) = self.themes.complete(&others) {
            sensors
                .scoreboard
                .record_guess(time, own == hidden, baseline == hidden);
        }
    }
}

fn count(plan: &Plan) -> usize {
    plan.model.task.themes().unwrap_or(1)
}

impl Kind for TextModel {
    fn grain(&self, _: &Plan) -> Granularity {
        Granularity::Lines
    }

    fn full_bytes(&self, _: &Plan) -> usize {
        Themes::full_bytes(self.themes.count()) + UNUSUAL * LINE_CHARS
    }

    fn needed(&self, _: &Plan) -> Range<usize> {
        0..1
    }

    fn take(&mut self, cx: &mut KindContext, reading: &Reading, _: bool) {
        let Field::Text(text) = &reading.fields[0] else {
            let detail = format!("the message on {} has no text", reading.topic);
            return cx.effects.faults.push(Fault::new(Reason::Missing, detail));
        };
        let (sensors, time, words) = (&mut *cx.sensors, reading.time, words(text));
        sensors.readings += 1;
        // A log has no rhythm to miss, and its lines' own times are on no one clock.
        let lasts = cx.plan.model.target.stale.unwrap_or(DAY);
        sensors.series[0].fresh_until = Some(
            sensors
                .clock
                .projected(reading.arrival)
                .saturating_add(lasts),
        );
        let answer = if sensors.gate.is_open_at(time) && sensors.is_frozen {
            let frozen = sensors.history.destination(true);
            frozen.record_line(time, words.join(SEPARATOR));
            sensors.spend().then(|| {
                self.quiz(sensors, &words, time);
                self.themes.judge(&words)
            })
        } else if sensors.gate.is_open_at(time) {
            let is_live = sensors.spend() && !sensors.history.is_replaying();
            sensors.history.record_line(time, words.join(SEPARATOR));
            sensors.learned += 1;
            is_live.then(|| {
                self.quiz(sensors, &words, time);
                self.themes.observe_words(words, time)
            })
        } else {
            sensors
                .spend()
                .then(|| self.themes.glance(&words))
                .flatten()
                .map(|weights| (weights, None))
        };
        if let Some((weights, anomaly)) = answer {
            if anomaly >= Some(ANOMALY_THRESHOLD) {
                self.unusual.lines.truncate(UNUSUAL - 1);
                self.unusual.lines.insert(
                    0,
                    (
                        timestamp(time),
                        printable(&without_secrets(text), LINE_CHARS),
                    ),
                );
            }
            cx.effects.predictions.push(Prediction {
                time,
                issued: time,
                answer: Answer::Themes(weights),
                anomaly,
                reading: sensors.readings,
                learned: sensors.learned,
                label: None,
                extrapolating: None,
            });
        }
    }

    /// The themes hold more than the history does, so they stay unless their number changes.
    fn start_over(&mut self, plan: &Plan, sensors: &mut Sensors) {
        if self.themes.count() == count(plan) && !self.themes.is_empty() {
            self.themes.retune(&plan.model.learning);
            sensors.history.stop_replay();
        } else {
            *self = Self::new(plan);
        }
    }

    fn relearn(&mut self, _: &Plan, sensors: &Sensors, row: u64) {
        let (time, line) = sensors.history.line(row);
        self.themes
            .observe_words(line.split(SEPARATOR).map(str::to_owned).collect(), time);
    }

    fn progress(&self) -> LearningProgress {
        LearningProgress {
            passes: self.themes.batches(),
            ..LearningProgress::default()
        }
    }

    fn describe(&self, _: &Plan, _: &Sensors, detail: &mut Detail) {
        detail.themes = Some(ThemeSummary {
            unusual: self.themes.masked(&self.unusual.lines),
            ..self.themes.summary()
        });
    }

    fn store(&self, _: &Plan, sections: &mut Sections) {
        sections.put(&self.themes);
        sections.put(&self.unusual.store());
    }

    fn restore(&mut self, plan: &Plan, sections: &Sections) -> Result<Restored, Unfit> {
        self.unusual = sections
            .find()?
            .and_then(UnusualLines::restore)
            .unwrap_or_default();
        let Some(stored) = sections.find::<Themes>()? else {
            return Ok(Restored::WithoutLearner);
        };
        let fits = |themes: &Themes| themes.fits(count(plan), &plan.model.learning);
        self.themes = Some(stored)
            .filter(fits)
            .ok_or_else(Unfit::section::<Themes>)?;
        Ok(Restored::Whole)
    }
}
