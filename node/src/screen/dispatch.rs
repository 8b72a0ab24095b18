//! Which operation each control and escape sequence stands for.

use super::modes::{CURSOR_SHAPES, Mode};
use super::parser::{Csi, Perform};
use super::pen::Pen;
use super::queries;
use super::terminal::Terminal;

impl Perform for Terminal {
    #[inline]
    fn ascii(&mut self, text: &[u8]) {
        self.write_ascii(text);
    }

    #[inline]
    fn print(&mut self, c: char) {
        self.write(c);
    }

    fn control(&mut self, byte: u8) -> bool {
        self.last_char = None;
        match byte {
            0x07 => self.outbox.ring(),
            0x08 => self.move_to_col(self.cursor.col.saturating_sub(1)),
            b'\t' => self.tab_forward(1),
            b'\n' | 0x0b | 0x0c => {
                self.line_feed();
                if self.modes.newline {
                    self.move_to_col(0);
                }
                return self.is_at_fresh_line();
            }
            b'\r' => self.move_to_col(0),
            0x0e | 0x0f => self.cursor.shifted = byte == 0x0e,
            _ => {}
        }
        false
    }

    fn escape(&mut self, intermediates: &[u8], action: u8) {
        match (intermediates, action) {
            (b"", b'7') => self.save_cursor(),
            (b"", b'8') => self.restore_cursor(),
            (b"", b'D') => self.line_feed(),
            (b"", b'E') => {
                self.line_feed();
                self.move_to_col(0);
            }
            (b"", b'H') => self.tabs[self.cursor.col] = true,
            (b"", b'M') => self.reverse_line_feed(),
            (b"", b'c') => self.reset(),
            (b"(", set) => self.cursor.line_drawing[0] = set == b'0',
            (b")", set) => self.cursor.line_drawing[1] = set == b'0',
            (b"#", b'8') => {
                let pattern = vec![b'E'; self.grid.cols];
                self.grid
                    .lines
                    .iter_mut()
                    .for_each(|line| line.put_ascii(0, &pattern, &Pen::PLAIN));
                self.region = 0..self.grid.rows();
                self.move_to(0, 0);
            }
            _ => {}
        }
    }

    fn csi(&mut self, csi: &Csi) {
        let (value, count, col) = (csi.value(0), csi.count(0), self.cursor.col);
        match (csi.private, csi.intermediate, csi.action) {
            (0, 0, b'm') => self.cursor.pen.select_graphics(csi),
            (0, 0, b'@') => self.insert_chars(count),
            (0, 0, b'A') => self.move_up(count),
            (0, 0, b'B' | b'e') => self.move_down(count),
            (0, 0, b'C' | b'a') => self.move_to_col(col + count),
            (0, 0, b'D') => self.move_to_col(col.saturating_sub(count)),
            (0, 0, b'E') => {
                self.move_down(count);
                self.move_to_col(0);
            }
            (0, 0, b'F') => {
                self.move_up(count);
                self.move_to_col(0);
            }
            (0, 0, b'G' | b'`') => self.move_to_col(count - 1),
            (0, 0, b'H' | b'f') => self.move_to(count - 1, csi.count(1) - 1),
            (0, 0, b'I') => self.tab_forward(count),
            (0 | b'?', 0, b'J') => self.erase_in_display(value),
            (0 | b'?', 0, b'K') => self.erase_in_line(value),
            (0, 0, b'L') => self.insert_lines(count),
            (0, 0, b'M') => self.delete_lines(count),
            (0, 0, b'P') => self.delete_chars(count),
            (0, 0, b'S') => self.scroll_up(count),
            (0, 0, b'T') => self.scroll_down(count),
            (0, 0, b'X') => self.erase_columns(col..col + count),
            (0, 0, b'Z') => self.tab_back(count),
            // At most a row's worth, so that a few bytes cannot ask for a lot of work.
            (0, 0, b'b') => {
                if let Some(c) = self.last_char {
                    (0..count.min(self.grid.cols)).for_each(|_| self.write(c));
                }
            }
            (0, 0, b'd') => self.move_to(count - 1, col),
            (0, 0, b'g') if value == 0 => self.tabs[col] = false,
            (0, 0, b'g') if value == 3 => self.tabs.fill(false),
            (0 | b'?', 0, b'h' | b'l') => {
                for &number in csi.values() {
                    set_mode(self, csi.private, number, csi.action == b'h');
                }
            }
            (0, 0, b'r') => {
                let end = if csi.value(1) == 0 { self.grid.rows() } else { csi.count(1) };
                self.set_region(count - 1..end);
            }
            (0, 0, b's') => self.save_cursor(),
            (0, 0, b'u') => self.restore_cursor(),
            (0, 0, b't') if value == 22 && csi.value(1) != 1 => self.outbox.push_title(),
            (0, 0, b't') if value == 23 && csi.value(1) != 1 => self.outbox.pop_title(),
            (0, b' ', b'q') => {
                let shape = CURSOR_SHAPES.get(usize::from(value));
                self.modes.cursor_shape = shape.copied().unwrap_or_default();
            }
            (0, b'!', b'p') => self.soft_reset(),
            (b'>', 0, b'm') if value == 4 || csi.values() == [0] => {
                self.modes.other_keys = csi.value(1).min(2);
            }
            (b'>', 0, b'n') if value == 4 => self.modes.other_keys = 0,
            (b'>', 0, b'u') => self.grid.keyboard.push(value),
            (b'<', 0, b'u') => self.grid.keyboard.pop(count),
            (b'=', 0, b'u') => self.grid.keyboard.change(value, csi.value(1)),
            _ => self.outbox.reply(queries::answer_csi(self, csi)),
        }
    }

    fn osc(&mut self, body: &[u8], terminator: &'static str) {
        let Some(split) = memchr::memchr(b';', body) else { return };
        match (&body[..split], &body[split + 1..]) {
            (b"0" | b"2", title) => self.outbox.set_title(&String::from_utf8_lossy(title)),
            (b"8", link) => self.cursor.pen.select_link(link),
            (b"52", request) => self.outbox.copy(request),
            (b"7501", report) if report != b"?" => self.outbox.report_status(report),
            (number, query) => self.outbox.reply(queries::answer_osc(number, query, terminator)),
        }
    }

    fn dcs(&mut self, body: &[u8]) {
        self.outbox.reply(queries::answer_dcs(self, body));
    }
}

fn set_mode(terminal: &mut Terminal, private: u8, number: u16, on: bool) {
    match (private, number, on) {
        (0, 4, _) => terminal.modes.insert = on,
        (0, 20, _) => terminal.modes.newline = on,
        (0, ..) => {}
        (_, 47 | 1047, true) => terminal.enter_alternate_screen(),
        (_, 1048, true) => terminal.save_cursor(),
        (_, 1048, false) => terminal.restore_cursor(),
        (_, 1049, true) => {
            terminal.save_cursor();
            terminal.enter_alternate_screen();
        }
        (_, 47 | 1047 | 1049, false) if terminal.main.is_some() => {
            terminal.leave_alternate_screen(number == 1049);
        }
        _ => {
            let Some(mode) = Mode::from_number(number) else { return };
            terminal.modes.set(mode, on);
            match mode {
                Mode::Origin => terminal.move_to(0, 0),
                Mode::Synchronized if !on => terminal.end_update(),
                _ => {}
            }
        }
    }
}
