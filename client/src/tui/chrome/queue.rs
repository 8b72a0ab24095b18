//! The review queue: what needs a person, grouped by project, most urgent first.

use std::collections::HashMap;

use muster_shared::{
    PaneId,
    state::{CheckState, QueueKey, QueueRow, Reason},
    text::one_line,
};
use ratatui::{
    layout::{Margin, Rect},
    text::{Line, Span},
};

use super::{
    pages,
    sketch::{Hit, Sketch, hint, indent, keep_in_view, row, wrap},
    theme,
};
use crate::tui::{actions::Action, fleet::Fleet, layout::Page};

/// From this width a row's reason and verdict fit beside its name.
const ROOMY: u16 = 76;

#[derive(Default)]
pub struct Queue {
    order: Vec<QueueKey>,
    cursor: usize,
    first: usize,
    filter: String,
    /// The selected row's question as it was last drawn. Only this can be answered.
    asked: Option<(PaneId, String)>,
}

/// One line of the list.
enum Part<'a> {
    Gap,
    Project(&'a str),
    Head(usize, &'a QueueRow),
    Body(usize, Line<'a>, Option<Action>),
    Answers(usize),
}

fn project<'a>(fleet: &'a Fleet, row: &'a QueueRow) -> &'a str {
    row.branch.as_ref().map_or("No project", |branch| fleet.project_name(&branch.project))
}

/// The page where a row is dealt with.
fn page(row: &QueueRow) -> Page {
    match (&row.pane, &row.branch) {
        (Some(pane), _) => Page::Pane(pane.clone()),
        (None, Some(branch)) => Page::Branch(row.machine.clone(), branch.clone()),
        (None, None) => Page::Machine(row.machine.clone()),
    }
}

fn name(fleet: &Fleet, row: &QueueRow) -> String {
    row.branch.as_ref().map_or_else(|| fleet.label(&page(row)), |branch| branch.name.clone())
}

fn reason(reason: Reason) -> (Span<'static>, Span<'static>) {
    let (mark, style) = match reason {
        Reason::CheckFailed | Reason::CiFailed | Reason::Failed => ("✗", theme::BAD),
        Reason::LoggedOut | Reason::Conflict => ("✗", theme::BAD),
        Reason::Waiting | Reason::NeedsApproval => ("!", theme::WARN),
        Reason::Limited | Reason::Held => ("‖", theme::WARN),
        Reason::ReviewReady | Reason::Done => ("✓", theme::GOOD),
        Reason::Uncommitted => ("±", theme::MUTED),
        Reason::Unpushed => ("↑", theme::MUTED),
    };
    (Span::styled(mark, style.bold()), Span::styled(reason.to_string().replace('_', " "), style))
}

impl Queue {
    pub fn rebuild(&mut self, fleet: &Fleet) {
        let selected = self.order.get(self.cursor).cloned();
        let filter = self.filter.to_lowercase();
        let matches = |row: &QueueRow| {
            let (machine, words) = (fleet.machine_name(&row.machine), reason(row.reason).1);
            let all =
                [project(fleet, row), &name(fleet, row), machine, &words.content, &row.detail];
            all.join(" ").to_lowercase().contains(&filter)
        };
        let mut rows: Vec<_> = fleet.state.queue.iter().filter(|(_, row)| matches(row)).collect();
        rows.sort_by_key(|(_, row)| row.rank());
        let mut places = HashMap::new();
        for (place, (_, row)) in rows.iter().enumerate() {
            places.entry(project(fleet, row)).or_insert(place);
        }
        rows.sort_by_key(|(_, row)| places[project(fleet, row)]);
        self.order = rows.into_iter().map(|(key, _)| key.clone()).collect();
        self.step(0);
        if let Some(key) = selected {
            self.select(&key);
        }
    }

    pub fn select(&mut self, key: &QueueKey) {
        self.cursor = self.order.iter().position(|other| other == key).unwrap_or(self.cursor);
    }

    pub fn step(&mut self, rows: i16) {
        let last = self.order.len().saturating_sub(1);
        self.cursor = self.cursor.saturating_add_signed(rows.into()).min(last);
    }

    pub fn filter(&self) -> &str {
        &self.filter
    }

    pub fn set_filter(&mut self, filter: &str, fleet: &Fleet) {
        filter.clone_into(&mut self.filter);
        self.rebuild(fleet);
    }

    pub fn selected<'a>(&self, fleet: &'a Fleet) -> Option<&'a QueueRow> {
        fleet.state.queue.get(self.order.get(self.cursor)?)
    }

    pub fn selected_page(&self, fleet: &Fleet) -> Option<Page> {
        self.selected(fleet).map(page)
    }

    /// The pane and the id of the question that the person is looking at.
    pub fn asked(&self, fleet: &Fleet) -> Option<&(PaneId, String)> {
        let selected = self.selected(fleet)?.pane.as_ref()?;
        self.asked.as_ref().filter(|(pane, _)| pane == selected)
    }

    /// Called before each drawing, since the queue may not be part of it.
    pub fn hide(&mut self) {
        self.asked = None;
    }

    fn parts<'a>(&self, fleet: &'a Fleet, area: Rect) -> Vec<Part<'a>> {
        let (mut parts, mut group) = (Vec::new(), None);
        let rows = self.order.iter().enumerate();
        for (index, row) in
            rows.filter_map(|(index, key)| Some((index, fleet.state.queue.get(key)?)))
        {
            if group.replace(project(fleet, row)) != Some(project(fleet, row)) {
                parts.extend((index > 0).then_some(Part::Gap));
                parts.push(Part::Project(project(fleet, row)));
            }
            parts.push(Part::Head(index, row));
            parts.extend(
                (area.width < ROOMY).then(|| Part::Body(index, standing(row).into(), None)),
            );
            let Some(question) = row.question.as_ref().filter(|_| index == self.cursor) else {
                let detail = Line::styled(one_line(&row.detail, 400), theme::MUTED);
                parts.extend((!row.detail.is_empty()).then_some(Part::Body(index, detail, None)));
                if index == self.cursor && matches!(self.order[index], QueueKey::Inbox(_)) {
                    parts.push(Part::Body(index, hint("I", "to dismiss it"), Some(Action::Inbox)));
                }
                continue;
            };
            let room = usize::from(area.height).saturating_sub(question.choices.len() + 4).max(2);
            let mut lines: Vec<_> = wrap(&question.text, area.width.saturating_sub(5))
                .into_iter()
                .map(Line::from)
                .collect();
            if lines.len() > room {
                lines.truncate(room - 1);
                lines.push(Line::styled("… there is more: enter shows all of it", theme::WARN));
            }
            parts.extend(lines.into_iter().map(|line| Part::Body(index, line, None)));
            for (number, choice) in (1..=9).zip(&question.choices) {
                let key = Span::styled(format!("{number} "), theme::ACCENT);
                let line = Line::from(vec![key, one_line(choice, 400).into()]);
                parts.push(Part::Body(index, line, Some(Action::Choose(number))));
            }
            parts.extend(fleet.may_act().then_some(Part::Answers(index)));
        }
        parts
    }

    pub fn draw(&mut self, sketch: &mut Sketch, area: Rect, fleet: &Fleet, has_keyboard: bool) {
        if self.order.is_empty() {
            return pages::empty_queue(sketch, area, fleet, &self.filter);
        }
        let parts = self.parts(fleet, area);
        let owner = |part: &Part| match part {
            Part::Head(index, _) | Part::Body(index, ..) | Part::Answers(index) => Some(*index),
            Part::Gap | Part::Project(_) => None,
        };
        let is_selected = |part: &Part| owner(part) == Some(self.cursor);
        let start = parts.iter().position(is_selected).unwrap_or(0);
        let end = parts.iter().rposition(is_selected).unwrap_or(0) + 1;
        self.first =
            keep_in_view(self.first, start.saturating_sub(1)..end, area.height, parts.len());
        let selected = self.selected(fleet);
        self.asked =
            selected.and_then(|row| Some((row.pane.clone()?, row.question.as_ref()?.id.clone())));
        for (line, part) in parts.into_iter().skip(self.first).take(area.height.into()).enumerate()
        {
            let whole = row(area, line);
            let area = whole.inner(Margin::new(1, 0));
            if let Some(index) = owner(&part) {
                sketch.hit(whole, Hit::QueueRow(self.order[index].clone()));
            }
            match part {
                Part::Gap => {}
                Part::Project(name) => _ = sketch.text(area, Span::styled(name, theme::BOLD)),
                Part::Head(index, row) => {
                    if index == self.cursor {
                        sketch.fill(whole, theme::cursor_row(has_keyboard));
                    }
                    head(sketch, area, fleet, row, whole.width >= ROOMY);
                }
                Part::Body(_, line, None) => _ = sketch.text(indent(area, 2), line),
                Part::Body(_, line, Some(action)) => {
                    sketch.button(indent(area, 2), line, Hit::Action(action));
                }
                Part::Answers(_) if !has_keyboard => {
                    sketch.button(
                        indent(area, 2),
                        hint("Q", "to answer"),
                        Hit::Action(Action::Queue),
                    );
                }
                Part::Answers(_) => {
                    let rest = sketch.button(
                        indent(area, 2),
                        hint("y", "allow"),
                        Hit::Action(Action::Allow),
                    );
                    let rest = sketch.button(rest, hint("n", "deny"), Hit::Action(Action::Deny));
                    let tool = selected.and_then(|row| row.question.as_ref()?.tool.as_ref());
                    let rest = tool.map_or(rest, |_| {
                        sketch.button(
                            rest,
                            hint("Y", "always allow"),
                            Hit::Action(Action::AlwaysAllow),
                        )
                    });
                    sketch.button(rest, hint("enter", "open"), Hit::Action(Action::Open));
                }
            }
        }
    }
}

/// The reason, and the check's verdict unless that is the reason.
fn standing(row: &QueueRow) -> Vec<Span<'static>> {
    let mut spans = vec![reason(row.reason).1];
    let is_said = row.reason == Reason::CheckFailed && row.check == Some(CheckState::Failed);
    if let Some(check) = row.check.filter(|_| !is_said) {
        spans.extend([Span::styled(" · ", theme::MUTED), theme::verdict(check)]);
    }
    spans
}

fn head(sketch: &mut Sketch, area: Rect, fleet: &Fleet, row: &QueueRow, is_roomy: bool) {
    let mut facts = if is_roomy { [vec!["  ".into()], standing(row)].concat() } else { Vec::new() };
    let machine = one_line(fleet.machine_name(&row.machine), 16);
    facts.push(Span::styled(format!("  {machine} {:>3}", sketch.age(row.since)), theme::MUTED));
    let rest = sketch.text_right(area, facts);
    sketch.text(rest, vec![reason(row.reason).0, " ".into(), name(fleet, row).into()]);
}
