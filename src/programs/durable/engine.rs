//! The engine, with all that it takes to bring it back.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use angd_core::config::{Model, Settings};
use angd_core::engine::{Engine, EventKind, Output, check_edit};
use angd_core::time::Micros;
use anyhow::{Context as _, bail};

use super::checkpoint::{OWN_ITEM, group_of};
use super::crash_guard::CrashGuard;
use super::edits;
use super::events::{ArrivedMessage, Recorder};
use super::loader::ProgressCallback;
use super::record::{JournalEntry, ReplayContext};
use super::recovery::recover;
use super::state::{EngineState, WantsPause};
use super::writer::Writer;
use crate::store::{Change, Store};

/// The journal's length stands for the time that a replay takes, and a slice takes as long as this
/// many bytes of messages.
const SLICE_WEIGHT_BYTES: u64 = 16 << 10;

/// The note with the MQTT client id that angd has made for itself.
pub const CLIENT_ID_NOTE: &str = "client-id";

/// Dropping it is like a kill: it loses nothing that was committed.
///
/// Each `at` is a time on the gateway's clock, and each `now` is the time since it was opened, on a
/// clock that never jumps.
pub struct Durable {
    pub(super) state: EngineState,
    pub(super) writer: Writer,
    crash_guard: CrashGuard,
    losses: Vec<String>,
    events_skipped: u64,
}

impl Recorder for Durable {
    fn context(&self) -> &ReplayContext {
        &self.state.context
    }

    fn record_session(&mut self, context: ReplayContext) {
        self.writer.append(|bytes| context.write(bytes));
        self.state.context = context;
        // With no record of its subscriptions, a start discards the session and what is not acknowledged.
        self.writer.sync();
    }

    fn record_event(&mut self, at: Micros, kind: EventKind) {
        self.record_entry(self.state.context.next_entry(at, kind));
    }
}

impl Durable {
    /// Brings an engine to where it was. It then has `settings`, if given.
    pub fn open(
        store: impl Store + 'static,
        settings: Option<Arc<Settings>>,
        threads: usize,
        progress: ProgressCallback,
    ) -> anyhow::Result<Self> {
        let (place, mut store) = (store.place(), Box::new(store) as Box<dyn Store>);
        let open = || {
            let mut crash_guard = CrashGuard::read(&store.trace());
            let given = settings.as_ref();
            let found = recover(&mut *store, &mut crash_guard, given, threads, &progress)?;
            let mut durable = Self {
                writer: Writer::new(store, &found)?,
                state: found.state,
                crash_guard,
                losses: Vec::new(),
                events_skipped: found.events_skipped,
            };
            durable.writer.append_decisions(&mut durable.state);
            durable.configure(settings.unwrap_or_else(|| durable.engine().settings().clone()))?;
            durable.writer.sync();
            anyhow::Ok(durable)
        };
        open().with_context(|| format!("cannot use the state in {place}"))
    }

    pub fn engine(&self) -> &Engine {
        &self.state.engine
    }

    /// Lets go of the store, with the engine and all else that a start would need.
    pub fn into_parts(mut self) -> anyhow::Result<(Engine, ReplayContext)> {
        let read = |id: &_| self.state.pending.read(&*self.writer.store, id);
        self.state
            .engine
            .keep_unloaded(&read)
            .map_err(anyhow::Error::msg)?;
        Ok((self.state.engine, self.state.context))
    }

    /// Takes new settings, between runs and while the engine is not behind. After an error the old ones hold.
    pub fn configure(&mut self, settings: Arc<Settings>) -> anyhow::Result<()> {
        // Without a journal there are no earlier settings to compare with.
        if !self.state.context.settings.is_empty() {
            let count = |model: &Model| self.instance_count(model);
            check_edit(self.engine().settings(), &settings, count).map_err(anyhow::Error::msg)?;
        }
        let (state, writer) = (&mut self.state, &mut self.writer);
        let store = &*writer.store;
        let before = state.engine.settings().clone();
        let mut switch = || {
            state.switch(store, settings.clone())?;
            anyhow::Ok(state.pending.groups(store)?)
        };
        let held = match switch() {
            Ok(held) => held,
            Err(error) => return state.switch(store, before).and(Err(error)),
        };
        let findings = state.findings.close();
        let used = state.groups();
        let unused = (writer.unused).sort(held, &used, writer.now, &mut state.pending);
        edits::announce(&before, &settings, &findings.loaded, &unused);
        writer.rounds.state_bytes += findings.bytes;
        writer.rounds.urgent |= findings.wants_round();
        findings.log(&store.place());
        self.losses.extend(findings.losses);
        let text = settings.to_toml();
        if text != state.context.settings {
            state.context.settings = text;
            writer.append(|bytes| state.context.write(bytes));
        }
        Ok(())
    }

    /// How many instances a model has in memory, or would load from its unused state.
    fn instance_count(&self, model: &Model) -> usize {
        let (store, pending) = (&*self.writer.store, &self.state.pending);
        let stored = || {
            let mut items = pending.items(store, &group_of(model)).ok()?;
            items.remove(OWN_ITEM);
            Some(
                items
                    .len()
                    .saturating_sub(pending.unloaded_keys(store, model).len()),
            )
        };
        self.engine()
            .loaded_count(model)
            .or_else(stored)
            .unwrap_or(0)
    }

    /// Adds a message to the run, unless it is a redelivery.
    pub fn record(&mut self, at: Micros, arrival: ArrivedMessage) {
        let limits = &self.engine().settings().limits;
        match self.state.context.next_message(at, arrival, limits) {
            Some(entry) if self.crash_guard.has_killed(&entry.event) => self.events_skipped += 1,
            Some(entry) => self.record_entry(entry),
            None => {}
        }
    }

    /// Adds a slice of retraining to the run, if the engine wants one. Returns whether it does.
    pub fn record_slice(&mut self, at: Micros) -> bool {
        let Some(slice) = self.engine().next_slice() else {
            return false;
        };
        self.record_event(at, slice);
        self.writer.rounds.journal_bytes += SLICE_WEIGHT_BYTES;
        true
    }

    fn record_entry(&mut self, entry: JournalEntry) {
        self.writer.append(|bytes| entry.write(bytes));
        self.state.admit(entry);
    }

    /// Writes the journal. Returns whether it has everything, which then outlives a kill.
    pub fn commit(&mut self, now: Micros) -> bool {
        self.writer.commit(now)
    }

    /// Applies the run, also if the journal could not take it yet.
    pub fn apply(&mut self, output: &mut Output) {
        self.apply_until(&|| false, output);
    }

    /// As `apply`. After a pause the engine is behind.
    pub fn apply_until(&mut self, wants_pause: WantsPause, output: &mut Output) {
        self.state.apply(&*self.writer.store, wants_pause, output);
        self.writer.append_decisions(&mut self.state);
    }

    /// Goes on with what the engine is behind with.
    pub fn resume(&mut self, wants_pause: WantsPause, output: &mut Output) {
        self.state.resume(&*self.writer.store, wants_pause, output);
        self.writer.append_decisions(&mut self.state);
    }

    /// Does a small step of whatever is due, and returns when it should next be called. To be
    /// called between runs, and after each sync.
    pub fn maintain(&mut self, now: Micros) -> Micros {
        self.writer.maintain(&mut self.state, now)
    }

    /// Waits until the store has done all that it was given. Returns whether it has.
    pub fn flush(&mut self, patience: Duration) -> bool {
        self.writer.flush(&mut self.state, patience)
    }

    /// Syncs the journal and stores all that changed, for as long as `patience` lasts. Returns
    /// whether it finished; if not, the next start replays the rest.
    pub fn checkpoint_all(&mut self, patience: Duration) -> anyhow::Result<bool> {
        let finished = self.writer.checkpoint_all(&mut self.state, patience);
        self.problem()
            .map_or(Ok(finished), |problem| bail!(problem))
    }

    /// Whether the buffer for a failing disk is full, and nothing more should be recorded.
    pub fn is_full(&self) -> bool {
        self.writer.journal.is_full()
    }

    /// Why state cannot be written now.
    pub fn problem(&self) -> Option<String> {
        let problem = self.writer.problem()?;
        Some(format!("{}: {problem}", self.writer.store.place()))
    }

    /// A sentence on each part of the state that has been found damaged or gone, or was skipped.
    pub fn losses(&self) -> &[String] {
        &self.losses
    }

    /// How many events were left out since the start, because they kill the process.
    pub fn events_skipped(&self) -> u64 {
        self.events_skipped
    }

    pub fn note(&self, name: &str) -> io::Result<Option<String>> {
        self.writer.store.note(name)
    }

    pub fn client_id(&self) -> io::Result<Option<String>> {
        Ok(self.note(CLIENT_ID_NOTE)?.map(|id| id.trim().to_owned()))
    }

    /// The note is stored when this returns.
    pub fn write_note(&mut self, name: &str, text: &str) -> io::Result<()> {
        self.writer.store.write_note(name, text)
    }

    /// The note is stored in the background.
    pub fn submit_note(&mut self, name: &'static str, text: String) {
        self.state.pending.push(Change::Note(name, text));
    }
}
