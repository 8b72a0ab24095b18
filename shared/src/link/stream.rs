//! Messages on a stream: a varint length, then postcard.

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::{UnixStream, unix::OwnedWriteHalf},
};

use super::lost;
use crate::{Code, Context, Failure, Result};

pub const LARGEST_FRAME: usize = 16 << 20;
const LONGEST_LENGTH: usize = 5;
const READ_SIZE: usize = 4096;
/// A buffer that one large frame grew past this is given back.
const KEPT_CAPACITY: usize = 128 << 10;

/// Which streams go first when a link is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Bulk,
    State,
    Frames,
    Input,
}

pub struct Stream {
    pub sender: Sender,
    pub receiver: Receiver,
}

impl Stream {
    pub(super) fn local(socket: UnixStream) -> Self {
        let (read, write) = socket.into_split();
        Self { sender: Sender::new(Outlet::Local(write)), receiver: Receiver::new(read) }
    }

    pub(super) fn quic((write, read): (quinn::SendStream, quinn::RecvStream)) -> Self {
        Self { sender: Sender::new(Outlet::Quic(write)), receiver: Receiver::new(read) }
    }
}

enum Outlet {
    Local(OwnedWriteHalf),
    Quic(quinn::SendStream),
}

/// Dropping it ends the stream for the peer. A full stream makes the sender wait.
pub struct Sender {
    outlet: Outlet,
    buffer: Vec<u8>,
}

impl Sender {
    fn new(outlet: Outlet) -> Self {
        Self { outlet, buffer: Vec::new() }
    }

    /// Local streams are separate sockets, and never wait for each other.
    pub fn set_priority(&self, priority: Priority) {
        if let Outlet::Quic(stream) = &self.outlet {
            let _ = stream.set_priority(priority as i32);
        }
    }

    /// Not cancel-safe: a cancelled send leaves half a frame on the stream.
    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> Result<()> {
        self.send_with_tail(message, &[]).await
    }

    /// Sends bytes that are already encoded.
    pub async fn send_frame(&mut self, frame: &[u8]) -> Result<()> {
        self.send_with_tail(&(), frame).await
    }

    /// One frame made of `head` and then the encoded `tail`.
    pub(crate) async fn send_with_tail(
        &mut self,
        head: &(impl Serialize + Sync),
        tail: &[u8],
    ) -> Result<()> {
        // Room is left in front for the length, so that a frame is one write.
        self.buffer.clear();
        self.buffer.resize(LONGEST_LENGTH, 0);
        postcard::to_io(head, &mut self.buffer).attempting("encode a message")?;
        self.buffer.extend_from_slice(tail);
        let length = self.buffer.len() - LONGEST_LENGTH;
        if length > LARGEST_FRAME {
            return Err(too_large(length, LARGEST_FRAME));
        }
        let mut room = [0; LONGEST_LENGTH];
        let prefix =
            postcard::to_slice(&(length as u32), &mut room).attempting("encode a length")?;
        let frame = &mut self.buffer[LONGEST_LENGTH - prefix.len()..];
        frame[..prefix.len()].copy_from_slice(prefix);
        let written = match &mut self.outlet {
            Outlet::Local(socket) => socket.write_all(frame).await.map_err(lost),
            Outlet::Quic(stream) => stream.write_all(frame).await.map_err(lost),
        };
        if self.buffer.capacity() > KEPT_CAPACITY {
            self.buffer = Vec::new();
        }
        written
    }
}

pub struct Receiver {
    source: Box<dyn AsyncRead + Send + Sync + Unpin>,
    buffer: Vec<u8>,
    consumed: usize,
    limit: usize,
}

impl Receiver {
    fn new(source: impl AsyncRead + Send + Sync + Unpin + 'static) -> Self {
        Self { source: Box::new(source), buffer: Vec::new(), consumed: 0, limit: LARGEST_FRAME }
    }

    pub(crate) fn set_limit(&mut self, bytes: usize) {
        self.limit = bytes;
    }

    /// The next message, or `None` at the stream's end. Cancel-safe.
    pub async fn receive<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.receive_frame().await?.map(decode).transpose()
    }

    /// The next frame, undecoded. Cancel-safe.
    pub async fn receive_frame(&mut self) -> Result<Option<&[u8]>> {
        loop {
            let waiting = &self.buffer[self.consumed..];
            match postcard::take_from_bytes::<u32>(waiting) {
                Ok((length, _)) if length as usize > self.limit => {
                    return Err(too_large(length as usize, self.limit));
                }
                Ok((length, rest)) if rest.len() >= length as usize => {
                    let start = self.buffer.len() - rest.len();
                    self.consumed = start + length as usize;
                    return Ok(Some(&self.buffer[start..self.consumed]));
                }
                Ok(_) | Err(postcard::Error::DeserializeUnexpectedEnd) => {}
                Err(error) => return Err(malformed(error)),
            }
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            if self.buffer.is_empty() && self.buffer.capacity() > KEPT_CAPACITY {
                self.buffer = Vec::new();
            }
            // Memory follows the bytes that arrive, not the length that a peer claims.
            self.buffer.reserve(READ_SIZE);
            match self.source.read_buf(&mut self.buffer).await.map_err(lost)? {
                0 if self.buffer.is_empty() => return Ok(None),
                0 => return Err(lost("the stream ended inside a message")),
                _ => {}
            }
        }
    }

    /// Returns when the peer ends the stream, discarding what it sends. Cancel-safe.
    pub async fn ended(&mut self) {
        while let Ok(Some(_)) = self.receive_frame().await {}
    }
}

/// Refuses trailing bytes, which postcard would ignore.
pub fn decode<'a, T: Deserialize<'a>>(frame: &'a [u8]) -> Result<T> {
    match decode_prefix(frame)? {
        (message, []) => Ok(message),
        _ => Err(malformed("bytes follow its end")),
    }
}

pub fn decode_prefix<'a, T: Deserialize<'a>>(frame: &'a [u8]) -> Result<(T, &'a [u8])> {
    postcard::take_from_bytes(frame).map_err(malformed)
}

fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Malformed, format!("a message was malformed: {cause}"))
        .hint("check that both ends run Muster")
}

fn too_large(length: usize, limit: usize) -> Failure {
    Failure::new(Code::TooLarge, format!("a message of {length} bytes is over the limit, {limit}"))
        .hint("send or ask for less at a time")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn messages_survive_any_chunking() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let size = |random: &mut fastrand::Rng| random.choice([0, 126, 127, 128, 20_000]);
            let messages: Vec<String> =
                (0..30).map(|_| "x".repeat(size(&mut random).unwrap())).collect();
            let (near, mut far) = UnixStream::pair().unwrap();
            let (mut into_pipe, out_of_pipe) = tokio::io::duplex(random.usize(1..500));
            let sent = messages.clone();
            tokio::spawn(async move {
                let mut sender = Stream::local(near).sender;
                for message in sent {
                    sender.send(&message).await.unwrap();
                }
            });
            tokio::spawn(async move { tokio::io::copy(&mut far, &mut into_pipe).await });
            let mut receiver = Receiver::new(out_of_pipe);
            for message in messages {
                assert_eq!(receiver.receive().await, Ok(Some(message)), "seed {seed}");
            }
            assert_eq!(receiver.receive::<String>().await, Ok(None));
        }
    }

    #[tokio::test]
    async fn bad_frames_name_their_fault() {
        let cases: [(&'static [u8], Code); 5] = [
            (&[0xff, 0xff, 0xff, 0x7f], Code::TooLarge),
            (&[0xff; 9], Code::Malformed),
            (&[2, 1, 0xff], Code::Malformed),
            (&[3, 1, b'a', b'b'], Code::Malformed),
            (&[5, 1], Code::LinkLost),
        ];
        for (bytes, code) in cases {
            assert_eq!(Receiver::new(bytes).receive::<String>().await.unwrap_err().code, code);
        }
    }
}
