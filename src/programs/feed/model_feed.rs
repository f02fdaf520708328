//! The task that gives one model its entities and its weather.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use angd_core::config::Model;
use angd_core::config::feed::STATES_TOPIC;
use angd_core::engine::EventKind;
use angd_core::time::{Micros, timestamp};
use serde_json::{Map, Value};

use super::column::Column;
use super::context::{Connection, Context, HomeLink, message};
use super::rows::RowReader;
use super::series::SeriesReader;
use super::trainer::Trainer;
use super::tuning::*;

/// When something is due. If the clock is set back to before it was planned, it is due at once.
#[derive(Default)]
struct Timer([Micros; 2]);

impl Timer {
    fn is_due(&self, now: Micros) -> bool {
        !(self.0[0]..self.0[1]).contains(&now)
    }

    fn set(&mut self, now: Micros, due: Micros) {
        self.0 = [now, due];
    }
}

pub struct ModelFeed {
    model: Arc<Model>,
    context: Arc<Context>,
    /// The connection that it last used, by the time that it was made.
    connection: Option<Micros>,
    rows_due: Timer,
    series_due: Timer,
    /// Each series that it last sent, and when that is to be sent again.
    series: BTreeMap<String, (Value, Timer)>,
    /// The states that it last sent, where each change is a reading.
    states: Option<Map<String, Value>>,
    trainer: Trainer,
    /// As in `RowReader`, from one reading to the next.
    new_terms: BTreeSet<String>,
    /// What to say of a statistic that is overdue.
    late: Option<String>,
}

impl ModelFeed {
    pub fn new(model: Arc<Model>, context: Arc<Context>) -> Self {
        Self {
            model,
            context,
            connection: None,
            rows_due: Timer::default(),
            series_due: Timer::default(),
            series: BTreeMap::new(),
            states: None,
            trainer: Trainer::default(),
            new_terms: BTreeSet::new(),
            late: None,
        }
    }

    pub async fn run(mut self) {
        let context = self.context.clone();
        let (mut pause, mut failure, mut changes) = (Timer::default(), None, None);
        loop {
            let (link, now) = (context.home.borrow().clone(), context.now());
            let home = match &link {
                HomeLink::Up(home) => Some(&**home),
                _ => None,
            };
            if self.connection != home.map(|home| home.since) {
                self.connection = home.map(|home| home.since);
                (self.rows_due, self.series_due, pause) = Default::default();
                changes = home
                    .filter(|_| self.model.period.is_none())
                    .map(|home| home.live.clone());
            }
            if pause.is_due(now) {
                failure = self
                    .feed(&link, home, now)
                    .await
                    .err()
                    .map(|error| format!("{error:#}"));
                pause.set(now, now + failure.as_ref().map_or(0, |_| FAILURE_PAUSE));
            }
            self.report(home, failure.as_deref());
            let change = async {
                match &mut changes {
                    Some(live) => live.changed().await.ok(),
                    None => None,
                }
            };
            tokio::select! {
                Some(()) = change => {}
                () = tokio::time::sleep(TICK) => {}
            }
        }
    }

    /// Tells the status of the model's first problem. A lost connection is reported elsewhere, once for all models.
    fn report(&self, home: Option<&Connection>, failure: Option<&str>) {
        let what = self.model.host.map_or("The model", |_| "The watch of");
        let subject = format!("{what} {}", self.model.name);
        let is_open = |home: &&Connection| home.live.has_changed().is_ok();
        let problem = home.filter(is_open).and_then(|home| {
            let mut sources = self.model.all_sources();
            let lacking = sources.find_map(|source| home.lacks(source.feed.as_ref()?));
            let why = lacking.as_deref().or(failure).or(self.late.as_deref())?;
            let stop = if why.ends_with('?') { "" } else { "." };
            Some(format!("{subject}: {why}{stop}"))
        });
        self.context.report(&subject, problem);
    }

    /// Does what is due.
    async fn feed(
        &mut self,
        link: &HomeLink,
        home: Option<&Connection>,
        now: Micros,
    ) -> anyhow::Result<()> {
        match (self.model.period, home) {
            (Some(period), Some(home)) if self.rows_due.is_due(now) => {
                self.catch_up(home, period, now).await?
            }
            (None, _) if !matches!(link, HomeLink::Connecting) => self.send_states(home).await?,
            // Without Home Assistant it gets no readings. Its series are sent with them when it catches up.
            (Some(_), None) => return Ok(()),
            _ => {}
        }
        if self.series_due.is_due(now) {
            self.series_due.set(now, now + SERIES_PERIOD);
            let messages = self.changed_series(home, [now, now], now).await;
            if !messages.is_empty() {
                self.context.call(&self.model, None, messages).await?;
            }
        }
        Ok(())
    }

    async fn changed_series(
        &mut self,
        home: Option<&Connection>,
        span: [Micros; 2],
        now: Micros,
    ) -> Vec<EventKind> {
        let reader = SeriesReader {
            model: &self.model,
            context: &self.context,
            home,
        };
        let mut messages = Vec::new();
        for (topic, payload) in reader.read(span, now).await {
            let (sent, again) = self.series.entry(topic.clone()).or_default();
            if *sent != payload || again.is_due(now) {
                messages.push(message(&self.model, &topic, &payload));
                again.set(now, now + RESEND_PERIOD);
                *sent = payload;
            }
        }
        messages
    }

    /// Sends all states if one has changed; if the target is among them, when that has. They are missing while
    /// Home Assistant is away.
    async fn send_states(&mut self, home: Option<&Connection>) -> anyhow::Result<()> {
        let (model, facts) = (&self.model, &self.context.config.home_facts);
        let sources = model.all_sources().filter(|source| source.is_state());
        let mut states = Map::from_iter(sources.map(|source| (source.field.clone(), Value::Null)));
        if let Some(home) = home {
            for column in Column::all(model, facts, home) {
                let live = home.live.borrow();
                let value = live
                    .entity(&column.entity)
                    .map(|entity| entity.value(&column.attribute));
                states[&column.field] = column.convert(value.unwrap_or_default());
            }
        }
        let is_new = match (&self.states, &model.target.field) {
            (_, target) if model.target.is_state() && states[target].is_null() => return Ok(()),
            (Some(sent), target) if model.target.is_state() => sent[target] != states[target],
            // The model may have had this state before a restart.
            (None, _) if model.target.is_state() => self
                .context
                .call(model, None, Vec::new())
                .await?
                .latest
                .is_none(),
            (sent, _) => !states.is_empty() && sent.as_ref() != Some(&states),
        };
        if is_new {
            let message = message(model, STATES_TOPIC, &states.clone().into());
            self.context.call(model, None, vec![message]).await?;
        }
        self.states = Some(states);
        Ok(())
    }

    /// Sends a reading for each period since the model's latest, as far as Home Assistant has them.
    async fn catch_up(
        &mut self,
        home: &Connection,
        period: Micros,
        now: Micros,
    ) -> anyhow::Result<()> {
        let (model, context) = (self.model.clone(), self.context.clone());
        let config = &context.config;
        // The status says that it is unknown.
        if model
            .target
            .feed
            .as_ref()
            .is_some_and(|feed| !home.has(feed))
        {
            return Ok(());
        }
        let columns = Column::all(&model, &config.home_facts, home);
        let mut rows = RowReader::new(&model, period, columns, home);
        rows.new_terms.clone_from(&self.new_terms);
        let mut position = context.call(&model, None, Vec::new()).await?;
        let series = SeriesReader {
            model: &model,
            context: &context,
            home: Some(home),
        };
        if let Some(trained) = self
            .trainer
            .train(&model, &position, (&mut rows, &series), now)
            .await?
        {
            position = trained;
            self.series.clear();
        }
        let end = rows.latest(now);
        // A later reading is from before the clock was set back.
        let latest = position.latest.filter(|latest| *latest <= now + period);
        let mut from = latest
            .map_or(end - period, |latest| latest.div_euclid(period) * period)
            .max(rows.earliest(now));
        let mut awaited = None;
        while from < end && awaited.is_none() {
            let piece = rows.read([from, rows.piece_end(from, now)], now).await?;
            awaited = piece.awaited;
            if let Some(last) = piece.rows.last().map(|row| row.time) {
                let mut messages = self.changed_series(Some(home), [from, last], now).await;
                messages.extend(
                    piece
                        .rows
                        .iter()
                        .map(|row| message(&model, STATES_TOPIC, &row.payload)),
                );
                position = context.call(&model, None, messages).await?;
                from = last;
            }
        }
        self.new_terms.clone_from(&rows.new_terms);
        self.trainer.note(&model, &position, config);
        let next = from + period + rows.delay();
        let retry = match now < home.since + GRACE {
            true => RETRY[0],
            false => ((now - next) / 4).clamp(RETRY[0], RETRY[1]),
        };
        (self.rows_due).set(now, awaited.as_ref().map_or(next, |_| now + retry));
        let is_overdue = now - next > OVERDUE.max(2 * period) && now > home.since + GRACE;
        self.late = awaited.filter(|_| is_overdue).map(|entity| {
            let last = timestamp(from);
            format!("it waits for the statistics of {entity}, which end at {last}, and is that far behind")
        });
        Ok(())
    }
}
