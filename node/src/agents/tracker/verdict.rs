//! Which state the standing evidence means, and how long doubtful evidence must stand.

use std::time::Duration;

use muster_shared::{Timestamp, state::AgentState, text::one_line};

use super::{LONGEST_DETAIL, Tracker};
use crate::agents::{
    reading::{Activity, Dialog, DialogKind, Reading},
    status::{Phase, Status},
};

/// How long the screen may trail a status, or be half drawn, before that counts.
const DRAWING: Duration = Duration::from_secs(1);
/// How long an agent with an adapter may show nothing known before it is `unknown`.
const STARTUP: Duration = Duration::from_secs(20);
/// The same for one without, which may never report at all.
const FIRST_REPORT: Duration = Duration::from_secs(3);
/// How long after its input box a start-up dialog may come.
const LATE_DIALOG: Duration = Duration::from_secs(8);
/// How long a ready agent has to take up the prompt on its command line.
const FIRST_PROMPT: Duration = Duration::from_secs(10);
/// How long subagents keep their parent from being done with no word of them: one that fails, or
/// ends while the node is away, may never say so.
const SILENT_SUBAGENTS: Duration = Duration::from_secs(10 * 60);

impl Tracker {
    pub(super) fn follow_status(&mut self, status: Status, now: Timestamp) {
        if let Some(told) = self.told.clone() {
            return self.ask_as_told(told, now);
        }
        let (dialog, activity) = match self.reading.clone() {
            Some(Reading::Dialog(dialog)) => {
                let is_current = !self.was_closed(&dialog) || self.screen_had_time(now);
                (is_current.then_some(dialog), None)
            }
            Some(Reading::Prompt { activity, .. }) => (None, Some(activity)),
            _ => (None, None),
        };
        match (status.phase, dialog, activity) {
            (Phase::Working, ..) if self.only_monitors(&status) => {
                self.end_turn(AgentState::Monitoring, status.message, now);
            }
            (Phase::Working, ..) => self.work(status.message, now),
            (Phase::Permission | Phase::Question, Some(dialog), _) => self.show(&dialog, now),
            (Phase::Permission | Phase::Question, None, _) => {
                let lacks_choices =
                    self.agent.question.as_ref().is_none_or(|it| it.choices.is_empty());
                if lacks_choices && self.screen_had_time(now) {
                    let text = status.message.as_deref().unwrap_or("Waiting for an answer");
                    self.ask(text, None, now);
                }
            }
            (Phase::SignIn, ..) => self.end_turn(AgentState::LoggedOut, status.message, now),
            (Phase::Error, ..) if status.message.is_some() => self.fail(status.message, now),
            (Phase::Error, _, Some(Activity::Error(error))) => self.fail(Some(error), now),
            (Phase::Error, ..) => {
                use AgentState::{Failed, Limited, LoggedOut};
                let known = matches!(self.agent.state, Failed | Limited | LoggedOut);
                if !known && self.screen_had_time(now) {
                    self.fail(None, now);
                }
            }
            (Phase::Idle, Some(dialog), _) if self.first_prompt_due => self.show(&dialog, now),
            (Phase::Idle, _, Some(Activity::LoggedOut)) => self.log_out(now),
            (Phase::Idle, ..) if self.adapter.is_some() => self.rest(AgentState::Interrupted, now),
            (Phase::Idle | Phase::Done | Phase::Clear | Phase::Unfamiliar, ..) => {
                self.rest(AgentState::Done, now);
            }
        }
    }

    fn only_monitors(&self, status: &Status) -> bool {
        let says_so = self.adapter.as_ref().zip(status.message.as_ref());
        says_so.is_some_and(|(adapter, message)| adapter.is_monitoring(message))
            && (self.under_way.has_jobs() || self.agent.state == AgentState::Monitoring)
            && self.under_way.subagents() == 0
    }

    pub(super) fn follow_screen(&mut self, now: Timestamp) {
        match self.reading.clone() {
            Some(Reading::Dialog(dialog)) if self.was_closed(&dialog) => self.doubt(now),
            Some(Reading::Dialog(dialog)) => self.show(&dialog, now),
            Some(Reading::Prompt { activity, .. } | Reading::Shut(activity)) => match activity {
                Activity::Working => self.work(None, now),
                Activity::Early
                    if self.agent.state == AgentState::Starting
                        && !self.waited(LATE_DIALOG, now) => {}
                Activity::Resting | Activity::Early | Activity::LeftRunning(_) => {
                    self.rest(AgentState::Done, now)
                }
                Activity::Interrupted => self.rest(AgentState::Interrupted, now),
                Activity::Error(error) => self.fail(Some(error), now),
                Activity::Limited(notice) => {
                    // Only a request meets a limit, though it may be refused too fast to be seen.
                    if self.agent.state != AgentState::Limited {
                        self.work(None, now);
                    }
                    self.end_turn(AgentState::Limited, Some(notice), now);
                }
                Activity::LoggedOut => self.log_out(now),
                Activity::Unclear if self.in_turn => self.work(None, now),
                Activity::Unclear => self.doubt(now),
            },
            // A program that is starting may wipe its dialog and draw it again.
            Some(Reading::Unrecognised) if self.asks_for_trust && !self.waited(DRAWING, now) => {}
            Some(Reading::Unrecognised) => self.doubt(now),
            None if self.agent.state == AgentState::Starting || self.dropped_status.is_some() => {
                self.doubt(now);
            }
            None => {}
        }
    }

    /// Whether `wait` has passed since the evidence changed.
    fn waited(&mut self, wait: Duration, now: Timestamp) -> bool {
        self.passed(self.changed, wait, now)
    }

    /// If not, sets the deadline.
    pub(super) fn passed(&mut self, since: Timestamp, wait: Duration, now: Timestamp) -> bool {
        let due = Timestamp(since.0 + wait.as_millis() as u64);
        self.deadline = self.deadline.into_iter().chain((now < due).then_some(due)).min();
        now >= due
    }

    fn screen_had_time(&mut self, now: Timestamp) -> bool {
        self.adapter.is_none() || self.waited(DRAWING, now)
    }

    fn doubt(&mut self, now: Timestamp) {
        self.close_question(now);
        let (wait, reason) = match (self.adapter, self.agent.state) {
            (_, AgentState::Unknown) => return,
            (None, _) if let Some((why, _)) = self.dropped_status => (Duration::ZERO, why),
            (None, _) => (FIRST_REPORT, "it has not reported its state"),
            (_, AgentState::Starting) => (STARTUP, "its screen is not recognised"),
            _ => (DRAWING, "its screen is not recognised"),
        };
        if self.waited(wait, now) {
            self.enter(AgentState::Unknown, Some(reason.to_owned()), now);
        }
    }

    /// It is ready for a prompt. If it was in a turn, that ended in `outcome`.
    pub(super) fn rest(&mut self, outcome: AgentState, now: Timestamp) {
        use AgentState::{Done, Failed, Idle, Interrupted, Limited, Monitoring, Starting, Working};
        if self.under_way.subagents() > 0 && self.passed(self.heard, SILENT_SUBAGENTS, now) {
            self.under_way.forget_subagents();
        }
        let state = if self.in_turn { outcome } else { self.agent.state };
        if self.under_way.subagents() > 0 && !matches!(state, Failed | Interrupted | Limited) {
            self.end_turn(Working, Some("waiting for its subagents".to_owned()), now);
            self.awaits_subagents = true;
        } else if self.in_turn {
            self.end_turn(outcome, None, now);
        } else if self.awaits_subagents || state == Monitoring {
            self.end_turn(Done, None, now);
        } else if self.first_prompt_due && !self.waited(FIRST_PROMPT, now) {
            self.enter(Starting, None, now);
        } else if !matches!(self.agent.state, Done | Failed | Idle | Interrupted | Limited) {
            self.first_prompt_due = false;
            self.enter(Idle, None, now);
        }
        if let (Done | Idle, Some(Reading::Prompt { activity, .. })) =
            (self.agent.state, &self.reading)
        {
            self.agent.detail = match activity {
                Activity::LeftRunning(jobs) => Some(one_line(jobs, LONGEST_DETAIL)),
                _ => None,
            };
        }
    }

    pub(super) fn fail(&mut self, error: Option<String>, now: Timestamp) {
        let state = match self.adapter.zip(error.as_ref()) {
            Some((adapter, error)) if adapter.is_limit(error) => AgentState::Limited,
            Some((adapter, error)) if adapter.is_signed_out(error) => AgentState::LoggedOut,
            _ => AgentState::Failed,
        };
        self.end_turn(state, error, now);
    }

    fn log_out(&mut self, now: Timestamp) {
        self.end_turn(AgentState::LoggedOut, Some("sign in from its pane".to_owned()), now);
    }

    fn show(&mut self, dialog: &Dialog, now: Timestamp) {
        match dialog.kind {
            DialogKind::SignIn => self.log_out(now),
            _ => self.ask(&dialog.text, Some(dialog), now),
        }
        self.asks_for_trust = dialog.kind == DialogKind::FolderTrust;
    }
}
