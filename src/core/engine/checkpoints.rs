//! State out of the engine, and into it.

use std::sync::Arc;

use super::fleet::{Fleet, ModelState};
use super::slot::Slot;
use super::state::Engine;
use super::types::{Checkpoint, StateId};
use crate::config::Model;
use crate::migrate;
use crate::model::{Instance, Plan};
use crate::stored::{self, FORMAT, Mirror, Sections, Unfit};

impl Slot {
    fn id(&self) -> StateId {
        StateId {
            key: Some(self.identity.key.clone()),
            ..StateId::of_model(&self.identity.model)
        }
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            id: self.id(),
            last_event: self.last_event,
            format: FORMAT,
            body: self.instance.store(&self.plan),
        }
    }
}

impl Fleet {
    /// Of what the model holds itself.
    fn checkpoint(&self) -> Checkpoint {
        let mut sections = Sections::default();
        sections.put(&self.shared.store());
        if self.unloaded.len() > 0 {
            sections.put(&self.unloaded.store());
        }
        Checkpoint {
            id: self.id(None),
            last_event: self.last_event,
            format: FORMAT,
            body: sections.to_bytes(),
        }
    }
}

/// State that has left the engine. Its checkpoint is made only when that is asked for, since all of
/// a fleet's at once would double its memory.
pub struct RemovedState {
    pub id: StateId,
    /// Whether it has changed since its last checkpoint.
    pub changed: bool,
    checkpoint: Box<dyn Fn() -> Checkpoint + Send>,
}

impl std::fmt::Debug for RemovedState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.id.fmt(formatter)
    }
}

impl RemovedState {
    pub(super) fn of(slot: Box<Slot>) -> Self {
        Self {
            id: slot.id(),
            changed: slot.changed,
            checkpoint: Box::new(move || slot.checkpoint()),
        }
    }

    /// The model's own state comes last.
    pub(super) fn all_of(
        fleet: Fleet,
        slots: impl IntoIterator<Item = Box<Slot>>,
    ) -> impl Iterator<Item = Self> {
        slots.into_iter().map(Self::of).chain([Self {
            id: fleet.id(None),
            changed: fleet.changed,
            checkpoint: Box::new(move || fleet.checkpoint()),
        }])
    }

    pub fn checkpoint(&self) -> Checkpoint {
        (self.checkpoint)()
    }
}

impl Engine {
    /// The state that changed since its last `checkpoint` or `restore`.
    ///
    /// A replay makes new instances from the model's own state (key `None`), so in a round of
    /// checkpoints that one is to be taken first and stored last.
    pub fn changed(&self) -> Vec<StateId> {
        let mut ids = Vec::new();
        for fleet in &self.fleets {
            ids.extend(fleet.changed.then(|| fleet.id(None)));
            let changed = fleet
                .sorted
                .iter()
                .filter(|(_, address)| self.workers.slot(**address).changed);
            ids.extend(changed.map(|(key, _)| fleet.id(Some(key))));
        }
        ids
    }

    /// All state, whether or not it has changed. Each model's own comes before its instances'.
    pub fn states(&self) -> impl Iterator<Item = StateId> {
        self.fleets.iter().flat_map(|fleet| {
            let keys = fleet.sorted.keys().map(|key| Some(&**key));
            [None].into_iter().chain(keys).map(|key| fleet.id(key))
        })
    }

    pub(super) fn position(&self, id: &StateId) -> Option<usize> {
        self.fleets
            .iter()
            .position(|fleet| fleet.model().name == id.model && fleet.model().meaning == id.meaning)
    }

    /// The state as it is now, which then counts as unchanged. `None` if it no longer exists.
    pub fn checkpoint(&mut self, id: &StateId) -> Option<Checkpoint> {
        let position = self.position(id)?;
        let fleet = &mut self.fleets[position];
        let Some(key) = &id.key else {
            fleet.changed = false;
            return Some(fleet.checkpoint());
        };
        let Some(address) = fleet.instances.get(key.as_str()) else {
            return fleet.unloaded.checkpoint(id);
        };
        let slot = self.workers.slot_mut(*address);
        slot.changed = false;
        Some(slot.checkpoint())
    }

    /// An instance's state as that of the instance `key` of `model`, which must differ from its
    /// own model only in where the values come from.
    pub fn transplant(&self, from: &StateId, model: Arc<Model>, key: &str) -> Option<Checkpoint> {
        let instances = &self.fleets[self.position(from)?].instances;
        let slot = self.workers.slot(*instances.get(from.key.as_deref()?)?);
        let id = StateId {
            model: model.name.clone(),
            meaning: model.meaning,
            key: Some(key.to_owned()),
        };
        Some(Checkpoint {
            id,
            last_event: 0,
            format: FORMAT,
            body: slot.instance.store(&Plan::new(model)),
        })
    }

    /// Puts stored state in place, whatever the limits. An error says why it does not fit, and
    /// changes nothing.
    ///
    /// An instance that was stored under other settings will retrain. One in format 1 does not know
    /// its settings, so the model must have those of its time.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<(), String> {
        self.try_restore(checkpoint).map_err(|Unfit(why)| why)
    }

    fn try_restore(&mut self, checkpoint: &Checkpoint) -> Result<(), Unfit> {
        let Checkpoint {
            id,
            last_event,
            format,
            body,
        } = checkpoint;
        let position = self
            .position(id)
            .ok_or_else(|| Unfit("the config has no such model".into()))?;
        let (fleet, migrated) = (&mut self.fleets[position], *format != FORMAT);
        let sections = migrate::sections(*format, body, id.key.as_ref().map(|_| &*fleet.plan))?;
        let Some(key) = &id.key else {
            let unloaded = sections.find()?;
            (fleet.shared, fleet.unloaded) = (sections.restore()?, Default::default());
            fleet.shared.births.count_all();
            fleet.unloaded.add(unloaded);
            fleet
                .unloaded
                .retain(|key| !fleet.instances.contains_key(key));
            (fleet.last_event, fleet.restored_through, fleet.changed) =
                (*last_event, *last_event, migrated);
            self.distribute_fleet_model(position);
            return Ok(());
        };
        if key.is_empty() != fleet.model().is_single() {
            return Err(Unfit("its key does not fit the model's topic".into()));
        }
        let plan = fleet.plan_for(&sections.get::<stored::Settings>()?.toml)?;
        let mut slot = fleet.slot(
            key,
            (Instance::restore(&plan, &sections)?, plan),
            *last_event,
        );
        (slot.changed, fleet.latest_restored) = (migrated, fleet.latest_restored.max(*last_event));
        if let Some(address) = fleet.leave(key) {
            self.workers.remove(address);
        }
        fleet.enter(key, self.workers.insert(slot));
        Ok(())
    }

    /// Keeps only its scope's part of the models' own states, after it was given those of a whole engine.
    pub fn narrow(&mut self) {
        for fleet in &mut self.fleets {
            let (name, shared) = (&fleet.plan.model.name, &mut fleet.shared);
            (shared.drops, shared.past_counts) = Default::default();
            let is_shared = |key: &str| {
                key.is_empty() || key.split('/').count() < fleet.plan.model.key_levels()
            };
            for pending in [&mut shared.pending, &mut shared.latest] {
                pending.retain(|key| is_shared(key) || self.scope.holds(name, key));
            }
            fleet.unloaded.retain(|key| self.scope.holds(name, key));
        }
    }

    /// Adds another engine's part of a model's own state. All parts together give a whole engine's.
    pub fn absorb(&mut self, part: &Checkpoint) -> Result<(), Unfit> {
        let sections = migrate::sections(part.format, &part.body, None)?;
        let (other, unloaded): (ModelState, _) = (sections.restore()?, sections.find()?);
        if let Some(model) = self.position(&part.id) {
            let fleet = &mut self.fleets[model];
            fleet.last_event = fleet.last_event.max(part.last_event);
            fleet.shared.add_past(&other.drops, other.past_counts);
            fleet.shared.pending.absorb(other.pending);
            fleet.shared.latest.absorb(other.latest);
            fleet.unloaded.add(unloaded);
        }
        Ok(())
    }
}
