//! The authority's side: holds the state, and gives each subscriber a snapshot and then changes.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Part, Tables, Update};
use crate::{
    Result,
    rpc::{Inbox, Nothing, Outbox},
};

/// A subscriber this far behind loses its backlog and gets a new snapshot.
const BACKLOG: usize = 4096;
const CHANGES_PER_UPDATE: usize = 256;

type Filter<C> = Box<dyn Fn(&C) -> bool + Send + Sync>;

pub struct Publisher<S: Tables>(Arc<Mutex<Published<S>>>);

struct Published<S: Tables> {
    state: S,
    revision: u64,
    feeds: Vec<Weak<Feed<S::Change>>>,
}

struct Feed<C> {
    wanted: Filter<C>,
    /// `None` when the subscriber needs a snapshot.
    backlog: Mutex<Option<VecDeque<C>>>,
    wake: Notify,
}

impl<S: Tables> Clone for Publisher<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Tables> Default for Publisher<S> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Published {
            state: S::default(),
            revision: 0,
            feeds: Vec::new(),
        })))
    }
}

impl<S: Tables> Publisher<S> {
    /// `look` runs under the lock, so it must not use this publisher.
    pub fn read<T>(&self, look: impl FnOnce(&S) -> T) -> T {
        look(&self.0.lock().state)
    }

    /// Counts the changes so far.
    pub fn revision(&self) -> u64 {
        self.0.lock().revision
    }

    pub fn publish(&self, changes: impl IntoIterator<Item = S::Change>) {
        self.update(|_| changes);
    }

    /// Decides on changes and applies them under one lock. Those that change nothing are dropped.
    pub fn update<I: IntoIterator<Item = S::Change>>(&self, decide: impl FnOnce(&S) -> I) {
        let published = &mut *self.0.lock();
        for change in decide(&published.state) {
            if published.state.apply(change.clone()) {
                published.revision += 1;
                published.feeds.retain(|feed| feed.upgrade().map(|f| f.offer(&change)).is_some());
            }
        }
    }

    /// Only changes that pass `wanted` are sent, or numbered.
    pub fn subscribe(
        &self,
        wanted: impl Fn(&S::Change) -> bool + Send + Sync + 'static,
    ) -> Subscription<S> {
        let feed =
            Feed { wanted: Box::new(wanted), backlog: Mutex::new(None), wake: Notify::new() };
        let feed = Arc::new(feed);
        let feeds = &mut self.0.lock().feeds;
        feeds.retain(|feed| feed.strong_count() > 0);
        feeds.push(Arc::downgrade(&feed));
        Subscription { publisher: self.clone(), feed, epoch: 0, number: 0, snapshot: None }
    }

    /// Returns the first `Some` that `look` gives, now or after any change.
    pub async fn wait_for<T>(&self, mut look: impl FnMut(&S) -> Option<T>) -> T {
        // Never drained, so its backlog stays empty and it only carries wake-ups.
        let subscription = self.subscribe(|_| true);
        loop {
            if let Some(found) = self.read(&mut look) {
                return found;
            }
            subscription.feed.wake.notified().await;
        }
    }
}

impl<C: Clone> Feed<C> {
    fn offer(&self, change: &C) {
        if !(self.wanted)(change) {
            return;
        }
        match &mut *self.backlog.lock() {
            Some(backlog) if backlog.len() < BACKLOG => backlog.push_back(change.clone()),
            full => *full = None,
        }
        self.wake.notify_one();
    }
}

pub struct Subscription<S: Tables> {
    publisher: Publisher<S>,
    feed: Arc<Feed<S::Change>>,
    epoch: u64,
    number: u64,
    /// The rest of a snapshot being sent, and the revision it was taken at.
    snapshot: Option<(VecDeque<S::Change>, u64)>,
}

impl<S: Tables> Subscription<S> {
    /// Cancel-safe.
    pub async fn next(&mut self) -> Update<S::Change> {
        loop {
            if let Some(update) = self.ready() {
                return update;
            }
            self.feed.wake.notified().await;
        }
    }

    /// Sends updates until the subscriber leaves.
    pub async fn serve(
        mut self,
        (mut updates, mut subscriber): (Outbox<Update<S::Change>>, Inbox<Nothing>),
    ) -> Result<()> {
        loop {
            tokio::select! {
                update = self.next() => updates.send(&update).await?,
                () = subscriber.ended() => return Ok(()),
            }
        }
    }

    fn ready(&mut self) -> Option<Update<S::Change>> {
        let batch = |queue: &mut VecDeque<S::Change>| -> Vec<_> {
            queue.drain(..queue.len().min(CHANGES_PER_UPDATE)).collect()
        };
        if self.snapshot.is_none() {
            let published = self.publisher.0.lock();
            let mut backlog = self.feed.backlog.lock();
            if let Some(backlog) = &mut *backlog {
                let changes = batch(backlog);
                if changes.is_empty() {
                    return None;
                }
                // With more waiting, the subscriber has not reached the present yet.
                let revision = if backlog.is_empty() { published.revision } else { 0 };
                self.number += 1;
                let (epoch, number) = (self.epoch, self.number);
                return Some(Update { epoch, number, revision, part: Part::Changes, changes });
            }
            *backlog = Some(VecDeque::new());
            let wanted = published.state.snapshot().into_iter().filter(&self.feed.wanted);
            self.snapshot = Some((wanted.collect(), published.revision));
            (self.epoch, self.number) = (fastrand::u64(..), 0);
        }
        let (mut rest, revision) = self.snapshot.take()?;
        let changes = batch(&mut rest);
        let part = if rest.is_empty() { Part::SnapshotEnd } else { Part::Snapshot };
        self.snapshot = (!rest.is_empty()).then_some((rest, revision));
        self.number += 1;
        Some(Update { epoch: self.epoch, number: self.number, revision, part, changes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::{Checkout, NodeChange, NodeState, Replica};

    fn random_change(random: &mut fastrand::Rng) -> NodeChange {
        let checkout = Checkout { path: random.u8(..4).to_string(), ..Checkout::default() };
        let present = random.u8(..5) > 0;
        NodeChange::Checkout(random.u16(..700).to_string().into(), present.then_some(checkout))
    }

    fn is_even(change: &NodeChange) -> bool {
        matches!(change, NodeChange::Checkout(id, _) if id.as_str().ends_with(['0', '2', '4']))
    }

    #[test]
    fn a_replica_converges_however_slowly_it_reads() {
        for seed in 0..12 {
            let mut random = fastrand::Rng::with_seed(seed);
            let publisher = Publisher::<NodeState>::default();
            let wanted = move |change: &NodeChange| seed % 2 == 0 || is_even(change);
            let mut subscription = publisher.subscribe(wanted);
            let (mut replica, mut follower) =
                (Replica::<NodeState>::default(), NodeState::default());
            let mut read = |most: usize| {
                for update in std::iter::from_fn(|| subscription.ready()).take(most) {
                    replica.accept(update).unwrap().into_iter().for_each(|c| _ = follower.apply(c));
                }
            };
            for _ in 0..20 {
                let burst = random.choice([1, 3, 300, 2 * BACKLOG]).unwrap();
                publisher.publish((0..burst).map(|_| random_change(&mut random)));
                read(random.usize(..4));
            }
            read(usize::MAX);
            let expected = publisher.read(Tables::snapshot).into_iter().filter(wanted);
            assert_eq!(replica.state().snapshot(), expected.collect::<Vec<_>>(), "seed {seed}");
            assert_eq!(replica.state(), &follower, "seed {seed}");
        }
    }

    #[test]
    fn a_gap_is_noticed() {
        let publisher = Publisher::<NodeState>::default();
        let mut subscription = publisher.subscribe(|_| true);
        let mut replica = Replica::<NodeState>::default();
        replica.accept(subscription.ready().unwrap()).unwrap();
        let mut updates = ["a", "b"].into_iter().map(|id| {
            publisher.publish([NodeChange::Checkout(id.into(), Some(Checkout::default()))]);
            subscription.ready().unwrap()
        });
        assert!(replica.accept(updates.nth(1).unwrap()).is_err());
    }
}
