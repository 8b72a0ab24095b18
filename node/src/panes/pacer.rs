//! When a viewer gets its next frame. The first change after quiet, and the answer to a key, go at
//! once; only sustained output is paced, and never past the viewer's window.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use muster_shared::methods::Acknowledged;

const SHORTEST_GAP: Duration = Duration::from_millis(8);
const LONGEST_GAP: Duration = Duration::from_millis(100);
/// A program often answers a key in two writes.
const FRAMES_PER_KEY: u8 = 2;

#[derive(Default)]
pub struct Pacer {
    /// When each unacknowledged frame left.
    in_flight: VecDeque<Instant>,
    last_sent: Option<Instant>,
    round_trip: Option<Duration>,
    unpaced: u8,
}

impl Pacer {
    pub fn key_arrived(&mut self) {
        self.unpaced = FRAMES_PER_KEY;
    }

    pub fn sent(&mut self, now: Instant) {
        self.in_flight.push_back(now);
        self.last_sent = Some(now);
        self.unpaced = self.unpaced.saturating_sub(1);
    }

    pub fn acknowledged(&mut self, frames: u8, now: Instant) {
        let frames = self.in_flight.len().min(frames.into());
        if let Some(sent) = self.in_flight.drain(..frames).next_back() {
            let sample = now - sent;
            self.round_trip =
                Some(self.round_trip.map_or(sample, |smooth| (smooth * 7 + sample) / 8));
        }
    }

    /// The earliest that a frame may leave, or `None` until the viewer acknowledges some.
    pub fn next_send(&self, now: Instant) -> Option<Instant> {
        if self.in_flight.len() >= usize::from(Acknowledged::WINDOW) {
            return None;
        }
        let gap = (self.round_trip.unwrap_or_default() / 2).clamp(SHORTEST_GAP, LONGEST_GAP);
        Some(self.last_sent.filter(|_| self.unpaced == 0).map_or(now, |last| now.max(last + gap)))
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
        pacer.sent(start);
        assert_eq!(pacer.next_send(start + MS), Some(start + SHORTEST_GAP));
        pacer.key_arrived();
        assert_eq!(pacer.next_send(start + MS), Some(start + MS));
    }

    #[test]
    fn a_silent_viewer_gets_no_more_and_a_distant_one_gets_fewer() {
        let (mut pacer, start) = (Pacer::default(), Instant::now());
        (0..Acknowledged::WINDOW).for_each(|_| pacer.sent(start));
        assert_eq!(pacer.next_send(start + MS * 5000), None);
        let later = start + MS * 120;
        pacer.acknowledged(u8::MAX, later);
        pacer.sent(later);
        assert_eq!(pacer.next_send(later), Some(later + MS * 60));
    }
}
