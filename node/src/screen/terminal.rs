//! The terminal's state, and the operations that escape sequences stand for.

use std::ops::Range;

use muster_shared::screen::{Color, Size, char_width};

use super::grid::{Cursor, Grid};
use super::history::History;
use super::line::Line;
use super::modes::{Mode, ModeSet};
use super::outbox::Outbox;
use super::repaint::Repaints;

const TAB_WIDTH: usize = 8;

pub struct Terminal {
    pub grid: Grid,
    /// The main screen, while the alternate one shows. It is resized when it returns.
    pub main: Option<Grid>,
    pub cursor: Cursor,
    /// The rows that scroll.
    pub region: Range<usize>,
    /// Whether each column has a tab stop.
    pub tabs: Vec<bool>,
    pub modes: ModeSet,
    /// What REP repeats.
    pub last_char: Option<char>,
    pub history: History,
    pub repaints: Repaints,
    pub outbox: Outbox,
    last_stamp: u64,
}

impl Terminal {
    pub fn new(size: Size, history_lines: usize) -> Terminal {
        Terminal {
            grid: Grid::new(size),
            main: None,
            cursor: Cursor::default(),
            region: 0..size.rows.into(),
            tabs: default_tabs(0..size.cols.into()).collect(),
            modes: ModeSet::default(),
            last_char: None,
            history: History::new(size.cols.into(), history_lines),
            repaints: Repaints::default(),
            outbox: Outbox::default(),
            last_stamp: 0,
        }
    }

    /// Gives each changed line a stamp that no line has had.
    pub fn stamp_lines(&mut self) {
        for line in self.grid.lines.iter_mut().filter(|line| line.stamp == 0) {
            self.last_stamp += 1;
            line.stamp = self.last_stamp;
        }
    }

    pub fn end_update(&mut self) {
        if self.main.is_some() {
            self.stamp_lines();
            self.repaints.update_ended(&self.grid.lines, &mut self.history);
        }
    }

    pub fn resize(&mut self, size: Size) {
        if self.main.is_some() {
            self.grid.crop(size, &mut self.cursor, &mut self.history);
        } else {
            self.grid.reflow(size, &mut self.cursor, &mut self.history);
        }
        self.repaints = Repaints::default();
        self.region = 0..self.grid.rows();
        self.tabs.extend(default_tabs(self.tabs.len()..self.grid.cols));
        self.tabs.truncate(self.grid.cols);
    }

    /// Whether the cursor starts an empty bottom row, with nothing set that would alter plain text.
    pub fn is_at_fresh_line(&self) -> bool {
        let [.., above, bottom] = &self.grid.lines[..] else { return false };
        (self.cursor.row + 1, self.cursor.end()) == (self.grid.rows(), 0)
            && bottom.width() == 0
            && !(above.is_wrapped() || bottom.is_wrapped())
            && self.region == (0..self.grid.rows())
            && self.cursor.pen.is_plain()
            && !self.cursor.draws_lines()
            && self.modes.is(Mode::Autowrap)
            && !self.modes.insert
            && self.grid.cols >= TAB_WIDTH
    }

    /// Scrolls the rows above the cursor into history, and then lines that never reached the grid.
    pub fn scroll_past(&mut self, text: &[u8], lines: u64, rows: u64) {
        let above = 0..std::mem::take(&mut self.cursor.row);
        self.grid.lines[above.clone()].iter().for_each(|line| self.history.push_row(line));
        self.grid.clear(above, Color::Default);
        self.history.push_lines(text, lines, rows);
    }

    fn line(&mut self) -> &mut Line {
        &mut self.grid.lines[self.cursor.row]
    }

    fn background(&self) -> Color {
        self.cursor.pen.style.bg
    }

    #[inline]
    pub fn write_ascii(&mut self, mut text: &[u8]) {
        if self.cursor.draws_lines() {
            return text.iter().for_each(|&byte| self.write(line_drawing(byte)));
        }
        if self.modes.insert || !self.modes.is(Mode::Autowrap) {
            return text.iter().for_each(|&byte| self.write(byte.into()));
        }
        self.last_char = text.last().map(|&byte| byte.into());
        while !text.is_empty() {
            if self.cursor.past_end {
                self.wrap();
            }
            let Cursor { row, col, ref pen, .. } = self.cursor;
            let (now, later) = text.split_at(text.len().min(self.grid.cols - col));
            self.grid.lines[row].put_ascii(col, now, pen);
            self.cursor.advance_to(col + now.len(), self.grid.cols);
            text = later;
        }
    }

    #[inline]
    pub fn write(&mut self, c: char) {
        let (cols, end) = (self.grid.cols, self.cursor.end());
        let Some(width) = char_width(c).map(usize::from).filter(|width| *width <= cols) else {
            return;
        };
        if width == 0 {
            return self.line().add_mark(end, c);
        }
        if end + width > cols {
            if self.modes.is(Mode::Autowrap) {
                self.wrap();
            } else if width > 1 {
                return;
            }
        }
        let Cursor { row, col, ref pen, .. } = self.cursor;
        if self.modes.insert {
            self.grid.lines[row].insert(col, width, Color::Default, cols);
        }
        self.grid.lines[row].put(col, c, width, pen);
        self.cursor.advance_to(col + width, cols);
        self.last_char = Some(c);
    }

    fn wrap(&mut self) {
        let end = self.cursor.end();
        if !self.cursor.past_end {
            self.line().truncate(end);
        }
        self.line().set_wrapped(true);
        self.next_row(Color::Default);
        self.move_to_col(0);
    }

    pub fn line_feed(&mut self) {
        self.next_row(self.background());
    }

    fn next_row(&mut self, background: Color) {
        if self.cursor.row + 1 == self.region.end {
            self.scroll_into_history(1, background);
        } else if self.cursor.row + 1 < self.grid.rows() {
            self.cursor.row += 1;
        }
    }

    pub fn reverse_line_feed(&mut self) {
        if self.cursor.row == self.region.start {
            self.scroll_down(1);
        } else {
            self.cursor.row = self.cursor.row.saturating_sub(1);
        }
    }

    pub fn scroll_up(&mut self, count: usize) {
        self.scroll_into_history(count, self.background());
    }

    fn scroll_into_history(&mut self, count: usize, background: Color) {
        if self.region.start == 0 {
            let leaving = &self.grid.lines[..count.min(self.region.end)];
            leaving.iter().for_each(|line| self.history.push_row(line));
        }
        self.grid.move_up(self.region.clone(), count, background);
    }

    pub fn scroll_down(&mut self, count: usize) {
        self.grid.move_down(self.region.clone(), count, self.background());
    }

    pub fn insert_lines(&mut self, count: usize) {
        if self.region.contains(&self.cursor.row) {
            self.grid.move_down(self.cursor.row..self.region.end, count, self.background());
        }
    }

    pub fn delete_lines(&mut self, count: usize) {
        if self.region.contains(&self.cursor.row) {
            self.grid.move_up(self.cursor.row..self.region.end, count, self.background());
        }
    }

    pub fn insert_chars(&mut self, count: usize) {
        let (col, background, cols) = (self.cursor.col, self.background(), self.grid.cols);
        self.line().insert(col, count, background, cols);
    }

    pub fn delete_chars(&mut self, count: usize) {
        let (col, background, cols) = (self.cursor.col, self.background(), self.grid.cols);
        self.line().delete(col, count, background, cols);
    }

    pub fn erase_columns(&mut self, columns: Range<usize>) {
        let (background, cols) = (self.background(), self.grid.cols);
        if columns.start == 0 && columns.end >= cols {
            self.line().clear(background, cols);
        } else if columns.start < cols {
            self.line().erase(columns.start..columns.end.min(cols), background, cols);
        }
    }

    pub fn erase_in_line(&mut self, part: u16) {
        match part {
            0 => self.erase_columns(self.cursor.end()..self.grid.cols),
            1 => self.erase_columns(0..self.cursor.col + 1),
            2 => self.erase_columns(0..self.grid.cols),
            _ => {}
        }
    }

    pub fn erase_in_display(&mut self, part: u16) {
        let rows = match part {
            0 => self.cursor.row + 1..self.grid.rows(),
            1 => 0..self.cursor.row,
            2 => 0..self.grid.rows(),
            3 if self.main.is_none() => return self.history.clear(),
            _ => return,
        };
        if part == 2 && self.main.is_none() {
            let used = &self.grid.lines[..self.grid.used_rows()];
            used.iter().for_each(|line| self.history.push_row(line));
        }
        if part == 2 || (part, self.cursor.row, self.cursor.end()) == (0, 0, 0) {
            self.history.detach();
        }
        self.erase_in_line(part);
        self.grid.clear(rows, self.background());
    }

    /// The rows that the cursor can be sent to.
    pub fn addressable_rows(&self) -> Range<usize> {
        if self.modes.is(Mode::Origin) { self.region.clone() } else { 0..self.grid.rows() }
    }

    pub fn move_to(&mut self, row: usize, col: usize) {
        let rows = self.addressable_rows();
        self.cursor.row = (rows.start + row).min(rows.end - 1);
        self.move_to_col(col);
    }

    pub fn move_to_col(&mut self, col: usize) {
        self.cursor.advance_to(col.min(self.grid.cols - 1), self.grid.cols);
    }

    pub fn move_up(&mut self, count: usize) {
        let top = if self.cursor.row >= self.region.start { self.region.start } else { 0 };
        self.cursor.row = self.cursor.row.saturating_sub(count).max(top);
        self.cursor.past_end = false;
    }

    pub fn move_down(&mut self, count: usize) {
        let end =
            if self.cursor.row < self.region.end { self.region.end } else { self.grid.rows() };
        self.cursor.row = (self.cursor.row + count).min(end - 1);
        self.cursor.past_end = false;
    }

    pub fn tab_forward(&mut self, count: usize) {
        let mut stops = (self.cursor.col + 1..self.grid.cols).filter(|col| self.tabs[*col]);
        self.cursor.col = stops.nth(count - 1).unwrap_or(self.grid.cols - 1);
    }

    pub fn tab_back(&mut self, count: usize) {
        let stop = (0..self.cursor.col).rev().filter(|col| self.tabs[*col]).nth(count - 1);
        self.move_to_col(stop.unwrap_or(0));
    }

    pub fn set_region(&mut self, region: Range<usize>) {
        let end = region.end.min(self.grid.rows());
        if region.start + 1 < end {
            self.region = region.start..end;
            self.move_to(0, 0);
        }
    }

    pub fn save_cursor(&mut self) {
        self.grid.saved = (self.cursor.clone(), self.modes.is(Mode::Origin));
    }

    pub fn restore_cursor(&mut self) {
        self.cursor = self.grid.saved.0.clone();
        self.cursor.clamp(&self.grid);
        self.modes.set(Mode::Origin, self.grid.saved.1);
    }

    pub fn enter_alternate_screen(&mut self) {
        if self.main.is_none() {
            let alternate = Grid::new(self.grid.size());
            self.main = Some(std::mem::replace(&mut self.grid, alternate));
            self.history.detach();
        }
    }

    pub fn leave_alternate_screen(&mut self, restore_cursor: bool) {
        let size = self.grid.size();
        if let Some(main) = self.main.take() {
            self.grid = main;
            self.repaints = Repaints::default();
            self.history.detach();
        }
        if restore_cursor {
            self.restore_cursor();
        }
        if self.grid.size() != size {
            self.cursor.clamp(&self.grid);
            self.grid.reflow(size, &mut self.cursor, &mut self.history);
        }
    }

    pub fn soft_reset(&mut self) {
        self.modes.set(Mode::CursorVisible, true);
        self.modes.set(Mode::Autowrap, true);
        self.modes.set(Mode::Origin, false);
        self.modes.set(Mode::ApplicationCursor, false);
        self.modes.insert = false;
        self.region = 0..self.grid.rows();
        self.cursor = Cursor { row: self.cursor.row, col: self.cursor.col, ..Cursor::default() };
        self.grid.saved = Default::default();
    }

    /// Resets everything but history and the title.
    pub fn reset(&mut self) {
        self.leave_alternate_screen(false);
        self.erase_in_display(2);
        self.grid = Grid::new(self.grid.size());
        self.cursor = Cursor::default();
        self.region = 0..self.grid.rows();
        self.tabs = default_tabs(0..self.grid.cols).collect();
        self.modes = ModeSet::default();
    }
}

fn default_tabs(columns: Range<usize>) -> impl Iterator<Item = bool> {
    columns.map(|col| col % TAB_WIDTH == 0)
}

/// The DEC special graphics set.
fn line_drawing(byte: u8) -> char {
    const GLYPHS: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";
    let glyph = byte.checked_sub(b'_').and_then(|index| GLYPHS.chars().nth(index.into()));
    glyph.unwrap_or(byte.into())
}
