//! The work that a model is behind with.
//!
//! One event can be seconds of work, as when a step ends for a whole fleet. The caller may then have the engine pause.
//! The jobs that are left wait with their model, and so do its later events, while other models go on. Each instance
//! still gets the same jobs in the same order.

use std::collections::VecDeque;
use std::sync::Arc;

use self_cell::self_cell;

use super::run::Run;
use super::state::{Engine, RUN};
use super::types::{Caller, Event, EventKind, Output};
use super::worker::QueuedJob;
use crate::time::Micros;

/// About how many of a model's jobs are done before the next model has its turn.
const TURN_JOBS: usize = 256;

self_cell!(
    /// A run that outlives its call, so that a large payload is not decoded again at each turn.
    struct KeptRun {
        owner: Vec<Event>,
        #[not_covariant]
        dependent: Run,
    }
);

#[derive(Default)]
pub struct Backlog {
    /// Jobs for the events of one run. Those for one event and one instance are together.
    jobs: Option<(Arc<KeptRun>, VecDeque<QueuedJob>)>,
    /// The later events, each with the time since which angd had been listening.
    events: VecDeque<(Micros, Event)>,
    event_bytes: usize,
}

fn bytes(event: &Event) -> usize {
    let held = match &event.kind {
        EventKind::Message { topic, payload, .. } => topic.len() + payload.len(),
        _ => 0,
    };
    size_of::<Event>() + held
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_none() && self.events.is_empty()
    }

    pub fn push(&mut self, run: &Run, event: usize) {
        self.event_bytes += bytes(&run.events[event]);
        self.events
            .push_back((run.listening, run.events[event].clone()));
    }

    fn first_event(&self) -> Option<u64> {
        match &self.jobs {
            Some((run, jobs)) => Some(run.borrow_owner()[jobs.front()?.event].number),
            None => self.events.front().map(|(_, event)| event.number),
        }
    }

    /// Takes the events for one run.
    fn take_run(&mut self) -> Option<(Micros, Vec<Event>)> {
        let listening = self.events.front()?.0;
        let next = || self.events.pop_front_if(|(since, _)| *since == listening);
        let events = Vec::from_iter(std::iter::from_fn(next).take(RUN).map(|(_, event)| event));
        self.event_bytes -= events.iter().map(bytes).sum::<usize>();
        Some((listening, events))
    }

    /// Adds the events of a backlog that comes after this one.
    fn append(&mut self, mut later: Self) {
        while let Some(event) = self.events.pop_back() {
            later.events.push_front(event);
        }
        self.events = later.events;
        self.event_bytes += later.event_bytes;
    }
}

impl Engine {
    /// Whether a pause has left work for `resume`.
    pub fn is_behind(&self) -> bool {
        !self.behind.is_empty()
    }

    fn backlogs(&self) -> impl Iterator<Item = &Backlog> {
        self.behind.iter().map(|model| &self.fleets[*model].backlog)
    }

    /// The memory that the waiting events take.
    pub fn backlog_bytes(&self) -> usize {
        self.backlogs().map(|backlog| backlog.event_bytes).sum()
    }

    /// The number of the earliest event that some model has not finished.
    pub fn first_unfinished(&self) -> Option<u64> {
        self.backlogs().filter_map(Backlog::first_event).min()
    }

    /// Does the queued work, until the caller wants a pause. Models that have jobs left are then behind.
    pub(super) fn work_until_pause(&mut self, run: &Run, caller: Caller, output: &mut Output) {
        let mut left = self.run_jobs(run, caller.wants_pause, output);
        if left.is_empty() {
            return;
        }
        left.sort_unstable_by_key(|job| (job.event, job.address, job.order));
        let kept = Arc::new(KeptRun::new(run.events.to_vec(), |events| {
            Run::new(events, run.listening)
        }));
        for job in left {
            let model = job.address.model;
            let (_, jobs) = self.fleets[model].backlog.jobs.get_or_insert_with(|| {
                self.behind.push_back(model);
                (kept.clone(), VecDeque::new())
            });
            jobs.push_back(job);
        }
    }

    /// Goes on with the models that are behind, each in turn, until the caller wants a pause.
    pub fn resume(&mut self, caller: Caller, output: &mut Output) {
        while !(caller.wants_pause)()
            && let Some(model) = self.behind.pop_front()
        {
            let mut backlog = std::mem::take(&mut self.fleets[model].backlog);
            if let Some((run, mut jobs)) = backlog.jobs.take() {
                run.with_dependent(|_, run| self.resume_jobs(run, &mut jobs, caller, output));
                backlog.jobs = (!jobs.is_empty()).then_some((run, jobs));
                self.fleets[model].backlog = backlog;
            } else if let Some((listening, events)) = backlog.take_run() {
                self.apply_run(
                    &Run::new(&events, listening),
                    model..model + 1,
                    caller,
                    output,
                );
                self.fleets[model].backlog.append(backlog);
            }
            if !self.fleets[model].backlog.is_empty() && self.behind.back() != Some(&model) {
                self.behind.push_back(model);
            }
        }
    }

    fn resume_jobs(
        &mut self,
        run: &Run,
        jobs: &mut VecDeque<QueuedJob>,
        caller: Caller,
        output: &mut Output,
    ) {
        let (mut count, mut last) = (0, None);
        while let Some(QueuedJob {
            event,
            address,
            job,
            ..
        }) =
            jobs.pop_front_if(|next| count < TURN_JOBS || last == Some((next.event, next.address)))
        {
            self.workers.deliver(address, event, job);
            (count, last) = (count + 1, Some((event, address)));
        }
        let mut left = self.run_jobs(run, caller.wants_pause, output);
        left.sort_unstable_by_key(|job| job.order);
        left.into_iter().rev().for_each(|job| jobs.push_front(job));
    }
}
