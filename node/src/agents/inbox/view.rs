//! What the courier is told about a pane.

use std::time::Duration;

use muster_shared::{Timestamp, state::AgentState};

use super::{
    courier::{InputBox, Readiness, View, after},
    letter::{Letter, Stage},
};
use crate::agents::{
    reading::{Snapshot, squeezed},
    session::Session,
    tracker::Tracker,
};

/// How long the agent has to act on a person's key. It gets longer if it has printed nothing since,
/// or if the key was text, which it may hold back to see whether a paste follows.
const ECHO: Duration = Duration::from_secs(1);
const SLOW_ECHO: Duration = Duration::from_secs(6);

#[derive(Default)]
pub(super) struct Lookout {
    /// How many keys people had typed when the attempt was last guarded.
    pub keys_at_guard: Option<u64>,
    /// The same, when the agent was last seen not to rest.
    keys_when_busy: u64,
    pub drawn: Option<Timestamp>,
}

impl Lookout {
    /// `newest` is when the last pending message was written.
    pub fn view(&mut self, session: &Session, letter: &Letter, newest: Timestamp) -> View {
        let (agent, turn, has_draft, reads_screen) = session.check(|tracker| {
            let agent = readiness(session, tracker, newest);
            (agent, tracker.agent().turn, tracker.draft(), tracker.reads_screen())
        });
        let keys = session.pane.keystrokes();
        let untouched = self.keys_at_guard == Some(keys.count);
        if matches!(agent, Readiness::Busy | Readiness::Asking) {
            self.keys_when_busy = keys.count;
        }
        let input = match (has_draft, letter.stage) {
            _ if !reads_screen && keys.is_mid_line && keys.count > self.keys_when_busy => {
                InputBox::Draft
            }
            _ if !reads_screen => InputBox::Blind,
            (None, _) => InputBox::Hidden,
            (Some(false), _) => InputBox::Empty,
            (Some(true), Stage::Trying(attempt)) => {
                let screen = session.pane.with_screen(Snapshot::of);
                let typed = screen.map(|screen| session.adapter?.typed(&screen));
                typed.map_or(InputBox::Hidden, |typed| {
                    let is_fresh = attempt.is_guarded && turn == attempt.turn;
                    whose(typed.as_deref(), &letter.text, untouched, is_fresh)
                })
            }
            (Some(true), _) => InputBox::Draft,
        };
        let echo = if keys.has_printed_since && !keys.ends_in_text { ECHO } else { SLOW_ECHO };
        let quiet_at = keys.last.map_or(Timestamp(0), |last| after(last, echo));
        View { now: Timestamp::now(), agent, turn, input, quiet_at, untouched, drawn: self.drawn }
    }
}

fn readiness(session: &Session, tracker: &Tracker, newest: Timestamp) -> Readiness {
    use AgentState::*;
    match tracker.agent().state {
        _ if session.has_left(tracker) => Readiness::Gone,
        Waiting if session.will_answer(tracker) => Readiness::Busy,
        Waiting | LoggedOut => Readiness::Asking,
        Limited if tracker.agent().since > newest => Readiness::Limited,
        Idle | Done | Monitoring | Interrupted | Failed | Limited => Readiness::Resting,
        Starting | Working | Unknown | Unreachable => Readiness::Busy,
    }
}

/// Whose text is in a box that was empty before `message` was pasted. An agent may show only the
/// end of a long paste, or a label such as `[Pasted text #1 +20 lines]`. While the paste
/// `is_fresh`, it may have been changed in other ways too.
fn whose(typed: Option<&str>, message: &str, untouched: bool, is_fresh: bool) -> InputBox {
    const SHORTEST_END: usize = 40;
    let (typed, message) = (squeezed(typed.unwrap_or_default()), squeezed(message));
    let labels = typed.matches("[Pasted").count();
    let is_label = labels == 1 && typed.starts_with("[Pasted") && typed.ends_with(']');
    let has_more = typed.contains(&message) || (labels > 0 && !is_label);
    let is_its_end = typed.len() > SHORTEST_END && message.ends_with(&typed);
    if typed == message || (untouched && !has_more && (is_fresh || is_label || is_its_end)) {
        InputBox::Ours
    } else {
        InputBox::Draft
    }
}

/// What holds the message up, if anything that lasts does.
pub(super) fn waits_for(letter: &Letter, view: &View) -> Option<&'static str> {
    Some(match (view.agent, view.input) {
        _ if letter.is_guarded() => return None,
        (Readiness::Asking, _) => "waits for the agent's question to be answered",
        (Readiness::Limited, _) => "waits for the usage limit to end, or for another message",
        (Readiness::Busy, _) => "waits for the agent to rest",
        (_, InputBox::Draft) => "waits for the draft in the input box to go",
        (_, InputBox::Hidden) => "waits for the input box to show",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_is_ours_only_if_nobody_else_can_have_written_in_it() {
        use InputBox::{Draft, Ours};
        for (typed, untouched, is_fresh, expected) in [
            ("fix the\n  build", false, false, Ours),
            ("fix the build now", false, true, Draft),
            ("fix the buildfix the build", true, true, Draft),
            ("[Pasted text #1 +20 lines]", true, false, Ours),
            ("[Pasted text #1 +20 lines]", false, true, Draft),
            ("[Pasted text #1][Pasted text #2]", true, true, Draft),
            ("mine [Pasted text #1]", true, true, Draft),
            ("the build", true, true, Ours),
            ("an earlier prompt", true, false, Draft),
        ] {
            assert_eq!(
                whose(Some(typed), "fix the build", untouched, is_fresh),
                expected,
                "{typed}"
            );
        }
    }
}
