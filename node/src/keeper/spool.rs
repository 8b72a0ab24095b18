//! Reading a program's output while no node does, since an unread terminal blocks its program.

use std::{collections::VecDeque, os::fd::OwnedFd, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{io::Interest, time::Instant};

const MOST_FOR_ONE: usize = 4 << 20;
const MOST_FOR_ALL: usize = 256 << 20;
/// A full spool makes its program wait this long for a node to return, so that a reload loses
/// nothing. After that the oldest output gives way.
const WAIT_FOR_NODE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Spool(Arc<Mutex<VecDeque<u8>>>);

impl Spool {
    pub fn contents(&self) -> Vec<u8> {
        self.0.lock().make_contiguous().to_vec()
    }

    pub fn clear(&self) {
        *self.0.lock() = VecDeque::new();
    }

    /// Runs until the output ends or the task is dropped. `spools` share the overall bound.
    pub async fn fill(self, output: Arc<OwnedFd>, spools: usize) -> std::io::Result<()> {
        let capacity = MOST_FOR_ONE.min(MOST_FOR_ALL / spools.max(1));
        let patience = Instant::now() + WAIT_FOR_NODE;
        let output = crate::readiness::watch(output, Interest::READABLE)?;
        let mut chunk = [0; 4096];
        loop {
            if self.0.lock().len() + chunk.len() > capacity && Instant::now() < patience {
                tokio::time::sleep_until(patience).await;
            }
            let read = |fd: &Arc<OwnedFd>| Ok(rustix::io::read(fd, &mut chunk)?);
            let length = output.async_io(Interest::READABLE, read).await?;
            if length == 0 {
                return Ok(());
            }
            let mut spool = self.0.lock();
            let excess = (spool.len() + length).saturating_sub(capacity).min(spool.len());
            spool.drain(..excess);
            spool.extend(&chunk[..length]);
        }
    }
}
