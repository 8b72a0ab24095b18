//! A pane's screen: the terminal emulator, its history, and the frames that viewers get.
//!
//! Nothing here touches a socket, a PTY or a clock. Methods that read the screen take `&mut self`
//! because ordinary output is parsed only when someone looks.

mod backlog;
mod baseline;
mod checkpoint;
mod dispatch;
mod grid;
mod history;
mod input;
mod keys;
mod layout;
mod line;
mod modes;
mod outbox;
mod parser;
mod pen;
mod queries;
mod repaint;
mod search;
mod terminal;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::time::{Duration, Instant};

use muster_shared::screen::{Frame, HistoryPage, Input, Match, Modes, Row, RowNumber, Size};

use backlog::Backlog;
pub use baseline::Baseline;
pub use checkpoint::RestoreError;
use line::Line;
use modes::Mode;
pub use outbox::Note;
use parser::Parser;
use search::Query;
use terminal::Terminal;

/// How long synchronized output may hold frames back.
const SYNC_TIMEOUT: Duration = Duration::from_millis(250);
/// A page and a list of matches are cut to these, which keeps them within a frame's bound.
pub const MAX_PAGE_ROWS: usize = Size::MAX.rows as usize;
pub const MAX_MATCHES: usize = 1000;

pub struct Screen {
    terminal: Terminal,
    parser: Parser,
    backlog: Backlog,
    sync_deadline: Option<Instant>,
    secret_input: bool,
    version: u64,
}

impl Screen {
    pub fn new(size: Size, history_lines: usize) -> Screen {
        Screen::around(Terminal::new(size.clamped(), history_lines), Parser::default())
    }

    fn around(terminal: Terminal, parser: Parser) -> Screen {
        Screen {
            terminal,
            parser,
            backlog: Backlog::default(),
            sync_deadline: None,
            secret_input: false,
            version: 0,
        }
    }

    /// Takes the program's output, in pieces of any size.
    pub fn feed(&mut self, mut bytes: &[u8], now: Instant) {
        if bytes.is_empty() {
            return;
        }
        while !bytes.is_empty() {
            let fresh = self.parser.is_between_sequences() && self.terminal.is_at_fresh_line();
            if fresh || !self.backlog.is_empty() {
                bytes = self.backlog.absorb(&mut self.terminal, bytes);
            }
            if !bytes.is_empty() {
                self.catch_up();
                bytes = self.parser.advance(&mut self.terminal, bytes);
            }
        }
        if self.terminal.modes.is(Mode::Synchronized) {
            // Not renewed, so a program that is always in mid-update still gets frames out.
            self.sync_deadline.get_or_insert(now + SYNC_TIMEOUT);
            self.expire_sync(now);
        } else {
            self.end_sync();
        }
    }

    fn catch_up(&mut self) {
        self.backlog.flush(&mut self.parser, &mut self.terminal);
    }

    /// Answers to the program's queries, in order, to be written to its input.
    pub fn take_replies(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.terminal.outbox.replies)
    }

    /// Every report since the last call, and the newest title, bell and clipboard write.
    pub fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.terminal.outbox.notes).into()
    }

    pub fn resize(&mut self, size: Size) {
        if size.clamped() != self.size() {
            self.catch_up();
            self.terminal.resize(size.clamped());
            self.end_sync();
        }
    }

    pub fn size(&self) -> Size {
        self.terminal.grid.size()
    }

    pub fn title(&self) -> &str {
        &self.terminal.outbox.title
    }

    /// The last few titles set since the last call, of which some may already have gone.
    pub fn take_titles(&mut self) -> Vec<String> {
        std::mem::take(&mut self.terminal.outbox.new_titles).into()
    }

    /// `None` while the cursor is hidden.
    pub fn cursor_row(&mut self) -> Option<usize> {
        self.catch_up();
        self.terminal.modes.is(Mode::CursorVisible).then_some(self.terminal.cursor.row)
    }

    pub fn forget_title(&mut self) {
        self.terminal.outbox.title.clear();
    }

    pub fn modes(&self) -> Modes {
        let modes = &self.terminal.modes;
        Modes {
            mouse: modes.mouse(),
            alternate_screen: self.terminal.main.is_some(),
            alternate_scroll: modes.is(Mode::AlternateScroll),
            focus_reporting: modes.is(Mode::Focus),
            bracketed_paste: modes.is(Mode::BracketedPaste),
            secret_input: self.secret_input,
        }
    }

    /// Records whether the PTY is reading a line without echo, which only its owner can see.
    pub fn set_secret_input(&mut self, secret: bool) {
        self.version += u64::from(self.secret_input != secret);
        self.secret_input = secret;
    }

    /// Set while the program is in mid-update: there are no frames, and the text is half drawn.
    pub fn sync_deadline(&self) -> Option<Instant> {
        self.sync_deadline
    }

    pub fn expire_sync(&mut self, now: Instant) {
        if self.sync_deadline.is_some_and(|deadline| deadline <= now) {
            self.end_sync();
        }
    }

    fn end_sync(&mut self) {
        self.terminal.modes.set(Mode::Synchronized, false);
        self.sync_deadline = None;
        self.version += 1;
    }

    /// Changes whenever there may be a new frame.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The frame that brings a viewer up to date, if any. It must be sent: `baseline` moves on.
    pub fn frame(&mut self, baseline: &mut Baseline) -> Option<Frame> {
        if self.sync_deadline.is_some() {
            return None;
        }
        self.catch_up();
        self.terminal.stamp_lines();
        baseline.advance(&self.terminal, self.modes())
    }

    /// Appends the bytes that stand for `input` in the program's present modes.
    pub fn encode(&self, input: &Input, out: &mut Vec<u8>) {
        input::encode(&self.terminal, input, out);
    }

    /// The screen as plain text, a row a line, without trailing blanks.
    pub fn lines(&mut self) -> Vec<String> {
        self.catch_up();
        self.terminal.grid.lines.iter().map(Line::text).collect()
    }

    /// The screen with its styles.
    pub fn styled_rows(&mut self) -> Vec<Row> {
        self.catch_up();
        let grid = &self.terminal.grid;
        grid.lines.iter().map(|line| line.to_row(grid.cols)).collect()
    }

    /// History as plain text, each row ending in a newline.
    pub fn history_text(&mut self) -> String {
        self.catch_up();
        let history = &self.terminal.history;
        let lines = history.sections().into_iter().flat_map(|section| history.read(section));
        lines.map(|line| line.text() + "\n").collect()
    }

    /// Up to `count` rows from `from` on, running from history into the screen.
    pub fn history(&mut self, from: RowNumber, count: usize) -> HistoryPage {
        self.catch_up();
        let first = from.max(RowNumber(self.terminal.history.numbers().start));
        let end = first + count.min(MAX_PAGE_ROWS) as u64;
        HistoryPage { first, rows: self.rows(first.0..end.0) }
    }

    fn rows(&self, numbers: Range<u64>) -> Vec<Row> {
        let Terminal { grid, history, .. } = &self.terminal;
        let on_screen = (history.numbers().end..).zip(&grid.lines);
        let on_screen = on_screen.filter(|(number, _)| numbers.contains(number)).map(|row| row.1);
        let earlier = history.read(numbers.clone());
        earlier.iter().chain(on_screen).map(|line| line.to_row(grid.cols)).collect()
    }

    /// Matches on the screen and in history, newest first. A query with no capitals ignores case.
    pub fn search(&mut self, query: &str, limit: usize) -> Vec<Match> {
        let Some(query) = Query::new(query) else { return Vec::new() };
        self.catch_up();
        let (mut found, limit) = (Vec::new(), limit.min(MAX_MATCHES));
        let mut sections = self.terminal.history.sections();
        if let Some(open_line) = sections.last_mut() {
            open_line.end += self.terminal.grid.rows() as u64;
        }
        while found.len() < limit
            && let Some(section) = sections.pop()
        {
            query.find(RowNumber(section.start), &self.rows(section), limit, &mut found);
        }
        found
    }

    /// Compresses history and frees spare memory. For when output has gone quiet.
    pub fn settle(&mut self) {
        self.catch_up();
        self.backlog = Backlog::default();
        let Terminal { grid, main, history, .. } = &mut self.terminal;
        history.compress();
        history.shrink_to_fit();
        let grids = main.iter_mut().chain([grid]);
        grids.flat_map(|grid| &mut grid.lines).for_each(Line::shrink_to_fit);
    }

    /// Everything that [`Screen::restore`] needs, except replies and notes not yet taken.
    pub fn checkpoint(&mut self) -> Vec<u8> {
        self.catch_up();
        self.terminal.history.compress();
        checkpoint::save(&self.terminal, &self.parser)
    }

    /// The restored screen's first notes repeat its title and its last reports.
    pub fn restore(checkpoint: &[u8], history_lines: usize) -> Result<Screen, RestoreError> {
        let (terminal, parser) = checkpoint::load(checkpoint, history_lines)?;
        Ok(Screen::around(terminal, parser))
    }
}
