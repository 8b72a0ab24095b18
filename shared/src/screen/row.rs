use std::ops::Range;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthChar;

use super::{Size, Style};

/// Zero-width characters kept on one cell.
pub const MAX_MARKS: usize = 8;
/// The longest link target kept.
pub const MAX_LINK_BYTES: usize = 2048;
// With these, a row is under 30 kB on the wire and the largest screen under 15 MB.
const MAX_ROW_MARK_BYTES: usize = 4096;
pub const MAX_ROW_LINK_BYTES: usize = 4096;
pub const MAX_ROW_LINKS: usize = 64;

/// The columns a character takes: 0 if it joins the cell before it, `None` if it is never shown.
#[inline]
pub fn char_width(c: char) -> Option<u16> {
    match c {
        ' '..='~' => Some(1),
        // Bidirectional overrides would reorder whatever a viewer draws beside the pane.
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => None,
        _ => c.width().map(|width| width.min(2) as u16),
    }
}

/// One row of a screen or of its history.
///
/// Columns follow from the text by [`char_width`]. Plain blanks at the end are left out, except
/// on a wrapped row, so joining wrapped rows is concatenation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
pub struct Row {
    text: String,
    /// Text past the last run is plain.
    runs: Vec<Run>,
    links: Vec<String>,
    /// The line continues on the next row.
    pub wrapped: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
struct Run {
    /// Where the run stops in the text, in bytes.
    end: u32,
    style: Style,
    /// An index into `links` counted from 1, or 0 for none.
    link: u8,
}

/// A stretch of a row in one style.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<'a> {
    pub column: u16,
    pub width: u16,
    pub text: &'a str,
    pub style: Style,
    pub link: Option<&'a str>,
}

/// A span of one character with its combining marks, one or two columns wide.
pub type Cell<'a> = Span<'a>;

impl Row {
    pub fn plain(text: &str) -> Row {
        let mut row = Row { text: text.to_owned(), ..Row::default() };
        row.sanitize();
        row
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn width(&self) -> u16 {
        text_width(&self.text)
    }

    /// The targets of the row's links.
    pub fn links(&self) -> &[String] {
        &self.links
    }

    /// The row's styled stretches, left to right, with no gaps.
    pub fn spans(&self) -> impl Iterator<Item = Span<'_>> {
        let plain_rest = Run { end: self.text.len() as u32, style: Style::PLAIN, link: 0 };
        let (mut start, mut next_column) = (0, 0u16);
        self.runs.iter().cloned().chain([plain_rest]).filter_map(move |run| {
            let text = self.text.get(start..run.end as usize).filter(|text| !text.is_empty())?;
            let (column, width) = (next_column, text_width(text));
            (start, next_column) = (run.end as usize, column.saturating_add(width));
            let link = self.links.get(usize::from(run.link).wrapping_sub(1)).map(String::as_str);
            Some(Span { column, width, text, style: run.style, link })
        })
    }

    /// The spans within `columns`. A wide character that straddles an edge is left out.
    pub fn spans_within(&self, columns: Range<u16>) -> impl Iterator<Item = Span<'_>> {
        self.spans().filter_map(move |span| span.within(&columns))
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.spans().flat_map(Span::cells)
    }

    /// The text within `columns`.
    pub fn text_within(&self, columns: Range<u16>) -> String {
        self.spans_within(columns).map(|span| span.text).collect()
    }

    /// Appends text. A link that the row has no room for is dropped, and its text kept.
    pub fn push(&mut self, text: &str, style: Style, link: Option<&str>) {
        if text.is_empty() {
            return;
        }
        let link = link.map_or(0, |target| self.link_index(target));
        let start = self.text.len() as u32;
        self.text.push_str(text);
        if style == Style::PLAIN && link == 0 {
            return;
        }
        if self.runs.last().map_or(0, |run| run.end) < start {
            self.runs.push(Run { end: start, style: Style::PLAIN, link: 0 });
        }
        let end = self.text.len() as u32;
        match self.runs.last_mut() {
            Some(last) if last.style == style && last.link == link => last.end = end,
            _ => self.runs.push(Run { end, style, link }),
        }
    }

    fn link_index(&mut self, target: &str) -> u8 {
        if let Some(index) = self.links.iter().position(|known| known == target) {
            return index as u8 + 1;
        }
        let used: usize = self.links.iter().map(String::len).sum();
        let fits = self.links.len() < MAX_ROW_LINKS
            && (1..=MAX_LINK_BYTES).contains(&target.len())
            && used + target.len() <= MAX_ROW_LINK_BYTES;
        if !fits || target.contains(char::is_control) {
            return 0;
        }
        self.links.push(target.to_owned());
        self.links.len() as u8
    }

    /// Makes a row from elsewhere safe to draw: bounded, and free of control characters.
    pub fn sanitize(&mut self) {
        self.clip(Size::MAX.cols);
        self.trim();
    }

    /// Keeps the printable text of the first `cols` columns.
    pub(super) fn clip(&mut self, cols: u16) {
        let mut clean = Row { wrapped: self.wrapped, ..Row::default() };
        let (mut column, mut mark_bytes) = (0u16, 0);
        let mut kept = String::new();
        for span in self.spans() {
            // A mark belongs to a character of its own span.
            let mut marks = MAX_MARKS;
            kept.clear();
            kept.extend(span.text.chars().filter(|&c| match char_width(c) {
                None => false,
                Some(0) => {
                    let fits = marks < MAX_MARKS && mark_bytes + c.len_utf8() <= MAX_ROW_MARK_BYTES;
                    marks += usize::from(fits);
                    mark_bytes += if fits { c.len_utf8() } else { 0 };
                    fits && column <= cols
                }
                Some(width) => {
                    (column, marks) = (column.saturating_add(width), 0);
                    column <= cols
                }
            }));
            clean.push(&kept, span.style, span.link);
        }
        *self = clean;
    }

    pub(super) fn trim(&mut self) {
        if !self.wrapped {
            let styled = self.runs.last().map_or(0, |run| run.end as usize);
            self.text.truncate(self.text.trim_end_matches(' ').len().max(styled));
        }
    }

    /// Appends the spans of `other` within `columns`, moved right by `offset`; gaps become blanks.
    pub(super) fn append(&mut self, other: &Row, columns: Range<u16>, offset: u16) {
        let mut spans = other.spans_within(columns).peekable();
        if let Some(first) = spans.peek() {
            let gap = first.column.saturating_add(offset).saturating_sub(self.width());
            self.text.extend(std::iter::repeat_n(' ', gap.into()));
        }
        spans.for_each(|span| self.push(span.text, span.style, span.link));
    }
}

impl<'a> Span<'a> {
    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        let (mut rest, mut next_column) = (self.text, self.column);
        std::iter::from_fn(move || {
            let mut chars = rest.char_indices();
            let width = char_width(chars.next()?.1).unwrap_or(0);
            let end = chars.find(|&(_, c)| char_width(c) != Some(0)).map_or(rest.len(), |at| at.0);
            let cell = Cell { column: next_column, width, text: &rest[..end], ..self };
            (rest, next_column) = (&rest[end..], next_column.saturating_add(width));
            Some(cell)
        })
    }

    pub fn columns(&self) -> Range<u16> {
        self.column..self.column.saturating_add(self.width)
    }

    fn within(self, columns: &Range<u16>) -> Option<Span<'a>> {
        let inside =
            |span: &Span| span.column >= columns.start && span.columns().end <= columns.end;
        if inside(&self) {
            return Some(self);
        }
        let before = self.cells().take_while(|cell| cell.column < columns.start);
        let start: usize = before.map(|cell| cell.text.len()).sum();
        let mut kept =
            self.cells().skip_while(|cell| cell.column < columns.start).take_while(inside);
        let first = kept.next()?;
        let (bytes, width) = kept.fold((first.text.len(), first.width), |(bytes, width), cell| {
            (bytes + cell.text.len(), width.saturating_add(cell.width))
        });
        Some(Span { width, text: &self.text[start..start + bytes], ..first })
    }
}

fn text_width(text: &str) -> u16 {
    if text.is_ascii() {
        return u16::try_from(text.len()).unwrap_or(u16::MAX);
    }
    text.chars().filter_map(char_width).fold(0, u16::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::screen::Color;

    const RED: Style = Style { fg: Color::Indexed(1), ..Style::PLAIN };

    #[test]
    fn columns_count_wide_and_combined_characters() {
        let mut row = Row::plain("e\u{301}日");
        row.push("本x", RED, None);
        let cells: Vec<_> = row.cells().map(|cell| (cell.column, cell.text)).collect();
        assert_eq!(cells, [(0, "e\u{301}"), (1, "日"), (3, "本"), (5, "x")]);
        assert_eq!(row.text_within(0..4), "e\u{301}日");
        assert_eq!(row.text_within(2..6), "本x");
    }

    #[test]
    fn sanitize_removes_whatever_could_act_on_a_terminal() {
        let run = |end, link| Run { end, style: RED, link };
        let mut row = Row {
            text: "a\x1b[2J\u{9b}é\u{202e}\r\n  ".to_owned(),
            runs: vec![run(1, 1), run(8, 9), run(0, 0), run(900, 0)],
            links: vec!["http://x\x07\x1b[2J".to_owned()],
            wrapped: false,
        };
        row.sanitize();
        assert_eq!(row.text(), "a[2Jé");
        assert!(row.links().is_empty());
    }
}
