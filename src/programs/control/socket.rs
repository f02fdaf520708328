//! The Unix socket in the state folder, and the daemon's end of it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use angd_core::stored;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;

use super::wire::{self, Reply, Request};

const NAME: &str = "control";
/// A socket's path must be shorter than this.
const PATH_BYTES: usize = 100;
/// A backup that hangs must not keep the checkpoints back for ever.
const LONGEST_PIN: Duration = Duration::from_secs(3600);

/// A request, on its way to the engine's thread.
pub struct SocketCall {
    pub request: Request,
    /// It lives as long as the connection.
    pub pin: Weak<()>,
    pub reply: oneshot::Sender<Result<Reply, String>>,
}

/// Dropping it deletes the socket.
pub struct Socket {
    listener: net::UnixListener,
    path: PathBuf,
    /// The folder's.
    owner: u32,
}

/// A deep folder is reached by its descriptor.
fn at<T>(folder: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    if folder.join(NAME).as_os_str().len() < PATH_BYTES {
        return open(folder.join(NAME));
    }
    let folder = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd()).into())
}

pub(super) fn connect(folder: &Path) -> io::Result<net::UnixStream> {
    at(folder, net::UnixStream::connect)
}

impl Socket {
    /// For a folder that this process has locked. Commands wait until it is served.
    pub fn bind(folder: &Path) -> io::Result<Self> {
        let path = folder.join(NAME);
        let _ = fs::remove_file(&path);
        let listener = at(folder, net::UnixListener::bind)?;
        let owner = folder.metadata()?.uid();
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            listener,
            path,
            owner,
        })
    }

    /// Ends when nothing takes calls any more.
    pub async fn serve(self, calls: mpsc::Sender<SocketCall>) -> io::Result<()> {
        let listener = UnixListener::from_std(self.listener.try_clone()?)?;
        let users = [0, self.owner, rustix::process::geteuid().as_raw()];
        let (mut connections, released) = (JoinSet::new(), Arc::new(Notify::new()));
        loop {
            tokio::select! {
                () = calls.closed() => return Ok(()),
                Some(_) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| users.contains(&peer.uid())) => {
                        connections.spawn(serve_connection(stream, calls.clone(), released.clone()));
                    }
                    Ok(_) => {}
                    // Out of descriptors, say.
                    Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
                },
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn serve_connection(
    mut stream: UnixStream,
    calls: mpsc::Sender<SocketCall>,
    released: Arc<Notify>,
) -> anyhow::Result<()> {
    let (pin, mut patience) = (Arc::new(()), Duration::MAX);
    loop {
        let length = tokio::time::timeout(patience, stream.read_u32_le()).await??;
        let mut bytes = Vec::new();
        let mut body = (&mut stream).take(length.min(wire::MAX_BYTES).into());
        body.read_to_end(&mut bytes).await?;
        let (reply, answer) = oneshot::channel();
        match stored::decode(&bytes) {
            Ok(request) => {
                match request {
                    Request::Pin => patience = LONGEST_PIN,
                    Request::Hold(true) => {
                        let (pin, released) = (pin.clone(), released.clone().notified_owned());
                        tokio::spawn(async move {
                            _ = tokio::time::timeout(LONGEST_PIN, released).await;
                            drop(pin);
                        });
                    }
                    Request::Hold(false) => released.notify_waiters(),
                    _ => {}
                }
                let pin = Arc::downgrade(&pin);
                let call = SocketCall {
                    request,
                    pin,
                    reply,
                };
                calls.send(call).await?;
            }
            Err(_) => drop(reply.send(Err("the daemon is of another release; restart it".into()))),
        }
        stream.write_all(&wire::frame(&answer.await?)).await?;
    }
}
