//! Waiting for something that announces no event.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long any one wait may take. It only decides how soon a broken test gives up.
pub const PATIENCE: Duration = Duration::from_secs(90);

const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Waits until `holds` does. Prefer [`wait_for_value`], whose failure shows what was there instead.
#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    wait_for_value(what, holds, |held| *held);
}

/// Calls `look` until `accept` takes what it returns, and returns that.
#[track_caller]
pub fn wait_for_value<T: Debug>(
    what: &str,
    mut look: impl FnMut() -> T,
    mut accept: impl FnMut(&T) -> bool,
) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(5);
    loop {
        let seen = look();
        if accept(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}; last saw:\n{seen:#?}");
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
