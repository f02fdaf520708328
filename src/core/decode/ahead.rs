//! A series about the future, in the shapes that services publish it.

use jiff::tz::{Offset, TimeZone};

use super::ParsedNumber;
use super::record::{NodeKind, Record};
use super::value::{Content, Value};
use crate::time::{DAY, Micros};

/// A number that is a time before 1981 is more likely a value.
const EARLIEST: Micros = 4018 * DAY;

impl Record<'_> {
    /// Each value at `field` with its time, if that can be read. The times are in a second list, or in the
    /// same elements; without a path for them, they are the keys. Empty if there is no such field.
    pub fn points(
        &self,
        field: &str,
        time: Option<&str>,
        zone: &TimeZone,
        near: Micros,
    ) -> Vec<(Option<Micros>, Value<'_>)> {
        let zone = self.own_zone().unwrap_or_else(|| zone.clone());
        let read = |(times, values): (Vec<Value>, Vec<_>)| {
            let (mut near, mut last) = (near, None);
            let moments = times.iter().map(|text| {
                let time = text.time(&zone, near).ok()?;
                near = time + last.replace(time).map_or(0, |last| time - last);
                Some(time)
            });
            moments.zip(values).collect::<Vec<_>>()
        };
        let Some(time) = time else {
            return read(self.keyed(field).into_iter().unzip());
        };
        let series = |path| self.list(path).unwrap_or_else(|| self.column(path));
        let lists = read((series(time), series(field)));
        // In a list of pairs, `sun.0` also names the first pair.
        let is_sound = |points: &[(Option<Micros>, _)]| {
            !points.is_empty() && points.iter().all(|(time, _)| *time >= Some(EARLIEST))
        };
        let pairs = (!is_sound(&lists)).then(|| read((self.column(time), self.column(field))));
        pairs.filter(|pairs| is_sound(pairs)).unwrap_or(lists)
    }

    /// Open-Meteo gives local times, with their offset beside them.
    fn own_zone(&self) -> Option<TimeZone> {
        let ParsedNumber::Value(seconds) = self.get("utc_offset_seconds")?.number() else {
            return None;
        };
        Some(TimeZone::fixed(Offset::from_seconds(seconds as i32).ok()?))
    }

    /// The elements of the list at a path, or the one value there.
    fn list(&self, path: &str) -> Option<Vec<Value<'_>>> {
        let node = self.node_at(path)?;
        Some(match self.nodes[node].kind {
            NodeKind::List => self.children(node).map(|child| self.value(child)).collect(),
            _ => vec![self.value(node)],
        })
    }

    /// Each node that the start of a path leads to, with the rest.
    fn along<'p>(&self, path: &'p str) -> impl Iterator<Item = (usize, &'p [u8])> {
        let splits = path.match_indices('.').filter_map(|(dot, _)| {
            let path = path.as_bytes();
            Some((self.find(0, &path[..dot])?, &path[dot + 1..]))
        });
        [(0, path.as_bytes())].into_iter().chain(splits)
    }

    /// The values at a path that passes through a list. An element that lacks the field gives null, so that
    /// two series of one list stay in step.
    fn column(&self, path: &str) -> Vec<Value<'_>> {
        for (list, rest) in self.along(path) {
            if self.nodes[list].kind != NodeKind::List {
                continue;
            }
            let column = || self.children(list).map(|child| self.find(child, rest));
            if column().any(|node| node.is_some()) {
                let value =
                    |node: Option<_>| node.map_or(Value(Content::Null), |at| self.value(at));
                return column().map(value).collect();
            }
        }
        Vec::new()
    }

    /// The keys and values of the object at a path, or of one that it passes through.
    fn keyed(&self, path: &str) -> Vec<(Value<'_>, Value<'_>)> {
        let entry = |child: usize, node| (Value::plain(&self.nodes[child].key), self.value(node));
        if let Some(map) = self.node_at(path) {
            let entries = self.children(map).map(|child| entry(child, child));
            return match self.nodes[map].kind {
                NodeKind::Object => entries.collect(),
                _ => vec![entry(0, map)],
            };
        }
        let mut maps = self.along(path).map(|(map, rest)| {
            let found = |child| Some(entry(child, self.find(child, rest)?));
            self.children(map).filter_map(found).collect::<Vec<_>>()
        });
        maps.find(|entries| !entries.is_empty()).unwrap_or_default()
    }
}
