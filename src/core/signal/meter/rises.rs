//! A meter's recent rises and falls, which a later reading may show to have been misreadings.
//!
//! A total that is read too high looks like use until it comes back, which may take hours. So a lone rise
//! at a far rate is withheld until it has stayed, and a smaller one is counted and taken back if it is undone.

use super::tuning::*;
use crate::time::Micros;

#[derive(Clone, Copy, Debug)]
pub struct Rise {
    /// The first and last time that its rate is given for.
    pub span: [Micros; 2],
    pub size: f64,
    pub rate: f64,
    /// The largest rate before it.
    pub ceiling: f64,
    /// Whether the step that it came in is still open.
    pub is_open: bool,
}
crate::mirror!(Rise {
    span,
    size,
    rate,
    ceiling,
    is_open
});

#[derive(Clone, Debug, Default)]
pub struct Rises {
    withheld: Vec<Rise>,
    /// The largest that was counted.
    largest: Option<Rise>,
    /// The largest size that has ever been counted or confirmed.
    record: f64,
    /// The time and size of the latest fall that was no reset and undid no rise.
    dip: Option<(Micros, f64)>,
    /// Until the series takes them: those that were withheld and are real, and one that was counted and is not.
    pub confirmed: Vec<Rise>,
    pub undone: Option<Rise>,
}
crate::mirror!(Rises {
    withheld,
    largest,
    record,
    dip,
    confirmed,
    undone
});

/// Whether a fall undoes a rise. They need not be equal, since each also holds the real use of its own
/// interval.
fn cancel(rise: f64, fall: f64) -> bool {
    (rise - fall).abs() < RETURN_SLACK * rise.min(fall)
}

impl Rises {
    /// Confirms the rises that have not been undone within `CONFIRM_AFTER`.
    pub fn expire(&mut self, now: Micros) {
        let is_over = |time: Micros| now.abs_diff(time) >= CONFIRM_AFTER as u64;
        let stayed = self.withheld.extract_if(.., |rise| is_over(rise.span[0]));
        self.confirmed.extend(stayed);
        self.largest.take_if(|rise| is_over(rise.span[0]));
        self.dip.take_if(|(time, _)| is_over(*time));
    }

    /// Returns whether a lone rise is withheld. If not, it bears out those that were.
    pub fn withhold(&mut self, rise: Rise) -> bool {
        let has_room = self.withheld.len() < MAX_WITHHELD;
        match has_room {
            true => self.withheld.push(rise),
            false => self.confirmed.append(&mut self.withheld),
        }
        has_room
    }

    pub fn latest_withheld(&self) -> Option<&Rise> {
        self.withheld.last()
    }

    /// Whether an increase is far larger than any that the total has taken at once.
    pub fn is_unheard_of(&self, size: f64) -> bool {
        self.record > 0.0 && size > UNHEARD_OF_TIMES * self.record
    }

    pub fn note_size(&mut self, size: f64) {
        self.record = self.record.max(size);
    }

    /// Keeps a rise that was counted, should it be undone.
    pub fn count(&mut self, rise: Rise) {
        if self.largest.is_none_or(|largest| rise.size >= largest.size) {
            self.largest = Some(rise);
        }
    }

    /// Returns whether a fall undoes a rise. If not, the total may be too low from now on.
    pub fn fall(&mut self, time: Micros, size: f64) -> bool {
        let is_undone = |rise: &Rise| cancel(rise.size, size);
        if let Some(place) = self.withheld.iter().rposition(is_undone) {
            self.withheld.remove(place);
            return true;
        }
        self.undone = self.largest.take_if(|rise| is_undone(rise));
        if self.undone.is_none() {
            self.dip = Some((time, size));
        }
        self.undone.is_some()
    }

    /// Whether a rise undoes the latest fall.
    pub fn ends_dip(&mut self, size: f64) -> bool {
        self.dip.take_if(|(_, fall)| cancel(size, *fall)).is_some()
    }

    pub fn close_step(&mut self) {
        let rises = self.withheld.iter_mut().chain(&mut self.largest);
        rises.for_each(|rise| rise.is_open = false);
    }
}
