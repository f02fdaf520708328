//! Which node of a cluster is to hold which partition. Any node may make these changes, and JetStream takes one at a time.

use super::partition::PARTITIONS;
use crate::stored::cluster::{Node, Place, Roster, Snapshot, Successor};

/// The intake's place, after those of the partitions.
pub const INTAKE: usize = PARTITIONS;

impl Place {
    /// The node that it will be with.
    fn bound_for(&self) -> Option<u64> {
        self.successor
            .map(|successor| successor.node)
            .or(self.owner)
    }

    pub fn concerns(&self, node: u64) -> bool {
        self.owner == Some(node) || self.bound_for() == Some(node)
    }

    fn give_to(&mut self, node: u64) {
        self.successor = (self.is_served && self.owner != Some(node)).then_some(Successor {
            node,
            is_ready: false,
        });
        if !self.is_served {
            self.owner = Some(node);
        }
    }

    /// Its owner lets go of it, having published up to this frame. It goes to its successor, if it has one.
    pub fn release(&mut self, published: u64) {
        self.owner = self.successor.take().map(|successor| successor.node);
        (self.is_served, self.published) = (false, self.published.max(published));
    }
}

impl Roster {
    pub fn new(client_id: String, snapshots: Vec<Snapshot>) -> Self {
        let place = |snapshot: Snapshot| Place {
            snapshot,
            published: snapshot.through,
            ..Place::default()
        };
        Self {
            client_id,
            nodes: Vec::new(),
            places: snapshots.into_iter().map(place).collect(),
        }
    }

    pub fn enter(&mut self, id: u64, leaving: bool) {
        match self.nodes.iter_mut().find(|node| node.id == id) {
            Some(node) => node.leaving = leaving,
            None => self.nodes.push(Node { id, leaving }),
        }
    }

    /// Takes what a node has said of how far it has published, for the places that it has.
    pub fn note(&mut self, id: u64, published: &[(usize, u64)]) {
        for (number, frame) in published {
            if let Some(place) = self.places.get_mut(*number)
                && place.owner == Some(id)
            {
                place.published = place.published.max(*frame);
            }
        }
    }

    pub fn remove(&mut self, id: u64, published: &[(usize, u64)]) {
        self.note(id, published);
        self.nodes.retain(|node| node.id != id);
        for place in &mut self.places {
            if place.owner == Some(id) {
                place.release(0);
            }
        }
    }

    pub fn staying(&self) -> Vec<u64> {
        let staying = self.nodes.iter().filter(|node| !node.leaving);
        staying.map(|node| node.id).collect()
    }

    /// Takes a snapshot for a place, but only from its owner. Returns whether it did.
    pub fn commit(&mut self, place: usize, node: u64, snapshot: Snapshot) -> bool {
        let place = &mut self.places[place];
        let is_good = place.owner == Some(node)
            && snapshot.first >= place.snapshot.first
            && snapshot.through >= place.snapshot.through;
        if is_good {
            (place.snapshot, place.published) = (snapshot, place.published.max(snapshot.through));
        }
        is_good
    }

    /// The last frame that any node is known to have had.
    pub fn furthest(&self) -> u64 {
        let frames = self.places.iter().map(|place| place.published);
        frames.max().unwrap_or(0)
    }

    /// The frame up to which no snapshot needs the journal.
    pub fn covered(&self) -> u64 {
        let frames = self.places.iter().map(|place| place.snapshot.through);
        frames.min().unwrap_or(0)
    }

    /// Spreads the partitions evenly over the nodes that stay, moving as few as it can.
    pub fn balance(&mut self) {
        let staying = self.staying();
        for place in &mut self.places {
            place
                .successor
                .take_if(|successor| !staying.contains(&successor.node));
        }
        let (partitions, intake) = self.places.split_at_mut(PARTITIONS);
        loop {
            let load = |node: u64| {
                let has = |place: &&Place| place.bound_for() == Some(node);
                partitions.iter().filter(has).count()
            };
            let loads = staying.iter().map(|node| (load(*node), *node));
            let (Some((least, taker)), Some((most, giver))) = (loads.clone().min(), loads.max())
            else {
                return;
            };
            let needs_node = |place: &Place| {
                place
                    .bound_for()
                    .is_none_or(|node| !staying.contains(&node))
            };
            let is_surplus = |place: &Place| most > least + 1 && place.bound_for() == Some(giver);
            let movable = partitions
                .iter_mut()
                .filter(|place| needs_node(place) || is_surplus(place));
            // Best is one that stays where it is after all, and then one that is not loaded yet.
            let cost = |place: &&mut Place| {
                (
                    !needs_node(place),
                    place.owner != Some(taker),
                    place.is_served && place.successor.is_none(),
                )
            };
            match movable.min_by_key(cost) {
                Some(place) => place.give_to(taker),
                None => {
                    intake[0].owner.get_or_insert(taker);
                    return;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use angd_math::random::Random;

    fn founded() -> Roster {
        Roster::new(String::new(), vec![Snapshot::default(); PARTITIONS + 1])
    }

    /// As the nodes would: owners serve, and let go once there is a successor.
    fn settle(roster: &mut Roster) -> usize {
        roster.balance();
        let moving = roster
            .places
            .iter_mut()
            .filter(|place| place.successor.is_some());
        let moved = moving.map(|place| place.release(0)).count();
        roster
            .places
            .iter_mut()
            .for_each(|place| place.is_served = place.owner.is_some());
        moved
    }

    #[test]
    fn partitions_spread_evenly_and_stay_put_however_nodes_come_and_go() {
        let (mut roster, mut random) = (founded(), Random::new(1));
        for id in 0..2000 {
            let known = roster.nodes.get(random.below(6)).map(|node| node.id);
            match (known, random.below(3)) {
                (Some(known), 0) => roster.remove(known, &[]),
                (Some(known), 1) => roster.enter(known, true),
                _ => roster.enter(id, false),
            }
            roster.balance();
            let balanced = roster.clone();
            roster.balance();
            assert_eq!(roster, balanced);
            if random.below(2) == 0 && !roster.staying().is_empty() {
                settle(&mut roster);
                let owned = |node| {
                    roster.places[..PARTITIONS]
                        .iter()
                        .filter(|place| place.owner == Some(node))
                        .count()
                };
                let loads: Vec<usize> = roster.staying().into_iter().map(owned).collect();
                assert_eq!(loads.iter().sum::<usize>(), PARTITIONS);
                assert!(loads.iter().all(|load| load.abs_diff(loads[0]) <= 1));
                assert!(roster.places[INTAKE].owner.is_some());
            }
        }
    }

    #[test]
    fn a_new_node_takes_only_its_own_share() {
        let mut roster = founded();
        let moved = [1, 2, 3, 4].map(|id| {
            roster.enter(id, false);
            settle(&mut roster)
        });
        assert_eq!(moved, [0, 32, 21, 16]);
    }

    #[test]
    fn a_node_that_has_lost_its_place_commits_no_snapshot() {
        let mut roster = founded();
        let snapshot = Snapshot {
            through: 9,
            ..Snapshot::default()
        };
        roster.enter(1, false);
        settle(&mut roster);
        assert!(roster.commit(0, 1, snapshot));
        assert!(!roster.commit(0, 1, Snapshot::default()));
        roster.enter(2, false);
        roster.remove(1, &[(1, 5)]);
        settle(&mut roster);
        assert!(!roster.commit(1, 1, snapshot));
        assert_eq!(
            [0, 1, 2].map(|place| roster.places[place].published),
            [9, 5, 0]
        );
        assert_eq!(roster.covered(), 0);
    }
}
