//! Sends a benchmark through a broker to a daemon, and scores what comes back.
//!
//! Each run has a topic of its own, and so an untrained instance, whose `reading` count says which
//! sample a prediction answers.

use std::collections::VecDeque;
use std::time::Duration;

use angd_math::random::Random;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::benchmark::RunningMean;
use super::progress::ReplayProgress;
use super::{Benchmark, BenchmarkReport};
use crate::config::Mqtt;
use crate::mqtt::{self, Client, ClientEvent, ClientEvents, ClientOptions, Publish};

/// The most unanswered readings: well above a mini-batch, during which a new instance is silent,
/// and below the 1,000 messages that Mosquitto queues for a client.
const WINDOW: usize = 800;
const STATUS_TOPIC: &str = "angd/status";
/// How long a daemon that is starting gets to say `online`, and one that has not said so to answer.
const GRACE: Duration = Duration::from_secs(3);
/// How long a daemon that is online may be silent.
const MAX_SILENCE: Duration = Duration::from_secs(15);

pub struct ReplayPlan {
    pub epochs: usize,
    /// Decides the order of the training samples.
    pub seed: u64,
    /// The most readings a second.
    pub rate: Option<f64>,
}

pub async fn replay<'a>(
    benchmark: &'a Benchmark,
    broker: Mqtt,
    plan: &ReplayPlan,
) -> Result<BenchmarkReport<'a>> {
    let (model, run) = (benchmark.model, mqtt::random_hex::<6>());
    let topic = format!("sim/{model}/{run}");
    let answers = format!("angd/{model}/{run}/prediction");
    let options = ClientOptions::new(broker, "angd-sim", &[&answers, STATUS_TOPIC]);
    let url = Client::describe(&options);
    let (sender, mut events) = mqtt::events();
    let client = Client::start(options, sender);
    let advice = "start `angd run --config config/benchmarks.toml`, and pass its broker as --url";
    let online = (await_daemon(&mut events).await)
        .with_context(|| format!("no daemon answers, because {url} cannot be used ({advice})"))?;

    let mut tally = AnswerTally::new(benchmark, plan.epochs);
    let mut readings = readings(benchmark, plan);
    let start = Instant::now();
    let due = |sent: usize| {
        start + Duration::from_secs_f64(plan.rate.map_or(0.0, |rate| sent as f64 / rate))
    };
    let mut give_up = start + GRACE;
    while tally.answered < tally.total {
        let (now, before) = (Instant::now(), tally.sent());
        while tally.has_room() && due(tally.sent()) <= now {
            let Some((payload, label)) = readings.next() else {
                break;
            };
            client.publish(Publish::at_least_once(&topic, payload));
            tally.labels.push_back(label);
        }
        if tally.sent() > before && (online || tally.answered > 0) {
            give_up = due(tally.sent()).max(now) + MAX_SILENCE;
        }
        let wake = if tally.has_room() {
            due(tally.sent()).min(give_up)
        } else {
            give_up
        };
        match timeout_at(wake, events.recv()).await {
            Ok(Some(ClientEvent::Messages(messages))) => {
                for message in messages.iter().filter(|message| message.topic == answers) {
                    tally.take(&message.payload)?;
                    give_up = give_up.max(Instant::now() + MAX_SILENCE);
                }
            }
            Ok(Some(ClientEvent::Down(cause))) => bail!("lost the broker {url}: {cause}"),
            Ok(None) => break,
            Err(_) if wake == give_up => break,
            _ => {}
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    client.close().await;

    match tally.answered {
        0 if online => bail!(
            "no daemon answers on {answers} at {url}: one is online, but seems to have no model \"{model}\" that reads sim/{model}/+; {advice}"
        ),
        0 => bail!("no daemon answers at {url}; {advice}"),
        answered if tally.sent() < tally.total || tally.test.count == 0 => {
            bail!(
                "the daemon stopped answering after {answered} of {} readings; see its log",
                tally.total
            )
        }
        _ => Ok(BenchmarkReport {
            benchmark,
            epochs: plan.epochs,
            missing: tally.missing + tally.labels.len(),
            score: tally.test.value(),
            seconds,
        }),
    }
}

/// Waits for the subscription, and then briefly for a daemon to be online. Returns whether one is.
async fn await_daemon(events: &mut ClientEvents) -> Result<bool> {
    let (mut subscribed, mut online) = (false, false);
    let mut deadline = Instant::now() + MAX_SILENCE;
    while !(subscribed && online) {
        match timeout_at(deadline, events.recv()).await {
            Ok(Some(
                ClientEvent::Down(cause)
                | ClientEvent::Subscribed {
                    refusal: Some(cause),
                    ..
                },
            )) => bail!(cause),
            Ok(Some(ClientEvent::Subscribed { .. })) => {
                subscribed = true;
                deadline = Instant::now() + GRACE;
            }
            Ok(Some(ClientEvent::Messages(messages))) => {
                online = messages
                    .last()
                    .is_some_and(|status| status.payload == "online");
            }
            Ok(Some(
                ClientEvent::Connected { .. }
                | ClientEvent::PublisherWaits
                | ClientEvent::OtherDaemon(_),
            )) => {}
            Ok(None) | Err(_) => break,
        }
    }
    ensure!(subscribed, "it does not respond");
    Ok(online)
}

/// Each payload with its true label: the training samples, shuffled for each epoch, and then the
/// test samples, whose payloads lack it.
fn readings(benchmark: &Benchmark, plan: &ReplayPlan) -> impl Iterator<Item = (Vec<u8>, f64)> {
    let (train, test) = (&benchmark.data.train, &benchmark.data.test);
    let mut random = Random::new(plan.seed);
    let shuffled = (0..plan.epochs).flat_map(move |_| {
        let mut order: Vec<usize> = (0..train.len()).collect();
        random.shuffle(&mut order);
        order
    });
    let training = shuffled.map(|i| {
        let label = train.y[i];
        (benchmark.payload(train.row(i), Some(label)), label)
    });
    training.chain((0..test.len()).map(|i| (benchmark.payload(test.row(i), None), test.y[i])))
}

/// Matches predictions to the readings that were sent.
struct AnswerTally<'a> {
    benchmark: &'a Benchmark,
    training: usize,
    total: usize,
    /// The number of the latest reading that was answered, and the labels of those sent since.
    answered: usize,
    labels: VecDeque<f64>,
    missing: usize,
    test: RunningMean,
    progress: ReplayProgress,
}

#[derive(Deserialize)]
struct ReceivedPrediction {
    reading: usize,
    value: Value,
    #[serde(default)]
    observed: Value,
}

/// A value, or a class whose name is a number.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

impl<'a> AnswerTally<'a> {
    fn new(benchmark: &'a Benchmark, epochs: usize) -> Self {
        let training = epochs * benchmark.data.train.len();
        let total = training + benchmark.data.test.len();
        Self {
            benchmark,
            training,
            total,
            answered: 0,
            labels: VecDeque::new(),
            missing: 0,
            test: RunningMean::default(),
            progress: ReplayProgress::new(benchmark.measure, training, total),
        }
    }

    fn sent(&self) -> usize {
        self.answered + self.labels.len()
    }

    fn has_room(&self) -> bool {
        self.labels.len() < WINDOW && self.sent() < self.total
    }

    fn take(&mut self, payload: &[u8]) -> Result<()> {
        let prediction: ReceivedPrediction =
            serde_json::from_slice(payload).context("cannot read a prediction")?;
        let (reading, observed) = (prediction.reading, number(&prediction.observed));
        let value = number(&prediction.value).context("a prediction's value is not a number")?;
        let label = (reading.checked_sub(self.answered + 1))
            .and_then(|skipped| self.labels.get(skipped).copied())
            .filter(|&label| observed == (reading <= self.training).then_some(label));
        let Some(label) = label else {
            bail!(
                "prediction {reading} does not answer reading {reading}: a reading was lost or \
                 doubled, two daemons answer, or the model is not that of config/benchmarks.toml"
            )
        };
        if self.answered > 0 {
            self.missing += reading - self.answered - 1;
        }
        self.labels.drain(..reading - self.answered);
        self.answered = reading;

        let score = self.benchmark.measure.of(value, label);
        if reading > self.training {
            self.test.add(score);
        }
        self.progress.answered(reading, score);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(tally: &mut AnswerTally, reading: usize, observed: f64) -> Result<()> {
        let json = serde_json::json!({ "reading": reading, "value": 0, "observed": observed });
        tally.take(json.to_string().as_bytes())
    }

    #[test]
    fn a_gap_is_missing_but_the_warm_up_is_not_and_a_shifted_count_is_refused() {
        let benchmark = Benchmark::mackey_glass();
        let mut tally = AnswerTally::new(&benchmark, 1);
        tally.labels.extend((1..=20).map(f64::from));
        answer(&mut tally, 9, 9.0).unwrap();
        assert_eq!(tally.missing, 0);
        answer(&mut tally, 12, 12.0).unwrap();
        assert_eq!((tally.missing, tally.sent()), (2, 20));
        for (reading, observed) in [(13, 14.0), (12, 12.0), (21, 21.0)] {
            assert!(answer(&mut tally, reading, observed).is_err());
        }
    }

    #[test]
    fn each_epoch_has_every_sample_in_a_new_order() {
        let benchmark = Benchmark::mackey_glass();
        let plan = ReplayPlan {
            epochs: 2,
            seed: 0,
            rate: None,
        };
        let (_, mut labels): (Vec<_>, Vec<f64>) = readings(&benchmark, &plan).unzip();
        assert_eq!(labels.split_off(20_000), benchmark.data.test.y);
        let mut epochs = [
            labels.split_off(10_000),
            labels,
            benchmark.data.train.y.clone(),
        ];
        assert!(epochs[0] != epochs[1] && epochs[1] != epochs[2]);
        epochs
            .iter_mut()
            .for_each(|epoch| epoch.sort_by(f64::total_cmp));
        assert!(epochs[0] == epochs[1] && epochs[1] == epochs[2]);
    }
}
