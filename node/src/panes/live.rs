//! One pane in memory: its screen, its terminal, and who is looking or typing.

use std::{
    collections::VecDeque,
    os::fd::OwnedFd,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use muster_shared::{
    Code, Failure, Home, PaneId, Result,
    screen::{Input, Size},
};
use parking_lot::Mutex;
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use tokio::sync::watch;

use super::{floor::Floor, keyboard::Keyboard, saver::Checkpoint, tail::Tail, typing::Desk};
use crate::screen::{Note, Screen};

/// Past this the oldest unread status report gives way.
const UNREAD_STATUSES: usize = 64;

/// Only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Life {
    Running,
    /// The node is stopping; the program is not.
    Frozen,
    Exited(Option<i32>),
    /// Still read, so that its programs can print as they leave.
    Closing,
    Closed,
}

pub(crate) struct LivePane {
    id: PaneId,
    pid: u32,
    screen: Mutex<Screen>,
    /// `None` once the program has gone.
    keyboard: Mutex<Option<Arc<Keyboard>>>,
    statuses: Mutex<VecDeque<String>>,
    bytes_fed: AtomicUsize,
    changes: watch::Sender<()>,
    /// True while a task is reading the terminal or finishing with it.
    pub(super) tending: watch::Sender<bool>,
    pub(super) life: watch::Sender<Life>,
    pub(super) viewers: watch::Sender<usize>,
    pub(super) desk: Desk,
    pub(super) floor: Floor,
    pub(super) checkpoint: Checkpoint,
    /// Locked after the screen, never before it.
    pub(super) tail: Mutex<Tail>,
    pub(super) alerts: Mutex<Option<tokio::task::AbortHandle>>,
}

impl LivePane {
    pub(super) fn new(
        id: PaneId,
        pid: u32,
        screen: Screen,
        terminal: Option<OwnedFd>,
        home: &Home,
    ) -> Self {
        let running = terminal.is_some();
        let pane = Self {
            checkpoint: Checkpoint::new(home, &id),
            tail: Mutex::default(),
            id,
            pid,
            screen: Mutex::new(screen),
            keyboard: Mutex::new(terminal.map(Keyboard::new)),
            statuses: Mutex::default(),
            bytes_fed: AtomicUsize::new(0),
            changes: watch::Sender::new(()),
            tending: watch::Sender::new(running),
            life: watch::Sender::new(if running { Life::Running } else { Life::Exited(None) }),
            viewers: watch::Sender::new(0),
            desk: Desk::default(),
            floor: Floor::default(),
            alerts: Mutex::default(),
        };
        // A restored screen repeats the program's latest status reports.
        pane.advance(|_| {});
        pane
    }

    pub fn id(&self) -> &PaneId {
        &self.id
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid
    }

    pub fn with_screen<T>(&self, look: impl FnOnce(&mut Screen) -> T) -> T {
        look(&mut self.screen.lock())
    }

    /// Ticks after output has been parsed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// The OSC 7501 payloads since the last call.
    pub fn take_statuses(&self) -> Vec<String> {
        std::mem::take(&mut *self.statuses.lock()).into()
    }

    /// The process group that would read what is typed now.
    pub fn foreground(&self) -> Option<rustix::process::Pid> {
        rustix::termios::tcgetpgrp(self.terminal()?).ok()
    }

    /// Checkpoints the screen now, not after the usual delay.
    pub async fn save(self: &Arc<Self>) {
        super::saver::save(self).await;
    }

    /// Whether someone has it on screen.
    pub fn is_watched(&self) -> bool {
        *self.viewers.borrow() > 0
    }

    /// Types as a person would, by the pane's present modes.
    pub fn send(&self, input: &Input) -> Result<()> {
        let mut bytes = Vec::new();
        self.screen.lock().encode(input, &mut bytes);
        let exited = || {
            Failure::new(Code::Conflict, format!("the program in pane {} has exited", self.id))
                .hint("read it with `muster pane read`, or close it")
        };
        self.keyboard().ok_or_else(exited)?.type_bytes(&bytes)
    }

    /// Returns when synchronized output must be shown even if the program has not ended it.
    pub(super) fn feed(&self, output: &[u8]) -> Option<Instant> {
        self.bytes_fed.fetch_add(output.len(), Relaxed);
        self.advance(|screen| {
            self.tail.lock().append(output);
            screen.feed(output, Instant::now());
        })
    }

    /// From now on its output survives a killed node whole, at the cost of a write for each read.
    pub fn keep_every_byte(self: &Arc<Self>) {
        self.tail.lock().want();
        let pane = self.clone();
        tokio::spawn(async move { pane.save().await });
    }

    /// How much it has printed since the last call.
    pub(super) fn take_bytes_fed(&self) -> usize {
        self.bytes_fed.swap(0, Relaxed)
    }

    /// Changes the screen, then acts on whatever the program asked for along the way.
    pub(super) fn advance(&self, change: impl FnOnce(&mut Screen)) -> Option<Instant> {
        let (replies, notes, deadline) = self.with_screen(|screen| {
            change(screen);
            (screen.take_replies(), screen.take_notes(), screen.sync_deadline())
        });
        if !replies.is_empty()
            && let Some(keyboard) = &*self.keyboard.lock()
        {
            keyboard.reply(&replies);
        }
        for note in notes {
            match note {
                Note::Status(status) => {
                    let mut statuses = self.statuses.lock();
                    if statuses.len() == UNREAD_STATUSES {
                        statuses.pop_front();
                    }
                    statuses.push_back(status);
                }
                Note::Clipboard(text) => self.desk.offer_clipboard(text),
                // Frames carry these.
                Note::Title(_) | Note::Bell => {}
            }
        }
        self.changes.send_replace(());
        deadline
    }

    /// False if it already had that size.
    pub(super) fn resize(&self, size: Size) -> bool {
        if self.with_screen(|screen| screen.size()) == size {
            return false;
        }
        self.advance(|screen| screen.resize(size));
        let winsize = Winsize { ws_col: size.cols, ws_row: size.rows, ws_xpixel: 0, ws_ypixel: 0 };
        if let Some(Err(error)) = self.terminal().map(|terminal| tcsetwinsize(terminal, winsize)) {
            tracing::warn!("could not resize pane {}: {error}", self.id);
        }
        true
    }

    /// Whether the program is reading a line without echo, as a password prompt does.
    pub(super) fn reads_secret(&self) -> bool {
        let modes = self.terminal().and_then(|terminal| tcgetattr(terminal).ok());
        modes.is_some_and(|modes| {
            modes.local_modes & (LocalModes::ICANON | LocalModes::ECHO) == LocalModes::ICANON
        })
    }

    pub(super) fn keyboard(&self) -> Option<Arc<Keyboard>> {
        self.keyboard.lock().clone()
    }

    pub(super) fn terminal(&self) -> Option<Arc<OwnedFd>> {
        self.keyboard.lock().as_ref().map(|keyboard| keyboard.terminal())
    }

    pub(super) fn hang_up(&self) {
        *self.keyboard.lock() = None;
    }

    pub(super) fn is_running(&self) -> bool {
        self.keyboard.lock().is_some() && !matches!(*self.life.borrow(), Life::Exited(_))
    }

    pub(super) fn move_on(&self, to: Life) {
        self.life.send_if_modified(|life| {
            let advances = to > *life;
            *life = to.max(*life);
            advances
        });
    }

    /// Returns once the terminal is no longer read and all that follows from that is done.
    pub(super) async fn tended(&self) {
        let _ = self.tending.subscribe().wait_for(|tending| !tending).await;
    }

    pub async fn closed(&self) {
        let _ = self.life.subscribe().wait_for(|life| *life == Life::Closed).await;
    }
}
