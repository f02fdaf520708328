//! The target and each input as a series of trusted values.

use super::cadence::Cadence;
use super::entry::Entry;
use super::field::Field;
use super::history::{Cell, History};
use super::inlet::Inlet;
use super::judge::{Judge, Verdict};
use super::meter::Meter;
use super::rest::Rest;
use super::timeline::{Keep, Timeline};
use crate::config::Source;
use crate::decode::composed;
use crate::fault::Reason;
use crate::time::{MINUTE, Micros};

/// The most values of one text input, and of all an instance's together. Each costs a feature.
const MAX_WORDS: usize = 16;
const MAX_INDICATORS: u8 = 48;
/// Longer text is a message, and no state.
const MAX_WORD_CHARS: usize = 32;
/// A source that says it has no value is out once it has left it at that for this long.
const MISSING_GRACE: Micros = MINUTE;

/// Why a value was not taken, and what to say of it after the field's name.
pub type Refusal = (Reason, String);

/// When a value came.
#[derive(Clone, Copy)]
pub struct When {
    pub time: Micros,
    /// Whether that is when it was measured, and not just when it arrived.
    pub timed: bool,
    /// Since when angd has been listening.
    pub listening: Micros,
    /// Whether it may have waited at the broker for an unknown time.
    pub queued: bool,
    /// Whether nothing is to be learned from it.
    pub paused: bool,
    /// Whether it is for a watch, which has to see a meter's rise when it happens.
    pub watched: bool,
}

/// What became of a field.
#[derive(Default)]
pub struct Taken {
    /// The value as decoded; for a counter, its rate.
    pub observed: Option<f64>,
    /// The same, unless the judge doubts it.
    pub trusted: Option<f64>,
    pub refusal: Option<Refusal>,
}

impl Taken {
    fn trusted(value: f64) -> Self {
        Self {
            observed: Some(value),
            trusted: Some(value),
            refusal: None,
        }
    }

    fn withheld(value: f64, refusal: Option<Refusal>) -> Self {
        Self {
            observed: value.is_finite().then_some(value),
            trusted: None,
            refusal,
        }
    }

    fn refused(refusal: Refusal) -> Self {
        Self::withheld(f64::NAN, Some(refusal))
    }

    pub fn is_withheld(&self) -> bool {
        self.observed.is_some() && self.trusted.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub timeline: Timeline,
    pub cadence: Cadence,
    rest: Rest,
    pub(super) judge: Judge,
    pub(super) meter: Meter,
    /// The values that it has had as a text input, each with its indicator.
    pub words: Vec<(String, u8)>,
    /// Whether it has given a number. Text is then a fault.
    numeric: bool,
    /// Whether its field has ever been in a message.
    pub seen: bool,
    /// When its latest value goes stale; `None` until it has had one.
    pub fresh_until: Option<Micros>,
    /// Whether an edit added it to a model that was already running.
    added: bool,
    /// Whether its latest value was withheld.
    pub doubting: bool,
    pub inlet: Inlet,
}

crate::mirror!(Series {
    timeline,
    cadence,
    rest,
    judge,
    meter,
    words,
    numeric,
    seen,
    fresh_until,
    added,
    doubting,
    inlet
});

/// What stands for a source in stored state: all that says which values it gives.
pub fn source_name(source: &Source) -> String {
    let rate = if source.counter { "rate of " } else { "" };
    let ahead = if source.ahead { " ahead" } else { "" };
    let (field, topic) = (&source.field, source.topic.as_str());
    format!("{rate}{field:?} on {topic:?}{ahead}{}", source.conversion())
}

/// The number in a field, if the source's settings allow it.
pub fn number(source: &Source, field: &Field) -> Result<f64, Refusal> {
    let missing = |why| Err((Reason::Missing, why));
    match field {
        Field::Number(value) if !source.counter => in_range(source, *value),
        Field::Number(value) | Field::Switch(value) => Ok(*value),
        Field::Sentinel(value) => missing(format!("is {value}, which stands for no value")),
        Field::Absent | Field::Missing => missing("has no value".into()),
        Field::Text(text) => Err((
            Reason::Invalid,
            format!("is \"{text}\", which is not a number"),
        )),
    }
}

/// For a counter, the range is that of its rate.
fn in_range(source: &Source, value: f64) -> Result<f64, Refusal> {
    match source.range {
        Some([low, high]) if value < low || value > high => Err((
            Reason::OutOfRange,
            format!("is {value:?}, outside the range {low} to {high}"),
        )),
        _ => Ok(value),
    }
}

impl Series {
    /// For an input that an edit adds, with the words that it had if it was an input before.
    pub fn added(words: Vec<(String, u8)>) -> Self {
        Self {
            words,
            added: true,
            ..Self::default()
        }
    }

    /// Whether the model goes on without it, until its first value.
    pub fn is_awaited(&self) -> bool {
        self.added && self.fresh_until.is_none()
    }

    pub fn cell_at(&self, time: Micros) -> Cell {
        self.timeline
            .recall(time)
            .map_or(Cell::MISSING, |entry| Cell {
                value: entry.value,
                indicator: entry.indicator,
            })
    }

    /// Its sender is gone, so its value holds no longer than `now`.
    pub fn end(&mut self, now: Micros) {
        self.fresh_until = self.fresh_until.map(|until| until.min(now));
        if let Some(&last) = self.timeline.last() {
            let until = last.until.min(now.max(last.time));
            self.timeline.insert(Entry { until, ..last });
        }
    }

    /// Undoes `end`: its latest value holds for `duration` from its time.
    pub fn resume(&mut self, duration: Micros) {
        if let Some(&last) = self.timeline.last() {
            let until = last.time.saturating_add(duration);
            self.fresh_until = self.fresh_until.map(|_| until);
            self.timeline.insert(Entry { until, ..last });
        }
    }

    /// Counts its freshness from `now`, when a value for an earlier time has come.
    pub fn refresh(&mut self, source: &Source, now: Micros) {
        let until = now.saturating_add(self.holds_for(source));
        self.fresh_until = self.fresh_until.map(|before| before.max(until));
    }

    fn holds_for(&self, source: &Source) -> Micros {
        source.stale.unwrap_or_else(|| self.cadence.stale_after())
    }

    pub fn is_stale(&self, now: Micros) -> bool {
        self.fresh_until.is_some_and(|until| now > until)
    }

    /// Whether it is stale, lacks a term, or has said that it has no value and left it at that.
    pub fn is_out(&self, now: Micros) -> bool {
        let gone = |last: &Entry| last.value.is_nan() && now > last.time + MISSING_GRACE;
        self.is_stale(now)
            || self.inlet.lacking().next().is_some()
            || !self.doubting
                && !self.rests_at(now)
                && self.fresh_until.is_some()
                && self.timeline.last().is_some_and(gone)
    }

    /// Whether this is a time at which it is silent every day.
    pub fn rests_at(&self, time: Micros) -> bool {
        self.rest.covers(time)
    }

    /// If it has faded out for its daily rest by `now`, makes that a time of zeros.
    pub fn fill_rest(&mut self, now: Micros) {
        if let Some((last, until)) = self.rest.faded(now) {
            let time = last + self.cadence.usual();
            self.timeline.clear_between(last + 1, now);
            self.timeline.insert(Entry::number(time, until, 0.0));
        }
    }

    /// Whether this very field was already taken at this time.
    pub fn repeats(&self, source: &Source, time: Micros, field: &Field) -> bool {
        self.timeline
            .before(time)
            .filter(|entry| entry.time == time)
            .is_some_and(|entry| match number(source, field) {
                Ok(value) => source.counter || entry.value == value || entry.value.is_nan(),
                Err(_) => entry.value.is_nan() || entry.indicator.is_some(),
            })
    }

    /// Takes a field that a message has. An input gives the instance's count of `indicators`, and
    /// may then be text.
    pub fn take(
        &mut self,
        source: &Source,
        when: When,
        field: &Field,
        keep: Keep,
        indicators: Option<&mut u8>,
    ) -> Taken {
        let time = when.time;
        self.seen = true;
        // An input that is late is as fresh as it can be.
        let reported = time + indicators.as_ref().map_or(0, |_| source.delay);
        self.fill_rest(time);
        let indicator = match (field, indicators) {
            (Field::Text(text), Some(count)) if source.away.is_none() => {
                self.indicator(text, count)
            }
            _ => None,
        };
        let value = indicator.map_or_else(|| number(source, field), |_| Ok(0.0));
        if when.queued {
            self.meter.interrupt();
        } else if source.counter && !when.timed && self.cadence.is_regular() {
            self.meter.expect(time, self.cadence.usual());
        }
        self.numeric |= value.is_ok() && matches!(field, Field::Number(_));
        self.cadence.report(
            time,
            indicator.map_or(*value.as_ref().unwrap_or(&f64::NAN), f64::from),
            source.counter,
            if when.queued { time } else { when.listening },
        );
        let until = reported.saturating_add(self.holds_for(source));
        let (taken, value) = match value {
            Ok(total) if source.counter => self.count(source, (time, total), !when.watched),
            Ok(value) => {
                let taken = self.admit(value, when);
                let value = taken.trusted.unwrap_or(f64::NAN);
                (taken, value)
            }
            Err(refusal) => (Taken::refused(refusal), f64::NAN),
        };
        if self.timeline.last().is_none_or(|last| last.time <= time) {
            self.doubting = taken.is_withheld();
            // A sensor that reports is not stale, whatever it says.
            if !value.is_nan() || self.doubting {
                self.fresh_until = Some(until);
            }
            // A meter's silence is told by its total, and `stale` says how long a value holds.
            if matches!(keep, Keep::Steps(_))
                && !value.is_nan()
                && !source.counter
                && source.stale.is_none()
            {
                let rests_until = self
                    .rest
                    .report((time, value), &self.cadence, when.listening);
                self.fresh_until = self.fresh_until.max(rests_until);
            }
        }
        self.timeline.trim(keep, time);
        self.timeline.insert(Entry {
            time,
            until,
            value,
            indicator,
        });
        taken
    }

    /// Judges a value. While learning is paused, the judge learns nothing, and a far value is no fault.
    fn admit(&mut self, value: f64, when: When) -> Taken {
        // A switch, a class or a word has no size to judge.
        if !self.numeric {
            return Taken::trusted(value);
        }
        if when.paused {
            return match self.judge.is_far(value) {
                true => Taken::withheld(value, None),
                false => Taken::trusted(value),
            };
        }
        let why = match self.judge.judge(when.time, value) {
            Verdict::Trusted => return Taken::trusted(value),
            Verdict::Doubted => {
                "far outside all that it has been; it is not learned unless more like it come"
            }
            Verdict::FaultCode => "again, exactly, so it is taken for a fault code",
        };
        let refusal = (Reason::OutOfRange, format!("is {value:?}, {why}"));
        Taken::withheld(value, Some(refusal))
    }

    /// Takes a meter's total. Returns what became of it, and the rate for the timeline.
    fn count(&mut self, source: &Source, now: (Micros, f64), may_withhold: bool) -> (Taken, f64) {
        let before = self.meter.rises.latest_withheld().map(|rise| rise.span);
        let (mut taken, value) = match self.meter.read(now, &mut self.judge, may_withhold) {
            // While its rate cannot be told, the last one holds.
            None => (Taken::default(), self.cell_at(now.0).value),
            Some((rate, _)) if let Err(refusal) = in_range(source, rate) => {
                (Taken::refused(refusal), f64::NAN)
            }
            Some((rate, took)) => {
                self.judge.believe(now.0, rate);
                self.meter.gain(rate, took);
                (Taken::trusted(rate), rate)
            }
        };
        let withheld = self.meter.rises.latest_withheld();
        if let Some(rise) = withheld.filter(|rise| Some(rise.span) > before) {
            let why = format!(
                "rose by {:?} at once, far more than it has before; that is learned if it stays for a day",
                rise.size as f32
            );
            taken.refusal.get_or_insert((Reason::OutOfRange, why));
        }
        (taken, value)
    }

    /// Corrects this series' `column` of the history by the rises of its meter that have proved to be real,
    /// or not to be. Returns whether a row has changed.
    pub fn settle_rises(&mut self, source: &Source, history: &mut History, column: usize) -> bool {
        let mut changed = false;
        if let Some(rise) = self.meter.rises.undone.take() {
            self.judge.lower_to(rise.ceiling);
            self.timeline
                .discard(|entry| entry.time >= rise.span[0] && entry.value > rise.rate / 2.0);
            changed = history.erase(column, rise.span);
        }
        for rise in std::mem::take(&mut self.meter.rises.confirmed) {
            if in_range(source, rise.rate).is_err() {
                continue;
            }
            self.judge.believe(rise.span[0], rise.rate);
            self.meter.rises.note_size(rise.size);
            changed |= history.add_use(column, rise.span[0], rise.size, rise.rate);
            if rise.is_open {
                self.meter.gain_late(rise.size);
            }
        }
        changed
    }

    /// Once enough has come to judge the first values by, takes back those that were not real, and
    /// gives the test for them.
    pub fn discard_far_firsts(&mut self) -> Option<impl Fn(f64) -> bool> {
        let judge = Some(&self.judge).filter(|judge| judge.has_just_judged_firsts())?;
        self.timeline.discard(|entry| judge.is_far(entry.value));
        Some(|value| judge.is_far(value))
    }

    /// The source has changed in size for a known reason, so its past says nothing of what is too far.
    pub fn forget_sizes(&mut self) {
        self.judge = Judge::default();
    }

    pub fn fault_codes(&self) -> impl Iterator<Item = f64> {
        self.judge.fault_codes()
    }

    /// The indicator of a text value, if the input is one of a few words.
    fn indicator(&mut self, text: &str, count: &mut u8) -> Option<u8> {
        if self.numeric {
            return None;
        }
        let word = text.to_lowercase();
        if let Some((_, indicator)) = self.words.iter().find(|(known, _)| composed(known) == word) {
            return Some(*indicator);
        }
        let is_word = word.contains(char::is_alphabetic) && word.chars().count() <= MAX_WORD_CHARS;
        if !is_word || self.words.len() >= MAX_WORDS || *count >= MAX_INDICATORS {
            return None;
        }
        self.words.push((word, *count));
        *count += 1;
        Some(*count - 1)
    }

    pub fn indicators(&self) -> impl Iterator<Item = usize> {
        self.words
            .iter()
            .map(|(_, indicator)| usize::from(*indicator))
    }

    /// After the clock has been set back to `time`.
    pub fn rewind(&mut self, source: &Source, time: Micros) {
        if !source.ahead {
            self.timeline.rewind(time);
            let until = self.timeline.last().map(|entry| entry.until);
            self.fresh_until = self.fresh_until.and(until);
        }
        self.cadence.rewind();
        self.inlet.rewind(time + source.delay);
        self.meter.interrupt();
    }
}
