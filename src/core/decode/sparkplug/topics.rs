//! `spBv1.0/GROUP/TYPE/NODE[/DEVICE]`.

pub const NAMESPACE: &str = "spBv1.0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Birth,
    Data,
    Death,
}

/// An edge node, or a device behind one.
#[derive(Clone, Copy)]
pub struct Sender<'t> {
    pub group: &'t str,
    pub node: &'t str,
    pub device: Option<&'t str>,
}

impl<'t> Sender<'t> {
    /// `None` for a command, and for any other topic.
    pub fn of(topic: &'t str) -> Option<(Self, Verb)> {
        let mut levels = topic.strip_prefix(NAMESPACE)?.strip_prefix('/')?.split('/');
        let group = levels.next()?;
        let kind = levels.next()?;
        let node = levels.next()?;
        let device = levels.next();
        let verb = match kind.strip_prefix(if device.is_some() { 'D' } else { 'N' })? {
            "BIRTH" => Verb::Birth,
            "DATA" => Verb::Data,
            "DEATH" => Verb::Death,
            _ => return None,
        };
        let sender = Self {
            group,
            node,
            device,
        };
        levels.next().is_none().then_some((sender, verb))
    }

    pub fn data_topic(&self) -> String {
        let Self { group, node, .. } = self;
        match self.device {
            Some(device) => format!("{NAMESPACE}/{group}/DDATA/{node}/{device}"),
            None => format!("{NAMESPACE}/{group}/NDATA/{node}"),
        }
    }

    pub fn edge_node(self) -> Self {
        Self {
            device: None,
            ..self
        }
    }

    /// Whether a filter for data may match its node, or any device of that.
    pub fn shares_node_with(&self, filter: &str) -> bool {
        let mut levels = filter.split('/');
        let fits = |level: Option<&str>, name| {
            level.is_some_and(|level| [name, "+", "#"].contains(&level))
        };
        fits(levels.nth(1), self.group) && fits(levels.nth(1), self.node)
    }

    /// Where its node takes commands.
    pub fn command_topic(&self) -> String {
        format!("{NAMESPACE}/{}/NCMD/{}", self.group, self.node)
    }
}

/// Whether a topic filter is for the data of nodes, or for that of devices.
pub fn is_data(filter: &str) -> bool {
    matches!(
        filter.split('/').collect::<Vec<_>>()[..],
        [NAMESPACE, _, "NDATA", _] | [NAMESPACE, _, "DDATA", "#"] | [NAMESPACE, _, "DDATA", _, _]
    )
}

/// The filters for all that the nodes behind a filter for data publish. A node numbers its messages and those of
/// all its devices with one `seq`, so a gap can only be seen by hearing them all.
pub fn implied(filter: &str) -> Vec<String> {
    let [_, group, _, node, ..] = filter.split('/').collect::<Vec<_>>()[..] else {
        return Vec::new();
    };
    let node = if node == "#" { "+" } else { node };
    let filters = |verb| {
        [
            format!("{NAMESPACE}/{group}/N{verb}/{node}"),
            format!("{NAMESPACE}/{group}/D{verb}/{node}/+"),
        ]
    };
    ["BIRTH", "DATA", "DEATH"].map(filters).concat()
}
