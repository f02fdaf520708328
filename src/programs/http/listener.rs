//! Bounds the connections, so that visitors cannot take the file descriptors that the journal needs.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::serve::Listener;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

/// Twenty browsers' worth of connections, and an eighth of the usual limit on open files. A further one
/// replaces the one that has been quiet for longest, so that idle ones cannot keep a health check out.
const MAX_CONNECTIONS: usize = 128;
/// A connection is closed after 20 seconds without an answer sent on it.
const IDLE: Duration = Duration::from_secs(20);

pub struct Bounded {
    listener: TcpListener,
    room: Arc<Semaphore>,
    open: Vec<Weak<ConnectionSlot>>,
    started: Instant,
}

/// What the listener knows of a connection.
struct ConnectionSlot {
    started: Instant,
    /// When bytes last came or went, in nanoseconds since `started`.
    active: AtomicU64,
    evicted: CancellationToken,
    _room: OwnedSemaphorePermit,
}

impl ConnectionSlot {
    fn touch(&self) {
        let now = self.started.elapsed().as_nanos() as u64;
        self.active.store(now, Relaxed);
    }
}

impl Bounded {
    pub fn new(listener: TcpListener) -> Self {
        Self {
            listener,
            room: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            open: Vec::new(),
            started: Instant::now(),
        }
    }

    fn make_room(&mut self) {
        self.open.retain(|place| place.strong_count() > 0);
        if self.room.available_permits() == 0 {
            let open = self.open.iter().filter_map(Weak::upgrade);
            if let Some(quietest) = open.min_by_key(|place| place.active.load(Relaxed)) {
                quietest.evicted.cancel();
            }
        }
    }
}

impl Listener for Bounded {
    type Io = HttpConnection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (HttpConnection, SocketAddr) {
        let (stream, peer) = Listener::accept(&mut self.listener).await;
        self.make_room();
        let room = self.room.clone().acquire_owned().await;
        let place = Arc::new(ConnectionSlot {
            started: self.started,
            active: 0.into(),
            evicted: CancellationToken::new(),
            _room: room.expect("the semaphore is never closed"),
        });
        place.touch();
        self.open.push(Arc::downgrade(&place));
        let connection = HttpConnection {
            stream,
            idle: Box::pin(sleep(IDLE)),
            evicted: Box::pin(place.evicted.clone().cancelled_owned()),
            place,
        };
        (connection, peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

pub struct HttpConnection {
    stream: TcpStream,
    idle: Pin<Box<Sleep>>,
    evicted: Pin<Box<WaitForCancellationFutureOwned>>,
    place: Arc<ConnectionSlot>,
}

impl HttpConnection {
    fn check(&mut self, context: &mut Context) -> io::Result<()> {
        if self.evicted.as_mut().poll(context).is_ready() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        match self.idle.as_mut().poll(context) {
            Poll::Ready(()) => Err(io::ErrorKind::TimedOut.into()),
            Poll::Pending => Ok(()),
        }
    }
}

impl AsyncRead for HttpConnection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.check(context)?;
        let read = ready!(Pin::new(&mut self.stream).poll_read(context, buffer));
        self.place.touch();
        Poll::Ready(read)
    }
}

impl AsyncWrite for HttpConnection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check(context)?;
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes));
        self.idle.as_mut().reset(Instant::now() + IDLE);
        self.place.touch();
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn with_room(room: usize) -> (Bounded, SocketAddr) {
        let bounded = Bounded::new(TcpListener::bind("127.0.0.1:0").await.unwrap());
        bounded.room.forget_permits(MAX_CONNECTIONS - room);
        let address = bounded.local_addr().unwrap();
        (bounded, address)
    }

    #[tokio::test]
    async fn a_silent_connection_is_closed_in_time() {
        let (mut bounded, address) = with_room(1).await;
        let _visitor = TcpStream::connect(address).await.unwrap();
        let (mut silent, _) = bounded.accept().await;
        silent.idle.as_mut().reset(Instant::now());
        let error = silent.read_u8().await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }

    #[tokio::test]
    async fn a_newcomer_takes_the_place_of_the_quietest_and_not_of_the_oldest() {
        let (mut bounded, address) = with_room(2).await;
        let mut visitors = Vec::new();
        for _ in 0..3 {
            visitors.push(TcpStream::connect(address).await.unwrap());
        }
        let (mut oldest, mut quiet) = (bounded.accept().await.0, bounded.accept().await.0);
        oldest.write_u8(1).await.unwrap();
        let served = async move { quiet.read_u8().await.unwrap_err().kind() };
        let ((_, peer), end) = tokio::join!(bounded.accept(), tokio::spawn(served));
        assert_eq!(end.unwrap(), io::ErrorKind::ConnectionAborted);
        assert_eq!(peer, visitors[2].local_addr().unwrap());
        oldest.write_u8(2).await.unwrap();
    }
}
