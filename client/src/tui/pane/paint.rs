//! Writes a pane's rows straight to the canvas, around whatever floats above them.

use std::{borrow::Cow, ops::Range};

use muster_shared::screen::{
    Attributes, Color, Cursor, CursorShape, Row, RowNumber, Scroll, Span, Style, Underline,
};
use ratatui::layout::{Position, Rect};

use super::{Live, selection::overlap};
use crate::tui::terminal::Canvas;

const SELECTED: Style = Style { fg: Color::Indexed(231), bg: Color::Indexed(25), ..Style::PLAIN };
const MATCHED: Style = Style { fg: Color::Indexed(16), bg: Color::Indexed(179), ..Style::PLAIN };

impl Live {
    /// Paints what has changed. `border` is the colour of the slot's border.
    pub fn paint(&mut self, canvas: &mut Canvas, screen: Rect, covers: &[Rect], border: Color) {
        let inner = self.slot.inner;
        let everything = std::mem::take(&mut self.unpainted.everything);
        let mut rows = std::mem::take(&mut self.unpainted.rows);
        let is_full_width = inner.width == screen.width && covers.is_empty();
        let scroll = self.unpainted.scroll.take().filter(|it| it.bottom <= inner.height);
        if let Some(Scroll { top, bottom, up }) = scroll.filter(|_| is_full_width) {
            canvas.scroll(Scroll { top: inner.y + top, bottom: inner.y + bottom, up });
        }
        if everything {
            rows.extend(0..inner.height);
        }
        for &down in rows.range(..inner.height) {
            let row = self.decorated(self.top() + down.into());
            for columns in uncovered(inner, inner.y + down, covers) {
                canvas.row(inner.x, inner.y + down, &row, columns);
            }
        }
        let thumb = self.thumb();
        if self.unpainted.thumb.replace(thumb.clone()).as_ref() != Some(&thumb) || everything {
            let is_clear = |at: &Position| !covers.iter().any(|cover| cover.contains(*at));
            for at in self.slot.track().positions().filter(is_clear) {
                let text = if thumb.contains(&(at.y - inner.y)) { "┃" } else { "│" };
                let style = Style { fg: border, ..Style::PLAIN };
                canvas.span(at.x, at.y, Span { column: 0, width: 1, text, style, link: None });
            }
        }
    }

    /// Where the terminal's cursor goes while this pane has the keyboard.
    pub fn cursor(&self) -> Option<Cursor> {
        let own = self.view.cursor();
        let (point, look) = match self.scrollback.as_ref().and_then(|back| back.cursor) {
            Some(point) => {
                (Some(point), Cursor { visible: true, shape: CursorShape::Block, ..own })
            }
            None => (self.echo.cursor, own),
        };
        let row = point.map_or(self.view.top() + own.row.into(), |point| point.row);
        let (col, inner) = (point.map_or(own.col, |point| point.col), self.slot.inner);
        let down = row.0.checked_sub(self.top().0).filter(|down| *down < inner.height.into())?;
        (col < inner.width).then(|| Cursor {
            row: inner.y + down as u16,
            col: inner.x + col,
            ..look
        })
    }

    /// A row with its selection, matches and guesses laid over it.
    fn decorated(&self, number: RowNumber) -> Cow<'_, Row> {
        let row = self.row(number).map_or_else(Cow::default, Cow::Borrowed);
        if let Some(back) = &self.scrollback {
            let selected = back.selection.iter().map(|extent| (extent.columns(number), SELECTED));
            let matched = back.matches_on(number).map(|extent| (extent.columns(number), MATCHED));
            let marks: Vec<_> = selected.chain(matched).filter(|mark| !mark.0.is_empty()).collect();
            return if marks.is_empty() { row } else { Cow::Owned(marked(&row, &marks)) };
        }
        if self.echo.rows().any(|guessed| guessed == number) {
            return Cow::Owned(self.guessed(number, row.into_owned()));
        }
        row
    }

    fn guessed(&self, number: RowNumber, mut row: Row) -> Row {
        let padding = self.view.size().cols.saturating_sub(row.width());
        row.push(&" ".repeat(padding.into()), Style::PLAIN, None);
        let own = self.view.cursor();
        let has_cursor = number == self.view.top() + own.row.into();
        let moved = self.echo.cursor.filter(|at| at.row == number).map(|at| at.col);
        // Some programs hide the terminal's cursor and paint one cell in reverse instead.
        let is_painted_cursor = |cell: &Span| {
            let is_reversed = cell.style.attributes.contains(Attributes::REVERSE);
            has_cursor && !own.visible && cell.column == own.col && is_reversed
        };
        let moved = moved.filter(|_| row.cells().any(|cell| is_painted_cursor(&cell)));
        let (mut guessed, mut left) = (Row::default(), Style::PLAIN);
        for mut cell in row.cells() {
            let mut bytes = [0; 4];
            if moved.is_some() && is_painted_cursor(&cell) {
                cell.style.attributes.remove(Attributes::REVERSE);
            }
            let is_here = |at: &super::Point| at.row == number && at.col == cell.column;
            match self.echo.cells.iter().find(|guess| is_here(&guess.0) && cell.width == 1) {
                Some((_, glyph)) => {
                    (cell.text, cell.style) = (glyph.encode_utf8(&mut bytes), left);
                    if self.echo.underlined && *glyph != ' ' {
                        cell.style.underline = Underline::Single;
                    }
                }
                None => left = cell.style,
            }
            if moved == Some(cell.column) {
                cell.style.attributes.insert(Attributes::REVERSE);
            }
            guessed.push(cell.text, cell.style, cell.link);
        }
        guessed
    }
}

fn marked(row: &Row, marks: &[(Range<u16>, Style)]) -> Row {
    let mut marked = Row::default();
    for cell in row.cells() {
        let mark = marks.iter().find(|mark| overlap(&mark.0, &cell.columns()));
        marked.push(cell.text, mark.map_or(cell.style, |mark| mark.1), cell.link);
    }
    marked
}

/// The columns of `area`, counted from its left, that nothing covers on row `y`.
fn uncovered(area: Rect, y: u16, covers: &[Rect]) -> impl Iterator<Item = Range<u16>> {
    let is_covered = move |col: &u16| covers.iter().any(|c| c.contains((area.x + col, y).into()));
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = (next..area.width).find(|col| !is_covered(col))?;
        next = (start..area.width).find(is_covered).unwrap_or(area.width);
        Some(start..next)
    })
}
