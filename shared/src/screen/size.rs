use std::fmt;
use std::str::FromStr;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

/// A screen's size in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub const MIN: Size = Size::new(1, 1);
    pub const MAX: Size = Size::new(1000, 500);

    pub const fn new(cols: u16, rows: u16) -> Size {
        Size { cols, rows }
    }

    /// The nearest size that a pane can have.
    pub fn clamped(self) -> Size {
        Size {
            cols: self.cols.clamp(Size::MIN.cols, Size::MAX.cols),
            rows: self.rows.clamp(Size::MIN.rows, Size::MAX.rows),
        }
    }
}

impl Default for Size {
    fn default() -> Size {
        Size::new(80, 24)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.cols, self.rows)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a pane size: write COLSxROWS, from {min} to {max}", min = Size::MIN, max = Size::MAX)]
pub struct SizeError(String);

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Size, SizeError> {
        text.split_once(['x', 'X'])
            .and_then(|(cols, rows)| Some(Size::new(cols.parse().ok()?, rows.parse().ok()?)))
            .filter(|size| *size == size.clamped())
            .ok_or_else(|| SizeError(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sizes_within_the_limits_parse() {
        assert_eq!("120x40".parse(), Ok(Size::new(120, 40)));
        for bad in ["", "80", "0x24", "1001x24", "80x501", "80x24x1", "-1x5"] {
            assert_eq!(bad.parse::<Size>(), Err(SizeError(bad.to_owned())));
        }
    }
}
