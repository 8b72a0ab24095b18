//! Turns evidence and the time into an agent's record. It does no I/O and reads no clock.
//!
//! The agent's own word ranks first: its OSC 7501 status or its `agent report`, whichever came
//! last. The screen fills in what a status leaves out, and decides only when there is neither.
//! Hooks tell what it has under way, and of turns too quick for the others to show.

mod events;
mod explain;
mod question;
#[cfg(test)]
mod recordings;
#[cfg(test)]
mod tests;
mod verdict;
mod work;

use muster_shared::{
    Timestamp,
    state::{Agent, AgentState, Exit, Question},
    text::one_line,
};

use self::{events::HookedTurn, question::Asked, work::Work};
use super::{
    adapters::Adapter,
    event::Event,
    reading::{Activity, Dialog, Reading},
    status::{Phase, Status},
};

const LONGEST_DETAIL: usize = 300;
/// Questions from more parts of one program than this are ignored.
const MOST_ASKING_PARTS: usize = 32;

pub(super) enum Evidence {
    /// From OSC 7501, or from an API that gives the whole state just as exactly.
    Status(Status),
    Event(Event),
    /// A hook sent this, which could not be used.
    Unreadable(&'static str),
    /// The screen, after the agent has said that it works and then drawn nothing for a long time.
    Still(Reading),
    /// From `agent report`.
    Report(AgentState, Option<String>),
    Screen(Reading),
    /// Its manifest has been read: what reads its screen, and any mistake that keeps it `unknown`.
    Manifest {
        reader: Option<&'static dyn Adapter>,
        problem: Option<String>,
    },
    /// Enter was pressed on a message. Rules alone may miss a quick turn, but not the box emptying.
    Sent,
    Exit(Exit),
    /// A person has looked.
    Seen,
    /// Only time has passed.
    Time,
}

pub(super) struct Tracker {
    adapter: Option<&'static dyn Adapter>,
    agent: Agent,
    /// The status of the program as a whole.
    status: Option<Status>,
    /// Parts of it that wait for an answer.
    asking_parts: Vec<Status>,
    status_changed: Timestamp,
    /// Why its last status does not count, and since when.
    dropped_status: Option<(&'static str, Timestamp)>,
    under_way: Work,
    asked: Option<Asked>,
    /// The open question, if its API gave it.
    told: Option<Question>,
    manifest_problem: Option<String>,
    /// A message has been sent, and the input box still shows it.
    is_sending: bool,
    hooked: Option<HookedTurn>,
    last_event: Option<(&'static str, Timestamp)>,
    unreadable: Option<(&'static str, Timestamp)>,
    /// When it last told anything of its subagents or tools.
    heard: Timestamp,
    /// Its own turn is over, and it is done when they are.
    awaits_subagents: bool,
    /// Its last word was `agent report`.
    reported: bool,
    /// The screen, if it has been read since the last status.
    reading: Option<Reading>,
    /// The text of a dialog that a status has closed, for as long as the screen still shows it.
    closed_dialog: Option<String>,
    asks_for_trust: bool,
    /// What a dialog that came up outside a turn gives way to.
    before_question: AgentState,
    /// When the status, or what the screen says, last changed.
    changed: Timestamp,
    in_turn: bool,
    /// The prompt on its command line has not started a turn yet.
    first_prompt_due: bool,
    exited: bool,
    deadline: Option<Timestamp>,
}

impl Tracker {
    /// Carries on from `agent`, which is new or from before a restart.
    pub fn new(
        adapter: Option<&'static dyn Adapter>,
        agent: Agent,
        first_prompt_due: bool,
        now: Timestamp,
    ) -> Self {
        let in_turn =
            agent.turn > 0 && matches!(agent.state, AgentState::Working | AgentState::Waiting);
        Self {
            adapter,
            under_way: Work::of(&agent),
            agent,
            status_changed: now,
            dropped_status: None,
            asked: None,
            told: None,
            manifest_problem: None,
            is_sending: false,
            hooked: None,
            last_event: None,
            unreadable: None,
            heard: now,
            awaits_subagents: false,
            status: None,
            asking_parts: Vec::new(),
            reported: false,
            reading: None,
            closed_dialog: None,
            asks_for_trust: false,
            before_question: AgentState::Starting,
            changed: now,
            in_turn,
            first_prompt_due: first_prompt_due && adapter.is_some(),
            exited: false,
            deadline: None,
        }
    }

    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    pub fn is_in_turn(&self) -> bool {
        self.in_turn
    }

    pub fn has_exited(&self) -> bool {
        self.exited
    }

    /// Whether the screen could tell anything. It cannot while the agent says that it works.
    pub fn wants_screen(&self) -> bool {
        self.reads_screen() && !self.exited && !self.says_it_works()
    }

    /// Whether its status says so, and its screen could be held against that.
    pub fn says_it_works(&self) -> bool {
        self.reads_screen()
            && self.agent.state == AgentState::Working
            && self.strongest().is_some_and(|status| status.phase == Phase::Working)
    }

    /// Whether dialogs and the input box can be told from the screen.
    pub fn reads_screen(&self) -> bool {
        self.adapter.is_some() && !self.reported
    }

    /// Whether the record comes from the pane's statuses or screen.
    pub fn rests_on_output(&self) -> bool {
        self.reading.is_some() || self.strongest().is_some()
    }

    /// When [`Evidence::Time`] could change the record. `None` means that no timer need run.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    /// Whether the input box holds text; `None` if the last reading showed no box.
    pub fn draft(&self) -> Option<bool> {
        match self.reading {
            Some(Reading::Prompt { draft, .. }) => Some(draft),
            _ => None,
        }
    }

    /// The dialog of the open question, as last read.
    pub fn dialog(&self) -> Option<&Dialog> {
        match &self.reading {
            Some(Reading::Dialog(dialog)) if self.agent.question.is_some() => Some(dialog),
            _ => None,
        }
    }

    /// The open question's id, if it is the one about trusting the folder at start-up.
    pub fn trust_question(&self) -> Option<&str> {
        let question = self.agent.question.as_ref()?;
        (self.asks_for_trust && self.agent.turn == 0).then_some(&question.id)
    }

    pub fn observe(&mut self, evidence: Evidence, now: Timestamp) {
        self.deadline = None;
        match evidence {
            Evidence::Seen if self.agent.state == AgentState::Done => {
                self.enter(AgentState::Idle, self.agent.detail.clone(), now);
            }
            _ if self.exited => {}
            Evidence::Status(status) => self.take_status(status, now),
            Evidence::Report(state, text) => self.take_report(state, text, now),
            Evidence::Screen(reading) if self.reading.as_ref() != Some(&reading) => {
                if !matches!(&reading, Reading::Dialog(dialog) if self.was_closed(dialog)) {
                    self.closed_dialog = None;
                }
                if self.is_sending && !matches!(reading, Reading::Prompt { draft: true, .. }) {
                    self.work(None, now);
                }
                (self.reading, self.changed) = (Some(reading), now);
            }
            Evidence::Manifest { reader, problem } => {
                if reader.is_none() {
                    self.reading = None;
                }
                (self.adapter, self.manifest_problem) = (reader, problem);
            }
            Evidence::Sent => self.is_sending = self.draft() == Some(true),
            Evidence::Exit(exit) => self.take_exit(exit, now),
            Evidence::Event(event) => self.take_event(event, now),
            Evidence::Unreadable(fault) => self.unreadable = Some((fault, now)),
            Evidence::Still(reading) => self.take_still_screen(reading, now),
            Evidence::Screen(_) | Evidence::Seen | Evidence::Time => {}
        }
        if let Some(problem) = self.manifest_problem.clone().filter(|_| !self.exited) {
            self.enter(AgentState::Unknown, Some(problem), now);
        } else if !self.exited && !self.reported && !self.follow_hooks(now) {
            match self.strongest().cloned() {
                Some(status) => self.follow_status(status, now),
                None => self.follow_screen(now),
            }
        }
        let asked = self.asked.as_ref().and_then(|asked| asked.request.as_ref());
        self.under_way.show(&mut self.agent, asked);
    }

    fn strongest(&self) -> Option<&Status> {
        let own_question = self.status.as_ref().filter(|status| status.asks());
        own_question.or(self.asking_parts.first()).or(self.status.as_ref())
    }

    fn was_closed(&self, dialog: &Dialog) -> bool {
        self.closed_dialog.as_ref() == Some(&dialog.text)
    }

    fn take_status(&mut self, status: Status, now: Timestamp) {
        let before = self.strongest().cloned();
        match status.phase {
            _ if status.id.is_some() => self.take_part(status, now),
            Phase::Clear => {
                (self.status, self.under_way) = (None, Work::default());
                self.asking_parts.clear();
            }
            Phase::Unfamiliar => {
                self.drop_status("it reported a state that this version does not know", now);
            }
            _ => (self.status, self.dropped_status) = (Some(status), None),
        }
        if self.strongest() == before.as_ref() {
            return;
        }
        if self.skipped_working(before.as_ref()) {
            self.work(None, now);
        }
        if before.is_some_and(|status| status.asks()) {
            self.closed_dialog = self.dialog().map(|dialog| dialog.text.clone());
            self.close_question(now);
        }
        (self.reading, self.changed, self.status_changed, self.reported) = (None, now, now, false);
        // An idle report may be from just before the turn that a hook has told of.
        if self.strongest().is_none_or(|status| status.phase != Phase::Idle) {
            self.hooked = None;
        }
    }

    fn take_part(&mut self, status: Status, now: Timestamp) {
        let id = status.id.as_deref().unwrap_or_default();
        let is_subagent = self.adapter.as_ref().is_none_or(|adapter| adapter.is_subagent(id));
        match status.phase {
            Phase::Working if is_subagent => {
                self.under_way.start_subagent(id, status.message.as_deref().unwrap_or_default());
            }
            Phase::Working => self.under_way.start_job(id),
            Phase::Clear | Phase::Done | Phase::Error | Phase::Idle
                if is_subagent || self.asking_parts.iter().all(|part| part.id != status.id) =>
            {
                self.under_way.end_part(id);
            }
            _ => {}
        }
        self.heard = now;
        self.asking_parts.retain(|part| part.id != status.id);
        if status.asks() && self.asking_parts.len() < MOST_ASKING_PARTS {
            self.asking_parts.push(status);
        }
    }

    fn drop_status(&mut self, why: &'static str, now: Timestamp) {
        (self.status, self.dropped_status) = (None, Some((why, now)));
        (self.changed, self.reported) = (now, false);
    }

    /// The report that ended its work may have been lost, as when the node was killed.
    fn take_still_screen(&mut self, reading: Reading, now: Timestamp) {
        let has_stopped = match &reading {
            Reading::Prompt { activity, .. } | Reading::Shut(activity) => {
                !matches!(activity, Activity::Working | Activity::Unclear)
            }
            Reading::Dialog(dialog) => dialog.agreeing_choice().is_some(),
            Reading::Unrecognised => false,
        };
        if has_stopped && self.says_it_works() && self.under_way.subagents() == 0 {
            self.drop_status(
                "it said that it works, but its screen stopped and says otherwise",
                now,
            );
            (self.reading, self.closed_dialog) = (Some(reading), None);
        }
    }

    /// A program reports once per redraw, so a quick turn may not begin with `working`.
    fn skipped_working(&self, before: Option<&Status>) -> bool {
        let (Some(before), Some(status), false) = (before, self.strongest(), self.in_turn) else {
            return false;
        };
        match (status.phase, self.adapter.zip(status.message.as_ref())) {
            _ if before.asks() || before.phase == status.phase => false,
            (Phase::Done | Phase::Error, _) => self.agent.state != AgentState::Monitoring,
            (_, Some((adapter, message))) => status.asks() && adapter.is_about_a_tool(message),
            _ => false,
        }
    }

    fn take_report(&mut self, state: AgentState, text: Option<String>, now: Timestamp) {
        (self.status, self.reading, self.reported) = (None, None, true);
        (self.status_changed, self.dropped_status, self.hooked) = (now, None, None);
        self.asking_parts.clear();
        match state {
            AgentState::Waiting => {
                self.agent.question = None;
                self.ask(text.as_deref().unwrap_or("Waiting for an answer"), None, now);
            }
            AgentState::Working => self.work(text, now),
            _ => {
                // A program that reports only its ends has still had a turn.
                if state == AgentState::Done && self.agent.state != state {
                    self.work(None, now);
                }
                self.end_turn(state, text, now);
            }
        }
    }

    fn take_exit(&mut self, exit: Exit, now: Timestamp) {
        (self.exited, self.under_way) = (true, Work::default());
        let (state, detail) = match exit.code {
            Some(0) => (AgentState::Done, "exited".to_owned()),
            Some(code) => (AgentState::Failed, format!("exited with status {code}")),
            None => (AgentState::Failed, "exited with an unknown status".to_owned()),
        };
        let seen_before_restart =
            self.agent.state == AgentState::Idle && self.agent.detail.as_ref() == Some(&detail);
        if !seen_before_restart {
            self.agent.turn = self.agent.turn.max(1);
            self.end_turn(state, Some(detail), now);
        }
    }

    fn work(&mut self, detail: Option<String>, now: Timestamp) {
        self.agent.turn += u64::from(!self.in_turn);
        self.is_sending = false;
        (self.in_turn, self.first_prompt_due, self.awaits_subagents) = (true, false, false);
        self.enter(AgentState::Working, detail, now);
    }

    fn end_turn(&mut self, state: AgentState, detail: Option<String>, now: Timestamp) {
        if self.in_turn || self.agent.state != state && state != AgentState::Working {
            self.under_way.end_turn();
        }
        (self.in_turn, self.awaits_subagents) = (false, false);
        self.enter(state, detail, now);
    }

    fn enter(&mut self, state: AgentState, detail: Option<String>, now: Timestamp) {
        if self.agent.state != state {
            (self.agent.state, self.agent.since) = (state, now);
        }
        if let Some(request) = self.asked.take().and_then(|asked| asked.request) {
            self.under_way.settle(&request);
        }
        (self.agent.question, self.asks_for_trust) = (None, false);
        self.agent.detail = detail.map(|detail| one_line(&detail, LONGEST_DETAIL));
    }
}
