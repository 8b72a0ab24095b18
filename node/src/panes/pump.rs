//! Reading a pane's terminal for as long as its program runs. A watched pane is read on the main
//! thread, next to its viewers; an unwatched one on the background thread.

use std::{
    cell::RefCell,
    os::fd::OwnedFd,
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::io::Errno;
use tokio::{io::Interest, runtime::Handle};

use super::{Life, LivePane, Panes, saver};

/// The most that one pane parses before the others get a turn.
const BATCH: usize = 64 << 10;
/// More than a terminal can hold, so that this many batches collect a dead program's last words.
const LAST_BATCHES: usize = 4;
/// A program that closed its terminal can open it again, and no event says when.
const REOPEN_CHECK: Duration = Duration::from_secs(1);

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; BATCH]);
}

pub async fn tend(panes: Panes, pane: Arc<LivePane>) {
    if let Some(terminal) = pane.terminal() {
        let saving = panes.0.background.spawn(saver::follow(panes.clone(), pane.clone()));
        let life = read_for_life(&panes, &pane, &terminal).await;
        saving.abort();
        match life {
            Life::Exited(code) => {
                (0..LAST_BATCHES)
                    .take_while(|_| read_batch(&pane, &terminal).0 == Rest::More)
                    .count();
                pane.advance(|screen| {
                    screen.sync_deadline().into_iter().for_each(|at| screen.expire_sync(at))
                });
                panes.conclude(&pane, code).await;
            }
            Life::Frozen => saver::save(&pane).await,
            _ => {}
        }
    }
    pane.tending.send_replace(false);
}

async fn read_for_life(panes: &Panes, pane: &Arc<LivePane>, terminal: &Arc<OwnedFd>) -> Life {
    let (mut life, mut viewers) = (pane.life.subscribe(), pane.viewers.subscribe());
    loop {
        let watched = pane.is_watched();
        let thread = if watched { Handle::current() } else { panes.0.background.clone() };
        let reader = thread.spawn(read(pane.clone(), terminal.clone()));
        let ended = tokio::select! {
            life = life.wait_for(|life| !matches!(life, Life::Running | Life::Closing)) => {
                Some(life.map_or(Life::Closed, |life| *life))
            }
            _ = viewers.wait_for(|&viewers| (viewers > 0) != watched) => None,
        };
        // The reader never waits between reading and parsing, so stopping it loses nothing.
        reader.abort();
        let _ = reader.await;
        if let Some(life) = ended {
            return life;
        }
    }
}

async fn read(pane: Arc<LivePane>, terminal: Arc<OwnedFd>) {
    loop {
        if let Err(error) = read_until_closed(&pane, terminal.clone()).await {
            tracing::warn!("could not read pane {}: {error}", pane.id());
        }
        tokio::time::sleep(REOPEN_CHECK).await;
    }
}

async fn read_until_closed(pane: &LivePane, terminal: Arc<OwnedFd>) -> std::io::Result<()> {
    let terminal = crate::readiness::watch(terminal, Interest::READABLE)?;
    let mut sync_deadline = pane.with_screen(|screen| screen.sync_deadline());
    loop {
        let mut ready = match sync_deadline {
            None => terminal.readable().await?,
            Some(deadline) => {
                match tokio::time::timeout_at(deadline.into(), terminal.readable()).await {
                    Ok(ready) => ready?,
                    Err(_) => {
                        sync_deadline = pane.advance(|screen| screen.expire_sync(Instant::now()));
                        continue;
                    }
                }
            }
        };
        let (rest, fed) = read_batch(pane, terminal.get_ref());
        sync_deadline = fed.unwrap_or(sync_deadline);
        match rest {
            Rest::Nothing if !ready.ready().is_read_closed() => ready.clear_ready(),
            Rest::More => tokio::task::yield_now().await,
            Rest::Nothing | Rest::Closed => return Ok(()),
        }
    }
}

#[derive(PartialEq)]
enum Rest {
    More,
    Nothing,
    Closed,
}

/// Parses what is waiting, up to a batch. If there was any, also gives the new sync deadline.
fn read_batch(pane: &LivePane, terminal: &OwnedFd) -> (Rest, Option<Option<Instant>>) {
    BUFFER.with_borrow_mut(|buffer| {
        let mut filled = 0;
        let rest = loop {
            match rustix::io::read(terminal, &mut buffer[filled..]) {
                Err(Errno::AGAIN) => break Rest::Nothing,
                Err(Errno::INTR) => {}
                Ok(0) | Err(_) => break Rest::Closed,
                Ok(read) => filled += read,
            }
            if filled == buffer.len() {
                break Rest::More;
            }
        };
        (rest, (filled > 0).then(|| pane.feed(&buffer[..filled])))
    })
}
