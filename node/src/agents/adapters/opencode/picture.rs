//! What OpenCode's events add up to. It does no I/O.

use std::{
    collections::BTreeMap,
    time::{Duration, UNIX_EPOCH},
};

use humantime::format_rfc3339_seconds;
use muster_shared::state::{Question, QuestionKind, Subagent, Tool};
use serde_json::Value;

use super::screen::{PERMISSION, PERMISSION_CHOICES};
use crate::agents::status::{Phase, Status};

/// Of busy sessions, of open requests and of running tools; further ones are ignored.
const MOST: usize = 64;

#[derive(Default)]
pub(super) struct Picture {
    /// The conversation that last had a turn.
    pub conversation: Option<String>,
    /// By id. A subagent is a session with a parent.
    sessions: BTreeMap<String, Conversation>,
    /// With the asking session, by id, which is the order of their dialogs.
    requests: BTreeMap<String, (String, Question)>,
    /// With the session that runs it, by the id of the call.
    tools: Vec<(String, String, Tool)>,
    ending: Ending,
}

struct Conversation {
    /// A subagent's task.
    task: Option<String>,
    /// Why it waits to try again.
    retry: Option<String>,
}

#[derive(Clone, Default)]
enum Ending {
    #[default]
    NoTurnYet,
    Finished,
    Stopped,
    Failed(String),
    SignedOut(String),
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Picture {
    pub fn is_busy(&self, session: &str) -> bool {
        self.sessions.contains_key(session)
    }

    /// `info` is the session's record, which is needed only as it becomes busy.
    pub fn set_status(&mut self, session: &str, status: &Value, info: &Value) {
        if status["type"] == "idle" {
            self.sessions.remove(session);
            self.requests.retain(|_, (asker, _)| asker != session);
            return self.tools.retain(|(_, runner, _)| runner != session);
        }
        if !self.is_busy(session) && self.sessions.len() < MOST {
            let task = info["parentID"].is_string().then(|| text(&info["title"]).to_owned());
            self.sessions.insert(session.to_owned(), Conversation { task, retry: None });
        }
        let Some(busy) = self.sessions.get_mut(session) else { return };
        busy.retry = (status["type"] == "retry").then(|| retry(status));
        if busy.task.is_none() {
            (self.conversation, self.ending) = (Some(session.to_owned()), Ending::Finished);
        }
    }

    /// How a turn ended, by its error or the lack of one.
    pub fn end(&mut self, error: &Value) {
        self.ending = match error["name"].as_str() {
            None => Ending::Finished,
            Some("MessageAbortedError") => Ending::Stopped,
            Some(name) => {
                let message = error["data"]["message"].as_str().unwrap_or(name).into();
                let is_refused = name == "ProviderAuthError" || error["data"]["statusCode"] == 401;
                if is_refused { Ending::SignedOut(message) } else { Ending::Failed(message) }
            }
        };
    }

    /// Takes any event but `session.status`, and passes over those that it does not know.
    pub fn take(&mut self, kind: &str, details: &Value) {
        let is_main = self.conversation.as_deref() == details["sessionID"].as_str();
        match kind {
            "session.error" if is_main => self.end(&details["error"]),
            "permission.asked" => self.open(details, permission(details)),
            "question.asked" => self.open(details, question(details)),
            "permission.replied" | "question.replied" | "question.rejected" => {
                self.requests.remove(text(&details["requestID"]));
                // Unless it gets busy again, a refusal is what ended the turn.
                if is_main && (kind == "question.rejected" || details["reply"] == "reject") {
                    self.ending = Ending::Stopped;
                }
            }
            "message.part.updated" => self.take_part(&details["part"]),
            _ => {}
        }
    }

    pub fn take_part(&mut self, part: &Value) {
        let (call, name, state) = (text(&part["callID"]), text(&part["tool"]), &part["state"]);
        // A task shows as a subagent, and a question as itself.
        let runs = state["status"] == "running" && !matches!(name, "task" | "question");
        if !runs {
            self.tools.retain(|(id, ..)| id != call);
        } else if self.tools.len() < MOST && self.tools.iter().all(|(id, ..)| id != call) {
            let tool = Tool { name: name.to_owned(), subject: subject(&state["input"]).to_owned() };
            self.tools.push((call.to_owned(), text(&part["sessionID"]).to_owned(), tool));
        }
    }

    fn open(&mut self, request: &Value, question: Question) {
        let id = text(&request["id"]).to_owned();
        if is_id(&id) && self.requests.len() < MOST {
            let asker = text(&request["sessionID"]).to_owned();
            self.requests.insert(id.clone(), (asker, Question { id, ..question }));
        }
    }

    pub fn question(&self) -> Option<&Question> {
        self.requests.values().next().map(|(_, question)| question)
    }

    pub fn status(&self) -> Status {
        let mut retries = self.sessions.values().filter_map(|session| session.retry.clone());
        let (phase, message) = match (self.question(), retries.next(), self.ending.clone()) {
            (Some(question), ..) => (Phase::Permission, Some(question.id.clone())),
            (_, Some(error), _) if super::is_limit(&error) => (Phase::Error, Some(error)),
            (_, Some(error), _) => (Phase::Working, Some(error)),
            _ if !self.sessions.is_empty() => (Phase::Working, None),
            (.., Ending::Finished) => (Phase::Done, None),
            (.., Ending::NoTurnYet | Ending::Stopped) => (Phase::Idle, None),
            (.., Ending::Failed(error)) => (Phase::Error, Some(error)),
            (.., Ending::SignedOut(error)) => (Phase::SignIn, Some(error)),
        };
        Status { phase, id: None, message }
    }

    pub fn tools(&self) -> Vec<Tool> {
        self.tools.iter().map(|(.., tool)| tool.clone()).collect()
    }

    pub fn subagents(&self) -> Vec<Subagent> {
        let asker = self.requests.values().next().map(|(asker, _)| asker);
        let subagent = |(id, session): (&String, &Conversation)| {
            Some(Subagent {
                id: id.clone(),
                task: session.task.clone()?,
                waiting: asker == Some(id),
            })
        };
        self.sessions.iter().filter_map(subagent).collect()
    }
}

/// Whether it can stand in an address as it is.
pub(super) fn is_id(id: &str) -> bool {
    !id.is_empty() && id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn retry(status: &Value) -> String {
    const LAST_PRINTABLE_SECOND: u64 = 253_402_300_799;
    let due = status["next"].as_u64().unwrap_or_default() / 1000;
    let due = UNIX_EPOCH + Duration::from_secs(due.min(LAST_PRINTABLE_SECOND));
    format!("{}; it tries again at {}", text(&status["message"]), format_rfc3339_seconds(due))
}

fn subject(input: &Value) -> &str {
    let fields = ["command", "filePath", "filepath", "url", "pattern"];
    fields.into_iter().find_map(|field| input[field].as_str()).unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn permission(request: &Value) -> Question {
    let name = text(&request["permission"]);
    // A patch joins its files' names into one `filepath`, and leaves out where it moves them.
    let files = items(&request["metadata"]["files"]).iter();
    let patched = files.flat_map(|file| [&file["filePath"], &file["movePath"]]);
    let patched: Vec<&str> = patched.filter_map(Value::as_str).collect();
    let (whole, patterns) = match patched.is_empty() {
        true => {
            (subject(&request["metadata"]), items(&request["patterns"]).iter().map(text).collect())
        }
        false => ("", patched),
    };
    // A command's patterns are its parts, which together may be less than the whole.
    let exact = match (whole, &patterns[..]) {
        ("", [only]) if name != "bash" => Some(*only),
        ("", _) => None,
        (whole, _) => Some(whole),
    };
    let tool = exact.map(|subject| Tool { name: name.to_owned(), subject: subject.to_owned() });
    Question {
        text: format!("{PERMISSION}\n{name}: {}", exact.map_or(patterns.join(", "), str::to_owned)),
        choices: PERMISSION_CHOICES.map(str::to_owned).into(),
        tool: tool.filter(Tool::is_plain),
        ..Question::default()
    }
}

fn question(request: &Value) -> Question {
    let asked: Vec<&str> =
        items(&request["questions"]).iter().map(|q| text(&q["question"])).collect();
    Question {
        text: asked.join(" "),
        choices: labels(request).into_iter().map(str::to_owned).collect(),
        kind: QuestionKind::Choice,
        ..Question::default()
    }
}

/// None for a request with several questions, which one number cannot answer.
pub(super) fn labels(request: &Value) -> Vec<&str> {
    match items(&request["questions"]) {
        [only] => items(&only["options"]).iter().map(|option| text(&option["label"])).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_subagents_end_or_error_does_not_end_the_turn() {
        let (mut picture, busy, idle) =
            (Picture::default(), json!({ "type": "busy" }), json!({ "type": "idle" }));
        picture.set_status("main", &busy, &json!({}));
        picture.set_status("sub", &busy, &json!({ "parentID": "main", "title": "Look" }));
        picture.take("session.error", &json!({ "sessionID": "sub", "error": { "name": "X" } }));
        picture.set_status("sub", &idle, &Value::Null);
        assert_eq!(picture.status().phase, Phase::Working);
        picture.set_status("main", &idle, &Value::Null);
        assert_eq!(picture.status().phase, Phase::Done);
    }

    #[test]
    fn a_patch_names_a_path_only_if_it_touches_no_other() {
        let ask = |files: Value| {
            let metadata = json!({ "filepath": "src/a, Makefile", "files": files });
            permission(
                &json!({ "permission": "edit", "patterns": ["src/a"], "metadata": metadata }),
            )
        };
        let (one, other) = (json!({ "filePath": "/api/src/a" }), json!({ "filePath": "/api/b" }));
        assert_eq!(ask(json!([one])).tool.unwrap().subject, "/api/src/a");
        let moved = json!([{ "filePath": "/api/src/a", "movePath": "/api/b" }]);
        for question in [ask(json!([one, other])), ask(moved)] {
            assert_eq!(question.tool, None);
            assert!(question.text.ends_with("/api/src/a, /api/b"), "{}", question.text);
        }
    }

    #[test]
    fn a_command_is_named_whole_or_not_at_all() {
        let tool = |metadata| {
            let request = json!({ "permission": "bash", "patterns": ["ls"], "metadata": metadata });
            permission(&request).tool.map(|tool| tool.subject)
        };
        assert_eq!(tool(json!({ "command": "ls > x" })).as_deref(), Some("ls > x"));
        assert_eq!(tool(json!({})), None);
        assert_eq!(tool(json!({ "command": "ls \u{1b}[2K" })), None);
    }
}
