//! One durable inbox for each agent. Every message to an agent goes through it, in order.

mod courier;
mod delivery;
mod handlers;
mod letter;
mod records;
#[cfg(test)]
mod simulation;
mod transcript;
mod view;

use std::{collections::HashMap, sync::Arc};

pub(super) use handlers::routes;
use letter::{Attempt, Ending, Letter, Phase, Stage};
use muster_shared::{
    Code, Failure, MessageId, PaneId, Result,
    state::{Message, OpenMessages},
    store::Store,
    text,
};
use parking_lot::Mutex;
use tokio::sync::{RwLock, watch};

use super::session::Session;
use crate::{Base, panes::Panes};

/// An inbox with this many pending or uncertain messages, or bytes of them, refuses more.
const MOST_OPEN: usize = 100;
const MOST_OPEN_BYTES: usize = 4 << 20;
/// Past this the oldest finished message is forgotten.
const MOST_FINISHED: usize = 100;
/// The characters that are kept of a finished message.
const FINISHED_TEXT: usize = 2000;

#[derive(Clone)]
pub(crate) struct Inboxes {
    store: Store,
    panes: Panes,
    all: Arc<Mutex<HashMap<PaneId, Arc<Inbox>>>>,
    /// Held for reading while a message is being typed.
    typing: Arc<RwLock<()>>,
}

impl Inboxes {
    pub async fn open(base: &Base, panes: &Panes) -> Result<Self> {
        let (store, panes) = (base.store.clone(), panes.clone());
        let inboxes = Self { store, panes, all: Arc::default(), typing: Arc::default() };
        let mut saved = records::load(&base.store).await?;
        let with_agents: Vec<PaneId> = base.state.read(|state| {
            let with_agents = state.panes.iter().filter(|(_, pane)| pane.agent.is_some());
            with_agents.map(|(id, _)| id.clone()).collect()
        });
        for pane in with_agents {
            let inbox = inboxes.make(&pane, saved.remove(&pane).unwrap_or_default(), true);
            inbox.publish();
            inboxes.all.lock().insert(pane, inbox);
        }
        for pane in saved.keys() {
            records::forget(&base.store, pane).await;
        }
        Ok(inboxes)
    }

    fn make(&self, pane: &PaneId, letters: Vec<Letter>, is_resumed: bool) -> Arc<Inbox> {
        Arc::new(Inbox {
            pane: pane.clone(),
            store: self.store.clone(),
            panes: self.panes.clone(),
            is_resumed,
            contents: watch::Sender::new(Contents { letters, ..Contents::default() }),
            editing: tokio::sync::Mutex::default(),
        })
    }

    fn of(&self, pane: &PaneId) -> Arc<Inbox> {
        let mut all = self.all.lock();
        all.entry(pane.clone()).or_insert_with(|| self.make(pane, Vec::new(), false)).clone()
    }

    /// Delivers the session's messages, for as long as it is polled.
    pub(super) async fn serve(&self, session: &Session) {
        delivery::run(&self.of(session.id()), session, &self.typing).await;
    }

    /// The pane has gone, and its messages go with it.
    pub async fn close(&self, pane: &PaneId) {
        let Some(inbox) = self.all.lock().remove(pane) else { return };
        let _editing = inbox.editing.lock().await;
        inbox.contents.send_modify(|contents| contents.is_closed = true);
        records::forget(&self.store, pane).await;
    }

    /// Lets the messages that are being typed finish, and starts no more: the node is stopping.
    pub async fn stop(&self) {
        std::mem::forget(self.typing.write().await);
    }
}

struct Inbox {
    pane: PaneId,
    store: Store,
    panes: Panes,
    /// Its agent was started by an earlier node.
    is_resumed: bool,
    /// Changes only after the database has.
    contents: watch::Sender<Contents>,
    /// Held from reading a letter until its change is recorded.
    editing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Contents {
    /// Oldest first.
    letters: Vec<Letter>,
    /// What holds up the pending ones.
    waits_for: Option<&'static str>,
    is_closed: bool,
}

impl Contents {
    fn find(&self, id: &MessageId) -> Option<&Letter> {
        self.letters.iter().find(|letter| letter.id == *id)
    }

    fn pending(&self) -> impl Iterator<Item = &Letter> {
        self.letters.iter().filter(|letter| letter.is_pending())
    }

    fn uncertain(&self) -> impl Iterator<Item = &Letter> {
        self.letters.iter().filter(|letter| letter.is_uncertain())
    }
}

impl Inbox {
    fn list(&self) -> Vec<Message> {
        let contents = self.contents.borrow();
        let shown = |letter: &Letter| letter.shown(letter.text.clone(), contents.waits_for);
        contents.letters.iter().map(shown).collect()
    }

    /// Does nothing for a letter that it has already. `admit` may refuse a new one.
    async fn add(&self, letter: Letter, admit: impl FnOnce() -> Result<()>) -> Result<()> {
        let _editing = self.editing.lock().await;
        {
            let contents = self.contents.borrow();
            if contents.find(&letter.id).is_some() {
                return Ok(());
            }
            let open = contents.pending().chain(contents.uncertain());
            let sizes: Vec<_> = open.map(|open| open.text.len()).collect();
            if sizes.len() >= MOST_OPEN
                || sizes.iter().sum::<usize>() + letter.text.len() > MOST_OPEN_BYTES
            {
                let (pane, count) = (&self.pane, sizes.len());
                let message = format!("the inbox of {pane} is full, with {count} messages");
                return Err(Failure::new(Code::TooLarge, message)
                    .hint(format!("wait, or cancel some with `muster agent inbox {pane}`")));
            }
        }
        admit()?;
        self.write(letter).await
    }

    async fn cancel(&self, id: &MessageId) -> Result<()> {
        let _editing = self.editing.lock().await;
        let letter = self.contents.borrow().find(id).cloned().ok_or_else(|| self.not_found(id))?;
        let too_late = |cause: &str| {
            Err(Failure::new(Code::Conflict, format!("message {id} {cause}"))
                .hint(format!("see `muster agent inbox {} --all`", self.pane)))
        };
        let ending = match letter.stage {
            Stage::Queued => Ending::Cancelled,
            Stage::Trying(Attempt { is_guarded: true, .. }) => return too_late("is being typed"),
            Stage::Trying(Attempt { phase: Phase::Pasting, .. }) => Ending::Abandoned,
            Stage::Trying(_) | Stage::Ended(Ending::Uncertain) => Ending::Dismissed,
            Stage::Delivered { .. } => return too_late("has been delivered"),
            Stage::Ended(_) => return Ok(()),
        };
        self.write(Letter { stage: Stage::Ended(ending), ..letter }).await
    }

    /// The turn that the message starts.
    async fn outcome(&self, id: &MessageId) -> Result<u64> {
        let mut changes = self.contents.subscribe();
        loop {
            let outcome = {
                let contents = changes.borrow_and_update();
                let outcome =
                    contents.find(id).ok_or_else(|| self.not_found(id))?.outcome(&self.pane);
                outcome.or_else(|| contents.is_closed.then(|| Err(self.closed())))
            };
            match outcome {
                Some(outcome) => return outcome,
                // The sender is ours, so this cannot fail.
                None => _ = changes.changed().await,
            }
        }
    }

    /// Call it while holding `editing`.
    async fn write(&self, mut letter: Letter) -> Result<()> {
        let is_finished = |letter: &Letter| !letter.is_pending() && !letter.is_uncertain();
        if is_finished(&letter) {
            letter.text = letter.text.chars().take(FINISHED_TEXT).collect();
        }
        let dropped: Vec<MessageId> = {
            let contents = self.contents.borrow();
            if contents.is_closed {
                return Err(self.closed());
            }
            let finished = contents.letters.iter().rev().filter(|old| is_finished(old));
            finished.skip(MOST_FINISHED).map(|old| old.id.clone()).collect()
        };
        records::save(&self.store, &self.pane, letter.clone(), dropped.clone()).await?;
        self.contents.send_modify(|Contents { letters, .. }| {
            letters.retain(|old| !dropped.contains(&old.id));
            match letters.iter_mut().find(|old| old.id == letter.id) {
                Some(old) => *old = letter,
                None => letters.push(letter),
            }
        });
        self.publish();
        Ok(())
    }

    fn explain(&self, waits_for: Option<&'static str>) {
        let differs = |contents: &mut Contents| {
            std::mem::replace(&mut contents.waits_for, waits_for) != waits_for
        };
        if self.contents.send_if_modified(differs) {
            self.publish();
        }
    }

    fn publish(&self) {
        let contents = self.contents.borrow();
        let first = contents.uncertain().chain(contents.pending()).take(OpenMessages::MOST_SHOWN);
        let brief = |letter: &Letter| {
            letter
                .shown(text::one_line(&letter.text, OpenMessages::LONGEST_TEXT), contents.waits_for)
        };
        let open = OpenMessages {
            queued: contents.pending().count() as u32,
            uncertain: contents.uncertain().count() as u32,
            first: first.map(brief).collect(),
        };
        self.panes.edit(&self.pane, |record| record.inbox = open);
    }

    fn not_found(&self, id: &MessageId) -> Failure {
        let (pane, id) = (&self.pane, text::one_line(id.as_str(), 40));
        Failure::new(Code::NotFound, format!("the inbox of {pane} has no message \"{id}\""))
            .hint(format!("see `muster agent inbox {pane}`"))
    }

    fn closed(&self) -> Failure {
        Failure::new(
            Code::NotFound,
            format!("pane {} closed before it took the message", self.pane),
        )
        .hint("see `muster agent list`")
    }
}
