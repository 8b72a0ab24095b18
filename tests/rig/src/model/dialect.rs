//! What the server needs to know of a vendor's API, and what all vendors share.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::script::Answer;

/// Every response reports this usage.
pub(super) const FRESH_TOKENS: u32 = 1200;
pub(super) const CACHED_TOKENS: u32 = 800;
pub(super) const OUTPUT_TOKENS: u32 = 50;

pub(super) trait Dialect {
    fn read(&self, request: &Value) -> Conversation;
    fn plan_headers(&self, plan: Plan) -> Vec<(String, String)>;
    fn error(&self, status: u16, message: &str) -> Value;
    fn limit_error(&self, resets_at: u64) -> Value;
    fn render(&self, answer: &Answer, conversation: &Conversation) -> Rendered;
}

/// One response, both whole and as a stream.
pub(super) struct Rendered {
    pub whole: Value,
    /// Sent before any `SLOW` or `HOLD`, unless it is null.
    pub opening: Value,
    pub events: Vec<Event>,
}

pub(super) enum Event {
    /// A piece of text, which is paced.
    Text(Value),
    Other(Value),
}

/// The account's five-hour and weekly windows.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub short: Window,
    pub week: Window,
}

#[derive(Clone, Copy)]
pub(super) struct Window {
    pub used_percent: u8,
    pub resets_at: u64,
}

#[derive(Default)]
pub(super) struct Conversation {
    pub model: String,
    /// What the user said, oldest first.
    pub prompts: Vec<String>,
    /// How many tool results follow the last prompt.
    pub tool_results: usize,
    pub tools: Vec<String>,
    pub wants_json: bool,
}

impl Conversation {
    /// Takes a text in the user's role, less what the agent itself put there.
    pub fn hear(&mut self, text: &str) {
        static ADDED_BY_AGENT: LazyLock<Regex> = LazyLock::new(|| {
            let tags = "system-reminder environment_context session_context hook_context turn_aborted subagent_notification";
            let elements: Vec<_> =
                tags.split(' ').map(|tag| format!("(?s:<{tag}>.*?</{tag}>)")).collect();
            Regex::new(&elements.join("|")).expect("a valid pattern")
        });
        // A Stop hook's objection arrives inside a reminder, but starts a turn as a prompt does.
        let objection = text
            .find("Stop hook feedback:")
            .and_then(|at| text[at..].split("</system-reminder>").next());
        let said = ADDED_BY_AGENT.replace_all(objection.unwrap_or(text), "");
        if !said.trim().is_empty() {
            self.prompts.push(said.trim().to_owned());
            self.tool_results = 0;
        }
    }

    pub fn prompt(&self) -> &str {
        self.prompts.last().map_or("", String::as_str)
    }

    /// A request for a title or a summary quotes the prompt, and must not act it out.
    pub fn is_side_request(&self) -> bool {
        self.wants_json || self.tools.is_empty()
    }
}

/// The items of an array; none for anything else.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string's text; empty for anything else.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn fresh_id(kind: &str) -> String {
    format!("{kind}_{:08x}{:016x}", std::process::id(), crate::host::next_number())
}
