//! All instances, spread over the workers, and the events that each wants.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Mutex;

use super::run::Run;
use super::slot::{InstanceNeeds, Job, Slot};
use super::types::{Notice, NoticeKind, Output};
use super::worker::{JobOutput, QueuedJob, Worker};
use crate::time::Micros;

/// With fewer jobs than this for the other threads, waking them costs more than it saves.
const WORTH_SHARING: usize = 64;
/// Each thread takes the next worker that is free, which evens out their batches and passes.
const WORKERS_PER_THREAD: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlotAddress {
    pub model: usize,
    worker: usize,
    pub slot: usize,
}

#[derive(Default)]
pub struct WorkerPool {
    threads: usize,
    workers: Vec<Worker>,
    /// Started when first needed.
    pool: Option<rayon::ThreadPool>,
    /// For each model, when its instances want a tick.
    dues: Vec<BTreeSet<(Micros, SlotAddress)>>,
    retraining: BTreeSet<SlotAddress>,
    /// The extra memory that all instances need, and the instances whose need has lately grown.
    pub extra_bytes: u64,
    pub grown: Vec<SlotAddress>,
    deliveries: u64,
}

impl WorkerPool {
    pub fn new(threads: usize) -> Self {
        let count = match threads {
            0 | 1 => 1,
            _ => threads * WORKERS_PER_THREAD,
        };
        Self {
            threads,
            workers: (0..count).map(|_| Worker::default()).collect(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.workers.iter().map(Worker::len).sum()
    }

    pub fn insert(&mut self, mut slot: Slot) -> SlotAddress {
        let needs = slot.current_needs();
        slot.needs = needs;
        let worker = (0..self.workers.len())
            .min_by_key(|worker| self.workers[*worker].len())
            .unwrap_or(0);
        let (model, slot) = (slot.model, self.workers[worker].insert(slot));
        self.dues
            .resize_with(self.dues.len().max(model + 1), BTreeSet::new);
        let address = SlotAddress {
            model,
            worker,
            slot,
        };
        self.note(address, InstanceNeeds::default(), needs);
        address
    }

    pub fn remove(&mut self, address: SlotAddress) -> Box<Slot> {
        let slot = self.workers[address.worker].remove(address.slot);
        self.note(address, slot.needs, InstanceNeeds::default());
        slot
    }

    fn note(&mut self, address: SlotAddress, old: InstanceNeeds, new: InstanceNeeds) {
        let dues = &mut self.dues[address.model];
        if let Some(due) = old.tick {
            dues.remove(&(due, address));
        }
        dues.extend(new.tick.map(|due| (due, address)));
        self.extra_bytes = self.extra_bytes + new.extra_bytes - old.extra_bytes;
        match new.slice {
            true => self.retraining.insert(address),
            false => self.retraining.remove(&address),
        };
    }

    /// Has an instance give up what it can of its extra memory.
    pub fn economise(&mut self, address: SlotAddress, why: &str) -> Option<Notice> {
        let slot = self.slot_mut(address);
        let fault = slot.instance.economise(&slot.plan, why)?;
        let new = slot.current_needs();
        let notice = slot.notice(NoticeKind::Dropped(fault));
        let old = std::mem::replace(&mut slot.needs, new);
        self.note(address, old, new);
        Some(notice)
    }

    /// One instance retrains to the end before the next begins.
    pub fn next_retraining(&self) -> Option<&Slot> {
        self.retraining.first().map(|address| self.slot(*address))
    }

    pub fn slot(&self, address: SlotAddress) -> &Slot {
        self.workers[address.worker].slot(address.slot)
    }

    pub fn slot_mut(&mut self, address: SlotAddress) -> &mut Slot {
        self.workers[address.worker].slot_mut(address.slot)
    }

    pub fn next_due(&self, model: usize) -> Option<Micros> {
        self.dues.get(model)?.first().map(|(due, _)| *due)
    }

    pub fn queued(&self) -> usize {
        self.workers.iter().map(|worker| worker.queue.len()).sum()
    }

    pub fn deliver(&mut self, address: SlotAddress, event: usize, job: Job) {
        self.deliveries += 1;
        self.workers[address.worker].queue.push(QueuedJob {
            order: self.deliveries,
            event,
            address,
            job,
        });
    }

    /// Queues a tick for each instance of a model that is due by `now`, in an order that does not depend on
    /// where the instances are. No other work may be queued.
    pub fn deliver_tick(&mut self, model: usize, event: usize, now: Micros) {
        let due = self
            .dues
            .get(model)
            .into_iter()
            .flatten()
            .take_while(|(due, _)| *due <= now);
        let mut due: Vec<SlotAddress> = due.map(|(_, address)| *address).collect();
        due.sort_by_key(|address| &self.slot(*address).identity.topic);
        for address in due {
            self.deliver(address, event, Job::Tick);
        }
    }

    /// Does the queued work, and appends what it gave in the order in which it was queued. Returns the jobs
    /// that a pause has left undone.
    pub fn run(
        &mut self,
        run: &Run,
        wants_pause: &(dyn Fn() -> bool + Sync),
        output: &mut Output,
    ) -> Vec<QueuedJob> {
        let lengths = self.workers.iter().map(|worker| worker.queue.len());
        let shared = self.queued() - lengths.max().unwrap_or(0) >= WORTH_SHARING;
        if shared && self.pool.is_none() {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads - 1);
            let pool = pool.thread_name(|index| format!("angd-worker-{index}"));
            self.pool = pool.build().ok();
        }
        let workers = self.workers.iter_mut();
        let waiting = Mutex::new(workers.filter(|worker| !worker.queue.is_empty()));
        let next = || waiting.lock().ok()?.next();
        let work = || std::iter::from_fn(next).for_each(|worker| worker.run(run, wants_pause));
        match self.pool.as_ref().filter(|_| shared) {
            Some(pool) => pool.in_place_scope(|scope| {
                scope.spawn_broadcast(|_, _| work());
                work();
            }),
            None => work(),
        }
        let first = |workers: &[Worker], index: usize| {
            Some(Reverse((workers[index].outputs.front()?.0, index)))
        };
        let firsts = (0..self.workers.len()).filter_map(|index| first(&self.workers, index));
        let mut firsts: BinaryHeap<_> = firsts.collect();
        while let Some(Reverse((_, worker))) = firsts.pop() {
            let item = self.workers[worker].outputs.pop_front();
            firsts.extend(first(&self.workers, worker));
            match item.map(|(_, item)| item) {
                Some(JobOutput::Prediction(published)) => output.predictions.push(published),
                Some(JobOutput::Alarm(raised)) => output.alarms.push(raised),
                Some(JobOutput::Notice(notice)) => output.notices.push(notice),
                Some(JobOutput::NeedsChanged(address, old, new)) => {
                    self.note(address, old, new);
                    self.grown
                        .extend((new.extra_bytes > old.extra_bytes).then_some(address));
                }
                None => {}
            }
        }
        let mut left = Vec::new();
        self.workers
            .iter_mut()
            .for_each(|worker| left.append(&mut worker.left));
        left
    }
}
