//! Messages on their way to an agent.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::tables::named;
use crate::{MessageId, Timestamp};

/// The part of an agent's inbox that is still open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct OpenMessages {
    pub queued: u32,
    pub uncertain: u32,
    /// The first few: uncertain ones, then queued ones, each oldest first.
    pub first: Vec<Message>,
}

impl OpenMessages {
    pub const MOST_SHOWN: usize = 12;
    /// Each text here is on one line of at most this many characters.
    pub const LONGEST_TEXT: usize = 120;

    pub fn first_uncertain(&self) -> Option<&Message> {
        self.first.iter().find(|message| message.state == MessageState::Uncertain)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Message {
    pub id: MessageId,
    pub text: String,
    pub state: MessageState,
    /// What it waits for, or why it ended as it did.
    pub detail: Option<String>,
    /// The turn that it started.
    pub turn: Option<u64>,
    /// A person's name or a pane's id.
    pub from: Option<String>,
    pub created: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    /// Also while it is being typed.
    #[default]
    Queued,
    Delivered,
    /// It was never sent, and will not be.
    Expired,
    Cancelled,
    /// It may or may not have been sent, and is never sent again.
    Uncertain,
}

named!(MessageState);
