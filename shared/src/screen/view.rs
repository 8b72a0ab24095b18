use super::{
    Change, Cursor, Frame, MAX_CLIPBOARD_BYTES, Modes, Row, RowNumber, Scroll, Size, clean_title,
};

/// More changes than any honest frame holds. The rest are ignored.
const MAX_CHANGES: usize = 16 * Size::MAX.rows as usize;

/// A viewer's copy of a pane's screen. Everything in it is safe to write to a terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    size: Size,
    rows: Vec<Row>,
    cursor: Cursor,
    modes: Modes,
    title: String,
    top: RowNumber,
    oldest: RowNumber,
    echoed: u64,
}

/// What a frame changed, and what it asks of the viewer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Damage {
    /// The view was started afresh, perhaps at a new size; `rows` lists every row.
    pub reset: bool,
    /// Happened before `rows` changed. A viewer that cannot scroll redraws the whole region.
    pub scroll: Option<Scroll>,
    /// Rows to redraw, ascending. Includes those that `scroll` brought in.
    pub rows: Vec<u16>,
    pub modes: bool,
    pub title: bool,
    pub bell: bool,
    /// Arbitrary text: encode it before it goes to a terminal.
    pub clipboard: Option<String>,
}

impl Default for View {
    fn default() -> View {
        View::new(Size::default())
    }
}

impl View {
    pub fn new(size: Size) -> View {
        let size = size.clamped();
        View {
            size,
            rows: vec![Row::default(); size.rows.into()],
            cursor: Cursor::default(),
            modes: Modes::default(),
            title: String::new(),
            top: RowNumber(0),
            oldest: RowNumber(0),
            echoed: 0,
        }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// Exactly `size().rows` rows, none wider than `size().cols`.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Always on the screen.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub fn modes(&self) -> Modes {
        self.modes
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// The number of `rows()[0]`.
    pub fn top(&self) -> RowNumber {
        self.top
    }

    /// The first row of history; `top()` if there is none.
    pub fn oldest(&self) -> RowNumber {
        self.oldest
    }

    pub fn echoed(&self) -> u64 {
        self.echoed
    }

    /// Applies a frame, ignoring whatever in it does not fit the screen.
    pub fn apply(&mut self, frame: Frame) -> Damage {
        let clipboard = frame.clipboard.filter(|text| text.len() <= MAX_CLIPBOARD_BYTES);
        let mut damage = Damage { clipboard, ..Damage::default() };
        for change in frame.changes.into_iter().take(MAX_CHANGES) {
            self.change(change, &mut damage);
        }
        if damage.reset {
            (damage.scroll, damage.rows) = (None, (0..self.size.rows).collect());
        }
        damage.rows.sort_unstable();
        damage.rows.dedup();
        self.cursor.row = self.cursor.row.min(self.size.rows - 1);
        self.cursor.col = self.cursor.col.min(self.size.cols - 1);
        self.echoed = self.echoed.max(frame.echoed);
        damage
    }

    fn change(&mut self, change: Change, damage: &mut Damage) {
        match change {
            Change::Reset(size) => {
                *self = View { echoed: self.echoed, ..View::new(size) };
                (damage.reset, damage.modes, damage.title) = (true, true, true);
            }
            Change::Scroll(scroll) => self.scroll(scroll, damage),
            Change::Span { row, column, content } => self.write(row, column, content, true, damage),
            Change::Tail { row, column, content } => {
                self.write(row, column, content, false, damage)
            }
            Change::Cursor(cursor) => self.cursor = cursor,
            Change::Modes(modes) => (self.modes, damage.modes) = (modes, true),
            Change::Numbers { top, oldest } => (self.top, self.oldest) = (top, oldest.min(top)),
            Change::Title(title) => (self.title, damage.title) = (clean_title(&title), true),
            Change::Bell => damage.bell = true,
        }
    }

    fn scroll(&mut self, scroll: Scroll, damage: &mut Damage) {
        let Scroll { top, bottom, up } = scroll;
        let count = up.unsigned_abs();
        if bottom > self.size.rows || count == 0 || count >= bottom.saturating_sub(top) {
            return;
        }
        scroll.apply(&mut self.rows);
        if damage.scroll.is_none() && damage.rows.is_empty() {
            damage.scroll = Some(scroll);
            damage.rows.extend(if up > 0 { bottom - count..bottom } else { top..top + count });
        } else {
            damage.rows.extend(top..bottom);
        }
    }

    fn write(
        &mut self,
        row: u16,
        column: u16,
        mut content: Row,
        keep_rest: bool,
        damage: &mut Damage,
    ) {
        let cols = self.size.cols;
        let Some(old) = self.rows.get_mut(usize::from(row)).filter(|_| column <= cols) else {
            return;
        };
        content.clip(cols - column);
        let wrapped = if keep_rest { old.wrapped } else { content.wrapped };
        if column > 0 || keep_rest {
            let mut joined = Row::default();
            joined.append(old, 0..column, 0);
            joined.append(&content, 0..cols, column);
            if keep_rest {
                joined.append(old, column + content.width()..cols, 0);
            }
            joined.clip(cols);
            content = joined;
        }
        content.wrapped = wrapped;
        content.trim();
        *old = content;
        damage.rows.push(row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corrupted_frames_leave_a_view_that_is_safe_to_draw() {
        let mut content = Row::plain("wide 日本 e\u{301}");
        content.push("link", Default::default(), Some("https://example.com"));
        let changes = vec![
            Change::Reset(Size::new(20, 4)),
            Change::Tail { row: 1, column: 2, content: content.clone() },
            Change::Scroll(Scroll { top: 0, bottom: 4, up: 1 }),
            Change::Span { row: 0, column: 8, content },
            Change::Cursor(Cursor { row: 3, col: 19, ..Cursor::default() }),
            Change::Title("title".to_owned()),
        ];
        let honest = postcard::to_stdvec(&Frame { changes, ..Frame::default() }).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut view, mut applied) = (View::default(), 0);
        for _ in 0..5000 {
            let mut bytes = honest.clone();
            for _ in 0..rng.usize(1..4) {
                bytes[rng.usize(..honest.len())] = rng.u8(..) >> rng.u8(..4);
            }
            let Ok(frame) = postcard::from_bytes(&bytes) else { continue };
            let damage = view.apply(frame);
            applied += 1;
            let size = view.size();
            assert!(damage.rows.iter().all(|&row| row < size.rows));
            assert!(view.cursor().row < size.rows && view.cursor().col < size.cols);
            assert!(!view.title().contains(char::is_control));
            for row in view.rows() {
                assert!(row.width() <= size.cols);
                assert!(!(row.links().concat() + row.text()).contains(char::is_control));
            }
        }
        assert!(applied > 500);
    }
}
