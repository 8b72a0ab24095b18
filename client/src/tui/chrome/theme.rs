//! Colours, and the small marks that say what state something is in.

use std::time::Duration;

use muster_shared::state::{AgentState, Alert, Branch, CheckState, Pane, PaneKind};
use ratatui::{
    style::{Color, Style},
    text::Span,
};

use crate::{family::Brood, tui::fleet::Tally};

// Mid tones, which read on both dark and light terminals.
pub const ACCENT: Style = Style::new().fg(Color::Indexed(39));
pub const MUTED: Style = Style::new().fg(Color::Indexed(245));
pub const FAINT: Style = Style::new().fg(Color::Indexed(241));
pub const GOOD: Style = Style::new().fg(Color::Indexed(71));
pub const WARN: Style = Style::new().fg(Color::Indexed(214));
pub const BAD: Style = Style::new().fg(Color::Indexed(203));
pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const BAR: Style = Style::new().fg(Color::Indexed(252)).bg(Color::Indexed(236));
pub const SELECTED: Style = Style::new().fg(Color::Indexed(231)).bg(Color::Indexed(24));
pub const BANNER: Style = Style::new().fg(Color::Indexed(16)).bg(Color::Indexed(214));

/// Stands for the spinner, whose cells the display animates without drawing anything else.
pub const SPINNER: &str = "\u{f8f0}";

pub fn border(has_keyboard: bool) -> Style {
    if has_keyboard { ACCENT } else { FAINT }
}

pub fn cursor_row(has_keyboard: bool) -> Style {
    if has_keyboard { SELECTED } else { BAR }
}

pub fn agent_mark(state: AgentState) -> Span<'static> {
    let (glyph, style) = match state {
        AgentState::Starting | AgentState::Working => (SPINNER, ACCENT),
        AgentState::Waiting => ("!", WARN.bold()),
        AgentState::Done => ("✓", GOOD),
        AgentState::Idle => ("○", MUTED),
        AgentState::Monitoring => ("◉", ACCENT),
        AgentState::Limited | AgentState::Interrupted => ("‖", WARN),
        AgentState::LoggedOut | AgentState::Failed => ("✗", BAD),
        AgentState::Unreachable | AgentState::Unknown => ("?", MUTED),
    };
    Span::styled(glyph, style)
}

pub fn pane_mark(pane: &Pane) -> Span<'static> {
    match (pane.exit, &pane.agent) {
        (Some(exit), _) if exit.code == Some(0) => Span::styled("■", MUTED),
        (Some(_), _) => Span::styled("■", BAD),
        (None, Some(agent)) => agent_mark(agent.state),
        (None, None) if pane.kind == PaneKind::Check => Span::styled(SPINNER, MUTED),
        (None, None) => Span::styled("›", MUTED),
    }
}

/// Such as "claude working" or "exited 1".
pub fn pane_state(pane: &Pane) -> Span<'static> {
    let text = match (pane.exit, &pane.agent) {
        (Some(exit), _) => exit.code.map_or("exited".into(), |code| format!("exited {code}")),
        (None, Some(agent)) => format!("{} {}", agent.name, agent.state).replace('_', " "),
        (None, None) => String::new(),
    };
    Span::styled(text, pane_mark(pane).style)
}

/// How many messages are queued, or that one is uncertain.
pub fn inbox_mark(pane: &Pane) -> Option<Span<'static>> {
    match (pane.inbox.queued, pane.inbox.uncertain) {
        (0, 0) => None,
        (queued, 0) => Some(Span::styled(format!(" ✉{queued}"), ACCENT)),
        _ => Some(Span::styled(" ✉?", WARN)),
    }
}

pub fn alert_mark(pane: &Pane) -> Option<Span<'static>> {
    let glyph = if pane.alert? == Alert::Silence { " ~" } else { " #" };
    Some(Span::styled(glyph, WARN.bold()))
}

/// Its parent on another machine, its newest tool, its helpers, and which agent it is.
pub fn agent_badges(pane: &Pane, parent: Option<&str>, brood: Brood) -> Vec<Span<'static>> {
    let Some(agent) = &pane.agent else { return Vec::new() };
    let short = |mark, text: &str, style| {
        Span::styled(format!(" {mark}{}", muster_shared::text::one_line(text, 8)), style)
    };
    let (mark, style) = if brood.one_waits { ("!", WARN) } else { ("", MUTED) };
    let badges = [
        parent.map(|parent| short("↳", parent, MUTED)),
        agent.tools.last().map(|tool| short("", &tool.name, ACCENT)),
        (brood.count > 0).then(|| Span::styled(format!(" ⑂{}{mark}", brood.count), style)),
    ];
    badges.into_iter().flatten().collect()
}

pub fn badges(tally: Tally) -> Vec<Span<'static>> {
    counts([(SPINNER, tally.working, ACCENT), ("⚑", tally.waiting, WARN), ("✓", tally.done, GOOD)])
}

pub fn branch_badges(branch: &Branch) -> Vec<Span<'static>> {
    let mut spans = counts([
        ("±", branch.uncommitted as usize, WARN),
        ("↑", branch.ahead as usize, MUTED),
        ("↓", branch.behind as usize, MUTED),
    ]);
    spans.extend(branch.check.as_ref().and_then(|check| match check.state {
        CheckState::Passed => Some(Span::styled(" ✓", GOOD)),
        CheckState::Failed => Some(Span::styled(" ✗", BAD)),
        CheckState::Running | CheckState::Stale => None,
    }));
    spans
}

fn counts(counts: [(&str, usize, Style); 3]) -> Vec<Span<'static>> {
    let shown = counts.into_iter().filter(|count| count.1 > 0);
    shown.map(|(glyph, count, style)| Span::styled(format!(" {glyph}{count}"), style)).collect()
}

pub fn branch_mark(branch: &Branch) -> Span<'static> {
    match (&branch.worktree, branch.is_base) {
        (None, _) => Span::styled("·", MUTED),
        (Some(_), true) => Span::styled("●", MUTED),
        (Some(_), false) => Span::styled("◇", ACCENT),
    }
}

pub fn verdict(state: CheckState) -> Span<'static> {
    match state {
        CheckState::Running => Span::styled("checking…", ACCENT),
        CheckState::Passed => Span::styled("check passed", GOOD),
        CheckState::Failed => Span::styled("check failed", BAD),
        CheckState::Stale => Span::styled("check out of date", MUTED),
    }
}

/// The words for an age, and how long until they change.
pub fn age(age: Duration) -> (String, Duration) {
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let unit = units.into_iter().find(|unit| age.as_secs() >= unit.0);
    let text =
        unit.map_or("now".into(), |(length, name)| format!("{}{name}", age.as_secs() / length));
    let length = unit.map_or(60, |unit| unit.0);
    (text, Duration::from_secs(length - age.as_secs() % length))
}
