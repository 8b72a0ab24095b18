//! A pane's screen as it travels: rows, frames, a viewer's copy, and the input that goes back.

mod diff;
mod frame;
mod input;
mod row;
mod size;
mod style;
mod view;

pub use diff::diff_rows;
pub use frame::{
    Change, Cursor, CursorShape, Frame, HistoryPage, MAX_CLIPBOARD_BYTES, Match, Modes,
    MouseReporting, RowNumber, Scroll, clean_title,
};
pub use input::{Input, Key, KeyCode, KeyError, Modifiers, Mouse, MouseButton, MouseKind};
pub use row::{
    Cell, MAX_LINK_BYTES, MAX_MARKS, MAX_ROW_LINK_BYTES, MAX_ROW_LINKS, Row, Span, char_width,
};
pub use size::{Size, SizeError};
pub use style::{Attributes, Color, Style, Underline};
pub use view::{Damage, View};
