//! One model's instances by key, and the state that is the model's own.

use std::collections::HashMap;
use std::sync::Arc;

use super::backlog::Backlog;
use super::births::Births;
use super::pending_inputs::PendingInputs;
use super::pool::Pool;
use super::scope::Scope;
use super::seen_fields::SeenFields;
use super::slot::{InstanceNeeds, Slot};
use super::types::{Identity, StateId};
use super::unloaded::Unloaded;
use super::worker_pool::SlotAddress;
use crate::config::{Model, Settings};
use crate::model::{Drops, FleetModel, Instance, Plan};
use crate::stored::{self, Unfit};

#[derive(Default)]
pub struct ModelState {
    /// Messages that reached no instance.
    pub drops: Drops,
    pub pending: PendingInputs,
    /// The latest inputs of instances that exist, which a reset must not cost: a retained one comes only once.
    pub latest: PendingInputs,
    /// The counts of instances that were forgotten, so that the model's totals never fall.
    pub past_counts: [u64; 4],
    pub pool: Pool,
    pub births: Births,
}

crate::mirror!(ModelState {
    drops,
    pending,
    latest,
    past_counts,
    pool,
    births
});

impl ModelState {
    /// Adds the counts of instances that this engine does not have.
    pub fn add_past(&mut self, drops: &Drops, counts: [u64; 4]) {
        self.drops.merge(drops);
        for (total, count) in self.past_counts.iter_mut().zip(counts) {
            *total += count;
        }
    }
}

pub struct Fleet {
    /// Its place among the models.
    pub number: usize,
    pub plan: Arc<Plan>,
    /// The plan of the latest checkpoint with other settings, which the next one is likely to share.
    earlier: Option<Arc<Plan>>,
    pub instances: HashMap<Arc<str>, SlotAddress>,
    /// The same instances, in the order of their keys.
    pub sorted: std::collections::BTreeMap<Arc<str>, SlotAddress>,
    /// The memory that each instance is counted at.
    pub instance_bytes: u64,
    pub shared: ModelState,
    /// Stored with `shared`.
    pub unloaded: Unloaded,
    /// Why the latest new device was refused, if it was.
    pub refusal: Option<String>,
    pub backlog: Backlog,
    pub last_event: u64,
    pub restored_through: u64,
    pub changed: bool,
    /// The latest event that any instance had in the checkpoint that it came from.
    pub latest_restored: u64,
    pub fleet_model: Option<FleetModel>,
    /// The fields that have been seen, for each route.
    pub seen_fields: Vec<SeenFields>,
}

impl Fleet {
    pub fn new(number: usize, model: Arc<Model>) -> Self {
        let plan = Arc::new(Plan::new(model));
        Self {
            number,
            instance_bytes: Instance::full_bytes(&plan) as u64,
            seen_fields: SeenFields::of(&plan),
            plan,
            earlier: None,
            instances: HashMap::new(),
            sorted: Default::default(),
            shared: ModelState::default(),
            unloaded: Unloaded::default(),
            refusal: None,
            backlog: Backlog::default(),
            last_event: 0,
            restored_through: 0,
            changed: false,
            latest_restored: 0,
            fleet_model: None,
        }
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.plan.model
    }

    /// The memory that it is counted at, apart from its instances.
    pub fn own_bytes(&self) -> u64 {
        let ModelState {
            pending,
            latest,
            births,
            ..
        } = &self.shared;
        let inputs = pending.bytes() + latest.bytes() + self.plan.shared_series.bytes();
        (inputs + births.bytes() + self.unloaded.bytes()) as u64
    }

    pub fn lacks_its_only_instance(&self, scope: &dyn Scope) -> bool {
        self.model().is_single() && self.instances.is_empty() && scope.holds(&self.model().name, "")
    }

    pub fn id(&self, key: Option<&str>) -> StateId {
        StateId {
            key: key.map(str::to_owned),
            ..StateId::of_model(self.model())
        }
    }

    /// Makes the slot for an instance that has learned nothing.
    pub fn new_slot(&self, key: &str, last_event: u64) -> Slot {
        let instance = Instance::new(&self.plan);
        self.slot(key, (instance, self.plan.clone()), last_event)
    }

    /// Makes the slot for an instance, given the plan that it was trained under.
    pub fn slot(
        &self,
        key: &str,
        (mut instance, trained): (Instance, Arc<Plan>),
        last_event: u64,
    ) -> Slot {
        let edited = !Arc::ptr_eq(&trained, &self.plan) && !trained.model.learns_like(self.model());
        instance.take_fleet_model(self.fleet_model.clone());
        instance.stop_economising();
        let identity = Identity {
            model: self.model().clone(),
            key: key.to_owned(),
            topic: self.model().topic(key),
        };
        Slot {
            model: self.number,
            identity: Arc::new(identity),
            plan: if edited { trained } else { self.plan.clone() },
            next: edited.then(|| self.plan.clone()),
            instance,
            last_event,
            restored_through: last_event,
            changed: false,
            needs: InstanceNeeds::default(),
        }
    }

    /// The plan for the settings in a checkpoint.
    pub fn plan_for(&mut self, toml: &str) -> Result<Arc<Plan>, Unfit> {
        let mut known = self.earlier.iter().chain(Some(&self.plan));
        if let Some(plan) = known.find(|plan| plan.toml == toml) {
            return Ok(plan.clone());
        }
        let settings = Settings::from_toml(toml)
            .map_err(|error| Unfit(format!("its settings cannot be read: {error:#}")))?;
        let mut models = settings.models.into_iter();
        let model = models.find(|model| model.meaning == self.model().meaning);
        let plan = Plan::new(model.ok_or_else(Unfit::section::<stored::Settings>)?);
        Ok(self.earlier.insert(plan.into()).clone())
    }

    /// The instances whose keys start with these whole levels; with none, all of them.
    pub fn under(&self, start: &str) -> impl Iterator<Item = (&Arc<str>, &SlotAddress)> {
        let from = self
            .sorted
            .range::<str, _>((std::ops::Bound::Included(start), std::ops::Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(start))
            .filter(move |(key, _)| start.is_empty() || crate::topic::is_under(key, start))
    }

    pub fn enter(&mut self, key: &str, address: SlotAddress) {
        self.changed |= self.unloaded.remove(key).is_some();
        let key = Arc::<str>::from(key);
        self.instances.insert(key.clone(), address);
        self.sorted.insert(key, address);
    }

    pub fn leave(&mut self, key: &str) -> Option<SlotAddress> {
        self.sorted.remove(key);
        self.instances.remove(key)
    }

    /// The model's own state, for an event to change; `None` if the event is already part of it.
    pub fn shared_for(&mut self, event: u64) -> Option<&mut ModelState> {
        (event > self.restored_through).then(|| {
            (self.last_event, self.changed) = (event, true);
            &mut self.shared
        })
    }
}
