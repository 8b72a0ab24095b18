//! Telling people the news, once: open TUIs through the fleet's state, and the rest by channels.

mod channels;
mod command;
mod ledger;
mod news;
mod webhook;

use std::sync::Arc;

use channels::Channels;
use ledger::Ledger;
use muster_shared::{
    CommandId, Result, Timestamp,
    config::Notify,
    methods::{ChannelOutcome, Notices, NotifyList, NotifySnooze, NotifyTest},
    rpc::Router,
    state::{FleetChange, Notice, NoticeKind},
    store::Store,
    text::one_line,
};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{Coordinator, call::Call, fleet::Fleet};

/// Notices not yet recorded. One more is dropped, with a warning.
const QUEUED: usize = 4096;
/// How many the fleet's state lists.
const RECENT: usize = 50;
const LONGEST_TITLE: usize = 120;
const LONGEST_BODY: usize = 500;

pub fn routes(router: &mut Router<Call>) {
    router.call(list);
    router.call(test);
    router.call(async |call: Call, NotifySnooze { seconds }| {
        let until = Timestamp(Timestamp::now().0 + u64::from(seconds) * 1000);
        call.coordinator.notifier.ledger.snooze(until).await
    });
}

enum Entry {
    Raise(Notice),
    /// What this key named is over, so the key may be news again.
    Forget(String),
}

pub struct Notifier {
    entries: mpsc::Sender<Entry>,
    unread: Mutex<Option<mpsc::Receiver<Entry>>>,
    ledger: Ledger,
    channels: Channels,
    /// A slip in config.toml must not silence the fleet.
    last_good: Mutex<Notify>,
}

impl Notifier {
    pub async fn open(store: &Store, fleet: &Fleet) -> Result<Self> {
        let ledger = Ledger::open(store).await?;
        let recent = ledger.recent(RECENT).await?.into_iter();
        fleet.publish(recent.map(|(number, notice)| FleetChange::Notice(number, Some(notice))));
        let (entries, unread) = mpsc::channel(QUEUED);
        let (channels, last_good) = Default::default();
        Ok(Self { entries, unread: Mutex::new(Some(unread)), ledger, channels, last_good })
    }

    /// Tells people, unless a notice with this key was raised before, even before a restart.
    pub fn raise(&self, notice: Notice) {
        self.enter(Entry::Raise(notice));
    }

    fn enter(&self, entry: Entry) {
        if self.entries.try_send(entry).is_err() {
            tracing::warn!("dropped a notice: too many at once");
        }
    }
}

pub fn start(coordinator: &Arc<Coordinator>) {
    let Some(mut entries) = coordinator.notifier.unread.lock().take() else { return };
    settings(coordinator);
    tokio::spawn(news::follow(coordinator.clone()));
    let coordinator = coordinator.clone();
    tokio::spawn(async move {
        while let Some(entry) = entries.recv().await {
            let outcome = match entry {
                Entry::Raise(notice) => announce(&coordinator, notice).await,
                Entry::Forget(key) => coordinator.notifier.ledger.forget(key).await,
            };
            if let Err(failure) = outcome {
                tracing::warn!("a notice was lost: {failure}");
            }
        }
    });
}

fn settings(coordinator: &Coordinator) -> Notify {
    let mut last_good = coordinator.notifier.last_good.lock();
    if let Ok(config) = coordinator.settings.current() {
        *last_good = config.notify;
    }
    last_good.clone()
}

fn is_quiet(settings: &Notify) -> bool {
    let now = jiff::ZonedDateTime::now();
    let minute = i16::from(now.hour()) * 60 + i16::from(now.minute());
    settings.quiet_hours.include(minute.unsigned_abs())
}

async fn announce(coordinator: &Coordinator, notice: Notice) -> Result<()> {
    let (notifier, settings) = (&coordinator.notifier, settings(coordinator));
    let notice = Notice {
        title: one_line(&notice.title, LONGEST_TITLE),
        body: one_line(&notice.body, LONGEST_BODY),
        at: Timestamp::now(),
        silent: settings.mute.contains(&notice.kind)
            || notifier.ledger.snoozed_until().is_some()
            || is_quiet(&settings),
        ..notice
    };
    if publish(coordinator, &notice).await? && !notice.silent {
        notifier.channels.send(&settings, channels::Message::new(coordinator, notice));
    }
    Ok(())
}

/// False if it is no news. It is recorded first, so a crash can lose a notice but not repeat one.
async fn publish(coordinator: &Coordinator, notice: &Notice) -> Result<bool> {
    let Some(number) = coordinator.notifier.ledger.record(notice.clone()).await? else {
        return Ok(false);
    };
    let stale: Vec<_> = coordinator.fleet.read(|state| {
        let stale = state.notices.keys().rev().skip(RECENT - 1);
        stale.map(|number| FleetChange::Notice(*number, None)).collect()
    });
    let fresh = FleetChange::Notice(number, Some(notice.clone()));
    coordinator.fleet.publish(stale.into_iter().chain([fresh]));
    Ok(true)
}

async fn list(call: Call, _: NotifyList) -> Result<Notices> {
    let (scope, settings) = (call.scope()?, settings(&call.coordinator));
    Ok(Notices {
        recent: call.coordinator.fleet.read(|state| {
            let recent = state.notices.values().rev();
            recent.filter(|notice| scope.covers_placed(notice.machine.as_ref())).cloned().collect()
        }),
        snoozed_until: call.coordinator.notifier.ledger.snoozed_until(),
        quiet_hours: settings.quiet_hours.into(),
        is_quiet: is_quiet(&settings),
    })
}

/// Goes out even in quiet hours or a snooze.
async fn test(call: Call, _: NotifyTest) -> Result<Vec<ChannelOutcome>> {
    let coordinator = &call.coordinator;
    let settings = coordinator.settings.current()?.notify;
    let notice = Notice {
        key: format!("test {}", CommandId::random()),
        kind: NoticeKind::Test,
        title: "A test from Muster".to_owned(),
        body: format!("Sent by {}.", call.principal.person.as_deref().unwrap_or("someone")),
        at: Timestamp::now(),
        ..Notice::default()
    };
    publish(coordinator, &notice).await?;
    Ok(channels::try_each(&settings, channels::Message::new(coordinator, notice)).await)
}
