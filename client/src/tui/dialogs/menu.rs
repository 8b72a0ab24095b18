//! A list to choose from: a menu, a picker, or a question with its answers.

use muster_shared::screen::{Input, KeyCode};
use ratatui::{
    layout::{Position, Rect},
    text::Span,
};

use super::{Intent, Reaction, form::is_cancel};
use crate::tui::chrome::{
    sketch::{Hit, Sketch, indent, keep_in_view, row, text_width, wrap},
    theme,
};

const WIDEST: u16 = 100;
const WIDEST_TEXT: u16 = 60;

pub struct Item {
    /// Chooses it at once. May be empty.
    pub key: String,
    pub label: String,
    pub intent: Intent,
}

impl Item {
    pub fn new(key: impl ToString, label: impl Into<String>, intent: Intent) -> Self {
        Self { key: key.to_string(), label: label.into(), intent }
    }
}

#[derive(Default)]
pub struct Menu {
    pub(super) title: String,
    pub(super) text: String,
    pub(super) items: Vec<Item>,
    pub(super) cursor: usize,
    /// Where it opens, if not in the middle.
    pub(super) at: Option<Position>,
    pub(super) first: usize,
}

impl Menu {
    pub(super) fn input(&mut self, input: &Input) -> Reaction {
        let Input::Key(key) = input else { return Reaction::Stay };
        if let Some(index) = self.items.iter().position(|item| item.key.parse() == Ok(*key)) {
            return self.choose(index);
        }
        let count = self.items.len().max(1);
        match key.code {
            KeyCode::Enter => return self.choose(self.cursor),
            KeyCode::Down | KeyCode::Tab | KeyCode::Char('j') => self.cursor += 1,
            KeyCode::Up | KeyCode::Char('k') => self.cursor += count - 1,
            code if code == KeyCode::Char('q') || is_cancel(Some(*key)) => {
                return Reaction::Done(Intent::Nothing);
            }
            _ => {}
        }
        self.cursor %= count;
        Reaction::Stay
    }

    pub(super) fn choose(&mut self, index: usize) -> Reaction {
        Reaction::Done(self.items.drain(..).nth(index).map_or(Intent::Nothing, |item| item.intent))
    }

    pub(super) fn draw(&mut self, sketch: &mut Sketch) {
        let keys = self.items.iter().map(|item| text_width(&item.key) + 2).max().unwrap_or(0);
        let widths = self.items.iter().map(|item| text_width(&item.label).saturating_add(keys));
        let others = [text_width(&self.title), text_width(&self.text).min(WIDEST_TEXT)];
        let width = sketch.dialog_width(widths.chain(others).max().unwrap_or(0).min(WIDEST));
        let mut lines: Vec<(Option<usize>, String)> = Vec::new();
        if !self.text.is_empty() {
            lines.extend(
                wrap(&format!("\n{}\n", self.text), width).into_iter().map(|it| (None, it)),
            );
        }
        for (index, item) in self.items.iter().enumerate() {
            let rows = wrap(&item.label, width.saturating_sub(keys));
            lines.extend(rows.into_iter().map(|text| (Some(index), text)));
        }
        let height = lines.len().min(1000) as u16;
        let inner = match self.at {
            Some(at) => sketch.float(
                Rect::new(at.x, at.y, width + 4, height + 2),
                &self.title,
                theme::ACCENT,
            ),
            None => sketch.dialog(&self.title, width, height),
        };
        let start = lines.iter().position(|line| line.0 == Some(self.cursor)).unwrap_or(0);
        let end = lines.iter().rposition(|line| line.0 == Some(self.cursor)).unwrap_or(0) + 1;
        self.first = keep_in_view(self.first, start..end, inner.height, lines.len());
        for (line, (owner, text)) in
            lines.iter().enumerate().skip(self.first).take(inner.height.into())
        {
            let area = row(inner, line - self.first);
            let Some(index) = *owner else {
                sketch.text(area, text.as_str());
                continue;
            };
            let whole = Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area };
            if index == self.cursor {
                sketch.fill(whole, theme::SELECTED);
            }
            if line == 0 || lines[line - 1].0 != *owner {
                sketch.text(area, Span::styled(&self.items[index].key, theme::ACCENT));
            }
            sketch.text(indent(area, keys), text.as_str());
            sketch.hit(whole, Hit::Item(index));
        }
    }
}
