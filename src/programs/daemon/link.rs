//! The daemon's way to its broker, outside or embedded.

use std::net::SocketAddr;

use anyhow::Context;
use tokio::sync::mpsc;

use super::command_topics;
use super::discovery::Discovery;
use crate::config::Config;
use crate::durable::{CLIENT_ID_NOTE, Durable, Recorder};
#[cfg(feature = "broker")]
use crate::mqtt::broker::Broker;
use crate::mqtt::{self, Client, ClientEvent, ClientEvents, ClientOptions, Session};
use angd_core::topic;

pub struct Link {
    pub client: Client,
    plan: LinkPlan,
    #[cfg(feature = "broker")]
    embedded: Option<Broker>,
}

/// What a config asks of the link.
pub struct LinkPlan {
    pub options: ClientOptions,
    /// No two match one topic, which would double its messages.
    #[cfg(feature = "broker")]
    filters: Vec<topic::Filter>,
}

impl LinkPlan {
    /// The embedded broker hands messages over by itself, so there the client only publishes.
    fn new(config: &Config, base: &ClientOptions) -> anyhow::Result<Self> {
        let mut filters = config.settings.filters();
        if config.home_assistant {
            filters.extend(Discovery::filters());
        }
        if config.mqtt_commands {
            filters.extend(command_topics::filters(&config.settings));
        }
        let filters = topic::merge(&filters);
        let mut options = base.clone();
        options.payload_bytes = config.settings.limits.payload_bytes;
        if config.mqtt.address.is_some() {
            options.mqtt = config.mqtt.clone();
            options.filters = filters
                .iter()
                .map(|filter| filter.as_str().into())
                .collect();
        }
        Client::check(&options)?;
        Ok(Self {
            options,
            #[cfg(feature = "broker")]
            filters,
        })
    }
}

pub(super) fn new_client_id() -> String {
    format!("angd-{}", mqtt::random_hex::<6>())
}

/// The client id in the state folder, which is made on first use.
fn own_client_id(durable: &mut Durable) -> std::io::Result<String> {
    if let Some(id) = durable.client_id()? {
        return Ok(id);
    }
    let id = new_client_id();
    durable.write_note(CLIENT_ID_NOTE, &format!("{id}\n"))?;
    Ok(id)
}

impl Link {
    pub async fn start(
        config: &Config,
        durable: &mut Durable,
    ) -> anyhow::Result<(Self, ClientEvents)> {
        let client_id = match &config.mqtt.client_id {
            Some(id) => id.clone(),
            None => {
                own_client_id(durable).context("cannot keep a client id in the state folder")?
            }
        };
        let held = durable.context().filters_of(&client_id);
        let base = ClientOptions {
            client_id,
            session: Session::Persistent { held },
            manual_acks: true,
            prefix: Some(config.settings.prefix.to_string()),
            checks: config
                .mqtt
                .address
                .as_ref()
                .map(|_| config.settings.prefix.to_string()),
            ..ClientOptions::new(config.mqtt.clone(), "angd", &[])
        };
        let (sender, events) = mqtt::events();
        let link = match config.mqtt.address {
            Some(_) => Self::connect(LinkPlan::new(config, &base)?, sender),
            None => Self::embed(config, base, sender).await?,
        };
        Ok((link, events))
    }

    fn connect(plan: LinkPlan, events: mpsc::Sender<ClientEvent>) -> Self {
        Self {
            client: Client::start(plan.options.clone(), events),
            plan,
            #[cfg(feature = "broker")]
            embedded: None,
        }
    }

    #[cfg(feature = "broker")]
    async fn embed(
        config: &Config,
        mut base: ClientOptions,
        events: mpsc::Sender<ClientEvent>,
    ) -> anyhow::Result<Self> {
        base.session = Session::Clean;
        let mut plan = LinkPlan::new(config, &base)?;
        let broker = Broker::start(
            &config.broker,
            &config.settings.prefix,
            plan.filters.clone(),
            events.clone(),
        )
        .await?;
        tracing::info!("the embedded broker listens on {}", broker.address());
        plan.options.mqtt = broker.mqtt();
        let mut link = Self::connect(plan, events);
        link.embedded = Some(broker);
        Ok(link)
    }

    #[cfg(not(feature = "broker"))]
    async fn embed(
        _: &Config,
        _: ClientOptions,
        _: mpsc::Sender<ClientEvent>,
    ) -> anyhow::Result<Self> {
        anyhow::bail!("this angd was built without the embedded broker; set url under [mqtt]")
    }

    pub fn options(&self) -> &ClientOptions {
        &self.plan.options
    }

    pub fn plan(&self, config: &Config) -> anyhow::Result<LinkPlan> {
        LinkPlan::new(config, &self.plan.options)
    }

    pub async fn follow(&mut self, plan: LinkPlan) {
        self.client.configure(plan.options.clone());
        #[cfg(feature = "broker")]
        if let Some(broker) = &self.embedded {
            broker.retap(plan.filters.clone()).await;
        }
        self.plan = plan;
    }

    pub fn embedded_address(&self) -> Option<SocketAddr> {
        #[cfg(feature = "broker")]
        if let Some(broker) = &self.embedded {
            return Some(broker.address());
        }
        None
    }

    pub fn describe(&self) -> String {
        match self.embedded_address() {
            Some(address) => format!("embedded, on {address}"),
            None => Client::describe(&self.plan.options),
        }
    }

    pub async fn close(self) {
        self.client.close().await;
        #[cfg(feature = "broker")]
        if let Some(broker) = self.embedded {
            broker.stop().await;
        }
    }
}
