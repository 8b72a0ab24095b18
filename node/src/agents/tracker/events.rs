//! What hooks add. They can start and end a turn that nothing else has shown, but an interrupt or
//! an error may fire none, so their word stands only briefly.

use std::time::Duration;

use muster_shared::Timestamp;

use super::{
    Tracker,
    work::{Request, Work},
};
use crate::agents::{
    event::Event,
    reading::{Activity, Reading},
};

/// How long a status or the screen has to bear out a turn's start.
const STARTING: Duration = Duration::from_secs(3);
/// How long they have to show a turn after its end, which must then not count twice.
const ENDING: Duration = Duration::from_millis(700);
const LONGEST_PATH: usize = 4096;

/// A turn that only hooks have told of.
pub(super) struct HookedTurn {
    heard: Timestamp,
    /// Once it has ended: its error, if any.
    ended: Option<Option<String>>,
}

impl Tracker {
    pub(super) fn take_event(&mut self, event: Event, now: Timestamp) {
        let said = match event {
            Event::Conversation(conversation) => {
                let length =
                    conversation.id.len() + conversation.path.as_ref().map_or(0, String::len);
                self.agent.conversation = Some(conversation).filter(|_| length <= LONGEST_PATH);
                "it named its conversation"
            }
            Event::Says(status, question) => {
                self.told = question;
                self.take_status(status, now);
                "its API gave its state"
            }
            Event::UnderWay { tools, subagents, request } => {
                self.under_way = Work::exactly(tools, subagents, request);
                "it showed what is under way"
            }
            Event::TurnStarted => {
                self.end_hooked_turn(now);
                if !self.in_turn {
                    self.work(None, now);
                    (self.hooked, self.reading) =
                        (Some(HookedTurn { heard: now, ended: None }), None);
                }
                "a turn started"
            }
            Event::TurnEnded(error) => {
                if let Some(turn) = &mut self.hooked {
                    *turn = HookedTurn { heard: now, ended: Some(error) };
                }
                "a turn ended"
            }
            Event::Requested(tool) => {
                self.under_way.request(Request { tool, subagent: None });
                "it asked for leave"
            }
            Event::RequestedBySubagent { id, tool } => {
                self.under_way.request(Request { tool, subagent: Some(id) });
                "a subagent asked for leave"
            }
            Event::ToolStarted { id, tool } => {
                self.under_way.start_tool(id, tool);
                "a tool started"
            }
            Event::ToolEnded { id } => {
                self.under_way.end_tool(&id);
                "a tool ended"
            }
            Event::Delegated(task) => {
                self.under_way.delegate(&task);
                "it is starting a subagent"
            }
            Event::SubagentStarted { id, task } => {
                self.under_way.start_subagent(&id, &task);
                "a subagent started"
            }
            Event::SubagentEnded { id } => {
                self.under_way.end_part(&id);
                "a subagent ended"
            }
        };
        (self.last_event, self.heard) = (Some((said, now)), now);
    }

    /// Whether the hooks' word still stands alone, and so holds the state.
    pub(super) fn follow_hooks(&mut self, now: Timestamp) -> bool {
        let Some(turn) = &self.hooked else { return false };
        let (heard, wait) = (turn.heard, if turn.ended.is_some() { ENDING } else { STARTING });
        let screen_shows_turn = matches!(
            self.reading,
            Some(Reading::Dialog(_) | Reading::Prompt { activity: Activity::Working, .. })
        );
        if screen_shows_turn && self.strongest().is_none() {
            self.hooked = None;
        } else if self.passed(heard, wait, now) {
            self.end_hooked_turn(now);
            self.hooked = None;
        }
        self.hooked.is_some()
    }

    fn end_hooked_turn(&mut self, now: Timestamp) {
        match self.hooked.take_if(|turn| turn.ended.is_some()).and_then(|turn| turn.ended) {
            Some(None) => self.rest(muster_shared::state::AgentState::Done, now),
            Some(error) => self.fail(error, now),
            None => {}
        }
    }
}
