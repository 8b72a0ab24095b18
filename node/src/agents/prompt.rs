//! Typing a prompt. A paste and Enter at a permission dialog would approve the command, so every
//! step first looks at what is there.

use std::time::Duration;

use muster_shared::{
    Code, Failure, Result,
    screen::{Input, KeyCode},
    state::AgentState,
    text,
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{session::Session, tracker::Tracker};

const LONGEST_PROMPT: usize = 256 << 10;
/// How long a prompt waits for earlier prompts, start-up or a running turn.
const PATIENCE: Duration = Duration::from_secs(30);
/// Between the paste and Enter, which some agents would take for a part of the paste.
const PAUSE: Duration = Duration::from_millis(150);
/// A person's keys may take this long to show as a draft.
const ECHO: Duration = Duration::from_millis(500);
/// How long the agent has to show the paste, and then to start the turn.
const TAKING: Duration = Duration::from_secs(15);

/// Returns the turn that the prompt started.
pub(super) async fn deliver(session: &Session, prompt: &str) -> Result<u64> {
    let prompt = checked(prompt)?;
    let id = session.id();
    let deadline = Instant::now() + PATIENCE;
    let not_ready = |_| session.tracked(|tracker| not_ready(session, tracker));
    let _one_at_a_time = timeout_at(deadline, session.prompting.lock()).await.map_err(not_ready)?;
    let turn = timeout_at(deadline, wait_until_ready(session)).await.map_err(not_ready)??;

    let typed_before = *session.last_typed.lock();
    session.pane.send(&Input::Paste(prompt))?;
    sleep(PAUSE).await;
    let left_unsent = |code, cause: &str| {
        Failure::new(code, format!("the prompt was typed but not sent: {cause}"))
            .hint(format!("look with `muster --pane {id}`"))
    };
    let shown = session.until(|tracker| match tracker.agent().state {
        AgentState::Waiting => Some(Err(left_unsent(Code::AgentBlocked, "a question came up"))),
        state if !takes_prompts(state) || tracker.agent().turn != turn => {
            Some(Err(left_unsent(Code::Conflict, "the agent moved on")))
        }
        _ => (!tracker.reads_screen() || has_draft(tracker)).then_some(Ok(())),
    });
    let not_shown = |_| left_unsent(Code::Failed, "it did not show in the input box");
    timeout(TAKING, shown).await.map_err(not_shown)??;
    if *session.last_typed.lock() != typed_before {
        return Err(left_unsent(Code::Conflict, "someone else began to type"));
    }
    session.pane.send(&Input::Key(KeyCode::Enter.into()))?;

    let started = session.until(|tracker| (tracker.agent().turn > turn).then_some(turn + 1));
    let started = timeout(TAKING, started).await.map_err(|_| {
        Failure::new(Code::Uncertain, "the prompt was sent, but the agent has not started a turn")
            .hint(format!("look with `muster pane read {id}` before sending it again"))
    });
    session.publish().await;
    started
}

fn checked(prompt: &str) -> Result<String> {
    if prompt.len() > LONGEST_PROMPT {
        let message = format!("a prompt may be up to {} KiB", LONGEST_PROMPT >> 10);
        return Err(Failure::new(Code::TooLarge, message).hint("put it in a file and name that"));
    }
    let prompt = text::printable(prompt);
    if prompt.trim().is_empty() {
        return Err(Failure::new(Code::Invalid, "the prompt is empty").hint("say what to do"));
    }
    Ok(prompt)
}

fn takes_prompts(state: AgentState) -> bool {
    use AgentState::{Done, Failed, Idle, Interrupted, Limited, Monitoring};
    matches!(state, Idle | Done | Monitoring | Interrupted | Failed | Limited)
}

fn has_draft(tracker: &Tracker) -> bool {
    tracker.draft() == Some(true)
}

/// Returns the agent's last turn, with no `await` since it was seen to be ready.
async fn wait_until_ready(session: &Session) -> Result<u64> {
    loop {
        let turn = session.until(|tracker| readiness(session, tracker).transpose()).await?;
        let is_typing = session.last_typed.lock().is_some_and(|typed| typed.elapsed() < ECHO);
        if !is_typing && !session.tracked(has_draft) {
            return Ok(turn);
        }
        // The box may only be slow to empty after the last prompt, or to fill with someone's keys.
        sleep(ECHO).await;
        if session.check(has_draft) {
            return Err(session.tracked(|tracker| not_ready(session, tracker)));
        }
    }
}

/// `None` while it is worth waiting.
fn readiness(session: &Session, tracker: &Tracker) -> Result<Option<u64>> {
    let agent = tracker.agent();
    match agent.state {
        _ if session.has_left(tracker) => Err(not_ready(session, tracker)),
        AgentState::Starting | AgentState::Working => Ok(None),
        AgentState::Waiting if session.will_answer(tracker) => Ok(None),
        state if !takes_prompts(state) => Err(not_ready(session, tracker)),
        _ if !tracker.reads_screen() => Ok(Some(agent.turn)),
        _ => Ok(tracker.draft().map(|_| agent.turn)),
    }
}

fn not_ready(session: &Session, tracker: &Tracker) -> Failure {
    let (id, agent) = (session.id(), tracker.agent());
    let look = format!("look with `muster --pane {id}`");
    let (code, cause, hint) = match (&agent.question, agent.state) {
        (None, _) if session.has_left(tracker) => {
            (Code::Conflict, "no longer runs its agent".to_owned(), "start another".to_owned())
        }
        (Some(question), _) => (
            Code::AgentBlocked,
            format!("is asking: {}", text::one_line(&question.text, 300)),
            format!("answer with `muster agent answer {id} allow|deny|NUMBER`"),
        ),
        (_, AgentState::LoggedOut) => (Code::AgentBlocked, "is not signed in".to_owned(), look),
        (_, AgentState::Unknown) => (Code::Conflict, "is in an unknown state".to_owned(), look),
        (_, state @ (AgentState::Starting | AgentState::Working)) => (
            Code::Conflict,
            format!("is still {state}"),
            format!("first run `muster agent wait {id} --state done,idle`"),
        ),
        _ if has_draft(tracker) => (
            Code::Conflict,
            "has a draft in its input box".to_owned(),
            format!("send or clear it with `muster --pane {id}`"),
        ),
        _ => (Code::Conflict, "does not show its input box".to_owned(), look),
    };
    Failure::new(code, format!("nothing was typed, since {id} {cause}")).hint(hint)
}
