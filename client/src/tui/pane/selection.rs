//! A stretch of a pane's text, and what copying it gives.

use std::ops::Range;

use muster_shared::screen::{Row, RowNumber};

/// A line is followed over at most this many wrapped rows each way.
const LONGEST_LINE: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub row: RowNumber,
    pub col: u16,
}

/// From `start` to `end`, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub start: Point,
    pub end: Point,
}

impl Extent {
    pub fn between(one: Point, other: Point) -> Self {
        Self { start: one.min(other), end: one.max(other) }
    }

    pub fn columns(&self, row: RowNumber) -> Range<u16> {
        if row < self.start.row || row > self.end.row {
            return 0..0;
        }
        let start = if row == self.start.row { self.start.col } else { 0 };
        start..if row == self.end.row { self.end.col.saturating_add(1) } else { u16::MAX }
    }

    /// Adds a row's part of the text. Only a row that ended its line gets a line break.
    pub fn append(&self, text: &mut String, number: RowNumber, row: &Row) {
        let columns = self.columns(number);
        if columns.is_empty() {
            return;
        }
        let cells = row.cells().filter(|cell| overlap(&cell.columns(), &columns));
        text.extend(cells.map(|cell| cell.text));
        if !row.wrapped {
            text.truncate(text.trim_end_matches(' ').len());
            text.extend((number < self.end.row).then_some('\n'));
        }
    }

    /// The whole line that a point is on, across its wrapped rows.
    pub fn line<'a>(at: Point, rows: impl Fn(RowNumber) -> Option<&'a Row>) -> Self {
        let wraps = |number: &u64| rows(RowNumber(*number)).is_some_and(|row| row.wrapped);
        let before = (0..at.row.0).rev().take(LONGEST_LINE).take_while(wraps).count();
        let after = (at.row.0..).take(LONGEST_LINE).take_while(wraps).count();
        let last = at.row + after as u64;
        let col = rows(last).map_or(0, Row::width).saturating_sub(1);
        Self { start: Point { row: at.row - before as u64, col: 0 }, end: Point { row: last, col } }
    }

    /// The word at a point. Paths and addresses count as one word.
    pub fn word<'a>(at: Point, rows: impl Fn(RowNumber) -> Option<&'a Row>) -> Self {
        let line = Self::line(at, &rows);
        let cells: Vec<(Point, bool)> = (line.start.row.0..=line.end.row.0)
            .filter_map(|number| Some((RowNumber(number), rows(RowNumber(number))?)))
            .flat_map(|(row, content)| {
                content.cells().flat_map(move |cell| {
                    cell.columns().map(move |col| (Point { row, col }, is_in_word(cell.text)))
                })
            })
            .collect();
        let word = cells
            .split(|cell| !cell.1)
            .find(|word| word.iter().any(|cell| cell.0 == at))
            .and_then(|word| Some(Self { start: word.first()?.0, end: word.last()?.0 }));
        word.unwrap_or(Self::between(at, at))
    }
}

fn is_in_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || "_-./~:@%+=?&#".contains(c))
}

pub fn overlap(one: &Range<u16>, other: &Range<u16>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> Vec<Row> {
        let mut rows = ["$ cat src/ma", "in.rs (日本) ", "ok", "next"].map(Row::plain);
        rows[0].wrapped = true;
        rows.to_vec()
    }

    fn copied(extent: Extent) -> String {
        let mut text = String::new();
        for (number, row) in (0..).zip(&rows()) {
            extent.append(&mut text, RowNumber(number), row);
        }
        text
    }

    fn at(row: u64, col: u16) -> Point {
        Point { row: RowNumber(row), col }
    }

    #[test]
    fn a_copy_joins_wrapped_rows_and_keeps_real_line_breaks() {
        assert_eq!(copied(Extent::between(at(2, 9), at(0, 2))), "cat src/main.rs (日本)\nok");
        assert_eq!(copied(Extent::between(at(1, 8), at(1, 9))), "日本");
    }

    #[test]
    fn words_and_lines_cross_a_wrap() {
        let rows = rows();
        let row = |number: RowNumber| rows.get(number.0 as usize);
        assert_eq!(copied(Extent::word(at(1, 1), row)), "src/main.rs");
        assert_eq!(copied(Extent::line(at(1, 1), row)), "$ cat src/main.rs (日本)");
    }
}
