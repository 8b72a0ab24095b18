//! When a viewer gets its next frame. The first change after quiet, and the answer to a key, go at
//! once; only sustained output is paced, and never past the viewer's window.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use muster_shared::methods::Acknowledged;

const SHORTEST_GAP: Duration = Duration::from_millis(8);
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// A program often answers a key in several writes. This much of the window is kept for them.
const FRAMES_PER_KEY: u8 = 3;
/// A frame with this many changes is most of a screen, and several packets.
const FLOOD_CHANGES: usize = 16;
/// In a flood, the gap after a key is this fraction of the round trip.
const FLOOD_KEY_FRACTION: u32 = 24;

#[derive(Default)]
pub struct Pacer {
    /// When each unacknowledged frame left.
    in_flight: VecDeque<Instant>,
    last_sent: Option<Instant>,
    /// The last frame replaced most of the screen, and waited its turn to do so.
    is_flooding: bool,
    round_trip: Option<Duration>,
    /// When the last key came, and how many more frames may go early for it.
    key: Option<(Instant, u8)>,
}

impl Pacer {
    pub fn key_arrived(&mut self, now: Instant) {
        self.is_flooding &= self.last_sent.is_some_and(|last| now - last < self.gap() * 2);
        self.key = Some((now, FRAMES_PER_KEY));
    }

    pub fn sent(&mut self, changes: usize, now: Instant) {
        let follows_another = self.last_sent.is_some_and(|last| now - last < self.gap() * 2);
        self.is_flooding = follows_another && changes >= FLOOD_CHANGES;
        self.in_flight.push_back(now);
        self.last_sent = Some(now);
        self.key = self.key.filter(|(_, left)| *left > 1).map(|(came, left)| (came, left - 1));
    }

    pub fn acknowledged(&mut self, frames: u8, now: Instant) {
        let frames = self.in_flight.len().min(usize::from(frames));
        if let Some(sent) = self.in_flight.drain(..frames).next_back() {
            let sample = now - sent;
            self.round_trip =
                Some(self.round_trip.map_or(sample, |smooth| (smooth * 7 + sample) / 8));
        }
    }

    /// The earliest that a frame may leave, or `None` until the viewer acknowledges some.
    pub fn next_send(&self, now: Instant) -> Option<Instant> {
        let kept_back = if self.key.is_some() { 0 } else { FRAMES_PER_KEY };
        if self.in_flight.len() >= usize::from(Acknowledged::WINDOW - kept_back) {
            return None;
        }
        let due = match (self.key, self.last_sent) {
            // A screen of the flood that the key is about to end would only stand in the way of
            // its answer, and each extra packet is another chance of a loss.
            (Some((came, _)), Some(last)) if self.is_flooding => {
                came.max(last) + self.round_trip.unwrap_or_default() / FLOOD_KEY_FRACTION
            }
            (None, Some(last)) => last + self.gap(),
            _ => now,
        };
        Some(due.max(now))
    }

    fn gap(&self) -> Duration {
        (self.round_trip.unwrap_or_default() / 2).clamp(SHORTEST_GAP, LONGEST_GAP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn only_sustained_output_waits() {
        let (mut pacer, start) = (Pacer::default(), Instant::now());
        assert_eq!(pacer.next_send(start), Some(start));
        pacer.sent(1, start);
        assert_eq!(pacer.next_send(start + MS), Some(start + SHORTEST_GAP));
        pacer.key_arrived(start + MS);
        assert_eq!(pacer.next_send(start + MS), Some(start + MS));
    }

    #[test]
    fn a_silent_viewer_gets_no_more_but_room_is_kept_for_a_key() {
        let (mut pacer, now) = (Pacer::default(), Instant::now());
        let fill = |pacer: &mut Pacer| {
            std::iter::from_fn(|| pacer.next_send(now).map(|_| pacer.sent(1, now))).count() as u8
        };
        assert_eq!(fill(&mut pacer), Acknowledged::WINDOW - FRAMES_PER_KEY);
        pacer.key_arrived(now);
        assert_eq!(fill(&mut pacer), FRAMES_PER_KEY);
        pacer.key_arrived(now);
        assert_eq!(fill(&mut pacer), 0);
    }

    #[test]
    fn a_distant_viewer_gets_fewer_frames_and_a_key_in_a_flood_waits_a_moment() {
        let (mut pacer, start) = (Pacer::default(), Instant::now());
        pacer.sent(50, start);
        pacer.acknowledged(u8::MAX, start + MS * 120);
        pacer.sent(50, start + MS * 120);
        assert_eq!(pacer.next_send(start + MS * 120), Some(start + MS * 180));
        pacer.sent(50, start + MS * 180);
        pacer.key_arrived(start + MS * 190);
        assert_eq!(pacer.next_send(start + MS * 190), Some(start + MS * 195));
        pacer.key_arrived(start + MS * 900);
        assert_eq!(pacer.next_send(start + MS * 900), Some(start + MS * 900));
    }
}
