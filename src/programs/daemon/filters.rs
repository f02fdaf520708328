//! Keeps the journal's record of the filters that the broker may hold, so that a later run can
//! unsubscribe those that it no longer wants.

use crate::durable::Subscriptions;

pub struct Filters {
    pub client_id: String,
    /// What the client has been told to subscribe to.
    pub wanted: Vec<String>,
}

impl Filters {
    /// The record once the broker has said that it holds these, and no others. It may soon hold the wanted too.
    pub fn confirmed(&self, mut filters: Vec<String>) -> Subscriptions {
        let mut new = self.wanted.clone();
        new.retain(|filter| !filters.contains(filter));
        filters.extend(new);
        Subscriptions {
            client_id: self.client_id.clone(),
            filters,
        }
    }

    /// The record from now on, if the `known` one is of this client.
    pub fn expected(&self, known: Option<&Subscriptions>) -> Option<Subscriptions> {
        let known = known.filter(|known| known.client_id == self.client_id)?;
        Some(self.confirmed(known.filters.clone()))
    }
}
