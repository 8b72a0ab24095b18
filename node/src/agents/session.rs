//! One pane's agent: feeds its tracker from the pane, and publishes what the tracker concludes.

use std::{
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use muster_shared::{
    PaneId, Timestamp,
    config::Manifest,
    methods::Answer,
    state::{Agent, AgentState},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep_until},
};

use super::{
    adapters::Adapter,
    hooks::HeldHooks,
    permissions::Screening,
    reading::{Activity, Dialog, Reading, Snapshot},
    rules,
    status::Status,
    tracker::{Evidence, Tracker},
};
use crate::{
    panes::{LivePane, Panes},
    screen::Screen,
};

/// The screen is read this long after it changes, and so never more often than this.
const LOOK_DELAY: Duration = Duration::from_millis(150);
/// An agent at work keeps drawing. After this long without, its word is checked against its screen.
const SILENCE: Duration = Duration::from_secs(10);

pub(super) struct Session {
    pub pane: Arc<LivePane>,
    pub adapter: Option<&'static dyn Adapter>,
    /// Holds the files that its adapter prepared for this launch.
    pub folder: PathBuf,
    /// Where the agent keeps its own files, under its account.
    pub account_home: OnceLock<PathBuf>,
    pub manifest: Mutex<Manifest>,
    pub hooks: HeldHooks,
    pub screening: Screening,
    /// Held from checking a question until its dialog has gone.
    pub answering: tokio::sync::Mutex<()>,
    /// Muster will answer the folder-trust dialog, so people are not shown it.
    pub trusts_folder: AtomicBool,
    /// The foreground process group at the last `agent report`.
    pub reporter: Mutex<Option<rustix::process::Pid>>,
    /// The process group of an agent that was started by hand, and when it was noticed.
    pub guest: OnceLock<(rustix::process::Pid, Instant)>,
    ended: watch::Sender<bool>,
    panes: Panes,
    tracker: Mutex<Tracker>,
    published: tokio::sync::Mutex<Option<Agent>>,
    /// Asks [`Self::follow`] for a round.
    wake: Notify,
    /// Ticks after each round.
    rounds: watch::Sender<()>,
}

impl Session {
    pub fn new(
        panes: Panes,
        pane: Arc<LivePane>,
        adapter: Option<&'static dyn Adapter>,
        tracker: Tracker,
        folder: PathBuf,
    ) -> Self {
        Self {
            pane,
            adapter,
            folder,
            account_home: OnceLock::new(),
            manifest: Mutex::default(),
            hooks: HeldHooks::default(),
            screening: Screening::default(),
            answering: tokio::sync::Mutex::default(),
            trusts_folder: AtomicBool::default(),
            reporter: Mutex::default(),
            guest: OnceLock::new(),
            ended: watch::Sender::new(false),
            panes,
            tracker: Mutex::new(tracker),
            published: tokio::sync::Mutex::default(),
            wake: Notify::new(),
            rounds: watch::Sender::new(()),
        }
    }

    pub fn id(&self) -> &PaneId {
        self.pane.id()
    }

    pub fn tracked<T>(&self, look: impl FnOnce(&Tracker) -> T) -> T {
        look(&self.tracker.lock())
    }

    /// Takes evidence from outside the pane's output, after everything that the pane has said.
    pub fn observe(&self, evidence: Evidence) {
        self.take_statuses();
        self.track(evidence);
        self.wake.notify_one();
    }

    fn track(&self, evidence: Evidence) {
        let (mut tracker, now) = (self.tracker.lock(), Timestamp::now());
        tracker.observe(evidence, now);
        if tracker.agent().state == AgentState::Done && self.pane.is_watched() {
            tracker.observe(Evidence::Seen, now);
        }
        self.hooks.keep(|tool| tracker.is_requested(tool));
    }

    /// Answers the open question through its hook. False if it has none that can give this answer.
    pub fn answer_by_hook(&self, answer: Answer) -> bool {
        self.tracked(|tracker| {
            let agreeing = tracker.dialog().and_then(Dialog::agreeing_choice);
            let agrees =
                matches!(answer, Answer::Choice(number) if agreeing.map(|i| i + 1) == Some(number.into()));
            tracker.asked_tool().is_some_and(|tool| {
                self.hooks.answer(tool, answer) || (agrees && self.hooks.answer(tool, Answer::Allow))
            })
        })
    }

    /// The agent has left its pane to another program, so nothing more is published for it.
    pub fn end(&self) {
        self.ended.send_replace(true);
        self.pane.take_statuses();
        self.rounds.send_replace(());
    }

    pub async fn ended(&self) {
        let _ = self.ended.subscribe().wait_for(|ended| *ended).await;
    }

    /// False if there were none.
    fn take_statuses(&self) -> bool {
        let payloads = self.pane.take_statuses();
        for status in payloads.iter().filter_map(|payload| Status::parse(payload)) {
            self.track(Evidence::Status(status));
        }
        !payloads.is_empty()
    }

    /// A crash may have lost the end of a turn. An agent sets its title only when that changes, so
    /// a restored one could say for ever that it works. Its screen, drawn afresh, decides instead.
    pub async fn doubt_restored_title(&self) {
        let Some(adapter) = self.adapter else { return };
        if self.pane.with_screen(|screen| adapter.title_says_working(screen.title())) {
            self.pane.redraw().await;
            self.pane.with_screen(|screen| {
                if adapter.title_says_working(screen.title()) {
                    screen.forget_title();
                }
            });
            self.observe(Evidence::Time);
        }
    }

    /// What the screen shows now, if there is an adapter or a rule to read it.
    pub fn reading(&self) -> Option<Reading> {
        self.read(&self.pane.with_screen(Snapshot::of)?)
    }

    /// No rule outranks a dialog that the adapter knows.
    fn read(&self, screen: &Snapshot) -> Option<Reading> {
        let (rules, own) = (&self.manifest.lock().rules, self.adapter.map(|it| it.read(screen)));
        match own {
            _ if rules.is_empty() => own,
            Some(Reading::Dialog(_)) => own,
            _ => rules::read(rules, screen).or(own).or(Some(Reading::Unrecognised)),
        }
    }

    fn read_screen(&self) {
        let wanted = self.tracked(Tracker::wants_screen);
        let Some(screen) = wanted.then(|| self.pane.with_screen(Snapshot::of)).flatten() else {
            return;
        };
        if let Some(adapter) = self.adapter {
            let mut titles = self.pane.with_screen(Screen::take_titles);
            titles.pop();
            if titles.iter().any(|gone| adapter.title_says_working(gone))
                && !self.tracked(Tracker::is_in_turn)
            {
                self.track(Evidence::Screen(Reading::Shut(Activity::Working)));
            }
            adapter
                .notice(&screen)
                .into_iter()
                .for_each(|event| self.track(Evidence::Event(event)));
        }
        self.read(&screen).into_iter().for_each(|reading| self.track(Evidence::Screen(reading)));
    }

    /// Asks `decide` about the pane as it is this instant.
    pub fn check<T>(&self, decide: impl FnOnce(&Tracker) -> T) -> T {
        if self.take_statuses() {
            self.wake.notify_one();
        }
        self.read_screen();
        self.tracked(decide)
    }

    /// Ticks after any change in the pane has been taken in.
    pub fn rounds(&self) -> watch::Receiver<()> {
        self.rounds.subscribe()
    }

    /// The first `Some` that `decide` gives, now or after any change in the pane.
    pub async fn until<T>(&self, mut decide: impl FnMut(&Tracker) -> Option<T>) -> T {
        let mut rounds = self.rounds.subscribe();
        loop {
            if let Some(decision) = self.check(&mut decide) {
                return decision;
            }
            // The sender is ours, so this cannot fail.
            let _ = rounds.changed().await;
        }
    }

    /// Whether its program has ended, or has left the terminal to another, such as a shell.
    pub fn has_left(&self, tracker: &Tracker) -> bool {
        let reporter = self.reporter.lock().filter(|_| !tracker.reads_screen());
        let group = self.guest.get().map(|(group, _)| *group).or(reporter);
        tracker.has_exited()
            || *self.ended.borrow()
            || group.is_some_and(|group| self.pane.foreground() != Some(group))
    }

    /// Whether Muster is about to answer the open question itself.
    pub fn will_answer(&self, tracker: &Tracker) -> bool {
        let agent = tracker.agent();
        let is_screened = |question| agent.turn > 0 && self.screening.holds(question);
        (tracker.trust_question().is_some() && self.trusts_folder.load(Relaxed))
            || agent.question.as_ref().is_some_and(is_screened)
    }

    pub async fn publish(&self) {
        let mut published = self.published.lock().await;
        let agent = self.tracked(|tracker| {
            let agent = tracker.agent().clone();
            if self.will_answer(tracker) {
                let state =
                    if agent.turn == 0 { AgentState::Starting } else { AgentState::Working };
                return Agent { state, question: None, ..agent };
            }
            agent
        });
        if published.as_ref() == Some(&agent) {
            return;
        }
        // After a crash the saved screen and statuses are evidence, so they must not be the older.
        let gist = |agent: &Agent| (agent.state, agent.turn, agent.since);
        if self.tracked(Tracker::rests_on_output)
            && published.as_ref().map(gist) != Some(gist(&agent))
        {
            self.pane.save().await;
        }
        if *self.ended.borrow() {
            return;
        }
        self.panes.edit(self.id(), |record| record.agent = Some(agent.clone()));
        *published = Some(agent);
    }

    /// Runs for as long as the pane exists. While the agent says that it works, a round costs one
    /// look at an empty list; while the pane is quiet there are no rounds.
    pub async fn follow(&self) {
        let mut changes = self.pane.changes();
        let mut next_look = Some(Instant::now());
        let mut silent_at = Some(Instant::now() + SILENCE);
        loop {
            self.take_statuses();
            if next_look.take_if(|due| *due <= Instant::now()).is_some() {
                self.read_screen();
                self.track(Evidence::Time);
            }
            self.publish().await;
            self.rounds.send_replace(());

            let deadline = self.tracked(Tracker::deadline);
            let deadline = deadline.map(|due| Instant::now() + Timestamp::now().age(due));
            next_look = next_look.into_iter().chain(deadline).min();
            let doubt_at = silent_at.filter(|_| self.tracked(Tracker::says_it_works));
            tokio::select! {
                _ = changes.changed() => silent_at = Some(Instant::now() + SILENCE),
                () = sleep_until_some(doubt_at) => {
                    silent_at = None;
                    self.reading().into_iter().for_each(|still| self.track(Evidence::Still(still)));
                }
                () = self.wake.notified() => {}
                () = sleep_until_some(next_look) => continue,
            }
            self.take_statuses();
            if self.tracked(Tracker::wants_screen) {
                next_look = next_look.into_iter().chain([Instant::now() + LOOK_DELAY]).min();
            }
        }
    }
}

async fn sleep_until_some(due: Option<Instant>) {
    match due {
        Some(due) => sleep_until(due).await,
        None => std::future::pending().await,
    }
}
