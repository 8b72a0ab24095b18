use std::ops::{Add, Range, Sub};

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::{Row, Size, char_width};

/// The most text a pane may put on a clipboard at once.
pub const MAX_CLIPBOARD_BYTES: usize = 768 * 1024;
const MAX_TITLE_CHARS: usize = 256;

/// Names a row as it scrolls from the screen into history.
///
/// A resize rewraps every row and gives it a new number, above all the numbers used so far.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Schema,
)]
pub struct RowNumber(pub u64);

impl Add<u64> for RowNumber {
    type Output = RowNumber;

    fn add(self, rows: u64) -> RowNumber {
        RowNumber(self.0.saturating_add(rows))
    }
}

impl Sub<u64> for RowNumber {
    type Output = RowNumber;

    fn sub(self, rows: u64) -> RowNumber {
        RowNumber(self.0.saturating_sub(rows))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Schema)]
pub struct Cursor {
    pub row: u16,
    pub col: u16,
    pub visible: bool,
    pub shape: CursorShape,
}

/// In the order of DECSCUSR, so `shape as u8` is its parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum CursorShape {
    /// Whatever the viewer's terminal prefers.
    #[default]
    Default,
    BlinkingBlock,
    Block,
    BlinkingUnderline,
    Underline,
    BlinkingBar,
    Bar,
}

/// Which mouse events the program wants. Each level includes those before it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum MouseReporting {
    #[default]
    Off,
    Presses,
    Clicks,
    Drags,
    Motion,
}

/// The modes that a viewer acts on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Schema)]
pub struct Modes {
    pub mouse: MouseReporting,
    pub alternate_screen: bool,
    /// On the alternate screen, the wheel reaches the program as arrow keys.
    pub alternate_scroll: bool,
    pub focus_reporting: bool,
    pub bracketed_paste: bool,
    /// The program is reading a line without echo, so typing must not be guessed.
    pub secret_input: bool,
}

/// Rows `top..bottom` move up by `up` rows, or down if it is negative. Blank rows come in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Schema)]
pub struct Scroll {
    pub top: u16,
    pub bottom: u16,
    pub up: i16,
}

impl Scroll {
    /// Moves the items of a list that has one for each row.
    pub fn apply<T: Default>(self, rows: &mut [T]) {
        let Some(region) = rows.get_mut(self.top.into()..self.bottom.into()) else { return };
        let count = usize::from(self.up.unsigned_abs()).min(region.len());
        if self.up > 0 {
            region[..count].fill_with(T::default);
            region.rotate_left(count);
        } else {
            region.rotate_right(count);
            region[..count].fill_with(T::default);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Sets the size and blanks every row. A viewer's first frame starts with this.
    Reset(Size),
    Scroll(Scroll),
    /// Overwrites as many columns as `content` is wide.
    Span {
        row: u16,
        column: u16,
        content: Row,
    },
    /// Replaces the row from `column` on, and its wrapped flag.
    Tail {
        row: u16,
        column: u16,
        content: Row,
    },
    Cursor(Cursor),
    Modes(Modes),
    /// History is the rows `oldest..top`; the screen starts at `top`.
    Numbers {
        top: RowNumber,
        oldest: RowNumber,
    },
    Title(String),
    Bell,
}

/// What takes a viewer from the last frame it was sent to the present.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
pub struct Frame {
    pub changes: Vec<Change>,
    /// Text that the program put on the clipboard, for the viewer who is typing.
    pub clipboard: Option<String>,
    /// This viewer's newest input that is old enough to have been echoed.
    pub echoed: u64,
}

/// Consecutive rows of history, then of the screen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
pub struct HistoryPage {
    /// Later than the row asked for, if that one is gone.
    pub first: RowNumber,
    pub rows: Vec<Row>,
}

impl HistoryPage {
    pub fn sanitize(&mut self) {
        self.rows.iter_mut().for_each(Row::sanitize);
    }
}

/// A search result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Match {
    pub row: RowNumber,
    /// The row it ends on: later than `row` if it crosses a wrap.
    pub last_row: RowNumber,
    /// From its first column in `row` to just past its last column in `last_row`.
    pub columns: Range<u16>,
    /// The text of `row`.
    pub text: String,
}

/// A title that is short and safe to draw.
pub fn clean_title(title: &str) -> String {
    title.chars().filter(|&c| char_width(c).is_some()).take(MAX_TITLE_CHARS).collect()
}
