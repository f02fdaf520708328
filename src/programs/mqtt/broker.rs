//! The embedded broker: rmqtt, on a thread of its own.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::time::Duration;

use angd_core::topic::Filter;
use anyhow::Context;
use async_trait::async_trait;
use rmqtt::codec::v5::SubscribeAckReason;
use rmqtt::context::ServerContext;
use rmqtt::hook::{Handler, HookResult, Parameter, ReturnType, Type};
use rmqtt::net::Builder;
use rmqtt::server::MqttServer;
use rmqtt::types::{AuthResult, QoS, SubscribeAclResult};
use rustix::process::{Resource, getrlimit, setrlimit};
use subtle::ConstantTimeEq;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot, watch};

use super::held_acks::Publishers;
use super::{ClientEvent, Message, Receipt, port, random_hex, tls};
use crate::config::{self, Address, Login, Mqtt, Secret};

/// A client that sends more is disconnected.
const PACKET_BYTES: u32 = 16 << 20;
/// Messages for one subscriber that are sent and unacknowledged, and that wait behind those.
const IN_FLIGHT: NonZeroU16 = NonZeroU16::new(1024).unwrap();
const QUEUED: usize = 100_000;
/// How long a subscriber may refuse to read before it is disconnected.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);
/// How long sessions and their queued messages outlive a connection.
const EXPIRY: Duration = Duration::from_secs(24 * 3600);
/// By default retained messages expire with the others, and have no limit.
const RETAINER: &str = "retained_message_ttl = \"0s\"\nmax_retained_messages = 200000";

/// Serves until it is dropped.
pub struct Broker {
    address: SocketAddr,
    own: Mqtt,
    context: ServerContext,
    tap: Tap,
    _threads: Threads,
}

struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        // Dropping a runtime waits for it, which is not allowed inside another.
        if let Some(runtime) = self.0.take() {
            let _ = std::thread::spawn(|| drop(runtime)).join();
        }
    }
}

impl Broker {
    /// Every message that matches `filters` goes to `events` as it is published. Its publisher
    /// gets no acknowledgement until its receipt is acknowledged, so that nothing acknowledged is
    /// only in the memory of a broker that dies with its process.
    pub async fn start(
        settings: &config::BrokerSettings,
        prefix: &str,
        filters: Vec<Filter>,
        events: mpsc::Sender<ClientEvent>,
    ) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("broker")
            // A second worker thread costs more in waking than it gains.
            .worker_threads(1)
            .enable_all()
            .build()?;
        let own = Login {
            user: format!("angd-{}", random_hex::<4>()),
            password: Secret(random_hex::<16>()),
        };
        let tap = Tap {
            filters: watch::Sender::new(filters),
            publishers: Publishers::new(events.clone()),
            events,
            own_user: own.user.clone(),
            status: angd_core::topic::status(prefix),
        };
        let serving = runtime.spawn(serve(settings.clone(), own.clone(), tap.clone()));
        let threads = Threads(Some(runtime));
        let (context, address, plain) = serving.await??;
        let own = Mqtt {
            address: Some(Address {
                host: plain.ip().to_string(),
                port: plain.port(),
                tls: false,
                websocket: None,
            }),
            login: Some(own),
            ..Mqtt::default()
        };
        Ok(Self {
            address,
            own,
            context,
            tap,
            _threads: threads,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How a client in this process connects, whatever users and TLS are set.
    pub fn mqtt(&self) -> Mqtt {
        self.own.clone()
    }

    /// Takes other filters, and hands over the retained messages that match them.
    pub async fn retap(&self, filters: Vec<Filter>) {
        self.tap.filters.send_replace(filters.clone());
        for filter in filters {
            let filter = filter.as_str().into();
            let stored = self.context.extends.retain().await.get(&filter).await;
            for (topic, retained) in stored.unwrap_or_default() {
                let message = Message {
                    topic: topic.to_string(),
                    payload: retained.publish.payload.clone(),
                    retained: true,
                    dup: false,
                    packet_id: 0,
                    receipt: Receipt::None,
                };
                self.tap.deliver(message).await;
            }
        }
    }

    /// Gives subscribers a moment to get the last messages; rmqtt cannot say when they have.
    pub async fn stop(self) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Starts the server, and returns its address and the one behind that.
async fn serve(
    settings: config::BrokerSettings,
    own: Login,
    tap: Tap,
) -> anyhow::Result<(ServerContext, SocketAddr, SocketAddr)> {
    let context = ServerContext::new()
        .busy_check_enable(false)
        .plugins_config_map_add("rmqtt-retainer", RETAINER)
        .build()
        .await;
    rmqtt_retainer::register(&context, true, false).await?;

    let private = settings.listen.ip().is_loopback();
    let anonymous = settings.allow_anonymous || (private && settings.users.is_empty());
    let logins = settings.users.into_iter().chain([own]).collect();
    let publishers = tap.publishers.clone();
    let hooks = context.extends.hook_mgr().register();
    let (users, no_shares) = (Box::new(Users { logins, anonymous }), Box::new(NoShares));
    hooks.add(Type::ClientAuthenticate, users).await;
    hooks.add(Type::MessagePublish, Box::new(tap)).await;
    hooks.add(Type::ClientSubscribeCheckAcl, no_shares).await;
    hooks.start().await;

    let tls = settings.certificate.as_ref().map(tls::acceptor).transpose();
    let tls = tls.context("cannot use cert_file and key_file under [broker]")?;
    let public = tokio::net::TcpListener::bind(settings.listen)
        .await
        .with_context(|| {
            format!(
                "the embedded broker cannot listen on {}; to use a broker that is already there, \
             set url under [mqtt], or else choose another listen under [broker]",
                settings.listen
            )
        })?;
    let inner = listener((Ipv4Addr::LOCALHOST, 0).into(), anonymous).bind()?;
    let (address, plain) = (public.local_addr()?, inner.local_addr()?);
    // Each client takes three file descriptors, and a service starts with a limit of 1,024.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    let _ = setrlimit(Resource::Nofile, files);
    let server = MqttServer::new(context.clone()).listener_by_id(inner, 1);
    tokio::spawn(server.build().run());
    tokio::spawn(port::serve(public, tls, plain, publishers));
    Ok((context, address, plain))
}

fn listener(address: SocketAddr, anonymous: bool) -> Builder {
    Builder::new()
        .laddr(address)
        .reuseaddr(Some(true))
        .nodelay(true)
        .allow_anonymous(anonymous)
        .max_packet_size(PACKET_BYTES)
        .max_inflight(IN_FLIGHT)
        .max_mqueue_len(QUEUED)
        .send_timeout(SEND_TIMEOUT)
        .session_expiry_interval(EXPIRY)
        .max_session_expiry_interval(EXPIRY)
        .message_expiry_interval(EXPIRY)
        // Resending on a live connection would double messages, and MQTT 5 forbids it.
        .message_retry_interval(Duration::ZERO)
}

struct Users {
    logins: Vec<Login>,
    anonymous: bool,
}

#[async_trait]
impl Handler for Users {
    async fn hook(&self, parameter: &Parameter, earlier: Option<HookResult>) -> ReturnType {
        let Parameter::ClientAuthenticate(client) = parameter else {
            return (true, earlier);
        };
        let user = client.username().map_or("", |user| user);
        let password = client.password().map_or(&[][..], |password| password);
        let allowed = match self.logins.iter().find(|login| login.user == user) {
            Some(login) => login.password.0.as_bytes().ct_eq(password).into(),
            None => self.anonymous,
        };
        let result = match allowed {
            true => AuthResult::Allow(false, None),
            false => AuthResult::BadUsernameOrPassword,
        };
        (false, Some(HookResult::AuthResult(result)))
    }
}

/// rmqtt would grant a shared subscription, and deliver nothing on it.
struct NoShares;

#[async_trait]
impl Handler for NoShares {
    async fn hook(&self, parameter: &Parameter, earlier: Option<HookResult>) -> ReturnType {
        match parameter {
            Parameter::ClientSubscribeCheckAcl(_, asked)
                if asked.topic_filter.starts_with("$share/") =>
            {
                let reason = SubscribeAckReason::SharedSubscriptionNotSupported;
                let refusal = SubscribeAclResult::new_failure(reason);
                (false, Some(HookResult::SubscribeAclResult(refusal)))
            }
            _ => (true, earlier),
        }
    }
}

#[derive(Clone)]
struct Tap {
    filters: watch::Sender<Vec<Filter>>,
    events: mpsc::Sender<ClientEvent>,
    publishers: Publishers,
    own_user: String,
    status: String,
}

impl Tap {
    fn matches(&self, topic: &str) -> bool {
        let filters = self.filters.borrow();
        filters.iter().any(|one| one.captures(topic).is_some())
    }

    async fn deliver(&self, message: Message) {
        let _ = self.events.send(ClientEvent::Messages(vec![message])).await;
    }
}

#[async_trait]
impl Handler for Tap {
    async fn hook(&self, parameter: &Parameter, earlier: Option<HookResult>) -> ReturnType {
        if let Parameter::MessagePublish(_, from, publish) = parameter
            && self.matches(&publish.topic)
        {
            let packet_id = publish.packet_id.map_or(0, NonZeroU16::get);
            // The daemon's own status must get through also while it takes no messages.
            let own = from.id.username_ref() == self.own_user && publish.topic == self.status;
            let (receipt, acknowledged) = match packet_id == 0 || own {
                true => (Receipt::None, None),
                false => {
                    let (sender, receiver) = oneshot::channel();
                    (Receipt::Broker(sender), Some(receiver))
                }
            };
            let message = Message {
                topic: publish.topic.to_string(),
                payload: publish.payload.clone(),
                retained: false,
                dup: publish.dup,
                packet_id,
                receipt,
            };
            self.deliver(message).await;
            // rmqtt reads no more from this publisher meanwhile, so the port does the waiting if it can.
            let address = from
                .id
                .remote_addr
                .filter(|_| publish.qos == QoS::AtLeastOnce);
            if let Some(acknowledged) = acknowledged
                && let Err(acknowledged) = self.publishers.hold(address, packet_id, acknowledged)
            {
                let _ = self.events.send(ClientEvent::PublisherWaits).await;
                if acknowledged.await.is_err() {
                    // The daemon is stopping. The publisher keeps the message for the next one.
                    std::future::pending::<()>().await;
                }
            }
        }
        (true, earlier)
    }
}
