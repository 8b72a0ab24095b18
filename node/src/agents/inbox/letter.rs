//! A message as the node records it.

use muster_shared::{
    Code, Failure, MessageId, PaneId, Result, Timestamp,
    state::{Message, MessageState},
};
use serde::{Deserialize, Serialize};

use super::transcript::Mark;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Letter {
    pub id: MessageId,
    /// Only its start is kept once it has ended.
    pub text: String,
    /// It is addressed to the agent's program, not to its model.
    pub is_command: bool,
    /// It waits behind questions and limits.
    pub is_patient: bool,
    pub from: Option<String>,
    pub created: Timestamp,
    pub expires: Timestamp,
    pub stage: Stage,
    /// When it was last taken up to be typed.
    #[serde(default)]
    pub begun: Timestamp,
    /// Where the transcript ended before the message was typed.
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    #[default]
    Queued,
    Trying(Attempt),
    Delivered {
        turn: u64,
    },
    Ended(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub phase: Phase,
    /// The agent's last turn before this phase.
    pub turn: u64,
    pub at: Timestamp,
    /// People's keys are held back, so nothing else has been typed.
    pub is_guarded: bool,
    /// Someone has typed since they got the keyboard back.
    #[serde(default)]
    pub is_touched: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// The text may have been pasted. Enter has not been pressed.
    Pasting,
    /// Enter may have been pressed.
    Entering,
    Entered,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    TimedOut,
    AgentLeft,
    NotTaken,
    Asked,
    Limited,
    Cancelled,
    /// Cancelled between the paste and Enter.
    Abandoned,
    Uncertain,
    /// It was uncertain, and a person has seen that.
    Dismissed,
}

impl Attempt {
    pub fn guarded(phase: Phase, turn: u64, at: Timestamp) -> Self {
        Self { phase, turn, at, is_guarded: true, is_touched: false }
    }
}

impl Ending {
    fn describe(self) -> (MessageState, &'static str) {
        use MessageState::{Cancelled, Expired, Uncertain};
        match self {
            Self::TimedOut => (Expired, "its time ran out before the agent was free"),
            Self::AgentLeft => (Expired, "the pane no longer runs its agent"),
            Self::NotTaken => (Expired, "it never showed in the input box"),
            Self::Asked => (Cancelled, "the agent asked a question first"),
            Self::Limited => (Cancelled, "the agent reached its usage limit first"),
            Self::Cancelled => (Cancelled, "someone cancelled it"),
            Self::Abandoned => {
                (Cancelled, "someone cancelled it; it may still be in the input box")
            }
            Self::Uncertain => {
                (Uncertain, "it was typed, but nothing shows that the agent took it")
            }
            Self::Dismissed => (Cancelled, "it was uncertain, and someone dismissed it"),
        }
    }
}

impl Letter {
    pub fn is_pending(&self) -> bool {
        matches!(self.stage, Stage::Queued | Stage::Trying(_))
    }

    pub fn is_uncertain(&self) -> bool {
        self.stage == Stage::Ended(Ending::Uncertain)
    }

    pub fn is_guarded(&self) -> bool {
        matches!(self.stage, Stage::Trying(Attempt { is_guarded: true, .. }))
    }

    pub fn is_untouched(&self) -> bool {
        matches!(self.stage, Stage::Trying(Attempt { is_touched: false, .. }))
    }

    /// When it is given up. An attempt that is under way gets time to finish.
    pub fn deadline(&self) -> Timestamp {
        const GRACE_MS: u64 = 60_000;
        match self.stage {
            Stage::Trying(attempt) => self.expires.max(Timestamp(attempt.at.0 + GRACE_MS)),
            _ => self.expires,
        }
    }

    /// `waits_for` is the detail of a pending one.
    pub fn shown(&self, text: String, waits_for: Option<&str>) -> Message {
        let (state, detail, turn) = match self.stage {
            Stage::Queued | Stage::Trying(_) => (MessageState::Queued, waits_for, None),
            Stage::Delivered { turn } => (MessageState::Delivered, None, Some(turn)),
            Stage::Ended(ending) => (ending.describe().0, Some(ending.describe().1), None),
        };
        let (id, from, created) = (self.id.clone(), self.from.clone(), self.created);
        Message { id, text, state, detail: detail.map(str::to_owned), turn, from, created }
    }

    /// The turn that it started, or why it started none. `None` while it is pending.
    pub fn outcome(&self, pane: &PaneId) -> Option<Result<u64>> {
        let ending = match self.stage {
            Stage::Queued | Stage::Trying(_) => return None,
            Stage::Delivered { turn } => return Some(Ok(turn)),
            Stage::Ended(ending) => ending,
        };
        let look = format!("look with `muster --pane {pane}`");
        let (code, verdict, hint) = match ending {
            Ending::Asked => (
                Code::AgentBlocked,
                "was not typed",
                format!("answer with `muster agent answer {pane} …`, or send it with --queue"),
            ),
            Ending::Uncertain | Ending::Dismissed => {
                (Code::Uncertain, "is uncertain", format!("{look} before you send it again"))
            }
            _ => (Code::Conflict, "was not sent", look),
        };
        let message = format!("the message to {pane} {verdict}: {}", ending.describe().1);
        Some(Err(Failure::new(code, message).hint(hint)))
    }
}
