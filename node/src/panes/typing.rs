//! A person's typing: each input once, in order, and never long after it was typed.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use muster_shared::{
    Code, Result,
    methods::{InputNotice, PaneInput, Typed, TypedEvent},
    rpc::Pending,
    screen::Input,
};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{LivePane, lateness::Lateness};
use crate::Call;

/// How long a program gets to echo a key before a viewer's guess about it is judged.
const ECHO_TIME: Duration = Duration::from_millis(50);
/// Past this the oldest is taken as echoed.
const UNSETTLED_INPUTS: usize = 256;

/// Who typed last in a pane. That person sets its size and gets its clipboard writes.
#[derive(Default)]
pub struct Desk {
    seat: Mutex<Option<Seat>>,
    keys: watch::Sender<()>,
}

struct Seat {
    typist: u64,
    settled: u64,
    unsettled: VecDeque<(u64, Instant)>,
    clipboard: Option<String>,
}

#[derive(Default)]
pub struct Echo {
    /// The typist's newest input that the program has had time to echo.
    pub settled: u64,
    /// When that next moves on.
    pub next: Option<Instant>,
}

impl Desk {
    /// Ticks for each input.
    pub fn keys(&self) -> watch::Receiver<()> {
        self.keys.subscribe()
    }

    fn is_free_for(&self, typist: u64) -> bool {
        self.seat.lock().as_ref().is_none_or(|seat| seat.typist == typist)
    }

    fn typed(&self, typist: u64, number: u64, now: Instant) {
        let mut seat = self.seat.lock();
        seat.take_if(|seat| seat.typist != typist);
        let seat = seat.get_or_insert(Seat {
            typist,
            settled: 0,
            unsettled: VecDeque::new(),
            clipboard: None,
        });
        if seat.unsettled.len() == UNSETTLED_INPUTS {
            seat.unsettled.pop_front();
        }
        seat.unsettled.push_back((number, now + ECHO_TIME));
        self.keys.send_replace(());
    }

    fn with_seat<T>(&self, typist: u64, act: impl FnOnce(&mut Seat) -> T) -> Option<T> {
        self.seat.lock().as_mut().filter(|seat| seat.typist == typist).map(act)
    }

    pub fn echo(&self, typist: u64, now: Instant) -> Echo {
        let settle = |seat: &mut Seat| {
            while let Some((number, _)) = seat.unsettled.pop_front_if(|(_, due)| *due <= now) {
                seat.settled = number;
            }
            Echo { settled: seat.settled, next: seat.unsettled.front().map(|(_, due)| *due) }
        };
        self.with_seat(typist, settle).unwrap_or_default()
    }

    /// With nobody typing, it goes to nobody.
    pub fn offer_clipboard(&self, text: String) {
        if let Some(seat) = &mut *self.seat.lock() {
            seat.clipboard = Some(text);
        }
    }

    pub fn take_clipboard(&self, typist: u64) -> Option<String> {
        self.with_seat(typist, |seat| seat.clipboard.take())?
    }
}

/// Gives up the seat when the stream ends, however it ends.
struct Seated(Arc<LivePane>, u64);

impl Drop for Seated {
    fn drop(&mut self) {
        self.0.desk.seat.lock().take_if(|seat| seat.typist == self.1);
    }
}

pub async fn serve(call: Call, request: PaneInput, pending: Pending<PaneInput>) -> Result<()> {
    let (pane, panes, typist) = (call.pane()?, &call.node.panes, request.typist);
    let typists = &panes.0.typists;
    let (mut notices, mut inputs) = pending.accept(typists.last_taken(typist, pane.id())).await?;
    let _seated = Seated(pane.clone(), typist);
    let mut lateness = Lateness::new(request.clock, Instant::now());
    let mut room = None;
    while let Some(Typed { number, clock, event }) = inputs.next().await? {
        let now = Instant::now();
        pane.floor_is_free().await;
        // An older stream of the same typist may still be delivering.
        if !typists.take(typist, pane.id(), number) {
            continue;
        }
        match event {
            TypedEvent::Room(size) => {
                room = Some(size);
                if pane.desk.is_free_for(typist) {
                    panes.resize(&pane, size);
                }
            }
            // Looking is not typing, and takes nobody's seat.
            TypedEvent::Input(focus @ Input::Focus(_)) => drop(pane.send(&focus)),
            TypedEvent::Input(input) if lateness.is_stale(&input, clock, now) => {
                notices.send(&InputNotice::Stale).await?
            }
            TypedEvent::Input(input) => {
                room.into_iter().for_each(|size| panes.resize(&pane, size));
                let sent = pane.send_typed(&input);
                if !matches!(input, Input::Mouse(_)) {
                    call.node.agents.seen(pane.id());
                }
                pane.desk.typed(typist, number, now);
                if sent.is_err_and(|failure| failure.code == Code::TooLarge) {
                    notices.send(&InputNotice::Full).await?;
                }
            }
        }
    }
    Ok(())
}
