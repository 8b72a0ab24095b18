//! OpenCode's screen, where the input box and each dialog hang from a bar on their left.

use std::ops::Range;

use crate::agents::reading::{Activity, Dialog, DialogKind, Reading, Snapshot, joined};

const BAR: char = '┃';
const PLACEHOLDER: &str = "Ask anything";
pub(super) const PERMISSION: &str = "Permission required";
pub(super) const PERMISSION_CHOICES: [&str; 3] = ["Allow once", "Allow always", "Reject"];

pub(super) fn read(screen: &Snapshot) -> Reading {
    match InputBox::of(screen) {
        Some(input) => prompt(screen, input),
        None => permission(screen).unwrap_or(Reading::Unrecognised),
    }
}

pub(super) struct InputBox {
    rows: Range<usize>,
    /// A wide screen has a side panel beyond this.
    width: usize,
    pub typed: String,
    is_for_shell: bool,
}

impl InputBox {
    pub fn of(screen: &Snapshot) -> Option<Self> {
        let foot = screen.lines.iter().rposition(|line| line.trim_start().starts_with("╹▀"))?;
        let width = screen.lines[foot].chars().filter(|c| *c == '▀').count();
        let rows = block(&screen.lines[..foot], width);
        // Beneath the text are a blank row and the mode, which wraps on a narrow screen.
        let mode = rows.iter().rposition(|row| !row.is_empty())?;
        let typed = joined(&rows[..rows[..mode].iter().rposition(String::is_empty)?]);
        let is_for_shell = rows[mode].starts_with("Shell");
        Some(Self { rows: foot - rows.len()..foot, width, typed, is_for_shell })
    }
}

/// What stands right of the bar in the run of barred rows that ends `lines`, within `width`.
fn block(lines: &[String], width: usize) -> Vec<String> {
    let beside = |line: &String| {
        let text = line.trim_start().strip_prefix(BAR)?;
        Some(text.chars().take(width).collect::<String>().trim().to_owned())
    };
    let mut rows: Vec<String> = lines.iter().rev().map_while(beside).collect();
    rows.reverse();
    rows
}

fn prompt(screen: &Snapshot, InputBox { rows, width, typed, is_for_shell }: InputBox) -> Reading {
    let footer = joined(&screen.lines[rows.end + 1..]);
    let activity = match footer.trim_start_matches(['■', '⬝', ' ']).split_once("[retrying") {
        Some((error, _)) if super::is_limit(error) => {
            return Reading::Shut(Activity::Limited(error.trim().to_owned()));
        }
        _ if footer.starts_with(['■', '⬝']) || footer.contains("esc interrupt") => {
            Activity::Working
        }
        _ => outcome(&screen.lines[..rows.start], width),
    };
    // A menu that opens over the box takes the cursor, and would take a message too.
    let has_keyboard = screen.cursor_row.is_some_and(|row| rows.contains(&row));
    if !has_keyboard || is_for_shell {
        return Reading::Shut(activity);
    }
    let is_placeholder = typed.starts_with(PLACEHOLDER) && typed.ends_with('"');
    Reading::Prompt { draft: !typed.is_empty() && !is_placeholder, activity }
}

/// By the line that signs off an answer.
fn outcome(transcript: &[String], width: usize) -> Activity {
    let own = |line: &String| line.chars().take(width).collect::<String>().trim().to_owned();
    match transcript.iter().map(own).rfind(|line| !line.is_empty()) {
        Some(last) if last.starts_with('▣') && last.ends_with("interrupted") => {
            Activity::Interrupted
        }
        // A prompt that has no answer yet.
        Some(last) if last.starts_with(BAR) => Activity::Unclear,
        _ => Activity::Resting,
    }
}

/// The choice in use shows only by colour, so none is offered to arrow keys.
fn permission(screen: &Snapshot) -> Option<Reading> {
    let end = screen.lines.iter().rposition(|line| line.trim_start().starts_with(BAR))?;
    let rows = block(&screen.lines[..=end], screen.width);
    let start = rows.iter().position(|row| row.starts_with(&format!("△ {PERMISSION}")))?;
    let choices = rows.iter().rposition(|row| row.starts_with(PERMISSION_CHOICES[0]))?;
    let subject = joined(rows.get(start + 1..choices)?);
    Some(Reading::Dialog(Dialog {
        kind: DialogKind::Other,
        text: format!("{PERMISSION}: {}", subject.trim_start_matches("# ")),
        asks: format!("{PERMISSION}:"),
        choices: Vec::new(),
        selected: 0,
    }))
}
