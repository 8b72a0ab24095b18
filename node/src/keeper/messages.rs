//! What the node and the keeper say. Frozen: a keeper outlives many versions of the node, so these
//! messages are general and never change. Each is a little-endian `u32` length and then postcard,
//! with any descriptors attached to its first byte.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
};

use muster_shared::link::local::{receive_with_descriptors, send_with_descriptors};
use postcard_schema::Schema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::net::UnixStream;

const LARGEST_MESSAGE: usize = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
pub struct Bytes(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl Bytes {
    fn of(text: impl AsRef<OsStr>) -> Self {
        Self(text.as_ref().as_bytes().to_vec())
    }

    pub fn to_os(&self) -> OsString {
        OsString::from_vec(self.0.clone())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
pub struct Program {
    pub arguments: Vec<Bytes>,
    pub cwd: Bytes,
    /// The whole environment.
    pub environment: Vec<(Bytes, Bytes)>,
}

impl Program {
    pub fn new(
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        cwd: impl AsRef<OsStr>,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Self {
        Self {
            arguments: arguments.into_iter().map(Bytes::of).collect(),
            cwd: Bytes::of(cwd),
            environment: environment
                .into_iter()
                .map(|(k, v)| (Bytes::of(k), Bytes::of(v)))
                .collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, Schema)]
pub enum Wiring {
    /// One descriptor: the terminal's master.
    Terminal { cols: u16, rows: u16 },
    /// Three descriptors: stdout, stderr, stdin.
    Pipes,
}

/// Each is answered in order, by one [`Notice`] other than `Exited`.
#[derive(Debug, Serialize, Deserialize, Schema)]
pub enum Request {
    Spawn {
        id: String,
        program: Program,
        wiring: Wiring,
        metadata: Bytes,
    },
    /// Keeps the attached descriptors. The first `outputs` of them are spooled while no node runs.
    Hold {
        id: String,
        pid: u32,
        outputs: u8,
        metadata: Bytes,
    },
    Annotate {
        id: String,
        metadata: Bytes,
    },
    Release {
        id: String,
    },
    /// What to run if this node dies, or nothing.
    Supervise(Option<Program>),
}

#[derive(Debug, Serialize, Deserialize, Schema)]
pub enum Notice {
    /// With its descriptors attached. A new node gets one for each entry, and then `Done`.
    Entry(Entry),
    Done,
    Refused(String),
    Exited {
        id: String,
        code: i32,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
pub struct Entry {
    pub id: String,
    pub pid: u32,
    /// Whether this keeper spawned it, and so will learn its exit code.
    pub is_child: bool,
    /// 128 plus the signal for a killed program.
    pub exit_code: Option<i32>,
    pub metadata: Bytes,
    /// What each output printed while no node ran.
    pub spooled: Vec<Bytes>,
}

/// Not cancel-safe.
pub async fn send(
    socket: &UnixStream,
    message: &(impl Serialize + Sync),
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    let mut sent = send_with_descriptors(socket, &bytes, descriptors).await?;
    while sent < bytes.len() {
        sent += send_with_descriptors(socket, &bytes[sent..], &[]).await?;
    }
    Ok(())
}

/// Reads no byte of the next message, so that descriptors stay with their own. Not cancel-safe.
pub async fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut descriptors = Vec::new();
    let mut length = [0; 4];
    fill(socket, &mut length, &mut descriptors).await?;
    let length = u32::from_le_bytes(length) as usize;
    if length > LARGEST_MESSAGE {
        return Err(io::Error::other(format!("a message of {length} bytes is too large")));
    }
    let mut bytes = vec![0; length];
    fill(socket, &mut bytes, &mut descriptors).await?;
    Ok((postcard::from_bytes(&bytes).map_err(io::Error::other)?, descriptors))
}

async fn fill(socket: &UnixStream, mut rest: &mut [u8], into: &mut Vec<OwnedFd>) -> io::Result<()> {
    while !rest.is_empty() {
        match receive_with_descriptors(socket, rest, into).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => rest = &mut rest[read..],
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If this fails, a new node cannot talk to a running keeper. Undo the change.
    #[test]
    fn frozen_keeper_messages_keep_their_shape() {
        let key = postcard_schema::key::Key::for_path::<(Request, Notice)>("");
        assert_eq!(u64::from_be_bytes(key.to_bytes()), 7445646262202689754);
    }
}
