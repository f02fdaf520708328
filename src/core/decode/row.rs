//! The readings in a payload. A record is one, unless it has a list of them.

use jiff::tz::TimeZone;
use smallvec::{SmallVec, smallvec};

use super::record::{NodeKind, Record, after};
use super::value::Value;
use crate::fault::{Fault, Reason};
use crate::time::Micros;

/// Each reading in a list may search all the values beside the list. This bounds readings times values.
const MAX_LOOKS: usize = 10_000_000;

/// Where a reading is among a payload's records.
#[derive(Clone, Debug, Default)]
pub struct ReadingPosition {
    record: usize,
    /// In a list: how many bytes of the time's path lead there, and the reading's own elements.
    list: usize,
    elements: SmallVec<[usize; 1]>,
}

pub type ReadingPositions = SmallVec<[ReadingPosition; 1]>;

/// A record, as one of its readings sees it.
#[derive(Clone, Copy)]
pub struct Row<'r> {
    pub record: &'r Record<'r>,
    list: &'r str,
    elements: &'r [usize],
}

impl ReadingPosition {
    fn whole(record: usize) -> Self {
        Self {
            record,
            ..Self::default()
        }
    }
    /// The reading at this place. `time` is the path of the timestamp by which it was found.
    pub fn row<'r>(&'r self, records: &'r [Record<'r>], time: Option<&'r str>) -> Row<'r> {
        let record = &records[self.record];
        let list = &time.unwrap_or_default()[..self.list];
        Row {
            record,
            list,
            elements: &self.elements,
        }
    }
}

impl<'r> Row<'r> {
    /// As `Record::get`. A path through the list leads to this reading's part of it.
    pub fn get(&self, path: &str) -> Option<Value<'r>> {
        let record = self.record;
        let Some(&first) = self.elements.first() else {
            return record.get(path);
        };
        let Some(rest) = after(path.as_bytes(), self.list.as_bytes()) else {
            return record.get(path);
        };
        let node = match rest {
            [b'[', ..] => record.select(self.elements.iter().copied(), rest),
            _ if self.list.is_empty() => record.find(first, rest),
            [b'.', rest @ ..] => record.find(first, rest),
            _ => return record.get(path),
        };
        Some(record.value(node?))
    }

    /// Among tags, the one that a path such as `values[id=x].t` names need not be in this reading; the others have their own.
    pub fn time(&self, path: &str) -> Option<Value<'r>> {
        self.get(path).or_else(|| {
            let (first, in_tag) = (*self.elements.first()?, path.rsplit_once("].")?.1);
            let node = self.record.find(first, in_tag.as_bytes())?;
            Some(self.record.value(node))
        })
    }

    /// As `Record::fields`, with a list of readings as this one's part.
    pub fn fields(&self) -> Vec<(String, Value<'r>)> {
        match *self.elements {
            [element] if !self.is_among_tags() => {
                let mut fields = Vec::new();
                self.record.list_fields(element, self.list, &mut fields);
                fields
            }
            _ => self.record.fields(),
        }
    }

    fn is_among_tags(&self) -> bool {
        let list = if self.list.is_empty() {
            Some(0)
        } else {
            self.record.find(0, self.list.as_bytes())
        };
        list.is_some_and(|list| self.record.id_of_tags(list).is_some())
    }
}

impl Record<'_> {
    /// The list with a reading in each element, and the length of its path.
    fn list_of_readings(&self, field: &str, time: Option<&str>) -> Option<(usize, usize)> {
        let is_plain = |path: &str| {
            self.find(0, path.as_bytes()).is_some_and(|node| {
                matches!(self.nodes[node].kind, NodeKind::Plain | NodeKind::Null)
            })
        };
        if self.nodes[0].kind == NodeKind::List {
            let has_parts = |child: usize| self.nodes[child].descendants > 0;
            let is_one = match time {
                Some(time) => !time.starts_with('[') && is_plain(time),
                None => field.starts_with('[') || is_plain(field),
            };
            return (!is_one && self.children(0).any(has_parts)).then_some((0, 0));
        }
        let time = time?;
        let ends = time.match_indices(['.', '[']).map(|(end, _)| end);
        ends.take_while(|end| field.get(..=*end) == time.get(..=*end))
            .find_map(|end| {
                let list = self.find(0, &time.as_bytes()[..end])?;
                let is_one = time[end..].starts_with('.') && is_plain(time);
                (self.nodes[list].kind == NodeKind::List && !is_one).then_some((list, end))
            })
    }
}

/// Each record as one reading, whatever lists it has.
pub fn whole(records: &[Record]) -> ReadingPositions {
    (0..records.len()).map(ReadingPosition::whole).collect()
}

/// The readings of sources like the one with this `field` and `time`, oldest first. Tags that have
/// one time are one reading.
pub fn places(
    records: &[Record],
    field: &str,
    time: Option<&str>,
    (zone, near): (&TimeZone, Micros),
) -> Result<ReadingPositions, Fault> {
    let mut places = ReadingPositions::new();
    for (index, record) in records.iter().enumerate() {
        let Some((node, list)) = record.list_of_readings(field, time) else {
            places.push(ReadingPosition::whole(index));
            continue;
        };
        let beside = record.nodes.len() - record.nodes[node].descendants as usize;
        if beside.saturating_mul(record.children(node).count()) > MAX_LOOKS {
            let detail = "the payload has too many values beside its list of readings";
            return Err(Fault::new(Reason::TooLarge, detail));
        }
        let are_tags = time.is_some_and(|time| time[list..].starts_with('['));
        let timed = record.children(node).map(|element| {
            let place = ReadingPosition {
                record: index,
                list,
                elements: smallvec![element],
            };
            let moment =
                time.and_then(|path| place.row(records, time).time(path)?.time(zone, near).ok());
            (moment.unwrap_or(Micros::MAX), place)
        });
        let mut timed: Vec<_> = timed.collect();
        timed.sort_by_key(|(moment, _)| *moment);
        timed.dedup_by(|(moment, place), (before, earlier)| {
            let joins = are_tags && moment == before;
            if joins {
                earlier.elements.extend_from_slice(&place.elements);
            }
            joins
        });
        // An empty list is a reading that has nothing.
        places.extend(timed.is_empty().then(|| ReadingPosition::whole(index)));
        places.extend(timed.into_iter().map(|(_, place)| place));
    }
    Ok(places)
}
