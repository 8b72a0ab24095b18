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

use super::LivePane;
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
        // An older stream of the same typist may still be delivering.
        if !typists.take(typist, pane.id(), number) {
            continue;
        }
        let now = Instant::now();
        match event {
            TypedEvent::Room(size) => {
                room = Some(size);
                if pane.desk.is_free_for(typist) {
                    panes.resize(&pane, size);
                }
            }
            // Looking is not typing, and takes nobody's seat.
            TypedEvent::Input(focus @ Input::Focus(_)) => drop(pane.send(&focus)),
            TypedEvent::Input(_) if lateness.is_stale(clock, now) => {
                notices.send(&InputNotice::Stale).await?
            }
            TypedEvent::Input(input) => {
                room.into_iter().for_each(|size| panes.resize(&pane, size));
                let sent = pane.send(&input);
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

/// Tells an input's age without a shared clock, by comparing its delay with the shortest seen.
struct Lateness {
    opened: Instant,
    /// Our clock less the typist's, for an input that came without delay, and when that was seen.
    shortest: (i64, i64),
    /// The first of a run of stale inputs: its delay, and when it came.
    first_stale: Option<(i64, i64)>,
}

impl Lateness {
    /// Clocks may run apart by this fraction.
    const DRIFT: i64 = 2_000;
    const SAME_DELAY_MS: i64 = 250;
    const APART_MS: i64 = 1_000;

    fn new(clock: u64, opened: Instant) -> Self {
        Self { opened, shortest: (0i64.saturating_sub_unsigned(clock), 0), first_stale: None }
    }

    fn is_stale(&mut self, clock: u64, now: Instant) -> bool {
        let now = (now - self.opened).as_millis() as i64;
        let delay = now.saturating_sub_unsigned(clock);
        let (shortest, seen) = self.shortest;
        let shortest = shortest + (now - seen) / Self::DRIFT;
        // Held keys arrive together. The same delay a while later means the typist's clock stopped,
        // as it does while a laptop sleeps.
        let clock_stopped = self.first_stale.is_some_and(|(earlier, came)| {
            now - came >= Self::APART_MS && delay.abs_diff(earlier) <= Self::SAME_DELAY_MS as u64
        });
        if delay <= shortest || clock_stopped {
            self.shortest = (delay, now);
        } else if delay.abs_diff(shortest) > Typed::STALE_MS {
            self.first_stale
                .take_if(|(earlier, _)| delay.abs_diff(*earlier) > Self::SAME_DELAY_MS as u64);
            self.first_stale.get_or_insert((delay, now));
            return true;
        }
        self.first_stale = None;
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each input is when it was typed by the typist's clock, when it arrived, and its verdict.
    fn check(inputs: &[(u64, u64, bool)]) {
        let opened = Instant::now();
        let mut lateness = Lateness::new(70_000, opened);
        for &(typed, arrived, stale) in inputs {
            let now = opened + Duration::from_millis(arrived);
            assert_eq!(lateness.is_stale(70_000 + typed, now), stale, "typed at {typed}");
        }
    }

    #[test]
    fn keys_held_through_a_cut_are_dropped_and_later_ones_are_not() {
        check(&[
            (100, 150, false),
            (1000, 11_000, true),
            (1100, 11_000, true),
            (9000, 11_001, false),
        ]);
    }

    #[test]
    fn a_clock_that_drifted_or_stopped_does_not_silence_the_keyboard() {
        check(&[(86_400_000, 86_410_000, false)]);
        check(&[
            (1000, 9000, true),
            (1200, 9210, true),
            (2100, 10_100, false),
            (2200, 10_200, false),
        ]);
    }
}
