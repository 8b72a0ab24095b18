//! A link is a set of prioritised streams between two processes. Nothing above this module knows
//! whether it is QUIC over UDP, QUIC through a pipe, or a unix socket.

mod congestion;
pub mod local;
mod pinning;
pub mod quic;
pub mod ssh;
mod stream;
pub mod tunnel;

use std::{sync::Arc, time::Duration};

pub use pinning::provider as crypto_provider;
pub use stream::{LARGEST_FRAME, Priority, Receiver, Sender, Stream, decode, decode_prefix};

use crate::{Code, Failure, Result, identity::Pin};

/// Closes when the last clone, and the last stream of a QUIC link, is dropped.
#[derive(Clone)]
pub struct Link(Path);

#[derive(Clone)]
enum Path {
    Local(Arc<local::LocalLink>),
    Quic(quinn::Connection),
}

/// What the transport has proved about the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// A process of this same account.
    Owner {
        pid: Option<u32>,
    },
    Key(Pin),
}

impl Link {
    pub async fn open(&self) -> Result<Stream> {
        match &self.0 {
            Path::Local(link) => link.open().await.map(Stream::local),
            Path::Quic(link) => link.open_bi().await.map(Stream::quic).map_err(lost),
        }
    }

    /// The next stream that the peer opens. Cancel-safe.
    pub async fn accept(&self) -> Result<Stream> {
        match &self.0 {
            Path::Local(link) => link.accept().await.map(Stream::local),
            Path::Quic(link) => link.accept_bi().await.map(Stream::quic).map_err(lost),
        }
    }

    pub async fn closed(&self) {
        match &self.0 {
            Path::Local(link) => link.closed().await,
            Path::Quic(link) => drop(link.closed().await),
        }
    }

    pub fn is_closed(&self) -> bool {
        match &self.0 {
            Path::Local(link) => link.is_closed(),
            Path::Quic(link) => link.close_reason().is_some(),
        }
    }

    pub fn close(&self) {
        match &self.0 {
            Path::Local(link) => link.close(),
            Path::Quic(link) => link.close(0u8.into(), b""),
        }
    }

    /// Closes, and gives the goodbye a moment to leave: for a process about to exit.
    pub async fn hang_up(&self) {
        self.close();
        if matches!(self.0, Path::Quic(_)) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    pub fn peer(&self) -> Result<Peer> {
        match &self.0 {
            Path::Local(link) => Ok(Peer::Owner { pid: link.peer_pid }),
            Path::Quic(link) => pinning::peer_pin(link).map(Peer::Key),
        }
    }

    pub fn round_trip(&self) -> Duration {
        match &self.0 {
            Path::Local(_) => Duration::ZERO,
            Path::Quic(link) => link.rtt(),
        }
    }

    /// Lifts the tight limits that hold a peer until its hello is accepted.
    pub(crate) fn admit(&self) {
        if let Path::Quic(link) = &self.0 {
            quic::lift_limits(link);
        }
    }
}

pub(crate) fn lost(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::LinkLost, format!("the link broke: {cause}"))
        .hint("see `muster status` and `muster machine list`, then try again")
}
