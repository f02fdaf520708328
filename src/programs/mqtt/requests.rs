//! Brings a broker's subscriptions into line with the wanted filters, a few at a time.

use std::collections::VecDeque;

use angd_core::fault::printable;

use super::outgoing::Outgoing;

/// AWS IoT ends a connection that asks for more at once.
const AT_ONCE: usize = 8;
pub const REQUEST_ID: u16 = 1;

#[derive(Default)]
pub struct Requests {
    /// The first request has been sent. The next is sent when its answer comes.
    queue: VecDeque<Outgoing<'static>>,
    /// Filters, with the broker's reasons.
    refused: Vec<(String, String)>,
}

impl Requests {
    /// Old filters go first: one that overlaps a new one would double its messages.
    pub fn new(old: &[String], new: &[String]) -> Self {
        let remove = |some: &[String]| Outgoing::Unsubscribe(REQUEST_ID, some.to_vec());
        let add = |some: &[String]| Outgoing::Subscribe(REQUEST_ID, some.to_vec());
        let removals = old.chunks(AT_ONCE).map(remove);
        Self {
            queue: removals.chain(new.chunks(AT_ONCE).map(add)).collect(),
            refused: Vec::new(),
        }
    }

    pub fn are_done(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn next(&self) -> Option<Outgoing<'_>> {
        self.queue.front().cloned()
    }

    /// Takes an answer: for each filter that was to be added, the reason if it was refused.
    pub fn answered(&mut self, reasons: Vec<Option<String>>) {
        if let Some(Outgoing::Subscribe(_, filters)) = self.queue.pop_front() {
            let answers = filters.into_iter().zip(reasons);
            let refused = answers.filter_map(|(filter, why)| Some((filter, why?)));
            self.refused.extend(refused);
        }
    }

    pub fn refused(&self) -> Vec<String> {
        Vec::from_iter(self.refused.iter().map(|(filter, _)| filter.clone()))
    }

    /// A sentence on those that were refused.
    pub fn refusal(&self) -> Option<String> {
        let describe =
            |(filter, why): &(String, String)| format!("{} ({why})", printable(filter, 200));
        let refused = Vec::from_iter(self.refused.iter().map(describe)).join(", ");
        (!refused.is_empty()).then(|| {
            format!("the broker refused the subscription to {refused}; check its access rules")
        })
    }
}
