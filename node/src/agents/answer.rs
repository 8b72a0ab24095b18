//! Answering a question. The key that decides is pressed once and never repeated: a second one
//! could land in the next dialog or in the input box.

use std::time::Duration;

use muster_shared::{
    Code, Context, Failure, Result, Timestamp,
    config::manifest::Keys,
    methods::Answer,
    screen::{Input, KeyCode},
    state::AgentState,
};
use tokio::time::{sleep, timeout};

use super::{
    reading::Dialog,
    session::Session,
    tracker::{Evidence, Tracker},
};

/// Claude Code drops keys for a quarter of a second after a dialog opens.
const DEAF: Duration = Duration::from_millis(600);
const MOVING: Duration = Duration::from_secs(3);
const CLOSING: Duration = Duration::from_secs(15);
/// Arrow keys that may go unheard before the answer fails.
const LOST_ARROWS: usize = 3;

pub(super) async fn give(session: &Session, question: &str, answer: Answer) -> Result<()> {
    let _one_at_a_time = session.answering.lock().await;
    let asked = Asked { session, question };
    let (reads_screen, since) =
        asked.check(|tracker| (tracker.reads_screen(), tracker.agent().since))?;

    let told = session.tracked(|tracker| tracker.told_question().cloned());
    if let Some((adapter, question)) = session.adapter.zip(told) {
        adapter.answer(session, &question, answer).await?;
    } else if !reads_screen {
        asked.type_line(answer)?;
    } else if !session.answer_by_hook(answer) {
        sleep(DEAF.saturating_sub(since.age(Timestamp::now()))).await;
        asked.press_keys(answer).await?;
    }
    let gone = session.until(|tracker| (!asked.is_open(tracker)).then_some(()));
    timeout(CLOSING, gone).await.map_err(|_| asked.not_taken())?;
    session.publish().await;
    Ok(())
}

struct Asked<'a> {
    session: &'a Session,
    question: &'a str,
}

impl Asked<'_> {
    fn is_open(&self, tracker: &Tracker) -> bool {
        tracker.agent().question.as_ref().is_some_and(|open| open.id == self.question)
    }

    /// Fails unless the question is still the open one.
    fn check<T>(&self, look: impl FnOnce(&Tracker) -> T) -> Result<T> {
        self.session.check(|tracker| {
            if self.is_open(tracker) {
                return Ok(look(tracker));
            }
            let now = match tracker.agent().state {
                AgentState::Waiting => "is asking something else".to_owned(),
                state => format!("is {state}"),
            };
            let message = format!("that question is not open: {} {now}", self.session.id());
            Err(Failure::new(Code::Conflict, message).hint("see `muster agent list`"))
        })
    }

    /// For a program that has only said that it waits, and so is taken to read a line.
    fn type_line(&self, answer: Answer) -> Result<()> {
        let line = match answer {
            Answer::Allow => "y\r".to_owned(),
            Answer::Deny => "n\r".to_owned(),
            Answer::Choice(number) => format!("{number}\r"),
        };
        self.session.pane.send(&Input::Text(line))?;
        self.session.observe(Evidence::Report(AgentState::Working, None));
        Ok(())
    }

    async fn press_keys(&self, answer: Answer) -> Result<()> {
        let dialog = self.dialog().await?;
        if dialog.choices.is_empty() {
            return self.press_manifests_keys(answer);
        }
        let wanted = match answer {
            Answer::Deny => return self.press(KeyCode::Escape),
            Answer::Allow => dialog.agreeing_choice(),
            Answer::Choice(number) => usize::from(number).checked_sub(1),
        };
        let count = dialog.choices.len();
        let wanted = wanted.filter(|&index| index < count).ok_or_else(|| {
            Failure::new(Code::Invalid, "that is not one of this question's choices")
                .hint(format!("answer with a number from 1 to {count}, or deny"))
        })?;

        // Digits mean different things in different dialogs; the marker shows what Enter will do.
        for _ in 0..count + LOST_ARROWS {
            let selected = self.dialog().await?.selected;
            if selected == wanted {
                return self.press(KeyCode::Enter);
            }
            self.press(if selected < wanted { KeyCode::Down } else { KeyCode::Up })?;
            let moved = self.session.until(|tracker| {
                tracker.dialog().is_none_or(|dialog| dialog.selected != selected).then_some(())
            });
            let _ = timeout(MOVING, moved).await;
        }
        Err(self.not_taken())
    }

    /// What the first key draws, such as its echo, may hide the question from a rule. So the rest
    /// follow at once.
    fn press_manifests_keys(&self, answer: Answer) -> Result<()> {
        let Keys { allow, deny, .. } = self.session.manifest.lock().keys.clone();
        let keys = match answer {
            Answer::Allow => allow,
            Answer::Deny => deny,
            Answer::Choice(_) => Vec::new(),
        };
        if keys.is_empty() {
            return Err(Failure::new(Code::Invalid, "its manifest has no keys for that answer")
                .hint(self.by_hand()));
        }
        keys.iter().try_for_each(|key| {
            self.session.pane.send(&Input::Key(key.as_str().parse().attempting("read a key")?))
        })
    }

    /// The question's dialog as it is now, so a key pressed before the next `await` goes to it.
    async fn dialog(&self) -> Result<Dialog> {
        let drawn = self
            .session
            .until(|tracker| (tracker.dialog().is_some() || !self.is_open(tracker)).then_some(()));
        let _ = timeout(MOVING, drawn).await;
        self.check(|tracker| tracker.dialog().cloned())?.ok_or_else(|| {
            Failure::new(Code::Failed, "the question's choices cannot be read from the screen")
                .hint(self.by_hand())
        })
    }

    fn press(&self, key: KeyCode) -> Result<()> {
        self.session.pane.send(&Input::Key(key.into()))
    }

    fn not_taken(&self) -> Failure {
        Failure::new(Code::TimedOut, "the agent has not taken the answer").hint(self.by_hand())
    }

    fn by_hand(&self) -> String {
        format!("answer in the pane, with `muster --pane {}`", self.session.id())
    }
}
