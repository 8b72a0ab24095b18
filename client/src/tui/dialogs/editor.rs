//! A field's text, with the usual line-editing keys.

use muster_shared::{
    screen::{Input, Key, KeyCode, Modifiers},
    text::printable,
};
use ratatui::layout::{Position, Rect};

use crate::tui::chrome::sketch::{Sketch, breaks, row, text_width};

/// Longer than any prompt that fits on a command line. What would pass it is refused whole.
const LONGEST: usize = 256 << 10;

#[derive(Default)]
pub struct Editor {
    text: String,
    /// In bytes.
    cursor: usize,
    is_multiline: bool,
    /// As last drawn, for moving between rows.
    width: u16,
}

impl Editor {
    pub fn line(text: &str) -> Self {
        let mut editor = Self::default();
        editor.insert(text);
        editor
    }

    pub fn multiline() -> Self {
        Self { is_multiline: true, ..Self::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_multiline(&self) -> bool {
        self.is_multiline
    }

    fn insert(&mut self, text: &str) -> bool {
        let mut text = printable(&text.replace("\r\n", "\n").replace('\r', "\n"));
        if !self.is_multiline {
            text = text.trim_matches('\n').replace(['\n', '\t'], " ");
        }
        let fits = self.text.len() + text.len() <= LONGEST;
        if fits {
            self.text.insert_str(self.cursor, &text);
            self.cursor += text.len();
        }
        fits
    }

    /// Whether it took the input.
    pub fn input(&mut self, input: &Input) -> bool {
        match input {
            Input::Text(text) | Input::Paste(text) => self.insert(text),
            Input::Key(key) => self.key(*key),
            Input::Mouse(_) | Input::Focus(_) => false,
        }
    }

    fn key(&mut self, Key { code, modifiers }: Key) -> bool {
        use KeyCode::*;
        const NONE: Modifiers = Modifiers::NONE;
        const CTRL: Modifiers = Modifiers::CTRL;
        const ALT: Modifiers = Modifiers::ALT;
        let (before, after) = self.text.split_at(self.cursor);
        let left = self.cursor - before.chars().next_back().map_or(0, char::len_utf8);
        let right = self.cursor + after.chars().next().map_or(0, char::len_utf8);
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let end = self.cursor + after.find('\n').unwrap_or(after.len());
        let in_word = |c: char| !c.is_whitespace();
        let word_start = before.trim_end().trim_end_matches(in_word).len();
        let word_end = self.text.len() - after.trim_start().trim_start_matches(in_word).len();
        let mut delete = |range: std::ops::Range<usize>| {
            self.text.replace_range(range.clone(), "");
            range.start
        };
        self.cursor = match (code, modifiers) {
            (Backspace, NONE) | (Char('h'), CTRL) => delete(left..self.cursor),
            (Delete, NONE) | (Char('d'), CTRL) => delete(self.cursor..right),
            (Backspace, ALT) | (Char('w'), CTRL) => delete(word_start..self.cursor),
            (Char('u'), CTRL) => delete(start..self.cursor),
            (Char('k'), CTRL) => delete(self.cursor..end),
            (Left, NONE) => left,
            (Right, NONE) => right,
            (Left, _) | (Char('b'), ALT) => word_start,
            (Right, _) | (Char('f'), ALT) => word_end,
            (Home, _) | (Char('a'), CTRL) => start,
            (End, _) | (Char('e'), CTRL) => end,
            (Up, NONE) => return self.change_row(-1),
            (Down, NONE) => return self.change_row(1),
            (Enter, Modifiers::SHIFT | ALT) | (Char('j'), CTRL) => return self.insert("\n"),
            (Char(c), NONE | Modifiers::SHIFT) => return self.insert(c.encode_utf8(&mut [0; 4])),
            _ => return false,
        };
        true
    }

    /// The rows, and the cursor's row and column.
    fn layout(&self) -> (Vec<std::ops::Range<usize>>, usize, u16) {
        let rows = breaks(&self.text, self.width);
        let index = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0);
        let col = text_width(&self.text[rows[index].start..self.cursor]);
        (rows, index, col)
    }

    fn change_row(&mut self, step: isize) -> bool {
        let (rows, index, col) = self.layout();
        let row = index.checked_add_signed(step).and_then(|index| rows.get(index));
        let Some(row) = row.filter(|_| self.is_multiline) else { return false };
        let offset = self.text[row.clone()].char_indices().nth(col.into());
        self.cursor = offset.map_or(row.end, |(offset, _)| row.start + offset);
        true
    }

    pub fn draw(&mut self, sketch: &mut Sketch, area: Rect, has_keyboard: bool) {
        if area.is_empty() {
            return;
        }
        self.width = area.width - 1;
        let (col, down) = if self.is_multiline {
            let (rows, index, col) = self.layout();
            let first = (index + 1).saturating_sub(area.height.into());
            for (down, bytes) in rows.into_iter().skip(first).take(area.height.into()).enumerate() {
                sketch.text(row(area, down), &self.text[bytes]);
            }
            (col, (index - first) as u16)
        } else {
            let before = &self.text[..self.cursor];
            let fits = |start: &usize| text_width(&before[*start..]) <= self.width;
            let starts = before.char_indices().rev().map(|(at, _)| at);
            let start = starts.take_while(fits).last().unwrap_or(self.cursor);
            sketch.text(area, &self.text[start..]);
            (text_width(&before[start..]), 0)
        };
        if has_keyboard {
            sketch.cursor = Some(Position::new(area.x + col.min(self.width), area.y + down));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(mut editor: Editor, paste: &str, keys: &str) -> String {
        editor.width = 20;
        editor.input(&Input::Paste(paste.to_owned()));
        keys.split(' ').for_each(|key| assert!(editor.input(&Input::Key(key.parse().unwrap()))));
        editor.text
    }

    #[test]
    fn editing_keys_respect_characters_and_lines() {
        let keys = "ctrl+w backspace up delete é end shift+enter x";
        assert_eq!(edited(Editor::multiline(), "日本語\r\nab cd\x1b", keys), "日本é\nx\nab");
    }

    #[test]
    fn a_one_line_field_flattens_a_paste() {
        assert_eq!(edited(Editor::line("> "), "a\r\nb\n", "home ctrl+d"), " a b");
    }
}
