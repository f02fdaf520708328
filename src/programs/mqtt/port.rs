//! The embedded broker's port. It ends TLS, and passes each connection on to rmqtt, on loopback.
//!
//! rmqtt hangs up on the protocol level with which a Mosquitto bridge says what it is, and has no hook
//! before that. So the mark is taken off here. On the way back, acknowledgements wait for the disk.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rumqttc::tokio_rustls::TlsAcceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, split};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::held_acks::Publishers;
use crate::tls::Stream;

const BRIDGE: u8 = 0x80;
/// The time that a client is given for TLS and the start of its first packet.
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    broker: SocketAddr,
    publishers: Publishers,
) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(tokio::spawn(admit(
                client,
                tls.clone(),
                broker,
                publishers.clone(),
            ))),
            // Most likely there is no file descriptor left.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn admit(
    client: TcpStream,
    tls: Option<TlsAcceptor>,
    broker: SocketAddr,
    publishers: Publishers,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let greet = async {
        let mut client: Box<dyn Stream> = match tls {
            Some(tls) => Box::new(tls.accept(client).await?),
            None => Box::new(client),
        };
        io::Result::Ok((opening(&mut client).await?, client))
    };
    let (opening, client) = timeout(PATIENCE, greet).await??;
    let mut broker = TcpStream::connect(broker).await?;
    broker.set_nodelay(true)?;
    let acks = publishers.enter(broker.local_addr()?);
    broker.write_all(&opening).await?;
    let ((mut from_client, to_client), (from_broker, mut to_broker)) =
        (split(client), broker.split());
    let inward = async {
        copy(&mut from_client, &mut to_broker).await?;
        to_broker.shutdown().await
    };
    tokio::try_join!(inward, acks.relay(from_broker, to_client)).map(drop)
}

/// A CONNECT up to its protocol level: its type, its length, and the name `MQTT` or `MQIsdp`.
async fn opening(client: &mut impl Stream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![client.read_u8().await?, client.read_u8().await?];
    while bytes[bytes.len() - 1] >= 0x80 && bytes.len() < 5 {
        bytes.push(client.read_u8().await?);
    }
    let name = client.read_u16().await?;
    if !matches!(name, 4 | 6) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    bytes.extend(name.to_be_bytes());
    for _ in 0..name {
        bytes.push(client.read_u8().await?);
    }
    bytes.push(client.read_u8().await? & !BRIDGE);
    Ok(bytes)
}
