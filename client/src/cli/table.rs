//! Lists as aligned columns.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use muster_shared::{Timestamp, text};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

/// `--json` has the rest of a longer value.
const LONGEST_CELL: usize = 160;
const SHORTEST_CUT: usize = 20;
const GAP: usize = 2;

pub const PLAIN: Style = Style::new();
pub const QUIET: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const ATTENTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// One item of a list, in both of its forms.
pub trait Row {
    const HEADINGS: &[&str];

    fn json(&self) -> Value;

    /// One for each heading.
    fn cells(&self) -> Vec<Cell>;
}

pub struct Cell {
    text: String,
    style: Style,
}

/// An empty value shows as a dash, so that a row has no holes.
pub fn styled(value: impl Display, style: Style) -> Cell {
    match text::one_line(&value.to_string(), LONGEST_CELL) {
        text if text.is_empty() => Cell { text: "-".to_owned(), style: QUIET },
        text => Cell { text, style },
    }
}

pub fn cell(value: impl Display) -> Cell {
    styled(value, PLAIN)
}

pub fn optional(value: Option<impl Display>) -> Cell {
    value.map_or_else(|| cell(""), cell)
}

/// How long ago, in its largest unit.
pub fn age(since: Timestamp) -> Cell {
    cell(crate::explanation::age(since.age(Timestamp::now())))
}

/// Only the last column is cut to fit `room`, since the others hold names to be copied.
pub fn of<R: Row>(rows: &[R], colour: bool, room: usize) -> String {
    let headings = R::HEADINGS.iter().map(|heading| styled(heading, PLAIN.bold())).collect();
    let mut lines: Vec<Vec<Cell>> =
        [headings].into_iter().chain(rows.iter().map(R::cells)).collect();
    let mut widths = vec![0; R::HEADINGS.len()];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.text.width().max(*width);
        }
    }
    let before_last: usize = widths.iter().rev().skip(1).map(|width| width + GAP).sum();
    for last in lines.iter_mut().filter_map(|line| line.last_mut()) {
        last.text = text::one_line(&last.text, room.saturating_sub(before_last).max(SHORTEST_CUT));
    }
    let mut table = String::new();
    for line in &lines {
        let mut padding = 0;
        for (width, Cell { text, style }) in widths.iter().zip(line) {
            let style = if colour { *style } else { PLAIN };
            let _ = write!(table, "{:padding$}{style}{text}{style:#}", "");
            padding = width - text.width() + GAP;
        }
        table.push('\n');
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Row for (&'static str, &'static str) {
        const HEADINGS: &[&str] = &["A", "B"];

        fn json(&self) -> Value {
            Value::Null
        }

        fn cells(&self) -> Vec<Cell> {
            vec![cell(self.0), styled(self.1, BAD)]
        }
    }

    #[test]
    fn columns_align_by_width_and_hold_only_text() {
        let rows = [("日本", "x\n\x1b[2Jy"), ("", "z")];
        assert_eq!(of(&rows, false, 80), "A     B\n日本  x [2Jy\n-     z\n");
        assert!(of(&rows, true, 80).contains("日本  \x1b[31mx [2Jy\x1b[0m\n"));
    }
}
