//! A decoded payload as a flat tree that borrows its bytes, and the paths into it.

use std::borrow::Cow;

use super::value::{Content, Value};
use crate::time::Micros;

pub type Records<'a> = smallvec::SmallVec<[Record<'a>; 1]>;

pub(super) type Text<'a> = Cow<'a, [u8]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Plain,
    Null,
    List,
    Object,
    /// Objects whose own name a path may leave out: Influx's measurements, SenML's base names.
    Groups,
}

/// Nodes stand in the payload's order, each followed by its descendants.
#[derive(Clone, Debug)]
pub(super) struct Node<'a> {
    pub key: Text<'a>,
    pub text: Text<'a>,
    pub kind: Kind,
    pub descendants: u32,
}

impl<'a> Node<'a> {
    pub fn plain(key: impl Into<Text<'a>>, text: impl Into<Text<'a>>) -> Self {
        Self {
            key: key.into(),
            text: text.into(),
            kind: Kind::Plain,
            descendants: 0,
        }
    }

    pub fn of_kind(key: impl Into<Text<'a>>, kind: Kind) -> Self {
        Self {
            kind,
            ..Self::plain(key, &[])
        }
    }

    pub fn value(&self) -> Value<'_> {
        match self.kind {
            Kind::Plain => Value::plain(&self.text),
            Kind::Null => Value(Content::Null),
            Kind::List | Kind::Object | Kind::Groups => Value(Content::Nested),
        }
    }
}

/// Makes every node after `parent` its descendant.
pub(super) fn close(nodes: &mut [Node], parent: usize) {
    nodes[parent].descendants = (nodes.len() - parent - 1) as u32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OwnTime {
    Absolute(Micros),
    AfterArrival(Micros),
}

/// Named values that were taken at one time.
#[derive(Debug)]
pub struct Record<'a> {
    /// The root comes first.
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) time: Option<OwnTime>,
}

impl<'a> Record<'a> {
    pub(super) fn plain(payload: &'a [u8]) -> Self {
        Self {
            nodes: vec![Node::plain(Text::default(), payload)],
            time: None,
        }
    }

    /// The value at a dotted path, or `None` if there is no such field. The empty path is the
    /// payload itself, if that is a plain value.
    pub fn get(&self, path: &str) -> Option<Value<'_>> {
        let node = match self.nodes[0].kind {
            Kind::Plain | Kind::Null => path.is_empty().then_some(0),
            _ => self.find(0, path.as_bytes()),
        };
        Some(self.nodes[node?].value())
    }

    /// The values at a path that ends at a list (`hourly.sun`) or passes through one
    /// (`list.main.temp`); for a single value, that one. Empty if there is no such field.
    /// An element that lacks the field gives null, so that two series of one list stay in step.
    pub fn series(&self, path: &str) -> Vec<Value<'_>> {
        let whole = self.find(0, path.as_bytes());
        let list = whole.or(path.is_empty().then_some(0));
        if let Some(list) = list.filter(|&node| self.nodes[node].kind == Kind::List) {
            return self.children(list).map(|n| self.nodes[n].value()).collect();
        }
        if let Some(value) = self.get(path) {
            return vec![value];
        }
        let splits = path.match_indices('.').filter_map(|(dot, _)| {
            Some((self.find(0, &path.as_bytes()[..dot])?, &path[dot + 1..]))
        });
        for (list, rest) in [(0, path)].into_iter().chain(splits) {
            let found = || self.children(list).map(|n| self.find(n, rest.as_bytes()));
            if self.nodes[list].kind == Kind::List && found().any(|node| node.is_some()) {
                let value = |node: usize| self.nodes[node].value();
                return found()
                    .map(|node| node.map_or(Value(Content::Null), value))
                    .collect();
            }
        }
        Vec::new()
    }

    /// The time that the format itself carries (SenML, Influx). SenML's may be relative to `arrival`.
    pub fn own_time(&self, arrival: Micros) -> Option<Micros> {
        self.time.map(|time| match time {
            OwnTime::Absolute(moment) => moment,
            OwnTime::AfterArrival(offset) => arrival.saturating_add(offset),
        })
    }

    /// Every plain value with its path, in the payload's order. Null counts as one. Paths of more
    /// than 256 bytes are left out.
    pub fn fields(&self) -> Vec<(String, Value<'_>)> {
        let mut fields = Vec::new();
        self.list_fields(0, "", &mut fields);
        fields
    }

    fn list_fields<'s>(&'s self, node: usize, path: &str, fields: &mut Vec<(String, Value<'s>)>) {
        /// Without a bound, one long key above many values would cost their product.
        const MAX_PATH_BYTES: usize = 256;
        let kind = self.nodes[node].kind;
        if matches!(kind, Kind::Plain | Kind::Null) {
            fields.push((path.to_owned(), self.nodes[node].value()));
        }
        let only_group = kind == Kind::Groups && self.children(node).nth(1).is_none();
        for (index, child) in self.children(node).enumerate() {
            let key = match kind {
                Kind::List => index.to_string().into(),
                _ if only_group => "".into(),
                _ => String::from_utf8_lossy(&self.nodes[child].key),
            };
            let dot = if path.is_empty() { "" } else { "." };
            if path.len() + key.len() < MAX_PATH_BYTES {
                self.list_fields(child, &format!("{path}{dot}{key}"), fields);
            }
        }
    }

    pub(super) fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let after = |node: usize| node + 1 + self.nodes[node].descendants as usize;
        let (mut next, end) = (parent + 1, after(parent));
        std::iter::from_fn(move || {
            (next < end).then(|| {
                let child = next;
                next = after(child);
                child
            })
        })
    }

    /// The descendant at `path`. Each node is visited at most twice, however keys hold dots. Of
    /// two equal keys the later counts, as in JavaScript and Python.
    pub(super) fn find(&self, parent: usize, path: &[u8]) -> Option<usize> {
        let below = |child: usize, rest: &[u8]| match rest {
            [] => Some(child),
            [b'.', rest @ ..] => self.find(child, rest),
            _ => None,
        };
        let after_key = |child: usize| path.strip_prefix(&*self.nodes[child].key);
        let mut children = self.children(parent);
        match self.nodes[parent].kind {
            Kind::Plain | Kind::Null => None,
            Kind::List => {
                let digits = path.iter().take_while(|b| b.is_ascii_digit()).count();
                let index = str::from_utf8(&path[..digits]).ok()?.parse().ok()?;
                below(children.nth(index)?, &path[digits..])
            }
            Kind::Object => children
                .filter_map(|child| below(child, after_key(child)?))
                .last(),
            Kind::Groups => children.find_map(|group| {
                self.find(group, path).or_else(|| {
                    let rest = after_key(group)?;
                    self.find(group, rest.strip_prefix(b".").unwrap_or(rest))
                })
            }),
        }
    }
}
