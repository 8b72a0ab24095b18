//! This coordinator's own binary, as something to send to a machine.

use std::io::{self, Read};

use data_encoding::HEXLOWER;
use muster_shared::{Context, Result};
use ring::digest;
use tokio::{io::AsyncReadExt, sync::OnceCell};

use super::progress::Reporter;
use crate::linux::open_running_image;

const CHUNK_BYTES: usize = 256 << 10;

pub struct Binary {
    pub size: u64,
    pub sha256: String,
}

impl Binary {
    pub async fn running() -> Result<&'static Self> {
        static RUNNING: OnceCell<Binary> = OnceCell::const_new();
        let measure = || async { tokio::task::spawn_blocking(Self::measure).await? };
        RUNNING.get_or_try_init(measure).await.attempting("read the coordinator's binary")
    }

    fn measure() -> io::Result<Self> {
        let (mut file, mut chunk) = (open_running_image()?, vec![0; CHUNK_BYTES]);
        let mut hash = digest::Context::new(&digest::SHA256);
        while let length @ 1.. = file.read(&mut chunk)? {
            hash.update(&chunk[..length]);
        }
        Ok(Self { size: file.metadata()?.len(), sha256: HEXLOWER.encode(hash.finish().as_ref()) })
    }

    pub fn chunks<'a>(&self, reporter: &'a Reporter) -> Result<Chunks<'a>> {
        let file = open_running_image().attempting("read the coordinator's binary")?.into();
        Ok(Chunks { file, sent: 0, total: self.size, reporter })
    }
}

pub struct Chunks<'a> {
    file: tokio::fs::File,
    sent: u64,
    total: u64,
    reporter: &'a Reporter,
}

impl Chunks<'_> {
    /// Reports the chunks before this one as sent.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.reporter.copying(self.sent, self.total);
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        self.file.read_buf(&mut chunk).await.attempting("read the coordinator's binary")?;
        self.sent += chunk.len() as u64;
        Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
    }
}
