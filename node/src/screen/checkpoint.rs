//! Saves a terminal so that a later process can carry on where this one stopped.
//!
//! The records below are version 1 of the format and hold nothing but numbers, text and bytes.
//! To change one, add a version and keep reading this one.

use muster_shared::screen::{Size, char_width};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::grid::{Cursor, Grid};
use super::history::{Block, Contents, History, MAX_BLOCK_BYTES, OpenLine};
use super::layout;
use super::modes::{CURSOR_SHAPES, KeyboardStack};
use super::parser::Parser;
use super::pen::Pen;
use super::repaint::Repaints;
use super::terminal::Terminal;

const MAGIC: &[u8] = b"muster-screen\n";
const VERSION: u8 = 1;
/// Far more rows than any pane will print, and far from overflowing.
const MAX_ROW_NUMBER: u64 = 1 << 60;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    #[error("this is not a screen checkpoint")]
    NotACheckpoint,
    #[error("the screen checkpoint has version {0}, which only a newer Muster reads")]
    UnknownVersion(u8),
    #[error("the screen checkpoint is cut short or damaged")]
    Damaged,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    grid: SavedGrid,
    main: Option<SavedGrid>,
    cursor: SavedCursor,
    region: (usize, usize),
    tabs: Vec<bool>,
    private_modes: Vec<u16>,
    insert: bool,
    newline: bool,
    other_keys: u16,
    cursor_shape: u8,
    last_char: Option<char>,
    title: String,
    pushed_titles: Vec<String>,
    statuses: Vec<String>,
    history: SavedHistory,
    /// The rows of the last synchronized update, its top row number, and the rows that returned.
    repaints: (Vec<Vec<u8>>, u64, usize),
    unfinished: ByteBuf,
}

#[derive(Serialize, Deserialize)]
struct SavedGrid {
    cols: u16,
    /// Styled text, and the wrapped flag.
    lines: Vec<(ByteBuf, bool)>,
    cursor: SavedCursor,
    origin: bool,
    keyboard: (u8, Vec<u8>),
}

#[derive(Serialize, Deserialize)]
struct SavedCursor {
    row: u16,
    col: u16,
    past_end: bool,
    /// The escape sequences that select it.
    pen: ByteBuf,
    line_drawing: [bool; 2],
    shifted: bool,
}

#[derive(Serialize, Deserialize)]
struct SavedHistory {
    blocks: Vec<SavedBlock>,
    open: ByteBuf,
    top: u64,
    oldest: u64,
    returnable: u64,
}

#[derive(Serialize, Deserialize)]
struct SavedBlock {
    bytes: ByteBuf,
    compressed: bool,
    text_len: usize,
    rows: u64,
}

pub fn save(terminal: &Terminal, parser: &Parser) -> Vec<u8> {
    let Terminal { modes, outbox, repaints, .. } = terminal;
    let saved = Saved {
        grid: SavedGrid::of(&terminal.grid),
        main: terminal.main.as_ref().map(SavedGrid::of),
        cursor: SavedCursor::of(&terminal.cursor),
        region: (terminal.region.start, terminal.region.end),
        tabs: terminal.tabs.clone(),
        private_modes: modes.numbers(),
        insert: modes.insert,
        newline: modes.newline,
        other_keys: modes.other_keys,
        cursor_shape: modes.cursor_shape as u8,
        last_char: terminal.last_char,
        title: outbox.title.clone(),
        pushed_titles: outbox.pushed_titles.clone(),
        statuses: outbox.statuses.clone(),
        history: SavedHistory::of(terminal.history.contents()),
        repaints: (repaints.rows.clone(), repaints.top, repaints.returned),
        unfinished: parser.unfinished().into(),
    };
    postcard::to_extend(&saved, [MAGIC, &[VERSION]].concat()).expect("plain records always encode")
}

pub fn load(bytes: &[u8], history_lines: usize) -> Result<(Terminal, Parser), RestoreError> {
    match bytes.strip_prefix(MAGIC).ok_or(RestoreError::NotACheckpoint)? {
        [VERSION, body @ ..] => postcard::from_bytes::<Saved>(body)
            .ok()
            .and_then(|saved| saved.restore(history_lines))
            .ok_or(RestoreError::Damaged),
        [version, ..] => Err(RestoreError::UnknownVersion(*version)),
        [] => Err(RestoreError::Damaged),
    }
}

impl Saved {
    fn restore(self, history_lines: usize) -> Option<(Terminal, Parser)> {
        let grid = self.grid.restore()?;
        let mut terminal = Terminal::new(grid.size(), history_lines);
        let region = self.region.0..self.region.1;
        if region.is_empty() || region.end > grid.rows() || self.tabs.len() != grid.cols {
            return None;
        }
        (terminal.region, terminal.tabs) = (region, self.tabs);
        terminal.cursor = self.cursor.restore();
        terminal.cursor.clamp(&grid);
        let history = self.history.restore(grid.cols)?;
        terminal.history = History::with_contents(history, grid.cols, history_lines);
        terminal.grid = grid;
        if let Some(main) = self.main {
            terminal.main = Some(main.restore()?);
        }
        let (rows, top, returned) = self.repaints;
        terminal.repaints = Repaints { rows, top, returned, stamps: Vec::new() };
        terminal.last_char = self.last_char.filter(|c| char_width(*c).is_some());

        let Terminal { modes, outbox, .. } = &mut terminal;
        modes.set_numbers(&self.private_modes);
        (modes.insert, modes.newline, modes.other_keys) =
            (self.insert, self.newline, self.other_keys);
        modes.cursor_shape = *CURSOR_SHAPES.get(usize::from(self.cursor_shape))?;
        outbox.set_title(&self.title);
        outbox.pushed_titles = self.pushed_titles;
        self.statuses.iter().for_each(|report| outbox.report_status(report.as_bytes()));

        let mut parser = Parser::default();
        parser.advance_all(&mut terminal, &self.unfinished);
        Some((terminal, parser))
    }
}

impl SavedGrid {
    fn of(grid: &Grid) -> SavedGrid {
        let lines = grid.lines.iter().map(|line| {
            let mut text = Vec::new();
            line.write_styled(&mut text);
            (text.into(), line.is_wrapped())
        });
        SavedGrid {
            cols: grid.cols as u16,
            lines: lines.collect(),
            cursor: SavedCursor::of(&grid.saved.0),
            origin: grid.saved.1,
            keyboard: (grid.keyboard.flags, grid.keyboard.pushed.clone()),
        }
    }

    fn restore(self) -> Option<Grid> {
        let size = Size::new(self.cols, self.lines.len().try_into().ok()?);
        let mut grid = (size == size.clamped()).then(|| Grid::new(size))?;
        for (line, (text, wrapped)) in grid.lines.iter_mut().zip(self.lines) {
            *line = layout::wrap(&text, grid.cols).into_iter().next().unwrap_or_default();
            line.set_wrapped(wrapped);
        }
        grid.saved = (self.cursor.restore(), self.origin);
        grid.keyboard = KeyboardStack { flags: self.keyboard.0, pushed: self.keyboard.1 };
        Some(grid)
    }
}

impl SavedCursor {
    fn of(cursor: &Cursor) -> SavedCursor {
        let Cursor { row, col, past_end, line_drawing, shifted, .. } = *cursor;
        let mut pen = ByteBuf::new();
        cursor.pen.write_change(&Pen::PLAIN, &mut pen);
        SavedCursor { row: row as u16, col: col as u16, past_end, pen, line_drawing, shifted }
    }

    fn restore(self) -> Cursor {
        let SavedCursor { row, col, past_end, pen, line_drawing, shifted } = self;
        let (_, pen) = layout::measure(&pen, 1);
        Cursor { row: row.into(), col: col.into(), past_end, pen, line_drawing, shifted }
    }
}

impl SavedHistory {
    fn of(held: &Contents) -> SavedHistory {
        let block = |&Block { ref bytes, compressed, text_len, rows }| SavedBlock {
            bytes: bytes.clone().into(),
            compressed,
            text_len,
            rows,
        };
        SavedHistory {
            blocks: held.blocks.iter().map(block).collect(),
            open: held.open.text.clone().into(),
            top: held.top,
            oldest: held.oldest,
            returnable: held.returnable,
        }
    }

    fn restore(self, cols: usize) -> Option<Contents> {
        let block = |SavedBlock { bytes, compressed, text_len, rows }| {
            let sound = text_len <= MAX_BLOCK_BYTES
                && rows <= text_len as u64
                && (compressed || bytes.len() == text_len);
            sound.then(|| Block { bytes: bytes.into_vec(), compressed, text_len, rows })
        };
        let SavedHistory { blocks, open, top, oldest, returnable } = self;
        if top.max(returnable) > MAX_ROW_NUMBER {
            return None;
        }
        let rows = layout::wrap(&open, cols);
        let last_width = rows.last().map_or(0, |line| line.width());
        let open = OpenLine { text: open.into_vec(), rows: rows.len() as u64, last_width };
        let blocks = blocks.into_iter().map(block).collect::<Option<_>>()?;
        Some(Contents { blocks, open, top, oldest, returnable })
    }
}
