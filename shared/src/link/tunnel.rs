//! QUIC through a byte pipe, so that a bridged link has the same streams and the same pins as a
//! direct one, and whatever carries the pipe learns nothing. Each packet is a big-endian `u16`
//! length and its bytes.

use std::{
    fmt,
    io::{self, IoSliceMut},
    net::{Ipv4Addr, SocketAddr},
    path::Path as FilePath,
    pin::Pin as Pinned,
    sync::Arc,
    task::{self, Poll},
};

use parking_lot::Mutex;
use quinn::{
    AsyncUdpSocket, Endpoint, EndpointConfig, ServerConfig, TokioRuntime, TransportConfig,
    UdpPoller,
    udp::{RecvMeta, Transmit},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter},
    net::UdpSocket,
    sync::mpsc,
};

use super::{Link, Path, local, lost, quic};
use crate::{
    Code, Context, Failure, Result,
    identity::{Identity, Pin},
};

/// A bridge prints this first, so that whatever a login prints before it can be skipped.
pub(super) const READY: &[u8] = b"\0muster bridge 1\n";
/// Past this, outgoing packets are dropped as a full router would, and QUIC slows down.
const QUEUED_PACKETS: usize = 1024;
const PEER: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1);

pub trait Pipe: AsyncRead + AsyncWrite + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + 'static> Pipe for T {}

fn transport() -> TransportConfig {
    let mut transport = quic::transport();
    transport.enable_segmentation_offload(false);
    transport
}

/// The node's or client's end, whichever side opened the pipe.
pub async fn dial(pipe: impl Pipe, pins: &[Pin], identity: &Identity) -> Result<Link> {
    let connect = quic::connect(pins, identity, transport())?;
    establish(pipe, None, |endpoint| connect(endpoint, PEER)).await
}

/// The coordinator's end.
pub async fn accept(pipe: impl Pipe, identity: &Identity) -> Result<Link> {
    let server = quic::server_config(identity, transport())?;
    establish(pipe, Some(server), async |endpoint| {
        let incoming = endpoint.accept().await.ok_or_else(|| lost("the bridge closed"))?;
        incoming.await.map(|link| Link(Path::Quic(link))).map_err(lost)
    })
    .await
}

/// Ties the link's life to the pipe's, both ways.
async fn establish(
    pipe: impl Pipe,
    server: Option<ServerConfig>,
    handshake: impl AsyncFnOnce(Endpoint) -> Result<Link>,
) -> Result<Link> {
    let (outgoing, to_write) = mpsc::channel(QUEUED_PACKETS);
    let (arrived, incoming) = mpsc::channel(QUEUED_PACKETS);
    let socket = Arc::new(PipeSocket { outgoing, incoming: Mutex::new(incoming) });
    let config = EndpointConfig::default();
    let endpoint =
        Endpoint::new_with_abstract_socket(config, server, socket, Arc::new(TokioRuntime));
    let endpoint = endpoint.attempting("start a tunnel")?;
    let mut carrying = Box::pin(carry(pipe, to_write, arrived));
    let patience = std::time::Duration::from_secs(20);
    let link = tokio::select! {
        link = tokio::time::timeout(patience, handshake(endpoint.clone())) => link.map_err(lost)??,
        () = &mut carrying => return Err(lost("the bridge closed")),
    };
    tokio::spawn(async move {
        tokio::select! {
            () = carrying => endpoint.close(0u8.into(), b""),
            () = endpoint.wait_idle() => {}
        }
    });
    Ok(link)
}

/// Moves packets between the channels and the pipe until either ends.
async fn carry(
    pipe: impl Pipe,
    mut to_write: mpsc::Receiver<Vec<u8>>,
    arrived: mpsc::Sender<Vec<u8>>,
) {
    let (reader, writer) = tokio::io::split(pipe);
    let (mut reader, mut writer) = (BufReader::new(reader), BufWriter::new(writer));
    let write = async {
        while let Some(packet) = to_write.recv().await {
            writer.write_u16(packet.len() as u16).await?;
            writer.write_all(&packet).await?;
            if to_write.is_empty() {
                writer.flush().await?;
            }
        }
        io::Result::Ok(())
    };
    let read = async {
        loop {
            let mut packet = vec![0; reader.read_u16().await?.into()];
            reader.read_exact(&mut packet).await?;
            if arrived.send(packet).await.is_err() {
                return io::Result::Ok(());
            }
        }
    };
    tokio::select! {
        _ = write => {}
        _ = read => {}
    }
}

/// The far end of a bridge: joins this process's stdin and stdout to a tunnel socket or, for an
/// account that may not open that socket, to the coordinator's port.
pub async fn bridge_stdio(socket: &FilePath, udp: Option<&str>) -> Result<()> {
    let (mut stdin, mut stdout) = (tokio::io::stdin(), tokio::io::stdout());
    let announce = async |stdout: &mut tokio::io::Stdout| {
        stdout.write_all(READY).await.map_err(lost)?;
        stdout.flush().await.map_err(lost)
    };
    match (local::connect(socket), udp) {
        (Ok(socket), _) => {
            announce(&mut stdout).await?;
            let (mut from_socket, mut to_socket) = socket.into_split();
            tokio::select! {
                _ = tokio::io::copy(&mut stdin, &mut to_socket) => {}
                _ = tokio::io::copy(&mut from_socket, &mut stdout) => {}
            }
        }
        (Err(_), Some(address)) => {
            let port = connect_udp(address).await.attempting(format_args!("reach {address}"))?;
            announce(&mut stdout).await?;
            relay_udp(tokio::io::join(stdin, stdout), &port).await;
        }
        (Err(cause), None) => {
            let message = format!("could not open {}: {cause}", socket.display());
            return Err(Failure::new(Code::Offline, message).hint(
                "run `muster up` on that host; for another account to come in, add `--listen`",
            ));
        }
    }
    Ok(())
}

async fn connect_udp(address: &str) -> io::Result<UdpSocket> {
    let peer = tokio::net::lookup_host(address).await?.next().ok_or(io::ErrorKind::NotFound)?;
    let socket = UdpSocket::bind(quic::any_port_for(peer)).await?;
    socket.connect(peer).await.map(|()| socket)
}

async fn relay_udp(pipe: impl Pipe, port: &UdpSocket) {
    let (outgoing, to_write) = mpsc::channel(QUEUED_PACKETS);
    let (arrived, mut incoming) = mpsc::channel::<Vec<u8>>(QUEUED_PACKETS);
    let to_port = async {
        while let Some(packet) = incoming.recv().await {
            let _ = port.send(&packet).await;
        }
    };
    let from_port = async {
        let mut packet = vec![0; usize::from(u16::MAX)];
        while let Ok(length) = port.recv(&mut packet).await {
            let _ = outgoing.try_send(packet[..length].to_vec());
        }
    };
    tokio::select! {
        () = carry(pipe, to_write, arrived) => {}
        () = to_port => {}
        () = from_port => {}
    }
}

struct PipeSocket {
    outgoing: mpsc::Sender<Vec<u8>>,
    incoming: Mutex<mpsc::Receiver<Vec<u8>>>,
}

impl fmt::Debug for PipeSocket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("PipeSocket")
    }
}

impl AsyncUdpSocket for PipeSocket {
    fn create_io_poller(self: Arc<Self>) -> Pinned<Box<dyn UdpPoller>> {
        Box::pin(AlwaysWritable)
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        let _ = self.outgoing.try_send(transmit.contents.to_vec());
        Ok(())
    }

    fn poll_recv(
        &self,
        context: &mut task::Context,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        // A closed pipe reads as silence here; `establish` closes the endpoint.
        let Poll::Ready(Some(packet)) = self.incoming.lock().poll_recv(context) else {
            return Poll::Pending;
        };
        let len = packet.len().min(buffers[0].len());
        buffers[0][..len].copy_from_slice(&packet[..len]);
        metas[0] = RecvMeta { addr: PEER, len, stride: len, ..RecvMeta::default() };
        Poll::Ready(Ok(1))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(PEER)
    }
}

#[derive(Debug)]
struct AlwaysWritable;

impl UdpPoller for AlwaysWritable {
    fn poll_writable(self: Pinned<&mut Self>, _: &mut task::Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
