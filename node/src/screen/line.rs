//! The cells of one row. A row holds only as many as have been written.

use std::iter::repeat_n;
use std::ops::Range;

use muster_shared::screen::{Color, MAX_MARKS, MAX_ROW_LINK_BYTES, MAX_ROW_LINKS, Row, Style};

use super::pen::Pen;

/// Stands in the second column of a wide character.
const SPACER: char = '\0';
const BLANK: Cell = Cell { c: ' ', pen: 0, marks: 0 };
/// How many of the newest pens are searched before another is added.
const RECENT_PENS: usize = 6;
/// Unused table entries allowed beyond two for each cell.
const SPARE_ENTRIES: usize = 16;

/// `pen` and `marks` count from 1 into the line's tables; 0 is plain, and no marks.
#[derive(Clone, Copy, PartialEq)]
struct Cell {
    c: char,
    pen: u16,
    marks: u16,
}

#[derive(Clone, Default)]
pub struct Line {
    cells: Vec<Cell>,
    pens: Vec<Pen>,
    marks: Vec<String>,
    wrapped: bool,
    /// Names this content. Any change sets it to 0, until the terminal next stamps its lines.
    pub stamp: u64,
}

impl Line {
    /// The columns written so far, blanks included.
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    pub fn is_wrapped(&self) -> bool {
        self.wrapped
    }

    pub fn set_wrapped(&mut self, wrapped: bool) {
        (self.wrapped, self.stamp) = (wrapped, 0);
    }

    /// Whether wrapping at `cols` would have broken the line here, after a row `above` wide.
    pub fn continues(&self, above: usize, cols: usize) -> bool {
        let first = if self.is_spacer(1) { 2 } else { 1 };
        !self.cells.is_empty() && above + first > cols
    }

    fn is_spacer(&self, col: usize) -> bool {
        self.cells.get(col).is_some_and(|cell| cell.c == SPACER)
    }

    /// Blanks a wide character that lies across the left edge of `col`.
    #[inline]
    fn split(&mut self, col: usize) {
        if self.is_spacer(col) {
            let blank = Cell { pen: self.cells[col].pen, ..BLANK };
            self.cells[col - 1..=col].fill(blank);
        }
    }

    #[inline]
    fn overwrite(&mut self, columns: Range<usize>) -> &mut [Cell] {
        self.stamp = 0;
        self.split(columns.start);
        self.split(columns.end);
        if self.cells.len() < columns.end {
            self.cells.resize(columns.end, BLANK);
        }
        &mut self.cells[columns]
    }

    #[inline]
    pub fn put_ascii(&mut self, col: usize, text: &[u8], pen: &Pen) {
        let pen = self.pen_index(pen);
        for (cell, &byte) in self.overwrite(col..col + text.len()).iter_mut().zip(text) {
            *cell = Cell { c: byte.into(), pen, marks: 0 };
        }
    }

    #[inline]
    pub fn put(&mut self, col: usize, c: char, width: usize, pen: &Pen) {
        let cell = Cell { c, pen: self.pen_index(pen), marks: 0 };
        let cells = self.overwrite(col..col + width);
        cells[width - 1] = Cell { c: SPACER, ..cell };
        cells[0] = cell;
    }

    /// Adds a zero-width character to the cell that ends at `end`, if there is one.
    pub fn add_mark(&mut self, end: usize, mark: char) {
        if end == 0 || end > self.cells.len() {
            return;
        }
        if self.marks.len() > self.table_limit() {
            self.compact();
        }
        let col = if self.is_spacer(end - 1) { end - 2 } else { end - 1 };
        let cell = &mut self.cells[col];
        if cell.marks == 0 {
            self.marks.push(String::new());
            cell.marks = self.marks.len() as u16;
        }
        let marks = &mut self.marks[usize::from(cell.marks) - 1];
        if marks.chars().count() < MAX_MARKS {
            marks.push(mark);
            self.stamp = 0;
        }
    }

    pub fn clear(&mut self, background: Color, cols: usize) {
        self.cells.clear();
        self.pens.clear();
        self.marks.clear();
        self.set_wrapped(false);
        if background != Color::Default {
            self.erase(0..cols, background, cols);
        }
    }

    pub fn erase(&mut self, columns: Range<usize>, background: Color, cols: usize) {
        if columns.end >= cols {
            self.set_wrapped(false);
        }
        if background == Color::Default && !self.wrapped && columns.end >= self.cells.len() {
            return self.truncate(columns.start);
        }
        let blank = self.blank(background);
        self.overwrite(columns).fill(blank);
    }

    pub fn truncate(&mut self, width: usize) {
        self.split(width);
        self.cells.truncate(width);
        self.stamp = 0;
    }

    /// Drops the plain blanks at the end.
    pub fn trim(&mut self) {
        self.truncate(self.trimmed_width());
    }

    fn trimmed_width(&self) -> usize {
        self.cells.iter().rposition(|cell| *cell != BLANK).map_or(0, |last| last + 1)
    }

    pub fn insert(&mut self, col: usize, count: usize, background: Color, cols: usize) {
        let count = count.min(cols - col);
        if col >= self.cells.len() {
            return self.erase(col..col + count, background, cols);
        }
        let blank = self.blank(background);
        self.split(col);
        self.cells.splice(col..col, repeat_n(blank, count));
        self.truncate(cols);
    }

    pub fn delete(&mut self, col: usize, count: usize, background: Color, cols: usize) {
        let count = count.min(cols - col);
        let width = self.cells.len();
        self.split(col);
        self.split(col + count);
        self.cells.drain(col.min(width)..(col + count).min(width));
        self.erase(cols - count..cols, background, cols);
    }

    pub fn shrink_to_fit(&mut self) {
        self.compact();
        self.cells.shrink_to_fit();
    }

    fn blank(&mut self, bg: Color) -> Cell {
        let pen = Pen { style: Style { bg, ..Style::PLAIN }, link: None };
        Cell { pen: self.pen_index(&pen), ..BLANK }
    }

    fn table_limit(&self) -> usize {
        2 * self.cells.len() + SPARE_ENTRIES
    }

    #[inline]
    fn pen_index(&mut self, pen: &Pen) -> u16 {
        if pen.is_plain() { 0 } else { self.intern(pen) }
    }

    fn intern(&mut self, pen: &Pen) -> u16 {
        if let Some(link) = &pen.link
            && !self.has_room_for(link)
        {
            self.compact();
            if !self.has_room_for(link) {
                return self.pen_index(&Pen { style: pen.style, link: None });
            }
        }
        let mut recent = self.pens.iter().enumerate().rev().take(RECENT_PENS);
        if let Some((index, _)) = recent.find(|(_, known)| *known == pen) {
            return index as u16 + 1;
        }
        if self.pens.len() > self.table_limit() {
            self.compact();
        }
        self.pens.push(pen.clone());
        self.pens.len() as u16
    }

    fn has_room_for(&self, link: &str) -> bool {
        let mut targets = vec![link];
        for target in self.pens.iter().filter_map(|pen| pen.link.as_deref()) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        targets.len() <= MAX_ROW_LINKS
            && targets.iter().map(|target| target.len()).sum::<usize>() <= MAX_ROW_LINK_BYTES
    }

    /// Drops the pens and marks that no cell uses any more.
    fn compact(&mut self) {
        fn keep_used<'a, T: Default>(table: &mut Vec<T>, uses: impl Iterator<Item = &'a mut u16>) {
            let mut old = std::mem::take(table);
            let mut moved_to = vec![0; old.len()];
            for index in uses.filter(|index| **index != 0) {
                let from = usize::from(*index) - 1;
                if moved_to[from] == 0 {
                    table.push(std::mem::take(&mut old[from]));
                    moved_to[from] = table.len() as u16;
                }
                *index = moved_to[from];
            }
        }
        keep_used(&mut self.pens, self.cells.iter_mut().map(|cell| &mut cell.pen));
        keep_used(&mut self.marks, self.cells.iter_mut().map(|cell| &mut cell.marks));
    }

    fn runs(&self, width: usize) -> impl Iterator<Item = (&Pen, &[Cell])> {
        static PLAIN: Pen = Pen::PLAIN;
        let pen = |index: u16| self.pens.get(usize::from(index).wrapping_sub(1)).unwrap_or(&PLAIN);
        self.cells[..width].chunk_by(|a, b| a.pen == b.pen).map(move |run| (pen(run[0].pen), run))
    }

    fn write_text(&self, cells: &[Cell], out: &mut Vec<u8>) {
        let all_bits = cells.iter().fold(0, |bits, cell| bits | u32::from(cell.c));
        if all_bits < 0x80 && self.marks.is_empty() {
            return out.extend(cells.iter().map(|cell| cell.c as u8));
        }
        for cell in cells.iter().filter(|cell| cell.c != SPACER) {
            out.extend_from_slice(cell.c.encode_utf8(&mut [0; 4]).as_bytes());
            if cell.marks != 0 {
                out.extend_from_slice(self.marks[usize::from(cell.marks) - 1].as_bytes());
            }
        }
    }

    /// Appends the cells as styled text that starts and ends with the plain pen.
    pub fn write_styled(&self, out: &mut Vec<u8>) {
        self.write_first(self.cells.len(), out);
    }

    /// The same, without the plain blanks at the end.
    pub fn write_trimmed(&self, out: &mut Vec<u8>) {
        self.write_first(self.trimmed_width(), out);
    }

    fn write_first(&self, width: usize, out: &mut Vec<u8>) {
        let plain = Pen::PLAIN;
        let mut previous = &plain;
        for (pen, cells) in self.runs(width) {
            pen.write_change(previous, out);
            self.write_text(cells, out);
            previous = pen;
        }
        plain.write_change(previous, out);
    }

    /// The text alone, without blanks at its end.
    pub fn text(&self) -> String {
        let mut text = Vec::new();
        self.write_text(&self.cells, &mut text);
        String::from_utf8_lossy(text.trim_ascii_end()).into_owned()
    }

    pub fn to_row(&self, cols: usize) -> Row {
        let width = if self.wrapped { self.cells.len() } else { self.trimmed_width() };
        // Only a wide character, wrapped at a width of one column, can overhang.
        let width = if width > cols { 0 } else { width };
        let (mut row, mut text) = (Row::default(), Vec::with_capacity(width));
        row.wrapped = self.wrapped;
        for (pen, cells) in self.runs(width) {
            text.clear();
            self.write_text(cells, &mut text);
            row.push(str::from_utf8(&text).unwrap_or_default(), pen.style, pen.link.as_deref());
        }
        if !self.marks.is_empty() {
            row.sanitize();
        }
        row
    }
}
