//! Opens a connection: TCP, TLS, a WebSocket and the MQTT handshake, with a plain cause when it fails.

use std::io;
use std::time::Duration;

use angd_core::fault::printable;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::ConnectReturnCode;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::incoming::{Decoder, Incoming};
use super::outgoing::{Connect, Outgoing, Version, Will, keep_alive_seconds};
use super::{BrokerTerms, ClientOptions, Session, tls, websocket};
use crate::config::{Address, Protocol};
use crate::tls::Stream;

pub struct Connection {
    pub stream: Box<dyn Stream>,
    /// It may already hold the first messages.
    pub decoder: Decoder,
    pub terms: BrokerTerms,
}

enum Failure {
    /// The broker does not speak this version of MQTT: it says so, sends nonsense or hangs up.
    Version(String),
    /// The broker refuses the last will that was asked for, but may accept this one.
    Will(Will),
    Other(String),
}

/// With `clean`, whatever session the broker had is discarded.
pub async fn dial(options: &ClientOptions, clean: bool) -> Result<Connection, String> {
    let will = Will {
        at_least_once: true,
        retain: true,
    };
    let connect = Connect {
        options,
        clean,
        will,
    };
    let outcome = match options.mqtt.protocol {
        Protocol::V5 => begin(connect, Version::V5).await,
        Protocol::V311 => begin(connect, Version::V311).await,
        Protocol::Auto => match begin(connect, Version::V5).await {
            Err(Failure::Version(_)) => begin(connect, Version::V311).await,
            outcome => outcome,
        },
    };
    outcome.map_err(|failure| match failure {
        Failure::Version(cause) | Failure::Other(cause) => cause,
        Failure::Will(_) => "the broker refused the last will".into(),
    })
}

/// A lasting session that starts clean takes two connections. In 3.1.1 it would end with the first, and
/// Mosquitto 2.0.20 would leave it out of what it saves over a restart.
async fn begin(mut connect: Connect<'_>, version: Version) -> Result<Connection, Failure> {
    if !connect.clean || connect.options.session == Session::Clean {
        return attempt(connect, version).await;
    }
    let options = &ClientOptions {
        session: Session::Clean,
        prefix: None,
        ..connect.options.clone()
    };
    let mut first = attempt(Connect { options, ..connect }, version).await?;
    // Should this fail, the second connection takes the first one's place all the same.
    let _ = send(&mut first.stream, version, Outgoing::Disconnect).await;
    drop(first);
    connect.clean = false;
    attempt(connect, version).await
}

async fn attempt(mut connect: Connect<'_>, version: Version) -> Result<Connection, Failure> {
    let seconds = keep_alive_seconds(connect.options).into();
    loop {
        match timeout(Duration::from_secs(seconds), handshake(connect, version)).await {
            Ok(Err(Failure::Will(lesser))) if lesser != connect.will => connect.will = lesser,
            Ok(outcome) => return outcome,
            Err(_) => return Err(Failure::Other(format!("no answer within {seconds} s"))),
        }
    }
}

async fn handshake(connect: Connect<'_>, version: Version) -> Result<Connection, Failure> {
    let options = connect.options;
    let address = options.mqtt.address.as_ref();
    let address = address.ok_or_else(|| Failure::Other("no broker URL is set".into()))?;
    let mut stream = open(options, address).await.map_err(Failure::Other)?;
    if address.websocket.is_some() {
        let socket = websocket::open(address, stream).await;
        stream = Box::new(socket.map_err(Failure::Other)?);
    }
    let hung_up = |error: io::Error| match tls::explain(&error) {
        Some(cause) => Failure::Other(cause),
        None if address.tls => Failure::Version(
            "the broker hung up without an answer; does it want a client certificate?".into(),
        ),
        None => Failure::Version(
            "the broker hung up without an answer; does this port need TLS (mqtts://)?".into(),
        ),
    };
    let sent = send(&mut stream, version, Outgoing::Connect(connect)).await;
    sent.map_err(hung_up)?;
    let mut decoder = Decoder::new(version, options.payload_bytes);
    loop {
        let read = stream.read_buf(&mut decoder.buffer).await;
        if read.map_err(hung_up)? == 0 {
            return Err(hung_up(io::ErrorKind::UnexpectedEof.into()));
        }
        match decoder.packet() {
            Ok(None) => {}
            Ok(Some(Incoming::Accepted(terms))) => {
                return Ok(Connection {
                    stream,
                    decoder,
                    terms,
                });
            }
            Ok(Some(Incoming::Refused(code))) => return Err(refusal(connect, code)),
            Ok(Some(_)) | Err(_) => {
                let cause = "the answer is not MQTT of this version; check the port and protocol";
                return Err(Failure::Version(cause.into()));
            }
        }
    }
}

async fn open(options: &ClientOptions, address: &Address) -> Result<Box<dyn Stream>, String> {
    let host = address.host.trim_matches(['[', ']']);
    let tcp = TcpStream::connect((host, address.port)).await;
    // Without `nodelay` a round trip at QoS 1 waits some 40 ms for the other side's delayed ACK.
    let tcp = tcp.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp));
    let tcp = tcp.map_err(|error| format!("cannot connect: {error}"))?;
    if !address.tls {
        return Ok(Box::new(tcp));
    }
    let connector = tls::connector(&options.mqtt).map_err(|error| format!("{error:#}"))?;
    let name = ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?;
    match connector.connect(name, tcp).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(tls::explain(&error)
            .unwrap_or_else(|| format!("TLS failed: {error}; does this port speak TLS?"))),
    }
}

async fn send(stream: &mut impl Stream, version: Version, packet: Outgoing<'_>) -> io::Result<()> {
    let mut wire = BytesMut::new();
    packet.write(version, None, &mut wire);
    stream.write_all(&wire).await?;
    stream.flush().await
}

fn refusal(Connect { options, will, .. }: Connect, code: ConnectReturnCode) -> Failure {
    use ConnectReturnCode::*;
    match code {
        UnsupportedProtocolVersion | RefusedProtocolVersion | ProtocolError | MalformedPacket => {
            Failure::Version("the broker refused this version of MQTT".into())
        }
        QoSNotSupported => Failure::Will(Will {
            at_least_once: false,
            ..will
        }),
        RetainNotSupported => Failure::Will(Will {
            retain: false,
            ..will
        }),
        BadUserNamePassword | NotAuthorized => Failure::Other(match &options.mqtt.login {
            Some(login) => format!(
                "the broker refused the user \"{}\": wrong user or password, or not authorised",
                printable(&login.user, 100)
            ),
            None => "the broker wants a user and password, and none is set".into(),
        }),
        ClientIdentifierNotValid | BadClientId => Failure::Other(format!(
            "the broker refused the client id \"{}\"; set another client_id under [mqtt]",
            printable(&options.client_id, 100)
        )),
        _ => Failure::Other(format!("the broker refused the connection ({code:?})")),
    }
}
