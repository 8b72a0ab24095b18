//! The open question: its words, its id, and the request that it is about.

use muster_shared::{
    Timestamp,
    state::{AgentState, Question, QuestionKind, Tool},
    text::{marked, one_line},
};

use super::{LONGEST_DETAIL, Tracker, work::Request};
use crate::agents::{
    reading::{Dialog, DialogKind, squeezed},
    status::Phase,
};

/// In characters. The coordinator takes a little more, which leaves room to say that it was cut.
const LONGEST_QUESTION: usize = 7900;

/// What the published question was made from.
pub(super) struct Asked {
    /// Its words as the agent showed them, however they were wrapped.
    shown: String,
    pub request: Option<Request>,
}

impl Tracker {
    /// What the open question is about, even if that is too long or strange to publish.
    pub fn asked_tool(&self) -> Option<&Tool> {
        Some(&self.asked.as_ref()?.request.as_ref()?.tool)
    }

    pub fn is_requested(&self, tool: &Tool) -> bool {
        self.under_way.requests().iter().any(|request| request.tool == *tool)
    }

    /// The one request that fits what the agent says and shows.
    fn request_behind(&self, dialog: Option<&Dialog>) -> Option<Request> {
        let (adapter, message) = (self.adapter.as_ref()?, self.asking_message());
        let requests = self.under_way.requests().iter();
        let mut fitting = requests.filter(|it| adapter.asks_about(&it.tool, message, dialog));
        let first = fitting.next()?;
        let is_start_up = dialog.is_some_and(|dialog| dialog.kind != DialogKind::Other);
        (!is_start_up && fitting.all(|other| other.tool == first.tool)).then(|| first.clone())
    }

    fn asking_message(&self) -> Option<&str> {
        self.strongest().filter(|status| status.asks())?.message.as_deref()
    }

    fn question_kind(&self) -> QuestionKind {
        let is_choice = self.strongest().is_some_and(|status| status.phase == Phase::Question)
            && self
                .adapter
                .as_ref()
                .zip(self.asking_message())
                .is_some_and(|(a, m)| a.is_about_a_tool(m));
        if is_choice { QuestionKind::Choice } else { QuestionKind::Permission }
    }

    /// A question keeps its id for as long as the agent shows the same words. Its hook may come
    /// after its dialog, and then makes the text exact.
    pub(super) fn ask(&mut self, said: &str, dialog: Option<&Dialog>, now: Timestamp) {
        let (request, kind) = (self.request_behind(dialog), self.question_kind());
        let tool = request.as_ref().map(|it| &it.tool).filter(|_| kind == QuestionKind::Permission);
        let text = match (tool, dialog) {
            (Some(tool), Some(dialog)) if !tool.subject.is_empty() => {
                format!("{}\n{}: {}", dialog.asks, tool.name, tool.subject)
            }
            _ => said.to_owned(),
        };
        let choices = dialog.iter().flat_map(|dialog| &dialog.choices);
        let mut question = Question {
            id: format!("q{:012x}", fastrand::u64(..1 << 48)),
            text: fitted(&text),
            choices: choices.map(|choice| one_line(choice, LONGEST_DETAIL)).collect(),
            kind,
            tool: tool.filter(|tool| tool.is_plain()).cloned(),
        };
        let shown = squeezed(&(question.choices.concat() + said));
        let words = |question: &Question| squeezed(&(question.choices.concat() + &question.text));
        let same = self.agent.question.as_ref().filter(|open| match &self.asked {
            Some(asked) => {
                let requests = asked.request.as_ref().zip(request.as_ref());
                asked.shown == shown && requests.is_none_or(|(old, new)| old == new)
            }
            // It is from before a restart.
            None => words(open) == words(&question),
        });
        if let Some(open) = same {
            question.id.clone_from(&open.id);
        } else {
            if self.agent.state != AgentState::Waiting {
                self.before_question = self.agent.state;
            }
            // A dialog that has only scrolled is still about its request.
            self.asked.take_if(|asked| asked.request == request);
            self.enter(AgentState::Waiting, None, now);
            self.agent.since = now;
        }
        (self.agent.question, self.asked) = (Some(question), Some(Asked { shown, request }));
    }

    /// The open question, if the agent's API gave it and so takes its answer.
    pub fn told_question(&self) -> Option<&Question> {
        self.told.as_ref().filter(|_| self.agent.question.is_some())
    }

    pub(super) fn ask_as_told(&mut self, told: Question, now: Timestamp) {
        if self.agent.question.as_ref().is_none_or(|open| open.id != told.id) {
            self.asked = None;
            self.enter(AgentState::Waiting, None, now);
            self.agent.since = now;
        }
        let request = self.under_way.requests().first().cloned();
        let choices = told.choices.iter().map(|choice| one_line(choice, LONGEST_DETAIL)).collect();
        self.asked = Some(Asked { shown: String::new(), request });
        self.agent.question = Some(Question { text: fitted(&told.text), choices, ..told });
    }

    pub(super) fn close_question(&mut self, now: Timestamp) {
        if self.agent.question.is_some() {
            let state = if self.in_turn { AgentState::Working } else { self.before_question };
            self.enter(state, None, now);
        }
    }
}

/// Keeps line breaks: joined up, a command would read as another.
fn fitted(text: &str) -> String {
    let text = marked(text.trim());
    match text.char_indices().nth(LONGEST_QUESTION) {
        Some((end, _)) => {
            format!("{}\n[cut: {} more characters]", &text[..end], text[end..].chars().count())
        }
        None => text,
    }
}
