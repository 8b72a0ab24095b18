//! Sending one viewer the present: each frame is the difference from the last one it was sent, so
//! a slow viewer skips screens and never holds up the program.

use std::{sync::Arc, time::Instant};

use muster_shared::{
    Result,
    methods::{Acknowledged, PaneSubscribe},
    rpc::Pending,
    screen::Frame,
};

use super::{LivePane, pacer::Pacer};
use crate::{Call, screen::Baseline};

/// Counts as a viewer until dropped.
struct Watching(Arc<LivePane>);

impl Drop for Watching {
    fn drop(&mut self) {
        self.0.viewers.send_modify(|viewers| *viewers -= 1);
    }
}

pub async fn serve(
    call: Call,
    request: PaneSubscribe,
    pending: Pending<PaneSubscribe>,
) -> Result<()> {
    let pane = call.pane()?;
    pane.viewers.send_modify(|viewers| *viewers += 1);
    let _watching = Watching(pane.clone());
    call.node.panes.edit(pane.id(), |record| record.alert = None);
    let (mut frames, mut acknowledgements) = pending.accept(()).await?;
    let mut viewer = Viewer { typist: request.typist, ..Viewer::default() };
    let (mut changes, mut keys) = (pane.changes(), pane.desk.keys());
    let mut closed = std::pin::pin!(pane.closed());
    let mut changed = true;
    loop {
        let now = Instant::now();
        let echo = viewer.typist.map(|typist| pane.desk.echo(typist, now)).unwrap_or_default();
        let has_news = changed || echo.settled != viewer.echoed;
        let mut wake_at = echo.next;
        match viewer.pacer.next_send(now).filter(|_| has_news) {
            Some(due) if due <= now => {
                changes.mark_unchanged();
                changed = false;
                if let Some(frame) = viewer.frame(&pane, echo.settled) {
                    frames.send(&frame).await?;
                    viewer.pacer.sent(frame.changes.len(), now);
                }
            }
            Some(due) => wake_at = Some(due),
            None => {}
        }
        tokio::select! {
            biased;
            Ok(()) = keys.changed() => viewer.pacer.key_arrived(Instant::now()),
            Ok(()) = changes.changed(), if !changed => changed = true,
            acknowledged = acknowledgements.next() => match acknowledged? {
                Some(Acknowledged(count)) => viewer.pacer.acknowledged(count, Instant::now()),
                None => return Ok(()),
            },
            () = sleep_until(wake_at) => {}
            () = &mut closed => {
                let last = viewer.frame(&pane, echo.settled).unwrap_or_default();
                return frames.send(&last).await;
            }
        }
    }
}

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

#[derive(Default)]
struct Viewer {
    typist: Option<u64>,
    baseline: Baseline,
    pacer: Pacer,
    echoed: u64,
}

impl Viewer {
    fn frame(&mut self, pane: &LivePane, echoed: u64) -> Option<Frame> {
        let secret = pane.reads_secret();
        let frame = pane.with_screen(|screen| {
            screen.set_secret_input(secret);
            screen.frame(&mut self.baseline)
        });
        let clipboard = self.typist.and_then(|typist| pane.desk.take_clipboard(typist));
        let is_news = frame.is_some() || clipboard.is_some() || echoed != self.echoed;
        self.echoed = echoed;
        is_news.then(|| Frame { clipboard, echoed, ..frame.unwrap_or_default() })
    }
}
