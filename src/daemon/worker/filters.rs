//! Keeps the journal's record of the filters that the broker may hold, so that a later run can
//! unsubscribe those that it no longer wants.

use crate::durable::{Durable, Subscriptions};

pub struct Filters {
    client_id: String,
    /// What the client has been told to subscribe to.
    wanted: Vec<String>,
}

impl Filters {
    pub fn new(client_id: String) -> Self {
        let wanted = Vec::new();
        Self { client_id, wanted }
    }

    /// The broker has said that it holds these, and no others.
    pub fn confirmed(&mut self, durable: &mut Durable, filters: Vec<String>) {
        let client_id = self.client_id.clone();
        durable.set_subscriptions(Subscriptions { client_id, filters });
        self.expect(durable, self.wanted.clone());
    }

    /// The broker may soon hold these too.
    pub fn expect(&mut self, durable: &mut Durable, wanted: Vec<String>) {
        let known = durable.subscriptions();
        let known = known.filter(|known| known.client_id == self.client_id);
        if let Some(mut known) = known.cloned() {
            let mut new = wanted.clone();
            new.retain(|filter| !known.filters.contains(filter));
            known.filters.extend(new);
            durable.set_subscriptions(known);
        }
        self.wanted = wanted;
    }
}
