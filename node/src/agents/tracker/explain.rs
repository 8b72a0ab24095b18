//! The standing evidence in words, for `agent explain`.

use muster_shared::{
    Timestamp,
    methods::{Explanation, Finding},
    state::AgentState,
    text::one_line,
};

use super::{LONGEST_DETAIL, Tracker};
use crate::agents::{
    reading::{Activity, Reading},
    status::{Phase, Status},
};

impl Tracker {
    /// `screen` is a fresh reading, since none is kept while the agent says that it works.
    pub fn explain(&self, screen: Option<&Reading>, now: Timestamp) -> Explanation {
        let decider = self.decider();
        let mut evidence = Vec::new();
        let mut add = |rank, source: &str, says: &str, since: Timestamp| {
            let is_first = evidence.iter().all(|it: &Finding| it.source != source);
            evidence.push(Finding {
                rank,
                source: source.to_owned(),
                says: one_line(says, LONGEST_DETAIL),
                age_ms: since.age(now).as_millis() as u64,
                decides: is_first && source == decider,
            });
        };
        if let Some(status) = self.strongest() {
            add(1, "status", &status_words(status), self.status_changed);
        }
        if let Some((why, at)) = self.dropped_status {
            add(1, "status", &format!("set aside: {why}"), at);
        }
        if self.reported {
            add(1, "report", &self.agent.state.to_string(), self.status_changed);
        }
        if let Some((said, at)) = self.last_event {
            add(1, "hook", said, at);
        }
        if let Some((fault, at)) = self.unreadable {
            add(1, "hook", &format!("ignored {fault}"), at);
        }
        if let Some(screen) = screen {
            let since = if self.reading.as_ref() == Some(screen) { self.changed } else { now };
            add(2, "screen", &screen_words(screen), since);
        }
        if self.exited {
            add(3, "process", self.agent.detail.as_deref().unwrap_or("exited"), self.agent.since);
        }
        Explanation { state: self.agent.state, reason: self.reason(decider), evidence }
    }

    fn decider(&self) -> &'static str {
        match self.strongest() {
            _ if self.exited => "process",
            _ if self.reported => "report",
            _ if self.hooked.is_some() || self.awaits_subagents && self.asked.is_none() => "hook",
            Some(_) => "status",
            None => "screen",
        }
    }

    fn reason(&self, decider: &str) -> String {
        let basis = match decider {
            "process" => "Its program has exited.",
            "report" => "It said so with `muster agent report`.",
            "hook" if self.awaits_subagents => "Its own turn is over, but a subagent is at work.",
            "hook" => "A hook told of a turn that its status and screen have yet to show.",
            "status" => "Its own status report outranks its screen.",
            _ if self.adapter.is_some() => {
                "It has no status report that stands, so its screen decides."
            }
            _ => "It has no status report that stands, and Muster cannot read its screen.",
        };
        let more = match self.agent.state {
            AgentState::Starting if self.first_prompt_due => {
                " Its first prompt has yet to start a turn."
            }
            AgentState::Done => " Nobody has looked since its turn ended.",
            AgentState::Idle if self.agent.turn > 0 => " Someone has seen its last turn end.",
            AgentState::Interrupted => " It came to rest without finishing its turn.",
            AgentState::Monitoring => " Its turn is over, and a background job will wake it.",
            AgentState::Limited => " Its error names a plan's usage limit.",
            AgentState::Unknown => " Nothing is typed into it until that changes.",
            _ => "",
        };
        format!("{basis}{more}")
    }
}

fn status_words(status: &Status) -> String {
    let phase = match status.phase {
        Phase::Idle => "idle",
        Phase::Working => "working",
        Phase::Permission => "blocked on a permission",
        Phase::Question => "blocked on a question",
        Phase::SignIn => "blocked on a sign-in",
        Phase::Done => "done",
        Phase::Error => "error",
        Phase::Clear | Phase::Unfamiliar => "nothing",
    };
    status.message.as_ref().map_or(phase.to_owned(), |message| format!("{phase}: {message}"))
}

fn screen_words(reading: &Reading) -> String {
    let (input, activity) = match reading {
        Reading::Dialog(dialog) => return format!("a dialog: {}", dialog.asks),
        Reading::Unrecognised => return "nothing that is recognised".to_owned(),
        Reading::Shut(activity) => ("no", activity),
        Reading::Prompt { draft: true, activity } => ("a draft in its", activity),
        Reading::Prompt { activity, .. } => ("an empty", activity),
    };
    let activity = match activity {
        Activity::Working => "at work",
        Activity::Unclear => "no sign of work or rest",
        Activity::Resting | Activity::Early => "at rest",
        Activity::Interrupted => "interrupted",
        Activity::LoggedOut => "not signed in",
        Activity::LeftRunning(words) | Activity::Error(words) | Activity::Limited(words) => words,
    };
    format!("{input} input box; {activity}")
}
