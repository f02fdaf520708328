//! A decoded payload as a flat tree that borrows its bytes, and the paths into it.

use std::borrow::Cow;

use super::value::{Content, Value};
use crate::fault::Fault;
use crate::time::Micros;

pub type Records<'a> = smallvec::SmallVec<[Record<'a>; 1]>;

pub(super) type Text<'a> = Cow<'a, [u8]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NodeKind {
    Plain,
    /// A plain value under a second name, which is not listed.
    Alias,
    Null,
    List,
    Object,
    /// Objects whose own name a path may leave out: Influx's measurements, SenML's base names.
    Groups,
}

/// Nodes stand in the payload's order, each followed by its descendants.
#[derive(Clone, Debug)]
pub(super) struct TreeNode<'a> {
    pub key: Text<'a>,
    pub text: Text<'a>,
    pub kind: NodeKind,
    pub descendants: u32,
}

impl<'a> TreeNode<'a> {
    pub fn plain(key: impl Into<Text<'a>>, text: impl Into<Text<'a>>) -> Self {
        Self {
            key: key.into(),
            text: text.into(),
            kind: NodeKind::Plain,
            descendants: 0,
        }
    }

    pub fn of_kind(key: impl Into<Text<'a>>, kind: NodeKind) -> Self {
        Self {
            kind,
            ..Self::plain(key, &[])
        }
    }

    pub fn value(&self) -> Value<'_> {
        match self.kind {
            NodeKind::Plain | NodeKind::Alias => Value::plain(&self.text),
            NodeKind::Null => Value(Content::Null),
            NodeKind::List | NodeKind::Object | NodeKind::Groups => Value(Content::Nested),
        }
    }
}

/// `path` without this `start`. Most keys differ at their first byte, which `strip_prefix` would call `memcmp` to find.
pub(super) fn after<'p>(path: &'p [u8], start: &[u8]) -> Option<&'p [u8]> {
    let (own, rest) = path.split_at_checked(start.len())?;
    own.iter().eq(start).then_some(rest)
}

/// Makes every node after `parent` its descendant.
pub(super) fn close(nodes: &mut [TreeNode], parent: usize) {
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
    pub(super) nodes: Vec<TreeNode<'a>>,
    pub(super) time: Option<OwnTime>,
    /// Whether the device says that it has kept these values back, and may have sent later ones.
    pub is_historical: bool,
    /// In the first of a payload's records: what was wrong with a part that is in none.
    pub flaw: Option<Box<Fault>>,
}

impl<'a> Record<'a> {
    pub(super) fn new(nodes: Vec<TreeNode<'a>>) -> Self {
        Self {
            nodes,
            time: None,
            is_historical: false,
            flaw: None,
        }
    }

    pub(super) fn plain(payload: &'a [u8]) -> Self {
        Self::new(vec![TreeNode::plain(Text::default(), payload)])
    }

    /// The value at a dotted path, or `None` if there is no such field. The empty path is the
    /// payload itself, if that is a plain value.
    pub fn get(&self, path: &str) -> Option<Value<'_>> {
        let node = match self.nodes[0].kind {
            NodeKind::Plain | NodeKind::Null => path.is_empty().then_some(0),
            _ => self.find(0, path.as_bytes()),
        };
        Some(self.value(node?))
    }

    /// The node at a path from the root, which the empty path names too.
    pub(super) fn node_at(&self, path: &str) -> Option<usize> {
        let root = path.is_empty().then_some(0);
        self.find(0, path.as_bytes()).or(root)
    }

    pub(super) fn value(&self, node: usize) -> Value<'_> {
        self.nodes[node].value()
    }

    /// The time that the format itself carries. SenML's may be relative to `arrival`.
    pub fn own_time(&self, arrival: Micros) -> Option<Micros> {
        self.time.filter(|_| !self.is_now()).map(|time| match time {
            OwnTime::Absolute(moment) => moment,
            OwnTime::AfterArrival(offset) => arrival.saturating_add(offset),
        })
    }

    /// Whether the record says that it was measured as it was sent, whatever the times of earlier ones.
    pub fn is_now(&self) -> bool {
        self.time == Some(OwnTime::AfterArrival(0))
    }

    /// Every plain value with its path, in the payload's order. Null counts as one. Paths of more
    /// than 256 bytes are left out. In a list of tags, each is named by its id.
    pub fn fields(&self) -> Vec<(String, Value<'_>)> {
        let mut fields = Vec::new();
        self.list_fields(0, "", &mut fields);
        fields
    }

    pub(super) fn list_fields<'s>(
        &'s self,
        node: usize,
        path: &str,
        fields: &mut Vec<(String, Value<'s>)>,
    ) {
        /// Without a bound, one long key above many values would cost their product.
        const MAX_PATH_BYTES: usize = 256;
        let kind = self.nodes[node].kind;
        if matches!(kind, NodeKind::Plain | NodeKind::Null) {
            fields.push((path.to_owned(), self.value(node)));
        }
        let only_group = kind == NodeKind::Groups && self.children(node).nth(1).is_none();
        let id = if kind == NodeKind::List {
            self.id_of_tags(node)
        } else {
            None
        };
        for (index, child) in self.children(node).enumerate() {
            let tag = id.and_then(|id| Some((id, self.text_at(child, id.as_bytes())?)));
            let key = match (kind, tag) {
                (_, Some((id, tag))) => format!("[{id}={}]", String::from_utf8_lossy(tag)).into(),
                (NodeKind::List, _) => index.to_string().into(),
                _ if only_group => "".into(),
                _ => String::from_utf8_lossy(&self.nodes[child].key),
            };
            let has_dot = !path.is_empty() && tag.is_none();
            let dot = if has_dot { "." } else { "" };
            if path.len() + key.len() < MAX_PATH_BYTES {
                self.list_fields(child, &format!("{path}{dot}{key}"), fields);
            }
        }
    }

    /// If a list holds tags, the key of their names. A tag is an object whose value has no name of its own.
    pub(super) fn id_of_tags(&self, list: usize) -> Option<&str> {
        const IDS: &str =
            "id tag tagid tagname tag_name name key n nodeid displayname metric point address type";
        const VALUES: &str = "v val value";
        let key = |node: usize| str::from_utf8(&self.nodes[node].key).unwrap_or_default();
        let keys = |element: usize| self.children(element).map(key);
        let first = self.children(list).next()?;
        keys(first).find(|key| super::number::listed(VALUES, key))?;
        let spelt = |id| keys(first).find(|key| key.eq_ignore_ascii_case(id));
        let has = |element, id: &str| self.text_at(element, id.as_bytes()).is_some();
        let mut ids = IDS.split(' ').filter_map(spelt);
        ids.find(|id| self.children(list).all(|element| has(element, id)))
    }

    /// The bytes of a plain value.
    pub(super) fn text_at(&self, parent: usize, path: &[u8]) -> Option<&[u8]> {
        let node = &self.nodes[self.find(parent, path)?];
        (node.kind == NodeKind::Plain).then_some(&node.text)
    }

    pub(super) fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let after = move |node: usize| node + 1 + self.nodes[node].descendants as usize;
        let end = after(parent);
        let within = move |node: usize| (node < end).then_some(node);
        std::iter::successors(within(parent + 1), move |&child| within(after(child)))
    }

    /// Follows the rest of a path, from the node that its start has led to.
    pub(super) fn below(&self, node: usize, rest: &[u8]) -> Option<usize> {
        match rest {
            [] => Some(node),
            [b'.', rest @ ..] => self.find(node, rest),
            [b'[', ..] if self.nodes[node].kind == NodeKind::List => self.find(node, rest),
            _ => None,
        }
    }

    /// Follows `[KEY=VALUE]…` in the last of these elements that has it. The value may hold any character.
    pub(super) fn select(
        &self,
        elements: impl Iterator<Item = usize>,
        path: &[u8],
    ) -> Option<usize> {
        let (key, rest) = path.split_at(path.iter().position(|&byte| byte == b'=')?);
        let key = key.strip_prefix(b"[")?;
        let follow = |element: usize| {
            let own = self.text_at(element, key)?;
            self.below(element, rest[1..].strip_prefix(own)?.strip_prefix(b"]")?)
        };
        elements.filter_map(follow).last()
    }

    /// The descendant at `path`. Each node is visited at most twice, however keys hold dots. Of
    /// two equal keys the later counts, as in JavaScript and Python.
    pub(super) fn find(&self, parent: usize, path: &[u8]) -> Option<usize> {
        let below = |child: usize, rest: &[u8]| self.below(child, rest);
        let after_key = |child: usize| after(path, &self.nodes[child].key);
        let mut children = self.children(parent);
        match self.nodes[parent].kind {
            NodeKind::Plain | NodeKind::Alias | NodeKind::Null => None,
            NodeKind::List if path.starts_with(b"[") => self.select(children, path),
            NodeKind::List => {
                let digits = path.iter().take_while(|b| b.is_ascii_digit()).count();
                let index = str::from_utf8(&path[..digits]).ok()?.parse().ok()?;
                below(children.nth(index)?, &path[digits..])
            }
            NodeKind::Object => children
                .filter_map(|child| below(child, after_key(child)?))
                .last(),
            NodeKind::Groups => children.find_map(|group| {
                self.find(group, path).or_else(|| {
                    let rest = after_key(group)?;
                    self.find(group, rest.strip_prefix(b".").unwrap_or(rest))
                })
            }),
        }
    }
}
