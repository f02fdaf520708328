//! A timeline's entries, which many instances can hold in common.
//!
//! A whole fleet may have the same weather forecast. Equal lists are then kept once, and an instance that changes
//! its list gets a copy first. So whether a list is shared changes no result.

use std::collections::{HashMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use angd_math::random::mix;

use super::entry::Entry;
use crate::stored::Mirror;

#[derive(Clone, Debug, Default)]
pub struct Entries {
    /// Empty while the list is shared.
    own: VecDeque<Entry>,
    shared: Option<Arc<SharedList>>,
}

#[derive(Debug)]
struct SharedList {
    entries: VecDeque<Entry>,
    /// The total of its pool.
    pool_bytes: Arc<AtomicUsize>,
}

/// The shared lists of one model, by a hash of their entries. A list goes with its last holder.
#[derive(Debug, Default)]
pub struct EntryPool {
    lists: Mutex<HashMap<u64, Weak<SharedList>>>,
    bytes: Arc<AtomicUsize>,
}

fn bits(entry: &Entry) -> [u64; 4] {
    let indicator = entry.indicator.map_or(u64::MAX, u64::from);
    [
        entry.time as u64,
        entry.until as u64,
        entry.value.to_bits(),
        indicator,
    ]
}

impl SharedList {
    fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>()
    }
}

impl Drop for SharedList {
    fn drop(&mut self) {
        self.pool_bytes.fetch_sub(self.bytes(), Relaxed);
    }
}

impl EntryPool {
    /// The memory that its lists take.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn share(&self, mut entries: VecDeque<Entry>) -> Arc<SharedList> {
        let hash = entries
            .iter()
            .map(bits)
            .fold(0, |hash, [time, until, value, _]| {
                mix(hash ^ time) ^ until ^ value
            });
        let mut lists = self.lists.lock().unwrap_or_else(PoisonError::into_inner);
        let is_equal =
            |list: &Arc<SharedList>| list.entries.iter().map(bits).eq(entries.iter().map(bits));
        if let Some(known) = lists.get(&hash).and_then(Weak::upgrade).filter(is_equal) {
            return known;
        }
        if lists.len() == lists.capacity() {
            lists.retain(|_, list| list.strong_count() > 0);
            let live = lists.len();
            lists.reserve(live);
        }
        entries.shrink_to_fit();
        let pool_bytes = self.bytes.clone();
        let list = Arc::new(SharedList {
            entries,
            pool_bytes,
        });
        self.bytes.fetch_add(list.bytes(), Relaxed);
        lists.insert(hash, Arc::downgrade(&list));
        list
    }
}

impl Entries {
    /// Gives up its own copy for the pool's.
    pub fn share(&mut self, pool: &EntryPool) {
        if !self.own.is_empty() {
            self.shared = Some(pool.share(std::mem::take(&mut self.own)));
        }
    }
}

impl From<VecDeque<Entry>> for Entries {
    fn from(own: VecDeque<Entry>) -> Self {
        Self { own, shared: None }
    }
}

impl Deref for Entries {
    type Target = VecDeque<Entry>;

    fn deref(&self) -> &Self::Target {
        self.shared.as_ref().map_or(&self.own, |list| &list.entries)
    }
}

impl DerefMut for Entries {
    fn deref_mut(&mut self) -> &mut Self::Target {
        if let Some(list) = self.shared.take() {
            self.own = list.entries.clone();
        }
        &mut self.own
    }
}

impl Mirror for Entries {
    type Stored = Vec<Entry>;

    fn store(&self) -> Vec<Entry> {
        self.iter().copied().collect()
    }

    fn restore(stored: Vec<Entry>) -> Option<Self> {
        Some(VecDeque::from(stored).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_lists_are_kept_once_and_a_change_reaches_no_other_holder() {
        let entry = |time| Entry::number(time, time + 1, f64::NAN);
        let (pool, list) = (
            EntryPool::default(),
            Entries::from(VecDeque::from_iter((0..100).map(entry))),
        );
        let mut holders = vec![list; 50];
        holders.iter_mut().for_each(|holder| holder.share(&pool));
        assert_eq!(pool.bytes(), 100 * size_of::<Entry>());
        holders[0].pop_front();
        holders[0].share(&pool);
        assert_eq!((holders[0].len(), holders[1].len()), (99, 100));
        assert_eq!(pool.bytes(), 199 * size_of::<Entry>());
        holders.clear();
        assert_eq!(pool.bytes(), 0);
    }
}
