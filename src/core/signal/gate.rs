//! When a model may learn, as its `learn_while` source says.

use super::field::Field;
use super::timeline::Timeline;
use crate::config::While;
use crate::time::Micros;

/// It is open until its source has said otherwise.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    /// 1 while it is open, and 0 while it is shut.
    states: Timeline,
}
crate::mirror!(Gate { states });

impl Gate {
    /// Takes its source's field. A missing value changes nothing, and an error says what is wrong with another.
    pub fn take(
        &mut self,
        rule: &While,
        time: Micros,
        timed: bool,
        field: &Field,
    ) -> Result<(), String> {
        let open = match field.meets(&rule.condition) {
            Field::Switch(open) => open,
            Field::Text(text) => {
                return Err(format!(
                    "is \"{text}\", which is neither a number nor on or off; in learn_while, list the values to learn at as is = [\"…\"]"
                ));
            }
            _ => return Ok(()),
        };
        // Without a time of its own, a state is later than the one that came before it.
        let earliest = if timed { Micros::MIN } else { self.since() };
        self.states
            .note((time - rule.source.delay).max(earliest), open);
        Ok(())
    }

    pub fn has_heard(&self) -> bool {
        self.states.last().is_some()
    }

    /// As its source said last.
    pub fn is_open(&self) -> bool {
        self.states.last().is_none_or(|state| state.value > 0.0)
    }

    pub fn is_open_at(&self, time: Micros) -> bool {
        self.states
            .recall(time)
            .is_none_or(|state| state.value > 0.0)
    }

    pub fn is_open_over(&self, span: [Micros; 2]) -> bool {
        let mut open = self.is_open_at(span[1]);
        self.states.each_span(span, |_, state| open &= state > 0.0);
        open
    }

    /// When it last opened or shut.
    pub fn since(&self) -> Micros {
        self.states.last().map_or(Micros::MIN, |state| state.time)
    }

    pub fn rewind(&mut self, time: Micros) {
        self.states.rewind(time);
    }
}
