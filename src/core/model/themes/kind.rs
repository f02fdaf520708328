//! A text model as a kind of model.

use std::ops::Range;

use angd_math::random::mix;
use jiff::Timestamp;

use super::model::Themes;
use super::secrets::without_secrets;
use super::tuning::{ALL_SCORED_MESSAGES, LINE_CHARS, SCORED_ONE_IN, UNUSUAL_LINES};
use super::words::words;
use crate::fault::{Reason, printable};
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
    fn score(&mut self, sensors: &mut Sensors, words: &[String], time: Micros) {
        // Drawn by a hash, so that no regular pattern in the stream can bias the choice.
        let draw = mix(sensors.learned);
        let is_drawn = sensors.learned <= ALL_SCORED_MESSAGES || draw.is_multiple_of(SCORED_ONE_IN);
        if !is_drawn || words.len() < 2 || self.themes.batches() == 0 {
            return;
        }
        let hidden = words[(mix(draw) % words.len() as u64) as usize].as_str();
        let others: Vec<_> = words.iter().filter(|word| *word != hidden).collect();
        // Among unknown words there is no guess, which is as wrong for the one as for the other.
        let guesses = self.themes.complete(&others);
        let [own, baseline] = guesses.map_or([false; 2], |both| both.map(|word| word == hidden));
        sensors.scoreboard.record_guess(time, own, baseline);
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
        Themes::full_bytes(self.themes.count()) + UNUSUAL_LINES * LINE_CHARS
    }

    fn needed(&self, _: &Plan) -> Range<usize> {
        0..1
    }

    fn take(&mut self, cx: &mut KindContext, reading: &Reading, _: bool) {
        let Field::Text(text) = &reading.fields[0] else {
            let detail = format!("the message on {} has no text", reading.topic);
            return cx.effects.fault(Reason::Missing, detail);
        };
        let (sensors, time, words) = (&mut *cx.sensors, reading.time, words(text));
        sensors.readings += 1;
        // A log has no rhythm to miss, and its lines' own times are on no one clock.
        let lasts = cx.plan.model.target.stale.unwrap_or(DAY);
        let now = sensors.clock.projected(reading.arrival);
        sensors.series[0].fresh_until = Some(now.saturating_add(lasts));
        let answer = if sensors.gate.is_open_at(time) && sensors.is_frozen {
            let frozen = sensors.history.destination(true);
            frozen.record_line(time, words.join(SEPARATOR));
            sensors.spend().then(|| {
                self.score(sensors, &words, time);
                self.themes.judge(&words)
            })
        } else if sensors.gate.is_open_at(time) {
            let is_live = sensors.spend() && !sensors.history.is_replaying();
            sensors.history.record_line(time, words.join(SEPARATOR));
            sensors.learned += 1;
            is_live.then(|| {
                self.score(sensors, &words, time);
                self.themes.observe_words(words, time)
            })
        } else if sensors.spend() {
            self.themes.infer(&words).map(|weights| (weights, None))
        } else {
            None
        };
        if let Some((weights, anomaly)) = answer {
            if anomaly >= Some(ANOMALY_THRESHOLD) {
                let line = printable(&without_secrets(text), LINE_CHARS);
                self.unusual.lines.insert(0, (timestamp(time), line));
                self.unusual.lines.truncate(UNUSUAL_LINES);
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
        let unusual = sections.find()?.and_then(UnusualLines::restore);
        self.unusual = unusual.unwrap_or_default();
        let Some(stored) = sections.find::<Themes>()? else {
            return Ok(Restored::WithoutLearner);
        };
        if !stored.fits(count(plan), &plan.model.learning) {
            return Err(Unfit::section::<Themes>());
        }
        self.themes = stored;
        Ok(Restored::Whole)
    }
}
