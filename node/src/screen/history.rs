//! The rows that scrolled off, as blocks of styled text that are compressed when there is time.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use super::layout::{self, LINE_END};
use super::line::Line;

/// A block is closed once it holds this much.
pub const BLOCK_BYTES: usize = 32 * 1024;
/// A line is broken once it holds this much, so that one endless line can be evicted in parts.
const MAX_LINE_BYTES: usize = 128 * 1024;
/// More than any block holds, whatever its last row or batch added.
pub const MAX_BLOCK_BYTES: usize = 4 << 20;
/// With `MIN_BYTES`, bounds the text kept when rows are unusually heavy.
const BYTES_PER_ROW: usize = 1024;
const MIN_BYTES: usize = 1 << 20;
const COMPRESSION_LEVEL: i32 = 1;

/// Whole lines of styled text.
#[derive(Clone, Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    pub compressed: bool,
    pub text_len: usize,
    pub rows: u64,
}

impl Block {
    fn text(&self) -> Cow<'_, [u8]> {
        if !self.compressed {
            return Cow::Borrowed(&self.bytes);
        }
        Cow::Owned(zstd::bulk::decompress(&self.bytes, self.text_len).unwrap_or_default())
    }

    fn of(text: Vec<u8>, rows: u64) -> Block {
        Block { text_len: text.len(), bytes: text, compressed: false, rows }
    }
}

/// The newest line, while the rest of it is still on the screen.
#[derive(Clone, Default)]
pub struct OpenLine {
    pub text: Vec<u8>,
    pub rows: u64,
    pub last_width: usize,
}

/// What a history holds, apart from what can be worked out from that.
#[derive(Clone, Default)]
pub struct Contents {
    pub blocks: VecDeque<Block>,
    pub open: OpenLine,
    /// The number of the next row to arrive, which is the screen's top row.
    pub top: u64,
    /// Blocks leave whole, so the first may still hold rows before this one.
    pub oldest: u64,
    /// How many of the newest lines may go back onto a screen that grows.
    pub returnable: u64,
}

pub struct History {
    held: Contents,
    cols: usize,
    limit: u64,
    /// The number of the first block's first row.
    first: u64,
    text_len: usize,
}

impl History {
    pub fn new(cols: usize, limit: usize) -> History {
        History::with_contents(Contents::default(), cols, limit)
    }

    pub fn with_contents(mut held: Contents, cols: usize, limit: usize) -> History {
        let rows = held.blocks.iter().map(|block| block.rows).sum::<u64>() + held.open.rows;
        held.top = held.top.max(rows);
        let first = held.top - rows;
        held.oldest = held.oldest.clamp(first, held.top);
        let text_len = held.blocks.iter().map(|block| block.text_len).sum();
        History { held, cols, limit: limit as u64, first, text_len }
    }

    pub fn contents(&self) -> &Contents {
        &self.held
    }

    pub fn numbers(&self) -> Range<u64> {
        self.held.oldest..self.held.top
    }

    pub fn push_row(&mut self, line: &Line) {
        let OpenLine { text, rows, last_width } = &self.held.open;
        if *rows > 0 && (text.len() > MAX_LINE_BYTES || !line.continues(*last_width, self.cols)) {
            self.close_line();
        }
        let open = &mut self.held.open;
        line.write_styled(&mut open.text);
        (open.rows, open.last_width) = (open.rows + 1, line.width());
        if !line.is_wrapped() || line.width() == 0 {
            self.close_line();
        }
        self.advance(1);
    }

    /// Adds `lines` complete lines that take `rows` rows, without looking at them.
    pub fn push_lines(&mut self, text: &[u8], lines: u64, rows: u64) {
        self.close_line();
        self.store(text, lines, rows);
        self.advance(rows);
    }

    /// Cuts the tie between history and the screen, which now shows something else.
    pub fn detach(&mut self) {
        self.close_line();
        self.held.returnable = 0;
    }

    pub fn clear(&mut self) {
        let held = Contents { top: self.held.top, ..Contents::default() };
        *self = History::with_contents(held, self.cols, self.limit as usize);
    }

    fn close_line(&mut self) {
        if self.held.open.rows > 0 {
            let mut text = std::mem::take(&mut self.held.open.text);
            let rows = std::mem::take(&mut self.held.open.rows);
            text.extend_from_slice(LINE_END);
            self.store(&text, 1, rows);
            text.clear();
            self.held.open.text = text;
        }
    }

    fn store(&mut self, text: &[u8], lines: u64, rows: u64) {
        self.text_len += text.len();
        self.held.returnable += lines;
        match self.held.blocks.back_mut() {
            Some(last) if !last.compressed && last.text_len.max(text.len()) < BLOCK_BYTES => {
                last.bytes.extend_from_slice(text);
                (last.text_len, last.rows) = (last.bytes.len(), last.rows + rows);
                if last.text_len >= BLOCK_BYTES {
                    last.bytes.shrink_to_fit();
                }
            }
            _ => self.held.blocks.push_back(Block::of(text.to_vec(), rows)),
        }
    }

    fn advance(&mut self, rows: u64) {
        let held = &mut self.held;
        // Narrowing makes more rows than the limit out of the same text, and loses none of it.
        let room = self.limit.max(held.top - held.oldest);
        held.top += rows;
        held.oldest = held.oldest.max(held.top.saturating_sub(room));
        let max_bytes = (self.limit as usize).saturating_mul(BYTES_PER_ROW).max(MIN_BYTES);
        while let Some(block) = held.blocks.pop_front_if(|block| {
            self.first + block.rows <= held.oldest || self.text_len > max_bytes
        }) {
            self.first += block.rows;
            self.text_len -= block.text_len;
            held.oldest = held.oldest.max(self.first);
        }
    }

    /// Compresses every block but the one still being filled.
    pub fn compress(&mut self) {
        let blocks = &mut self.held.blocks;
        let filling = blocks.back().is_some_and(|last| last.text_len < BLOCK_BYTES);
        let closed = blocks.len() - usize::from(filling);
        let mut waiting = blocks.range_mut(..closed).filter(|block| !block.compressed).peekable();
        // If compression fails, blocks stay as they are: larger, and still right.
        if waiting.peek().is_some()
            && let Ok(mut compressor) = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)
        {
            for block in waiting {
                if let Ok(bytes) = compressor.compress(&block.bytes) {
                    (block.bytes, block.compressed) = (bytes.as_slice().to_vec(), true);
                }
            }
        }
    }

    pub fn shrink_to_fit(&mut self) {
        self.held.open.text.shrink_to_fit();
        self.held.blocks.back_mut().into_iter().for_each(|last| last.bytes.shrink_to_fit());
    }

    /// The numbers held, in parts that are cheap to read and that no line crosses.
    /// The last part is the open line, even if there is none.
    pub fn sections(&self) -> Vec<Range<u64>> {
        self.stored().map(|rows| rows.start.max(self.held.oldest)..rows.end).collect()
    }

    /// The row numbers of each block, then of the open line.
    fn stored(&self) -> impl Iterator<Item = Range<u64>> {
        let rows = self.held.blocks.iter().map(|block| block.rows).chain([self.held.open.rows]);
        let section = |next: &mut u64, rows| Some(std::mem::replace(next, *next + rows)..*next);
        rows.scan(self.first, section)
    }

    /// Those of the rows with these numbers that are stored.
    pub fn read(&self, numbers: Range<u64>) -> Vec<Line> {
        let mut found = Vec::new();
        for (index, section) in self.stored().enumerate() {
            let wanted = numbers.start.max(section.start)..numbers.end.min(section.end);
            if wanted.is_empty() {
                continue;
            }
            let block = self.held.blocks.get(index);
            let text = block.map_or(Cow::Borrowed(&self.held.open.text[..]), Block::text);
            let mut lines = layout::wrap(&text, self.cols);
            if let (None, Some(last)) = (block, lines.last_mut()) {
                last.set_wrapped(true);
            }
            // Numbers hold even if a restored block turns out to be damaged.
            let lines = lines.into_iter().chain(std::iter::repeat_with(Line::default));
            let skipped = (wanted.start - section.start) as usize;
            found.extend(lines.skip(skipped).take(wanted.count()));
        }
        found
    }

    /// Starts a resize: takes out the open line if `top_row` continues it, wraps the rest at
    /// `cols`, and numbers it past the `screen_rows` on the screen.
    pub fn rewrap(&mut self, cols: usize, top_row: &Line, screen_rows: usize) -> OpenLine {
        if !top_row.continues(self.held.open.last_width, self.cols) {
            self.close_line();
        }
        self.drop_evicted_lines();
        let mut held = std::mem::take(&mut self.held);
        let open = std::mem::take(&mut held.open);
        if cols != self.cols {
            for block in &mut held.blocks {
                block.rows = layout::count_rows(&block.text(), cols);
            }
        }
        held.oldest = held.top + screen_rows as u64;
        held.top = held.oldest + held.blocks.iter().map(|block| block.rows).sum::<u64>();
        *self = History::with_contents(held, cols, self.limit as usize);
        open
    }

    fn drop_evicted_lines(&mut self) {
        while self.first < self.held.oldest
            && let Some(block) = self.held.blocks.pop_front()
        {
            let text = block.text();
            let (mut start, mut rows) = (0, block.rows);
            for line in layout::lines(&text) {
                let taken = layout::count_rows(line, self.cols);
                if self.first + taken > self.held.oldest {
                    let rest = Block::of(text[start..].to_vec(), rows);
                    return self.held.blocks.push_front(rest);
                }
                (start, rows) = (start + line.len(), rows.saturating_sub(taken));
                self.first += taken;
            }
        }
    }

    /// During a resize, takes back the rows of the newest line, if it may return to the screen.
    pub fn pop_line(&mut self) -> Option<Vec<Line>> {
        self.held.returnable = self.held.returnable.checked_sub(1)?;
        let block = self.held.blocks.pop_back()?;
        let mut text = if block.compressed { block.text().into_owned() } else { block.bytes };
        let start = memchr::memrchr_iter(b'\n', &text).nth(1).map_or(0, |end| end + 1);
        let lines = layout::wrap(&text[start..], self.cols);
        text.truncate(start);
        let kept = if start == 0 { 0 } else { block.rows.saturating_sub(lines.len() as u64) };
        self.held.top -= block.rows - kept;
        self.text_len -= block.text_len - start;
        self.held.blocks.extend((start > 0).then(|| Block::of(text, kept)));
        Some(lines)
    }

    /// Ends a resize with the rows that no longer fit the screen. None is evicted for them.
    pub fn push_displaced(&mut self, lines: impl ExactSizeIterator<Item = Line>) {
        let limit = self.limit;
        if limit > 0 {
            self.limit = limit.max(self.held.top - self.held.oldest + lines.len() as u64);
        }
        lines.for_each(|line| self.push_row(&line));
        self.limit = limit;
    }
}
