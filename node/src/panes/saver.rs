//! Checkpoints of a pane's screen and history, so that a killed node loses under a second of output.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use muster_shared::{Home, PaneId, Result, home::create_private_folder, screen::Size, text};
use parking_lot::Mutex;

use super::{LivePane, Panes};
use crate::screen::Screen;

const FOLDER: &str = "screens";
const DRAFT: &str = "new";
/// A pane that has printed this much has left freed memory worth returning.
const WORTH_TRIMMING: usize = 64 << 10;
const SAVE_DELAY: Duration = Duration::from_millis(800);
const SETTLE_DELAY: Duration = Duration::from_millis(200);

/// The pane's file, or `None` once the pane is gone. The lock puts writers in order.
pub struct Checkpoint(Mutex<Option<PathBuf>>);

impl Checkpoint {
    pub fn new(home: &Home, id: &PaneId) -> Self {
        Self(Mutex::new(Some(path(home, id))))
    }
}

fn path(home: &Home, id: &PaneId) -> PathBuf {
    home.data(FOLDER).join(id.as_str())
}

pub fn prepare(home: &Home) -> Result<()> {
    create_private_folder(&home.data(FOLDER))
}

/// A pane whose checkpoint is missing or unreadable carries on with a blank screen.
pub fn restore(home: &Home, id: &PaneId, size: Size, history_lines: usize) -> Screen {
    let path = path(home, id);
    // The old file goes only once the draft is whole.
    let saved = fs::read(&path).or_else(|_| fs::read(path.with_extension(DRAFT)));
    let restored = saved.ok().and_then(|saved| {
        let (length, rest) = saved.split_first_chunk()?;
        let (checkpoint, tail) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        let lost = |error: &_| tracing::warn!("pane {id} lost its screen: {error}");
        let mut screen = Screen::restore(checkpoint, history_lines).inspect_err(lost).ok()?;
        screen.feed(tail, Instant::now());
        // The last node answered these.
        screen.take_replies();
        Some(screen)
    });
    let mut screen = restored.unwrap_or_else(|| Screen::new(size, history_lines));
    if screen.size() != size {
        screen.resize(size);
    }
    screen
}

pub async fn save(pane: &Arc<LivePane>) {
    let pane = pane.clone();
    let save = move || {
        let Some(path) = &*pane.checkpoint.0.lock() else { return };
        if let Err(error) = write(&pane, path) {
            tracing::warn!("could not save pane {}: {error}", pane.id());
        }
    };
    let _ = tokio::task::spawn_blocking(save).await;
}

/// The file is the checkpoint's length as a little-endian `u64`, the checkpoint, and any tail.
fn write(pane: &LivePane, path: &Path) -> io::Result<()> {
    let checkpoint = pane.with_screen(|screen| {
        pane.tail.lock().checkpoint_taken();
        screen.checkpoint()
    });
    let draft = path.with_extension(DRAFT);
    // Not flushed: it has only to outlive this process, as the program it belongs to does.
    let mut file = File::create(&draft)?;
    file.write_all(&(checkpoint.len() as u64).to_le_bytes())?;
    file.write_all(&checkpoint)?;
    let mut tail = pane.tail.lock();
    tail.move_to(file);
    // Renaming over the old file would make ext4 flush it, megabytes a second for a busy pane.
    let _ = fs::remove_file(path);
    fs::rename(&draft, path)
}

pub async fn discard(pane: &Arc<LivePane>) {
    let pane = pane.clone();
    let _ =
        tokio::task::spawn_blocking(move || pane.checkpoint.0.lock().take().map(fs::remove_file))
            .await;
}

/// Saves a pane while it prints, and compacts it when it stops. Runs no timer while it is quiet.
pub async fn follow(panes: Panes, pane: Arc<LivePane>) {
    let mut changes = pane.changes();
    let mut printing = pane.with_screen(|screen| screen.version() > 0);
    while printing || changes.changed().await.is_ok() {
        tokio::time::sleep(SAVE_DELAY).await;
        changes.mark_unchanged();
        let title = pane.with_screen(|screen| without_spinner(screen.title()));
        if panes.record(pane.id(), |record| record.title != title) == Some(true) {
            panes.edit(pane.id(), |record| record.title = title);
        }
        save(&pane).await;
        printing = tokio::time::timeout(SETTLE_DELAY, changes.changed()).await.is_ok();
        if !printing {
            pane.with_screen(Screen::settle);
            if pane.take_bytes_fed() > WORTH_TRIMMING {
                crate::linux::return_free_memory();
            }
        }
    }
}

/// Agents animate the start of their titles, which would be a state change for every step.
fn without_spinner(title: &str) -> String {
    let words = title
        .split_whitespace()
        .skip_while(|word| !word.chars().any(|c| c.is_alphanumeric() || c == '~' || c == '/'));
    let title = words.collect::<Vec<_>>().join(" ");
    text::one_line(title.trim_start_matches("Action Required | "), 120)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_lose_their_animation() {
        assert_eq!(without_spinner("◐ Fix tests"), "Fix tests");
        assert_eq!(without_spinner("[ ! ] Action Required | api"), "api");
        assert_eq!(without_spinner("~ - vim"), "~ - vim");
    }
}
