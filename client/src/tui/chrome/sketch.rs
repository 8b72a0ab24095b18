//! One drawing of the chrome: its cells, and what was learned while drawing them.

use std::time::Duration;

use muster_shared::{Timestamp, screen::char_width, state::QueueKey, text::printable};
use ratatui::{
    buffer::Buffer,
    layout::{Margin, Position, Rect},
    style::Style,
    text::{Line, Span},
    widgets::{Block, BorderType, Clear, Widget},
};

use super::{theme, tree::Node};
use crate::tui::{actions::Action, layout::Page};

/// What a click lands on.
#[derive(Clone, Debug, PartialEq)]
pub enum Hit {
    Action(Action),
    TreeRow(Node),
    TreeFold(Node),
    QueueRow(QueueKey),
    Open(Page),
    Tab(Page),
    /// A dialog's item or field.
    Item(usize),
    /// A dialog's own background.
    Dialog,
    Submit,
    Cancel,
}

#[derive(Default)]
pub struct Sketch {
    pub buffer: Buffer,
    /// The later of two lies on top.
    hits: Vec<(Rect, Hit)>,
    /// What floats above the panes.
    pub covers: Vec<Rect>,
    pub cursor: Option<Position>,
    /// How long until an age that was drawn is out of date.
    pub fresh_for: Option<Duration>,
}

impl Sketch {
    pub fn restart(&mut self, screen: Rect) {
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.resize(screen);
        buffer.reset();
        *self = Self { buffer, ..Self::default() };
    }

    pub fn hit(&mut self, area: Rect, hit: Hit) {
        self.hits.push((area, hit));
    }

    pub fn hit_at(&self, at: Position) -> Option<&Hit> {
        self.hits.iter().rev().find(|(area, _)| area.contains(at)).map(|entry| &entry.1)
    }

    pub fn age(&mut self, since: Timestamp) -> String {
        let (text, fresh_for) = theme::age(since.age(Timestamp::now()));
        self.expires_in(fresh_for);
        text
    }

    /// Something that was drawn will be out of date by then.
    pub fn expires_in(&mut self, time: Duration) {
        self.fresh_for = Some(self.fresh_for.map_or(time, |other| other.min(time)));
    }

    pub fn fill(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    /// Draws on the first row of `area`, cut short with an ellipsis. Returns the cells used.
    pub fn text<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let (line, area) = (line.into(), row(area, 0).intersection(self.buffer.area));
        if area.is_empty() {
            return area;
        }
        let is_cut = line.width() > area.width.into();
        let (mut end, _) =
            self.buffer.set_line(area.x, area.y, &line, area.width - u16::from(is_cut));
        if is_cut {
            end = self.buffer.set_stringn(end, area.y, "…", 1, theme::MUTED).0;
        }
        Rect { width: end - area.x, ..area }
    }

    /// Draws against the right edge, and returns the room that is left.
    pub fn text_right<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = line.into();
        let width = line.width().min(area.width.into()) as u16;
        self.text(Rect { x: area.right() - width, width, ..area }, line);
        Rect { width: area.width - width, ..area }
    }

    /// Draws something to click, and returns the room to its right.
    pub fn button<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>, hit: Hit) -> Rect {
        let used = self.text(area, line);
        self.hit(used, hit);
        indent(area, used.width)
    }

    pub fn frame(&mut self, area: Rect, style: Style) {
        let block = Block::bordered().border_type(BorderType::Rounded).border_style(style);
        block.render(area, &mut self.buffer);
    }

    pub fn cover(&mut self, area: Rect) {
        Clear.render(area, &mut self.buffer);
        self.covers.push(area);
    }

    /// A titled box above everything else. Returns the room inside it.
    pub fn float(&mut self, area: Rect, title: &str, style: Style) -> Rect {
        let area = area.clamp(self.buffer.area);
        self.cover(area);
        self.frame(area, style);
        self.hit(area, Hit::Dialog);
        if !title.is_empty() {
            self.text(
                area.inner(Margin::new(1, 0)),
                Span::styled(format!(" {title} "), theme::BOLD),
            );
        }
        area.inner(Margin::new(2, 1))
    }

    /// The widest that a dialog's inside can be, up to `wanted`.
    pub fn dialog_width(&self, wanted: u16) -> u16 {
        wanted.min(self.buffer.area.width.saturating_sub(4)).max(1)
    }

    /// A box in the middle of the screen, with this much room inside if the screen allows.
    pub fn dialog(&mut self, title: &str, width: u16, height: u16) -> Rect {
        let screen = self.buffer.area;
        let (width, height) = (width + 4, height.saturating_add(2));
        let (x, y) =
            (screen.width.saturating_sub(width) / 2, screen.height.saturating_sub(height) / 3);
        self.float(Rect::new(x, y, width, height), title, theme::ACCENT)
    }
}

/// Row `index` of an area; empty if it has none.
pub fn row(area: Rect, index: usize) -> Rect {
    match u16::try_from(index).ok().filter(|index| *index < area.height) {
        Some(index) => Rect { y: area.y + index, height: 1, ..area },
        None => Rect::ZERO,
    }
}

pub fn indent(area: Rect, by: u16) -> Rect {
    let by = by.min(area.width);
    Rect { x: area.x + by, width: area.width - by, ..area }
}

/// The first row to show so that `wanted` is in view, moving as little as possible.
pub fn keep_in_view(
    first: usize,
    wanted: std::ops::Range<usize>,
    height: u16,
    rows: usize,
) -> usize {
    let height = usize::from(height);
    first.min(rows.saturating_sub(height)).max(wanted.end.saturating_sub(height)).min(wanted.start)
}

pub fn text_width(text: &str) -> u16 {
    text.chars().filter_map(char_width).fold(0, u16::saturating_add)
}

/// The byte ranges of the rows that text takes, broken after spaces where it can be.
pub fn breaks(text: &str, width: u16) -> Vec<std::ops::Range<usize>> {
    let (mut rows, mut start, mut used, mut word) = (Vec::new(), 0, 0, 0);
    for (at, c) in text.char_indices() {
        let cells = char_width(c).unwrap_or(0);
        if c == '\n' {
            rows.push(start..at);
            (start, used) = (at + 1, 0);
        } else if used + cells > width && at > start {
            let cut = if word > start { word } else { at };
            rows.push(start..cut);
            (start, used) = (cut, text_width(&text[cut..at]));
        }
        used += cells;
        word = if c == ' ' { at + 1 } else { word };
    }
    rows.push(start..text.len());
    rows
}

pub fn wrap(text: &str, width: u16) -> Vec<String> {
    let text = printable(text).replace('\t', " ");
    breaks(&text, width).into_iter().map(|row| text[row].trim_end().to_owned()).collect()
}

/// A key and what it does.
pub fn hint<'a>(key: impl Into<String>, what: &'a str) -> Line<'a> {
    let what = Span::styled(format!(" {what}  "), theme::MUTED);
    Line::from(vec![Span::styled(key.into(), theme::ACCENT), what])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_wraps_at_spaces_and_else_at_the_edge() {
        assert_eq!(
            wrap("one two three\n\n日本語日本\x1b", 8),
            ["one two", "three", "", "日本語日", "本"]
        );
    }
}
