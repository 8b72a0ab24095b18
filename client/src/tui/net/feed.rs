//! A visible pane's frames. Each is acknowledged only once it has been drawn.

use std::time::{Duration, Instant};

use muster_shared::{
    PaneId, Result,
    backoff::Backoff,
    methods::{Acknowledged, PaneSubscribe},
    rpc::Target,
};
use tokio::{sync::mpsc, task::AbortHandle};

use super::{Event, Net};

/// A subscription that lasted this long was not a failed attempt.
const HEALTHY: Duration = Duration::from_secs(2);

/// Subscribes again whenever the stream breaks, until it is dropped.
pub struct Feed(AbortHandle);

/// Dropped when its frame has reached the terminal.
pub struct Receipt(mpsc::Sender<()>);

impl Receipt {
    /// Whether the feed that sent the frame has since been dropped.
    pub fn is_void(&self) -> bool {
        self.0.is_closed()
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        // There is room for every frame that may be undrawn.
        let _ = self.0.try_send(());
    }
}

impl Feed {
    pub fn start(net: &Net, pane: PaneId) -> Self {
        let (receipts, drawn) = mpsc::channel(Acknowledged::WINDOW.into());
        let relay = Relay { net: net.clone(), pane, receipts, drawn, undrawn: 0 };
        Self(tokio::spawn(relay.run()).abort_handle())
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.0.abort();
    }
}

struct Relay {
    net: Net,
    pane: PaneId,
    receipts: mpsc::Sender<()>,
    drawn: mpsc::Receiver<()>,
    undrawn: u8,
}

impl Relay {
    async fn run(mut self) {
        let mut backoff = Backoff::default();
        loop {
            let started = Instant::now();
            if let Err(failure) = self.subscribe().await {
                self.net.report(Event::Unavailable(self.pane.clone(), failure)).await;
            }
            for _ in 0..std::mem::take(&mut self.undrawn) {
                self.drawn.recv().await;
            }
            if started.elapsed() > HEALTHY {
                backoff.reset();
            }
            backoff.pause().await;
        }
    }

    async fn subscribe(&mut self) -> Result<()> {
        let request = PaneSubscribe { typist: Some(self.net.typist) };
        let connection = self.net.connected().await?;
        let ((), mut frames, mut acks) =
            connection.stream(Target::pane(&self.pane), &request).await?;
        self.net.report(Event::Subscribed(self.pane.clone())).await;
        let mut unacknowledged = 0;
        loop {
            tokio::select! {
                frame = frames.next(), if self.undrawn < Acknowledged::WINDOW => {
                    let Some(frame) = frame? else { return Ok(()) };
                    self.undrawn += 1;
                    let receipt = Receipt(self.receipts.clone());
                    self.net.report(Event::Frame(self.pane.clone(), frame, receipt)).await;
                }
                _ = self.drawn.recv() => {
                    self.undrawn -= 1;
                    unacknowledged += 1;
                    if unacknowledged >= Acknowledged::EVERY {
                        // If the stream has ended, its last frames are still to be read.
                        let _ = acks.send(&Acknowledged(std::mem::take(&mut unacknowledged))).await;
                    }
                }
            }
        }
    }
}
