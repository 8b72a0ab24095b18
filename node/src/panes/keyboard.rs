//! Writing to a pane's terminal, in order, without ever waiting for its program.

use std::{
    collections::VecDeque,
    os::fd::OwnedFd,
    sync::{Arc, Weak},
};

use muster_shared::{Code, Failure, Result};
use parking_lot::Mutex;
use rustix::io::Errno;
use tokio::io::Interest;

/// Input that would take the backlog past this is refused whole.
const BACKLOG: usize = 16 << 20;
/// A program that asks questions and never reads the answers stops getting them here.
const BACKLOG_FOR_REPLIES: usize = 64 << 10;

pub struct Keyboard {
    terminal: Arc<OwnedFd>,
    /// What the program has not made room for. While there is any, a task is draining it.
    backlog: Mutex<VecDeque<u8>>,
    /// Ends that task when the pane goes.
    alive: tokio::sync::watch::Sender<()>,
}

impl Keyboard {
    pub fn new(terminal: OwnedFd) -> Arc<Self> {
        Arc::new(Self {
            terminal: Arc::new(terminal),
            backlog: Mutex::default(),
            alive: Default::default(),
        })
    }

    pub fn terminal(&self) -> Arc<OwnedFd> {
        self.terminal.clone()
    }

    pub fn type_bytes(self: &Arc<Self>, bytes: &[u8]) -> Result<()> {
        if self.write(bytes, BACKLOG) {
            return Ok(());
        }
        Err(Failure::new(Code::TooLarge, "the pane's program is not reading what it was sent")
            .hint("nothing was typed; wait for it, or close the pane"))
    }

    pub fn take_backlog(&self) -> Vec<u8> {
        std::mem::take(&mut *self.backlog.lock()).into()
    }

    /// The terminal's answers to the program's queries.
    pub fn reply(self: &Arc<Self>, bytes: &[u8]) {
        self.write(bytes, BACKLOG_FOR_REPLIES);
    }

    fn write(self: &Arc<Self>, mut bytes: &[u8], limit: usize) -> bool {
        let mut backlog = self.backlog.lock();
        if backlog.len() + bytes.len() > limit {
            return false;
        }
        if backlog.is_empty() && !bytes.is_empty() {
            match rustix::io::write(&self.terminal, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(Errno::AGAIN | Errno::INTR) => {}
                // Nothing has the terminal open any more.
                Err(_) => bytes = &[],
            }
            if !bytes.is_empty() {
                self.spawn_drain();
            }
        }
        backlog.extend(bytes);
        true
    }

    fn spawn_drain(self: &Arc<Self>) {
        let (keyboard, mut alive) = (Arc::downgrade(self), self.alive.subscribe());
        // A descriptor of its own, since the reader has registered the original.
        let terminal = self.terminal.try_clone();
        tokio::spawn(async move {
            let drained = tokio::select! {
                drained = async { drain(&keyboard, terminal?).await } => drained,
                _ = alive.changed() => Ok(()),
            };
            if let (Err(_), Some(keyboard)) = (drained, keyboard.upgrade()) {
                *keyboard.backlog.lock() = VecDeque::new();
            }
        });
    }
}

async fn drain(keyboard: &Weak<Keyboard>, terminal: OwnedFd) -> std::io::Result<()> {
    let terminal = crate::readiness::watch(terminal, Interest::WRITABLE)?;
    loop {
        let mut ready = terminal.writable().await?;
        if ready.ready().is_write_closed() {
            return Err(std::io::ErrorKind::BrokenPipe.into());
        }
        let Some(keyboard) = keyboard.upgrade() else { return Ok(()) };
        let mut backlog = keyboard.backlog.lock();
        if let Ok(written) = ready.try_io(|fd| Ok(rustix::io::write(fd, backlog.as_slices().0)?)) {
            backlog.drain(..written?);
            if backlog.is_empty() {
                *backlog = VecDeque::new();
                return Ok(());
            }
        }
    }
}
