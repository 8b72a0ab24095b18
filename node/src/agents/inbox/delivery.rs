//! Carries out the courier's steps. An empty inbox costs nothing: no timer, and no look at the pane.

use std::time::Duration;

use muster_shared::{
    MessageId, Result, Timestamp,
    screen::{Input, KeyCode},
};
use tokio::{
    sync::{RwLock, RwLockReadGuard, watch},
    time::sleep,
};

use super::{
    Inbox,
    courier::{Courier, Heard, Readiness, Step, lapse},
    letter::{Letter, Stage},
    transcript,
    view::{Lookout, waits_for},
};
use crate::{
    agents::{reading::squeezed, session::Session},
    panes::HeldKeys,
};

/// Before a step that could not be recorded or typed is thought about again.
const AFTER_FAILURE: Duration = Duration::from_secs(5);
/// So that an agent which prints flat out is not looked at for every piece.
const BETWEEN_LOOKS: Duration = Duration::from_millis(40);

struct Delivery<'a> {
    inbox: &'a Inbox,
    session: &'a Session,
    typing: &'a RwLock<()>,
    /// The message that `courier` is about.
    current: Option<MessageId>,
    courier: Courier,
    lookout: Lookout,
    /// Keeps people's keys back, and the node from stopping.
    guard: Option<(HeldKeys, RwLockReadGuard<'a, ()>)>,
    /// Ticks when the agent prints after a redraw.
    redraw: Option<watch::Receiver<()>>,
}

pub(super) async fn run(inbox: &Inbox, session: &Session, typing: &RwLock<()>) {
    let mut delivery = Delivery {
        inbox,
        session,
        typing,
        current: None,
        courier: if inbox.is_resumed { Courier::after_restart() } else { Courier::default() },
        lookout: Lookout::default(),
        guard: None,
        redraw: None,
    };
    let (mut contents, mut rounds) = (inbox.contents.subscribe(), session.rounds());
    loop {
        contents.mark_unchanged();
        rounds.mark_unchanged();
        let until = match delivery.advance().await {
            Ok(Some(until)) => until,
            Ok(None) => {
                // The sender is the inbox's, so this cannot fail.
                let _ = contents.changed().await;
                continue;
            }
            Err(failure) => {
                tracing::warn!("the inbox of {} is held up: {failure}", session.id());
                (delivery.guard, delivery.courier) = (None, Courier::after_restart());
                sleep(AFTER_FAILURE).await;
                continue;
            }
        };
        tokio::select! {
            _ = contents.changed() => {}
            () = async { _ = rounds.changed().await; sleep(BETWEEN_LOOKS).await } => {}
            () = sleep(Timestamp::now().age(until)) => {}
        }
    }
}

impl Delivery<'_> {
    /// Takes steps until there is only waiting to do, and says until when. `None` for an empty inbox.
    async fn advance(&mut self) -> Result<Option<Timestamp>> {
        let inbox = self.inbox;
        loop {
            let editing = inbox.editing.lock().await;
            let (first, newest, expiry) = {
                let contents = inbox.contents.borrow();
                let newest = contents.pending().map(|letter| letter.created).max();
                let expiry = contents.pending().map(Letter::deadline).min();
                (contents.pending().next().cloned(), newest, expiry)
            };
            let Some(((letter, newest), expiry)) = first.zip(newest).zip(expiry) else {
                self.guard = None;
                inbox.explain(None);
                return Ok(None);
            };
            self.take_up(&letter).await;

            // From here to a paste or Enter there is no `await`, so the view is still true then.
            let view = self.lookout.view(self.session, &letter, newest);
            if let Some(lapsed) = self.lapsed(view.agent) {
                self.session.publish().await;
                inbox.write(lapsed).await?;
                continue;
            }
            match self.courier.next(&letter, &view) {
                Step::Wait(until) => {
                    inbox.explain(waits_for(&letter, &view));
                    return Ok(Some(until.map_or(expiry, |until| until.min(expiry))));
                }
                Step::Record(stage) => self.record(letter, stage).await?,
                Step::Paste => self.session.pane.send(&Input::Paste(letter.text))?,
                Step::Enter => {
                    self.session.pane.send(&Input::Key(KeyCode::Enter.into()))?;
                    if self.session.adapter.is_none() && !letter.is_command {
                        self.session.observe(crate::agents::tracker::Evidence::Sent);
                    }
                }
                Step::Redraw => {
                    drop(editing);
                    // A node that stopped halfway would leave the pane narrower.
                    let _not_stopping = match self.guard {
                        None => Some(self.typing.read().await),
                        Some(_) => None,
                    };
                    self.lookout.drawn = None;
                    self.redraw = Some(self.session.pane.redraw().await);
                }
                Step::Read => {
                    let heard = self.ask_after(letter).await;
                    self.courier.has_read(heard);
                }
            }
        }
    }

    /// Brings what is in memory into line with the first message's record.
    async fn take_up(&mut self, letter: &Letter) {
        if self.current.as_ref() != Some(&letter.id) {
            (self.current, self.courier) = (Some(letter.id.clone()), self.courier.successor());
            // An attempt that is under way already comes from before a restart.
            self.lookout.keys_at_guard = letter.is_untouched().then_some(0);
        }
        self.keep_guard(letter.is_guarded()).await;
        if self.redraw.take_if(|output| output.has_changed().unwrap_or(false)).is_some() {
            self.lookout.drawn = Some(Timestamp::now());
        }
    }

    async fn keep_guard(&mut self, is_guarded: bool) {
        if !is_guarded {
            self.guard = None;
        } else if self.guard.is_none() {
            let not_stopping = self.typing.read().await;
            self.guard = Some((self.session.pane.hold_keys(), not_stopping));
        }
    }

    fn lapsed(&self, agent: Readiness) -> Option<Letter> {
        self.inbox.contents.borrow().pending().find_map(|letter| {
            let ending = lapse(letter, agent, Timestamp::now())?;
            Some(Letter { stage: Stage::Ended(ending), ..letter.clone() })
        })
    }

    async fn record(&mut self, before: Letter, stage: Stage) -> Result<()> {
        tracing::debug!("message {} to {}: {stage:?}", before.id, self.session.id());
        let (was_queued, was_guarded) = (before.stage == Stage::Queued, before.is_guarded());
        let mut letter = Letter { stage, ..before };
        if letter.is_guarded() && !was_guarded {
            self.lookout.keys_at_guard = Some(self.session.pane.keystrokes().count);
            self.keep_guard(true).await;
        }
        if was_queued {
            letter.begun = Timestamp::now();
            letter.mark = transcript::mark(self.transcript()).await;
        }
        // Whoever hears of a delivery then finds its turn in the agent's record.
        self.session.publish().await;
        self.inbox.write(letter).await
    }

    async fn ask_after(&self, letter: Letter) -> Heard {
        if let Some(adapter) = self.session.adapter
            && let Some(prompts) = adapter.prompts_since(self.session, letter.begun).await
        {
            let is_among = prompts.iter().any(|prompt| squeezed(prompt) == squeezed(&letter.text));
            return if is_among { Heard::Yes } else { Heard::No };
        }
        transcript::search(self.transcript(), letter.mark, letter.text).await
    }

    fn transcript(&self) -> Option<String> {
        self.session.tracked(|tracker| tracker.agent().conversation.as_ref()?.path.clone())
    }
}
