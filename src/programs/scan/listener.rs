//! Listens to all topics for as long as the page keeps asking what is heard.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use angd_core::topic;
use anyhow::{Context, Result, anyhow};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::sensors::HeardSensors;
use super::survey::Survey;
use crate::config::{HomeAssistant, Mqtt};
use crate::home_assistant::{self, Entity};
use crate::mqtt::{Client, ClientEvent, ClientOptions};

/// It stops this long after the last question. A tab in the background asks once a minute.
const PATIENCE: Duration = Duration::from_secs(120);

struct Question {
    search: String,
    taken: HashSet<String>,
    reply: oneshot::Sender<Result<HeardSensors>>,
}

pub struct Listener(mpsc::Sender<Question>);

impl Listener {
    /// It has a thread and a connection of its own, so that a busy broker holds up no model. What is under
    /// the `prefix` is angd's own.
    pub fn start(mqtt: Mqtt, home: Option<HomeAssistant>, prefix: Arc<str>) -> Self {
        let (questions, asked) = mpsc::channel(4);
        // Should the thread not start, the first question fails.
        drop(
            std::thread::Builder::new()
                .name("scan".into())
                .spawn(move || {
                    let mut builder = tokio::runtime::Builder::new_current_thread();
                    let runtime = builder.enable_all().build();
                    runtime.map(|runtime| runtime.block_on(listen(mqtt, home, &prefix, asked)))
                }),
        );
        Self(questions)
    }

    pub fn has_ended(&self) -> bool {
        self.0.is_closed()
    }

    pub fn heard(
        &self,
        search: String,
        taken: HashSet<String>,
    ) -> impl Future<Output = Result<HeardSensors>> + use<> {
        let (questions, (reply, answer)) = (self.0.clone(), oneshot::channel());
        async move {
            drop(
                questions
                    .send(Question {
                        search,
                        taken,
                        reply,
                    })
                    .await,
            );
            answer
                .await
                .context("angd could not listen to the broker")?
        }
    }
}

async fn entities(home: HomeAssistant) -> Result<Vec<Entity>> {
    let (client, _) = home_assistant::Client::connect(&home, |_| ()).await?;
    client.entities().await
}

async fn listen(
    mqtt: Mqtt,
    home: Option<HomeAssistant>,
    prefix: &str,
    mut asked: mpsc::Receiver<Question>,
) {
    // The status says why Home Assistant cannot be read.
    let entities = match home {
        Some(home) => entities(home).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let (sender, mut events) = crate::mqtt::events();
    let client = Client::start(ClientOptions::new(mqtt, "angd-scan", &["#"]), sender);
    let (mut survey, started) = (Survey::default(), Instant::now());
    survey.start = jiff::Timestamp::now().as_microsecond();
    let (mut end, mut trouble) = (started + PATIENCE, None);
    loop {
        tokio::select! {
            Some(event) = events.recv() => match event {
                ClientEvent::Messages(messages) => {
                    for message in messages.iter().filter(|one| !topic::is_under(&one.topic, prefix)) {
                        let at = (!message.retained).then(|| started.elapsed().as_secs_f64());
                        survey.hear(&message.topic, &message.payload, at);
                    }
                }
                ClientEvent::Subscribed { refusal, .. } => trouble = refusal,
                ClientEvent::Down(why) => trouble = Some(why),
                ClientEvent::Connected { .. } | ClientEvent::OtherDaemon(_) | ClientEvent::PublisherWaits => {}
            },
            question = asked.recv() => {
                let Some(Question { search, taken, reply }) = question else { break };
                end = Instant::now() + PATIENCE;
                survey.close();
                drop(reply.send(match &trouble {
                    Some(why) if entities.is_empty() => Err(anyhow!("cannot listen to all topics: {why}")),
                    _ => Ok(survey.sensors(&entities, &search, &taken)),
                }));
            }
            () = sleep_until(end) => break,
        }
    }
    drop((events, asked));
    client.close().await;
}
