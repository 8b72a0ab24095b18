//! What one viewer has been sent, and the frame that brings it up to date.

use muster_shared::screen::{Change, Cursor, Frame, Modes, Row, RowNumber, Size, diff_rows};

use super::modes::Mode;
use super::terminal::Terminal;

/// One viewer's picture of one screen. The default has seen nothing.
#[derive(Default)]
pub struct Baseline {
    size: Option<Size>,
    rows: Vec<Row>,
    stamps: Vec<u64>,
    cursor: Cursor,
    modes: Modes,
    numbers: (u64, u64),
    title: String,
    bells: Option<u64>,
}

impl Baseline {
    /// Every line of `terminal` must have a stamp.
    pub(super) fn advance(&mut self, terminal: &Terminal, modes: Modes) -> Option<Frame> {
        let Terminal { grid, outbox, history, .. } = terminal;
        let mut changes = Vec::new();
        if self.size != Some(grid.size()) {
            *self = Baseline {
                size: Some(grid.size()),
                rows: vec![Row::default(); grid.rows()],
                stamps: vec![0; grid.rows()],
                bells: self.bells,
                ..Baseline::default()
            };
            changes.push(Change::Reset(grid.size()));
        }

        let mut fresh = Vec::new();
        for (index, (line, stamp)) in grid.lines.iter().zip(&mut self.stamps).enumerate() {
            if update(stamp, line.stamp) {
                fresh.push((index, line.to_row(grid.cols)));
            }
        }
        diff_rows(&mut self.rows, fresh, &mut changes);

        let cursor = Cursor {
            row: terminal.cursor.row as u16,
            col: terminal.cursor.col as u16,
            visible: terminal.modes.is(Mode::CursorVisible),
            shape: terminal.modes.cursor_shape,
        };
        if update(&mut self.cursor, cursor) {
            changes.push(Change::Cursor(cursor));
        }
        if update(&mut self.modes, modes) {
            changes.push(Change::Modes(modes));
        }
        let (oldest, top) = (history.numbers().start, history.numbers().end);
        if update(&mut self.numbers, (oldest, top)) {
            changes.push(Change::Numbers { top: RowNumber(top), oldest: RowNumber(oldest) });
        }
        if self.title != outbox.title {
            self.title.clone_from(&outbox.title);
            changes.push(Change::Title(self.title.clone()));
        }
        // Bells from before a viewer came are not rung.
        if self.bells.replace(outbox.bells).is_some_and(|heard| heard != outbox.bells) {
            changes.push(Change::Bell);
        }
        (!changes.is_empty()).then(|| Frame { changes, ..Frame::default() })
    }
}

/// Stores `value`, and says whether that changed anything.
fn update<T: PartialEq + Copy>(slot: &mut T, value: T) -> bool {
    std::mem::replace(slot, value) != value
}
