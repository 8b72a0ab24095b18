//! Claude Code.

use muster_shared::methods::Answer;
use serde_json::{Value, json};

use super::{Adapter, PermissionRequest};
use crate::agents::reading::{
    Activity, Dialog, DialogKind, Menu, Reading, Snapshot, indent, joined,
};

const MARKER: char = '❯';
const LOGGED_OUT: &str = "Not logged in · run /login";
/// A question may wait overnight. After this it is still answered, by keys.
const HOOK_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;

pub(super) struct Claude;

impl Adapter for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn install_command(&self) -> &'static str {
        "npm install -g @anthropic-ai/claude-code"
    }

    fn wiring(&self) -> Vec<String> {
        let hook =
            json!({ "type": "command", "command": "muster hook", "timeout": HOOK_TIMEOUT_SECONDS });
        let status_line = json!({ "type": "command", "command": "muster status-line" });
        let settings = json!({ "statusLine": status_line, "hooks": { "PermissionRequest": [{ "hooks": [hook] }] } });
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

    fn permission_request(&self, payload: &str) -> Option<PermissionRequest> {
        let event: Value = serde_json::from_str(payload).ok()?;
        let (tool, input) = (event["tool_name"].as_str()?, &event["tool_input"]);
        let subject = input["command"].as_str().or(input["file_path"].as_str())?;
        (event["hook_event_name"] == "PermissionRequest").then(|| PermissionRequest {
            status_message: format!("approve {tool}: {subject}"),
            reply: hook_reply,
        })
    }
}

fn hook_reply(answer: Answer) -> Option<String> {
    let decision = match answer {
        Answer::Allow => json!({ "behavior": "allow" }),
        // Ends the turn, as Esc at the dialog does.
        Answer::Deny => {
            json!({ "behavior": "deny", "message": "The user refused this.", "interrupt": true })
        }
        Answer::Choice(_) => return None,
    };
    let output = json!({ "hookEventName": "PermissionRequest", "decision": decision });
    Some(json!({ "hookSpecificOutput": output }).to_string())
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
    let text = joined(body.iter().filter(|line| !is_divider(line)));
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
