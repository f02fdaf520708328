//! Brings a broker's subscriptions into line with the wanted filters, a few at a time.

use std::collections::VecDeque;

use angd_core::fault::printable;

use super::outgoing::Outgoing;

/// AWS IoT ends a connection that asks for more at once.
const AT_ONCE: usize = 8;
pub const REQUEST_ID: u16 = 1;

enum SubscriptionRequest {
    Drop(Vec<String>),
    Add(Vec<String>),
}

#[derive(Default)]
pub struct Requests {
    /// The first request has been sent. The next is sent when its answer comes.
    queue: VecDeque<SubscriptionRequest>,
    /// Filters, with the broker's reasons.
    refused: Vec<(String, String)>,
}

impl Requests {
    /// Old filters go first: one that overlaps a new one would double its messages.
    pub fn new(old: &[String], new: &[String]) -> Self {
        let drops = old
            .chunks(AT_ONCE)
            .map(|some| SubscriptionRequest::Drop(some.to_vec()));
        let adds = new
            .chunks(AT_ONCE)
            .map(|some| SubscriptionRequest::Add(some.to_vec()));
        Self {
            queue: drops.chain(adds).collect(),
            refused: Vec::new(),
        }
    }

    pub fn are_done(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn next(&self) -> Option<Outgoing<'_>> {
        self.queue.front().map(|request| match request {
            SubscriptionRequest::Drop(filters) => {
                Outgoing::Unsubscribe(REQUEST_ID, filters.clone())
            }
            SubscriptionRequest::Add(filters) => Outgoing::Subscribe(REQUEST_ID, filters),
        })
    }

    /// Takes an answer: for each filter that was to be added, the reason if it was refused.
    pub fn answered(&mut self, reasons: Vec<Option<String>>) {
        if let Some(SubscriptionRequest::Add(filters)) = self.queue.pop_front() {
            self.refused.extend(
                filters
                    .into_iter()
                    .zip(reasons)
                    .filter_map(|(filter, why)| Some((filter, why?))),
            );
        }
    }

    pub fn refused(&self) -> Vec<String> {
        self.refused
            .iter()
            .map(|(filter, _)| filter.clone())
            .collect()
    }

    /// A sentence on those that were refused.
    pub fn refusal(&self) -> Option<String> {
        let refused = self
            .refused
            .iter()
            .map(|(filter, reason)| format!("{} ({reason})", printable(filter, 200)));
        let refused = refused.collect::<Vec<_>>().join(", ");
        (!refused.is_empty()).then(|| {
            format!("the broker refused the subscription to {refused}; check its access rules")
        })
    }
}
