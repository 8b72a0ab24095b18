//! Which inputs came too late to be typed. There is no shared clock, so an input's age is its delay
//! less the shortest delay seen.

use std::time::Instant;

use muster_shared::{
    methods::Typed,
    screen::{Input, KeyCode},
};

/// Clocks may run apart by one part in this many.
const DRIFT: i64 = 2_000;
/// Delays this close are the same delay.
const JITTER_MS: u64 = 250;
/// Keys closer than this were typed in one go.
const PAUSE_MS: u64 = 900;

pub struct Lateness {
    opened: Instant,
    /// Our clock less the typist's, for an input that came without delay, and when that was seen.
    shortest: (i64, i64),
    /// Until an input comes on time again.
    dropping: Option<Dropping>,
}

struct Dropping {
    delay: i64,
    /// When inputs with that delay began to come.
    since: i64,
    last_typed: u64,
}

impl Lateness {
    pub fn new(clock: u64, opened: Instant) -> Self {
        Self { opened, shortest: (0i64.saturating_sub_unsigned(clock), 0), dropping: None }
    }

    pub fn is_stale(&mut self, input: &Input, typed: u64, now: Instant) -> bool {
        let now = (now - self.opened).as_millis() as i64;
        let delay = now.saturating_sub_unsigned(typed);
        let (shortest, seen) = self.shortest;
        let shortest = shortest + (now - seen) / DRIFT;
        let alike = self.dropping.as_ref().filter(|run| delay.abs_diff(run.delay) <= JITTER_MS);
        // Held keys arrive together. The same delay a while later means that the typist's clock
        // stopped, as it does while a laptop sleeps.
        if delay <= shortest || alike.is_some_and(|run| now.abs_diff(run.since) >= PAUSE_MS) {
            (self.shortest, self.dropping) = ((delay, now), None);
            return false;
        }
        let (run_delay, since) = alike.map_or((delay, now), |run| (run.delay, run.since));
        let age = delay.abs_diff(shortest);
        self.dropping.take_if(|_| age <= JITTER_MS);
        // The end of a line must not be typed, or run, without its start.
        let ends_a_dropped_line = self
            .dropping
            .as_ref()
            .is_some_and(|run| typed.abs_diff(run.last_typed) < PAUSE_MS || may_submit(input));
        let is_stale = age > Typed::STALE_MS || ends_a_dropped_line;
        if is_stale {
            self.dropping = Some(Dropping { delay: run_delay, since, last_typed: typed });
        }
        is_stale
    }
}

fn may_submit(input: &Input) -> bool {
    !matches!(input, Input::Key(key) if key.code != KeyCode::Enter)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Each input is a key, when it was typed by the typist's clock, and when it arrived.
    fn typed(inputs: &[(&'static str, u64, u64)]) -> String {
        let opened = Instant::now();
        let mut lateness = Lateness::new(70_000, opened);
        let taken = inputs.iter().filter(|(key, typed, arrived)| {
            let now = opened + Duration::from_millis(*arrived);
            !lateness.is_stale(&Input::Key(key.parse().unwrap()), 70_000 + typed, now)
        });
        taken.map(|input| input.0).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_short_cut_loses_nothing() {
        assert_eq!(typed(&[("a", 100, 4000), ("enter", 3000, 4000)]), "a enter");
    }

    #[test]
    fn a_line_whose_start_was_dropped_is_never_run() {
        let held = [("a", 5500), ("b", 6100), ("c", 6700), ("d", 9000), ("enter", 10_000)];
        let mut inputs = held.map(|(key, typed)| (key, typed, 11_000)).to_vec();
        inputs.extend([("e", 11_500, 11_510), ("enter", 11_600, 12_000)]);
        assert_eq!(typed(&inputs), "d e enter");
    }

    #[test]
    fn a_clock_that_drifted_or_stopped_does_not_silence_the_keyboard() {
        assert_eq!(typed(&[("a", 86_400_000, 86_410_000)]), "a");
        let slept =
            [("a", 1000, 9000), ("b", 1200, 9210), ("c", 2100, 10_100), ("d", 2200, 10_200)];
        assert_eq!(typed(&slept), "c d");
    }
}
