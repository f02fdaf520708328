//! Subscribes for a while, and notes all that comes.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::survey::Survey;
use crate::mqtt::{Client, ClientEvent, ClientOptions};

/// The time counts from when the broker grants the subscription. Ctrl-C ends it early.
pub async fn listen(options: ClientOptions, seconds: u32) -> Result<Survey> {
    let broker = Client::describe(&options);
    // Not `Client::connect`: a broker may send retained messages before it grants the subscription.
    let (sender, mut events) = crate::mqtt::events();
    let client = Client::start(options, sender);
    let mut survey = Survey::default();
    survey.start = jiff::Timestamp::now().as_microsecond();
    let mut since = None;
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    let mut end = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
    loop {
        let event = tokio::select! {
            Some(event) = events.recv() => event,
            () = &mut end, if since.is_some() => break,
            _ = &mut interrupt => break,
        };
        let at = since.map_or(0.0, |since: Instant| since.elapsed().as_secs_f64());
        match event {
            ClientEvent::Messages(messages) => {
                for message in messages {
                    let at = (!message.retained).then_some(at);
                    survey.hear(&message.topic, &message.payload, at);
                }
            }
            ClientEvent::Subscribed {
                refusal: Some(why), ..
            } => bail!("broker {broker}: {why}; name the topics that you may read with --topic"),
            ClientEvent::Subscribed { .. } if since.is_none() => {
                eprintln!("Listening to {broker} for {seconds} s. Ctrl-C ends it early.");
                let now = *since.insert(Instant::now());
                let length = Duration::from_secs(seconds.into());
                end.as_mut().reset((now + length).into());
            }
            ClientEvent::Down(why) if since.is_none() => bail!("broker {broker}: {why}"),
            ClientEvent::Down(why) => eprintln!("warning: {why}; trying again"),
            ClientEvent::Subscribed { .. }
            | ClientEvent::Connected { .. }
            | ClientEvent::PublisherWaits
            | ClientEvent::OtherDaemon(_) => {}
        }
    }
    survey.seconds = since.map_or(0.0, |since| since.elapsed().as_secs_f64());
    survey.close();
    drop(events);
    client.close().await;
    Ok(survey)
}
