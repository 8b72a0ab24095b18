//! Sharing a pane's keyboard between people and the messages that Muster types.

use std::time::Duration;

use muster_shared::{
    Result, Timestamp,
    screen::{Input, Key, KeyCode, Modifiers, Size},
};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::LivePane;

/// How long a pane stays a column narrower, so that its program notices.
const NARROWED: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Floor {
    is_held: watch::Sender<bool>,
    /// Held while the pane is narrowed, so that nobody takes that for its size.
    redrawing: tokio::sync::Mutex<()>,
    /// With the pane's changes since the last of them.
    keystrokes: Mutex<(Keystrokes, Option<watch::Receiver<()>>)>,
}

/// What people have typed in a pane since this node started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Keystrokes {
    pub count: u64,
    pub last: Option<Timestamp>,
    pub has_printed_since: bool,
    /// Text has been typed, and no Enter, ctrl+c or ctrl+u after it.
    pub is_mid_line: bool,
    /// The very last key was text.
    pub ends_in_text: bool,
}

/// People's keys wait until this is dropped.
pub(crate) struct HeldKeys(watch::Sender<bool>);

impl Drop for HeldKeys {
    fn drop(&mut self) {
        self.0.send_replace(false);
    }
}

impl LivePane {
    pub fn hold_keys(&self) -> HeldKeys {
        self.floor.is_held.send_replace(true);
        HeldKeys(self.floor.is_held.clone())
    }

    /// Returns once no message is being typed, which is nearly always at once.
    pub(super) async fn floor_is_free(&self) {
        if *self.floor.is_held.borrow() {
            // The sender is ours, so this cannot fail.
            let _ = self.floor.is_held.subscribe().wait_for(|is_held| !is_held).await;
        }
    }

    /// [`Self::send`], for what a person types. Wait for the floor first.
    pub(super) fn send_typed(&self, input: &Input) -> Result<()> {
        if !matches!(input, Input::Mouse(_) | Input::Focus(_)) {
            let (keys, output) = &mut *self.floor.keystrokes.lock();
            (keys.count, keys.last) = (keys.count + 1, Some(Timestamp::now()));
            let is_open = leaves_line_open(input);
            keys.ends_in_text = is_open == Some(true);
            keys.is_mid_line = is_open.unwrap_or(keys.is_mid_line);
            *output = Some(self.changes());
        }
        self.send(input)
    }

    pub fn keystrokes(&self) -> Keystrokes {
        let (keys, output) = &*self.floor.keystrokes.lock();
        let printed = output.as_ref().is_some_and(|output| output.has_changed().unwrap_or(false));
        Keystrokes { has_printed_since: printed, ..*keys }
    }

    /// Makes the program draw everything again, by changing the width and changing it back. What
    /// it returns ticks at the first output after that.
    pub async fn redraw(&self) -> watch::Receiver<()> {
        let _one_at_a_time = self.floor.redrawing.lock().await;
        let size = self.with_screen(|screen| screen.size());
        let narrower = Size::new(size.cols - 1, size.rows).clamped();
        self.resize(narrower);
        tokio::time::sleep(NARROWED).await;
        // Someone may have given it a size of their own meanwhile.
        if self.with_screen(|screen| screen.size()) == narrower {
            self.resize(size);
        }
        self.changes()
    }
}

/// `None` for a key that neither adds to a line nor ends it.
fn leaves_line_open(input: &Input) -> Option<bool> {
    match input {
        Input::Text(text) => text.chars().last().map(|last| !last.is_control()),
        Input::Paste(_) => Some(true),
        Input::Key(Key { code: KeyCode::Enter, .. }) => Some(false),
        Input::Key(Key { code: KeyCode::Char(key), modifiers })
            if *modifiers == Modifiers::CTRL =>
        {
            matches!(key, 'c' | 'u').then_some(false)
        }
        Input::Key(Key { code: KeyCode::Char(_), .. }) => Some(true),
        _ => None,
    }
}
