//! Claude Code.

use muster_shared::{methods::Answer, state::Tool};
use serde_json::{Value, json};

use super::{Adapter, HookReply, payload};
use crate::agents::{
    event::Event,
    reading::{
        Activity, Dialog, DialogKind, Menu, Reading, Snapshot, indent, joined, squeezed, stacked,
    },
};

const MARKER: char = '❯';
const LOGGED_OUT: &str = "Not logged in · run /login";
/// A question may wait overnight. After this it is still answered, by keys.
const HOOK_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;

/// Its subagents and background jobs need no hooks: each reports a status of its own.
const HOOKED_EVENTS: [&str; 8] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "StopFailure",
];
const QUESTION_TOOL: &str = "AskUserQuestion";

pub(super) struct Claude;

impl Adapter for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn wiring(&self) -> Vec<String> {
        let hook =
            json!({ "type": "command", "command": "muster hook", "timeout": HOOK_TIMEOUT_SECONDS });
        let status_line = json!({ "type": "command", "command": "muster status-line" });
        let hooks = HOOKED_EVENTS.map(|event| (event, json!([{ "hooks": [hook] }])));
        let settings = json!({ "statusLine": status_line, "hooks": Value::from_iter(hooks) });
        vec!["--settings".to_owned(), settings.to_string()]
    }

    /// Even after `--`, a lone word may be run as a subcommand. With a space after it, it is not.
    fn prompt_argument(&self, prompt: &str) -> String {
        let could_be_subcommand = prompt.starts_with(|c: char| c.is_ascii_lowercase())
            && prompt.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if could_be_subcommand { format!("{prompt} ") } else { prompt.to_owned() }
    }

    fn read(&self, screen: &Snapshot) -> Reading {
        let dialog = || dialog(screen).map(Reading::Dialog);
        prompt(screen).or_else(dialog).unwrap_or(Reading::Unrecognised)
    }

    fn typed(&self, screen: &Snapshot) -> Option<String> {
        let typed = joined(screen.lines.rsplit(|line| is_rule(line)).nth(1)?);
        typed.strip_prefix(MARKER).map(str::to_owned)
    }

    fn is_limit(&self, error: &str) -> bool {
        is_limit(error)
    }

    fn is_about_a_tool(&self, status_message: &str) -> bool {
        status_message.starts_with("approve ") || status_message.starts_with("answer: ")
    }

    /// As in "1 shell, 2 monitors still running".
    fn is_monitoring(&self, status_message: &str) -> bool {
        status_message.starts_with(|c: char| c.is_ascii_digit())
            && status_message.ends_with(" still running")
    }

    /// A background command's id starts with `b`.
    fn is_subagent(&self, status_id: &str) -> bool {
        status_id.starts_with('a')
    }

    fn hear(&self, payload: &Value) -> Vec<Event> {
        payload::events(payload)
    }

    fn asks_about(&self, tool: &Tool, message: Option<&str>, dialog: Option<&Dialog>) -> bool {
        let (message, subject) = (squeezed(message.unwrap_or_default()), squeezed(&tool.subject));
        if tool.name == QUESTION_TOOL {
            return message.starts_with(&format!("answer:{subject}"));
        }
        if let Some(named) = message.strip_prefix("approve") {
            let (name, said) = named.split_once(':').unwrap_or((named, ""));
            if name != tool.name || !said.ends_with('…') {
                return name == tool.name && (said == subject || subject.is_empty());
            }
        }
        // Its status leaves a long command out, and its dialog may show only the end of one.
        dialog.is_some_and(|dialog| {
            let text = squeezed(&dialog.text);
            let shown = text.strip_suffix(&squeezed(&dialog.asks)).unwrap_or_default();
            !(shown.is_empty() || subject.is_empty())
                && (shown.ends_with(&subject) || subject.ends_with(shown))
        })
    }

    fn hook_reply(&self, payload: &Value) -> Option<HookReply> {
        // A background subagent's dialog shows only once its hooks have returned.
        if payload::name(payload) != "PermissionRequest" || payload::subagent(payload).is_some() {
            return None;
        }
        let questions =
            (payload["tool_name"] == QUESTION_TOOL).then(|| payload["tool_input"].clone());
        Some(Box::new(move |answer| {
            let decision = decision(answer, questions.as_ref())?;
            let output = json!({ "hookEventName": "PermissionRequest", "decision": decision });
            Some(json!({ "hookSpecificOutput": output }).to_string())
        }))
    }
}

/// `questions` is the question tool's input, if that is what asks.
fn decision(answer: Answer, questions: Option<&Value>) -> Option<Value> {
    match (answer, questions) {
        // Ends the turn, as Esc at the dialog does.
        (Answer::Deny, _) => Some(
            json!({ "behavior": "deny", "message": "The user refused this.", "interrupt": true }),
        ),
        (Answer::Allow, None) => Some(json!({ "behavior": "allow" })),
        (Answer::Choice(number), Some(input)) => {
            // A reply must answer everything at once, so longer forms are filled in with keys.
            let [asked] = &input["questions"].as_array()?[..] else { return None };
            let options = asked["options"].as_array().filter(|_| asked["multiSelect"] != true)?;
            let label = options.get(usize::from(number).checked_sub(1)?)?["label"].as_str()?;
            let mut input = input.clone();
            input["answers"] = Value::from_iter([(asked["question"].as_str()?, label)]);
            Some(json!({ "behavior": "allow", "updatedInput": input }))
        }
        _ => None,
    }
}

fn is_limit(error: &str) -> bool {
    error.contains("hit your") && error.contains("limit")
}

fn is_rule(line: &str) -> bool {
    line.starts_with("──") || line.starts_with("▔▔")
}

/// The input box lies between the last two rules.
fn prompt(screen: &Snapshot) -> Option<Reading> {
    let lines = &screen.lines;
    let bottom = lines.iter().rposition(|line| is_rule(line))?;
    let top = lines[..bottom].iter().rposition(|line| is_rule(line))?;
    let footer = &lines[bottom + 1..];
    if !lines[top + 1].starts_with(MARKER) || footer.iter().any(|line| is_marked(line)) {
        return None;
    }
    let typed = joined(&screen.bright[top + 1..bottom]);
    let typed = typed.trim_start_matches([MARKER, ' ']);
    // The cursor is drawn over a placeholder's first letter, which is then not dim.
    let is_placeholder = lines[top + 1] != screen.bright[top + 1] && typed.chars().count() <= 1;
    let draft = !typed.is_empty() && !is_placeholder;

    let footer = joined(footer);
    let activity = if screen.title.starts_with(['◐', '◑']) || footer.contains("esc to interrupt")
    {
        Activity::Working
    } else if footer.contains(LOGGED_OUT)
        || lines[..top].last().is_some_and(|l| l.ends_with(LOGGED_OUT))
    {
        Activity::LoggedOut
    } else {
        outcome(&lines[..top], draft)
    };
    Some(Reading::Prompt { draft, activity })
}

/// How the last turn ended, from the notices under its prompt.
fn outcome(transcript: &[String], draft: bool) -> Activity {
    let turn = transcript.iter().rev().take_while(|line| !line.starts_with([MARKER, '●']));
    let notices = turn.filter_map(|line| line.trim_start().strip_prefix(['⎿', '∷']));
    for notice in notices.map(str::trim) {
        if notice.starts_with("Interrupted") {
            return Activity::Interrupted;
        } else if notice.starts_with("API Error") || is_limit(notice) {
            return Activity::Error(notice.to_owned());
        }
    }
    // Esc before any output leaves no notice, but puts the prompt back in the box.
    if draft { Activity::Interrupted } else { Activity::Resting }
}

/// A marker in the first column belongs to a prompt, not to a menu.
fn is_marked(line: &str) -> bool {
    indent(line) > 0 && line.trim_start().starts_with(MARKER)
}

fn dialog(screen: &Snapshot) -> Option<Dialog> {
    let menu = Menu::at(screen, screen.lines.iter().rposition(|line| is_marked(line))?)?;
    let body = screen.lines[..menu.top].rsplit(|line| is_rule(line)).next()?;
    let is_divider = |line: &String| line.starts_with('╌');
    let text = stacked(body.iter().filter(|line| !is_divider(line)));
    let asks = joined(body.rsplit(is_divider).next()?);
    let kind = if menu.choices.iter().any(|choice| choice.starts_with("Yes, I trust this")) {
        DialogKind::FolderTrust
    } else if asks.contains("Select login method") {
        DialogKind::SignIn
    } else {
        DialogKind::Other
    };
    Some(Dialog { kind, text, asks, choices: menu.choices, selected: menu.selected })
}
