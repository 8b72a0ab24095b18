//! Codex.

use muster_shared::{Result, state::Tool};
use serde_json::Value;

use super::{Adapter, Pending, Prepared, Site, codex_hooks, payload};
use crate::agents::{
    event::Event,
    reading::{
        Activity, Dialog, DialogKind, Menu, Reading, Snapshot, indent, joined, squeezed, stacked,
    },
};

const MARKER: char = '›';
/// Starts the command in a dialog.
const COMMAND: &str = "\n$ ";
const WORKING_HINT: &str = "esc to interrupt";

pub(super) struct Codex;

impl Adapter for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    /// Its shared server would run every pane's turns in the first pane's environment, and carry
    /// on with them after a pane is closed.
    fn wiring(&self) -> Vec<String> {
        vec!["--no-daemon".to_owned()]
    }

    /// Without hooks its states are still right, so a Codex that has none still starts.
    fn prepare<'a>(&'a self, site: &'a Site<'a>) -> Pending<'a, Result<Prepared>> {
        Box::pin(async {
            let arguments = codex_hooks::arguments(site).await;
            let arguments = arguments
                .inspect_err(|failure| tracing::warn!("Codex starts without hooks: {failure}"));
            Ok(Prepared { arguments: arguments.unwrap_or_default(), ..Prepared::default() })
        })
    }

    fn hear(&self, payload: &Value) -> Vec<Event> {
        let task = payload["tool_input"]["task_name"].as_str();
        let task = task.filter(|_| payload::name(payload) == "PreToolUse");
        let mut events = payload::events(payload);
        events.extend(task.map(|task| Event::Delegated(task.to_owned())));
        events
    }

    /// The answer will be a key, which approves whatever is shown, so all of it must match.
    fn asks_about(&self, tool: &Tool, _: Option<&str>, dialog: Option<&Dialog>) -> bool {
        let shown = dialog.and_then(|dialog| dialog.text.split_once(COMMAND));
        shown.is_some_and(|(_, command)| squeezed(command) == squeezed(&tool.subject))
    }

    fn read(&self, screen: &Snapshot) -> Reading {
        let hints = hints(screen).replace(WORKING_HINT, "");
        let names_dialog_keys = hints.split([' ', '/']).any(|word| matches!(word, "enter" | "esc"));
        let reading =
            if names_dialog_keys { dialog(screen).map(Reading::Dialog) } else { prompt(screen) };
        reading.unwrap_or(Reading::Unrecognised)
    }

    /// The box ends at a rule, or at the gap above the footer.
    fn typed(&self, screen: &Snapshot) -> Option<String> {
        let lines = &screen.lines;
        let lines = &lines[lines.iter().rposition(|line| line.starts_with(MARKER))?..];
        let footer = lines.iter().rposition(|line| !line.is_empty())?;
        let end =
            lines[..footer].iter().rposition(|line| line.is_empty() || line.starts_with('─'))?;
        joined(&lines[..end]).strip_prefix(MARKER).map(str::to_owned)
    }

    fn is_limit(&self, error: &str) -> bool {
        error.contains("hit your usage limit")
    }

    fn is_signed_out(&self, error: &str) -> bool {
        error.contains("status 401 Unauthorized") || error.contains("sign in again")
    }
}

/// The bottom line, which names the keys that work just now.
fn hints(screen: &Snapshot) -> &str {
    screen.lines.iter().rfind(|line| !line.is_empty()).map_or("", String::as_str)
}

fn prompt(screen: &Snapshot) -> Option<Reading> {
    let line = screen.lines.iter().rposition(|line| line.starts_with(MARKER))?;
    // Earlier prompts have the same marker, dimmed.
    let typed = screen.bright[line].strip_prefix(MARKER)?;
    let shows_placeholder = typed.is_empty() && screen.lines[line] != screen.bright[line];

    let transcript = &screen.lines[..line];
    let starts_entry = |line: &String| line.starts_with([MARKER, '■', '•', '◦', '✔', '✗']);
    let last_entry = &transcript[transcript.iter().rposition(starts_entry).unwrap_or(line)..];
    let is_prose = |line: &&String| !line.is_empty() && !line.starts_with('─') && indent(line) < 8;
    let left_running = last_entry.iter().find_map(|line| line.split_once(" · /ps to view"));
    let last_entry = joined(last_entry.iter().take_while(is_prose));
    let works = last_entry.contains(WORKING_HINT) || hints(screen).contains(WORKING_HINT);
    // Its title also spins while it starts up, and changes before its screen does.
    let title_moves = screen.title.starts_with(|c| matches!(c, '\u{2800}'..='\u{28ff}' | '['));
    let activity = match last_entry.strip_prefix("■ ") {
        _ if works => Activity::Working,
        Some(notice) if notice.starts_with("Conversation interrupted") => Activity::Interrupted,
        Some(notice) => Activity::Error(notice.to_owned()),
        None if title_moves || screen.title.is_empty() => Activity::Unclear,
        None => left_running
            .map_or(Activity::Resting, |(jobs, _)| Activity::LeftRunning(jobs.trim().to_owned())),
    };
    Some(Reading::Prompt { draft: !shows_placeholder, activity })
}

fn dialog(screen: &Snapshot) -> Option<Dialog> {
    let marked = screen.lines.iter().rposition(|line| line.starts_with([MARKER, '>']))?;
    let menu = Menu::at(screen, marked)?;
    // No border sets a dialog off from the transcript, whose entries start in the first column.
    let above = &screen.lines[..menu.top];
    let above = above.rsplit(|line| !line.is_empty() && indent(line) == 0).next()?;
    let opens = |line: &String| ["  Would you ", "  Do you "].iter().any(|s| line.starts_with(s));
    let text = stacked(&above[above.iter().position(opens).unwrap_or(0)..]);
    let asks = text.split(COMMAND).next()?.to_owned();
    let kind = match menu.choices[0].as_str() {
        "Trust and continue" => DialogKind::FolderTrust,
        first if first.starts_with("Sign in with") => DialogKind::SignIn,
        _ => DialogKind::Other,
    };
    Some(Dialog { kind, asks, text, choices: menu.choices, selected: menu.selected })
}
