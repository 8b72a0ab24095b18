//! Links over QUIC, pinned both ways.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use quinn::{Endpoint, EndpointConfig, ServerConfig, TokioRuntime, TransportConfig, VarInt};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;
use tokio::task::JoinSet;

use super::{Link, Path, lost, pinning};
use crate::{
    Code, Context, Failure, Result,
    identity::{Identity, Pin},
};

const KEEP_ALIVE: Duration = Duration::from_secs(3);
const IDLE_TIMEOUT_MS: u32 = 15_000;
const DIAL_TIMEOUT: Duration = Duration::from_secs(8);
const STREAMS: u32 = 1024;
const RECEIVE_WINDOW: u32 = 32 << 20;
/// All that a peer may make us hold before its hello is accepted.
const STRANGER_WINDOW: u32 = 128 << 10;

pub(super) fn transport() -> TransportConfig {
    let mut transport = TransportConfig::default();
    transport
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .congestion_controller_factory(Arc::new(super::congestion::Factory))
        .initial_rtt(Duration::from_millis(100))
        .max_concurrent_uni_streams(0u8.into())
        .max_concurrent_bidi_streams(1u8.into())
        .receive_window(STRANGER_WINDOW.into())
        .datagram_receive_buffer_size(None);
    transport
}

pub(super) fn lift_limits(connection: &quinn::Connection) {
    connection.set_max_concurrent_bi_streams(STREAMS.into());
    connection.set_receive_window(RECEIVE_WINDOW.into());
}

pub(super) fn server_config(
    identity: &Identity,
    transport: TransportConfig,
) -> Result<ServerConfig> {
    let mut config = ServerConfig::with_crypto(pinning::server_config(identity)?);
    config.transport_config(Arc::new(transport));
    Ok(config)
}

/// The coordinator's port.
#[derive(Clone)]
pub struct Listener(Endpoint);

impl Listener {
    pub fn bind(address: SocketAddr, identity: &Identity) -> Result<Self> {
        let socket = UdpSocket::bind(address).map_err(|cause| {
            let code =
                if cause.kind() == ErrorKind::AddrInUse { Code::Conflict } else { Code::Failed };
            Failure::new(code, format!("could not listen on UDP {address}: {cause}"))
                .hint("choose another with `--listen ADDR:PORT`, or none with `--listen off`")
        })?;
        // Keys that outlive a restart let the new process reset the old one's connections, so that
        // peers redial at their next packet and do not wait out the idle timeout.
        let reset_key = hmac::Key::new(hmac::HMAC_SHA256, identity.derive("reset").as_ref());
        let seed = identity.derive("connection ids");
        let seed = seed.as_ref().first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        let mut config = EndpointConfig::new(Arc::new(reset_key));
        config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(seed)));
        config.min_reset_interval(Duration::from_micros(200));
        let server = Some(server_config(identity, transport())?);
        Endpoint::new(config, server, socket, Arc::new(TokioRuntime)).map(Self).attempting("listen")
    }

    pub fn address(&self) -> Result<SocketAddr> {
        self.0.local_addr().attempting("read the listening address")
    }

    /// The next peer, as a handshake to finish on a task of its own. `None` once closed.
    pub async fn accept(&self) -> Option<impl Future<Output = Result<Link>> + use<>> {
        let incoming = self.0.accept().await?;
        Some(async { incoming.await.map(|link| Link(Path::Quic(link))).map_err(lost) })
    }

    /// Ends every link, and waits briefly for the goodbyes to leave.
    pub async fn close(&self) {
        self.0.close(0u8.into(), b"");
        let _ = tokio::time::timeout(Duration::from_millis(100), self.0.wait_idle()).await;
    }
}

/// Shakes hands with whoever holds one of `pins`, over any kind of endpoint.
pub(super) fn connect(
    pins: &[Pin],
    identity: &Identity,
    mut transport: TransportConfig,
) -> Result<impl Fn(Endpoint, SocketAddr) -> Handshake + use<>> {
    let (crypto, verifier) = pinning::client_config(identity, pins)?;
    let mut config = quinn::ClientConfig::new(crypto);
    transport.keep_alive_interval(Some(KEEP_ALIVE));
    config.transport_config(Arc::new(transport));
    Ok(move |endpoint: Endpoint, address| -> Handshake {
        let (config, verifier) = (config.clone(), verifier.clone());
        Box::pin(async move {
            let handshake = endpoint.connect_with(config, address, "muster").map_err(lost)?;
            match handshake.await {
                Ok(link) => Ok(Link(Path::Quic(link))),
                Err(_) if verifier.saw_other_key() => Err(other_key()),
                Err(cause) => Err(lost(cause)),
            }
        })
    })
}

pub(super) type Handshake = std::pin::Pin<Box<dyn Future<Output = Result<Link>> + Send>>;

fn other_key() -> Failure {
    Failure::new(Code::PinMismatch, "the coordinator's key is not the pinned one").hint(
        "another coordinator may be at that address; if yours was set up anew, join it with a \
         fresh invite",
    )
}

/// Tries every address at once, and keeps the first link that opens.
pub async fn dial(addresses: &[String], pins: &[Pin], identity: &Identity) -> Result<Link> {
    if addresses.is_empty() {
        return Err(Failure::new(Code::Offline, "the coordinator has no network port").hint(
            "join with `--via ssh://HOST`, or run `muster up --listen` there and invite again",
        ));
    }
    let connect = connect(pins, identity, transport())?;
    let mut lookups: JoinSet<_> = addresses.iter().cloned().map(tokio::net::lookup_host).collect();
    let mut attempts = JoinSet::new();
    let mut cause = "no answer".to_owned();
    let mut mismatch = None;
    let race = async {
        loop {
            tokio::select! {
                Some(Ok(found)) = lookups.join_next() => match found {
                    Ok(found) => for address in found {
                        match endpoint_for(address) {
                            Ok(endpoint) => drop(attempts.spawn(connect(endpoint, address))),
                            Err(error) => cause = error.to_string(),
                        }
                    },
                    Err(error) => cause = error.to_string(),
                },
                Some(Ok(attempt)) = attempts.join_next() => match attempt {
                    Ok(link) => return Some(link),
                    Err(failure) if failure.code == Code::PinMismatch => mismatch = Some(failure),
                    Err(failure) => cause = failure.message,
                },
                else => return None,
            }
        }
    };
    let link = tokio::time::timeout(DIAL_TIMEOUT, race).await.ok().flatten();
    link.ok_or_else(|| {
        mismatch.unwrap_or_else(|| {
            let at = addresses.join(", ");
            Failure::new(Code::Offline, format!("could not reach the coordinator at {at}: {cause}"))
                .hint("check that it is running and that UDP gets through to it")
        })
    })
}

pub(super) fn any_port_for(peer: SocketAddr) -> SocketAddr {
    if peer.is_ipv4() {
        (Ipv4Addr::UNSPECIFIED, 0).into()
    } else {
        (Ipv6Addr::UNSPECIFIED, 0).into()
    }
}

fn endpoint_for(peer: SocketAddr) -> std::io::Result<Endpoint> {
    let socket = UdpSocket::bind(any_port_for(peer))?;
    Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(TokioRuntime))
}
