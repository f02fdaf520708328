//! MQTT's bytes over a WebSocket.

use std::future::ready;
use std::io;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_util::io::{CopyToBytes, SinkWriter, StreamReader};

use crate::config::Address;

/// MQTT's largest packet. A smaller limit would let one retained message end every connection.
const MAX_FRAME_BYTES: usize = (256 << 20) + 5;

fn broken(error: Error) -> io::Error {
    match error {
        Error::Io(error) => error,
        Error::ConnectionClosed
        | Error::AlreadyClosed
        | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => {
            io::ErrorKind::UnexpectedEof.into()
        }
        other => io::Error::other(other),
    }
}

/// An error never holds the URL's query.
pub async fn open<S>(
    address: &Address,
    stream: S,
) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<S>, String>
where
    S: AsyncRead + AsyncWrite + Send + Unpin,
{
    let url = address
        .whole_url()
        .parse()
        .map_err(|_| "the URL is not valid for a WebSocket")?;
    let request = ClientRequestBuilder::new(url).with_sub_protocol("mqtt");
    let limit = Some(MAX_FRAME_BYTES);
    let config = WebSocketConfig::default()
        .max_frame_size(limit)
        .max_message_size(limit);
    let (socket, _) = tokio_tungstenite::client_async_with_config(request, stream, Some(config))
        .await
        .map_err(|error| match error {
            Error::Http(answer) => format!(
                "the server answered {} in place of a WebSocket; check the URL's path",
                answer.status()
            ),
            error => {
                let error = broken(error);
                super::tls::explain(&error).unwrap_or(format!(
                    "no WebSocket was opened ({error}); check the port, and ws:// or wss://"
                ))
            }
        })?;
    let (sink, messages) = socket.split();
    let sink = sink
        .sink_map_err(broken)
        .with(|bytes: Bytes| ready(io::Result::Ok(Message::Binary(bytes))));
    let data = messages
        .map_err(broken)
        .try_filter_map(|message| ready(Ok(message.is_binary().then(|| message.into_data()))));
    Ok(tokio::io::join(
        StreamReader::new(data),
        SinkWriter::new(CopyToBytes::new(sink)),
    ))
}
