//! Links between one account's processes on one machine.
//!
//! Each stream is a socket pair, one end of which is passed over the link's own socket. The kernel
//! then does the multiplexing and the flow control.

use std::{
    fs::{self, File},
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::{fs::PermissionsExt, net},
    },
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown,
};
use tokio::{
    io::Interest,
    net::{UnixListener, UnixStream},
    sync::{Mutex, mpsc},
};

use super::{Link, lost};
use crate::{Code, Context, Failure, Result};

/// The peer's `open` waits when this many streams have not been accepted.
const UNACCEPTED_STREAMS: usize = 64;
const LONGEST_SOCKET_PATH: usize = 100;
pub const MOST_DESCRIPTORS: usize = 8;

/// Calls `action` with a spelling of `path` short enough for a socket address.
fn with_short_path<T>(path: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > LONGEST_SOCKET_PATH => {
            let folder = File::open(folder)?;
            action(&PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => action(path),
    }
}

fn into_async(socket: net::UnixStream) -> io::Result<UnixStream> {
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

/// A plain connection to the socket at `path`.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    into_async(connect_blocking(path)?)
}

pub fn connect_blocking(path: &Path) -> io::Result<net::UnixStream> {
    with_short_path(path, |path| net::UnixStream::connect(path))
}

/// A link to the `daemon` that listens at `path`.
pub fn dial(path: &Path, daemon: &str) -> Result<Link> {
    let socket = connect(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
            Failure::new(Code::Offline, format!("the {daemon} is not running"))
                .hint("start it with `muster up`")
        }
        _ => Failure::new(Code::Offline, format!("could not open {}: {cause}", path.display()))
            .hint("only the account that runs Muster can use its sockets"),
    })?;
    Ok(link(socket))
}

/// Makes a link of a connection from [`connect`] or [`Listener::accept`].
pub fn link(socket: UnixStream) -> Link {
    let peer_pid = socket.peer_cred().ok().and_then(|peer| u32::try_from(peer.pid()?).ok());
    let socket = Arc::new(socket);
    let (arrivals, streams) = mpsc::channel(UNACCEPTED_STREAMS);
    let (open, closed) = tokio::sync::watch::channel(());
    tokio::spawn({
        let socket = socket.clone();
        async move {
            let _open = open;
            let mut descriptors = Vec::new();
            while let Ok(1..) = receive_with_descriptors(&socket, &mut [0], &mut descriptors).await
            {
                for stream in descriptors.drain(..).filter_map(|fd| into_async(fd.into()).ok()) {
                    let _ = arrivals.send(stream).await;
                }
            }
        }
    });
    let streams = Mutex::new(streams);
    Link(super::Path::Local(Arc::new(LocalLink { socket, streams, closed, peer_pid })))
}

/// A socket that admits only its owner.
pub struct Listener(UnixListener);

impl Listener {
    /// Replaces a leftover socket, so hold the daemon's claim first.
    pub fn bind(path: &Path) -> Result<Self> {
        let bind = || {
            let _ = fs::remove_file(path);
            let listener = with_short_path(path, |path| UnixListener::bind(path))?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
            io::Result::Ok(Self(listener))
        };
        bind().attempting(format_args!("listen on {}", path.display()))
    }

    /// Cancel-safe.
    pub async fn accept(&self) -> UnixStream {
        let owner = rustix::process::geteuid().as_raw();
        loop {
            match self.0.accept().await {
                Ok((socket, _)) if socket.peer_cred().is_ok_and(|peer| peer.uid() == owner) => {
                    return socket;
                }
                Ok(_) => tracing::warn!("refused a local connection from another account"),
                Err(error) => {
                    // Out of descriptors, most likely; retrying at once would spin.
                    tracing::warn!("could not accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

pub(super) struct LocalLink {
    socket: Arc<UnixStream>,
    streams: Mutex<mpsc::Receiver<UnixStream>>,
    closed: tokio::sync::watch::Receiver<()>,
    pub(super) peer_pid: Option<u32>,
}

impl LocalLink {
    pub(super) async fn open(&self) -> Result<UnixStream> {
        let (near, far) = UnixStream::pair().attempting("open a stream")?;
        send_with_descriptors(&self.socket, &[0], &[far.as_fd()]).await.map_err(lost)?;
        Ok(near)
    }

    pub(super) async fn accept(&self) -> Result<UnixStream> {
        self.streams.lock().await.recv().await.ok_or_else(|| lost("the other end closed it"))
    }

    pub(super) async fn closed(&self) {
        let _ = self.closed.clone().changed().await;
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.has_changed().is_err()
    }

    pub(super) fn close(&self) {
        let _ = rustix::net::shutdown(&self.socket, Shutdown::Both);
    }
}

impl Drop for LocalLink {
    fn drop(&mut self) {
        self.close();
    }
}

/// Sends some of `bytes`, and with them up to [`MOST_DESCRIPTORS`] descriptors.
pub async fn send_with_descriptors(
    socket: &UnixStream,
    bytes: &[u8],
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<usize> {
    let send = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(io::Error::other("too many descriptors"));
        }
        Ok(rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::empty())?)
    };
    socket.async_io(Interest::WRITABLE, send).await
}

/// Reads into `bytes`, and appends the descriptors that came with them. Cancel-safe.
pub async fn receive_with_descriptors(
    socket: &UnixStream,
    bytes: &mut [u8],
    descriptors: &mut Vec<OwnedFd>,
) -> io::Result<usize> {
    let receive = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(bytes)];
        let read = rustix::net::recvmsg(socket, buffers, &mut control, RecvFlags::CMSG_CLOEXEC)?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                descriptors.extend(received);
            }
        }
        Ok(read.bytes)
    };
    socket.async_io(Interest::READABLE, receive).await
}
