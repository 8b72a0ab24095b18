//! Typing into one pane: numbered and kept until taken, so that it arrives once and in order.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use muster_shared::{
    Code, PaneId, Result,
    methods::{InputNotice, PaneInput, Typed, TypedEvent},
    rpc::Target,
    screen::Input,
};
use tokio::{sync::mpsc, task::JoinHandle};

use super::{Event, Net};

/// Inputs waiting for the link. When it is full, further ones are refused.
const WAITING: usize = 1 << 16;
const RETRY: Duration = Duration::from_millis(100);
const STALE: &str = "Some typing was dropped: it could not reach the pane in time.";
const FULL: &str = "Some typing was dropped: the program in the pane is not reading.";
const UNSURE: &str = "The pane's node restarted, so your last keys may not have arrived.";

enum Order {
    Type(Typed),
    /// Closes the stream until there is more to type.
    Rest,
}

pub struct Typist {
    orders: mpsc::Sender<Order>,
    task: JoinHandle<()>,
    started: Instant,
    number: u64,
    echoed: Arc<AtomicU64>,
}

impl Typist {
    pub fn start(net: &Net, pane: PaneId) -> Self {
        let (orders, inbox) = mpsc::channel(WAITING);
        let (started, echoed) = (Instant::now(), Arc::<AtomicU64>::default());
        let backlog = Backlog::default();
        let courier =
            Courier { net: net.clone(), pane, inbox, started, echoed: echoed.clone(), backlog };
        Self { orders, task: tokio::spawn(courier.run()), started, number: 0, echoed }
    }

    /// The input's number, or `None` if too much is waiting already.
    pub fn send(&mut self, event: TypedEvent) -> Option<u64> {
        let typed = Typed { number: self.number + 1, clock: clock(self.started), event };
        self.orders.try_send(Order::Type(typed)).ok()?;
        self.number += 1;
        Some(self.number)
    }

    /// A frame has shown that everything up to `number` was taken.
    pub fn confirm(&self, number: u64) {
        self.echoed.fetch_max(number, Ordering::Relaxed);
    }

    pub fn rest(&self) {
        let _ = self.orders.try_send(Order::Rest);
    }

    /// The task, which ends once it has handed over what was typed.
    pub fn finish(self) -> JoinHandle<()> {
        self.task
    }
}

fn clock(started: Instant) -> u64 {
    started.elapsed().as_millis() as u64
}

/// What the pane is not known to have taken. Nothing stays in it for longer than it is fresh.
#[derive(Default)]
struct Backlog {
    kept: VecDeque<Typed>,
    /// The last number written to any stream.
    sent: u64,
    /// The last keystroke let go for its age.
    expired: u64,
}

impl Backlog {
    fn forget_through(&mut self, taken: u64) {
        while self.kept.pop_front_if(|typed| typed.number <= taken).is_some() {}
    }

    fn expire(&mut self, now: u64) {
        while let Some(old) = self.kept.pop_front_if(|typed| now - typed.clock > Typed::STALE_MS) {
            if is_keystroke(&old) {
                self.expired = old.number;
            }
        }
    }

    /// Leaves what a new stream must carry, and says what the person should hear.
    fn resume(&mut self, taken: u64, echoed: u64, now: u64) -> Option<&'static str> {
        self.forget_through(taken.max(echoed));
        self.expire(now);
        let lost = std::mem::take(&mut self.expired) > taken.max(echoed);
        // The end of a line must not be typed, or run, without its start.
        self.kept.retain(|typed| !(lost && is_keystroke(typed)));
        // A node that has forgotten us cannot say what it took, and twice is worse than never.
        let sent = if taken < echoed { self.sent } else { 0 };
        let unsure = self.kept.iter().any(|typed| typed.number <= sent && is_keystroke(typed));
        self.forget_through(sent);
        lost.then_some(STALE).or(unsure.then_some(UNSURE))
    }
}

fn is_keystroke(typed: &Typed) -> bool {
    matches!(typed.event, TypedEvent::Input(Input::Key(_) | Input::Text(_) | Input::Paste(_)))
}

struct Courier {
    net: Net,
    pane: PaneId,
    inbox: mpsc::Receiver<Order>,
    started: Instant,
    echoed: Arc<AtomicU64>,
    backlog: Backlog,
}

impl Courier {
    async fn run(mut self) {
        while let Some(order) = self.inbox.recv().await {
            let Order::Type(typed) = order else { continue };
            self.backlog.kept.push_back(typed);
            while let Err(failure) = self.deliver().await {
                if matches!(failure.code, Code::Forbidden | Code::OutOfScope | Code::NeedsUpgrade) {
                    self.backlog.kept.clear();
                    self.warn(&failure.to_string()).await;
                }
                self.prune();
                if self.backlog.kept.is_empty() {
                    if std::mem::take(&mut self.backlog.expired) > self.backlog.sent {
                        self.warn(STALE).await;
                    }
                    break;
                }
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn prune(&mut self) {
        self.backlog.forget_through(self.echoed.load(Ordering::Relaxed));
        self.backlog.expire(clock(self.started));
    }

    async fn warn(&self, text: &str) {
        self.net.report(Event::Warning(text.to_owned())).await;
    }

    /// Carries input over one stream, until told to rest.
    async fn deliver(&mut self) -> Result<()> {
        let connection = self.net.connected().await?;
        let request = PaneInput { typist: self.net.typist, clock: clock(self.started) };
        let (taken, mut notices, mut outbox) =
            connection.stream(Target::pane(&self.pane), &request).await?;
        let mut resting = false;
        while let Ok(order) = self.inbox.try_recv() {
            resting = matches!(order, Order::Rest);
            if let Order::Type(typed) = order {
                self.backlog.kept.push_back(typed);
            }
        }
        let echoed = self.echoed.load(Ordering::Relaxed);
        if let Some(warning) = self.backlog.resume(taken, echoed, clock(self.started)) {
            self.warn(warning).await;
        }
        for typed in &self.backlog.kept {
            self.backlog.sent = typed.number;
            outbox.send(typed).await?;
        }
        while !resting {
            tokio::select! {
                biased;
                order = self.inbox.recv() => match order {
                    Some(Order::Type(typed)) => {
                        self.backlog.sent = typed.number;
                        let sent = outbox.send(&typed).await;
                        self.backlog.kept.push_back(typed);
                        self.prune();
                        sent?;
                    }
                    Some(Order::Rest) | None => resting = true,
                },
                notice = notices.next() => match notice?.ok_or_else(super::offline)? {
                    InputNotice::Stale => self.warn(STALE).await,
                    InputNotice::Full => self.warn(FULL).await,
                },
            }
        }
        drop(outbox);
        while notices.next().await?.is_some() {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keys 1 to 4, typed a second apart, of which the first three were written to a stream.
    fn resume(taken: u64, echoed: u64, now: u64) -> (Vec<u64>, Option<&'static str>) {
        let event = TypedEvent::Input(Input::Text("x".into()));
        let typed = |number| Typed { number, clock: number * 1000, event: event.clone() };
        let mut backlog = Backlog { kept: (1..=4).map(typed).collect(), sent: 3, expired: 0 };
        let warning = backlog.resume(taken, echoed, now);
        (backlog.kept.iter().map(|typed| typed.number).collect(), warning)
    }

    #[test]
    fn a_new_stream_carries_what_was_not_taken() {
        assert_eq!(resume(2, 1, 4000), (vec![3, 4], None));
    }

    #[test]
    fn old_typing_is_dropped_with_a_warning_unless_it_was_taken() {
        assert_eq!(resume(1, 1, 7500), (vec![], Some(STALE)));
        assert_eq!(resume(2, 1, 7500), (vec![3, 4], None));
    }

    #[test]
    fn nothing_is_repeated_to_a_node_that_forgot() {
        assert_eq!(resume(0, 2, 4000), (vec![4], Some(UNSURE)));
        assert_eq!(resume(0, 3, 4000), (vec![4], None));
    }
}
