use std::ops::BitOr;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Color {
    #[default]
    Default,
    /// An entry of the viewer's 256-colour palette.
    Indexed(u8),
    Rgb(u8, u8, u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Underline {
    #[default]
    None,
    Single,
    Double,
    Curly,
    Dotted,
    Dashed,
}

/// A set of text attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
pub struct Attributes(u8);

impl Attributes {
    pub const NONE: Attributes = Attributes(0);
    pub const BOLD: Attributes = Attributes(1);
    pub const DIM: Attributes = Attributes(1 << 1);
    pub const ITALIC: Attributes = Attributes(1 << 2);
    pub const BLINK: Attributes = Attributes(1 << 3);
    pub const REVERSE: Attributes = Attributes(1 << 4);
    pub const HIDDEN: Attributes = Attributes(1 << 5);
    pub const STRIKETHROUGH: Attributes = Attributes(1 << 6);
    pub const OVERLINE: Attributes = Attributes(1 << 7);

    pub fn contains(self, other: Attributes) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn insert(&mut self, other: Attributes) {
        self.0 |= other.0;
    }

    pub fn remove(&mut self, other: Attributes) {
        self.0 &= !other.0;
    }
}

impl BitOr for Attributes {
    type Output = Attributes;

    fn bitor(self, other: Attributes) -> Attributes {
        Attributes(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
pub struct Style {
    pub fg: Color,
    pub bg: Color,
    pub underline_color: Color,
    pub underline: Underline,
    pub attributes: Attributes,
}

impl Style {
    pub const PLAIN: Style = Style {
        fg: Color::Default,
        bg: Color::Default,
        underline_color: Color::Default,
        underline: Underline::None,
        attributes: Attributes::NONE,
    };

    /// Appends the escape sequence that selects this style, whatever style came before.
    pub fn write_sgr(&self, out: &mut Vec<u8>) {
        const CODES: [(Attributes, &[u8]); 8] = [
            (Attributes::BOLD, b";1"),
            (Attributes::DIM, b";2"),
            (Attributes::ITALIC, b";3"),
            (Attributes::BLINK, b";5"),
            (Attributes::REVERSE, b";7"),
            (Attributes::HIDDEN, b";8"),
            (Attributes::STRIKETHROUGH, b";9"),
            (Attributes::OVERLINE, b";53"),
        ];
        out.extend_from_slice(b"\x1b[0");
        for (attribute, code) in CODES {
            if self.attributes.contains(attribute) {
                out.extend_from_slice(code);
            }
        }
        out.extend_from_slice(match self.underline {
            Underline::None => b"",
            Underline::Single => b";4",
            Underline::Double => b";4:2",
            Underline::Curly => b";4:3",
            Underline::Dotted => b";4:4",
            Underline::Dashed => b";4:5",
        });
        for (base, color) in [(30, self.fg), (40, self.bg)] {
            match color {
                Color::Default => {}
                Color::Indexed(index @ 0..8) => write_numbers(b';', &[base + index], out),
                Color::Indexed(index @ 8..16) => write_numbers(b';', &[base + 52 + index], out),
                Color::Indexed(index) => write_numbers(b';', &[base + 8, 5, index], out),
                Color::Rgb(r, g, b) => write_numbers(b';', &[base + 8, 2, r, g, b], out),
            }
        }
        // Colons, so that a terminal without underline colours skips the whole parameter.
        let (prefix, numbers): (&[u8], &[u8]) = match self.underline_color {
            Color::Default => (b"", &[]),
            Color::Indexed(index) => (b";58:5", &[index]),
            Color::Rgb(r, g, b) => (b";58:2:", &[r, g, b]),
        };
        out.extend_from_slice(prefix);
        write_numbers(b':', numbers, out);
        out.push(b'm');
    }
}

/// Runs for every span drawn or stored, where `write!` would be most of the cost.
fn write_numbers(separator: u8, numbers: &[u8], out: &mut Vec<u8>) {
    for &number in numbers {
        out.push(separator);
        if number >= 100 {
            out.push(b'0' + number / 100);
        }
        if number >= 10 {
            out.push(b'0' + number / 10 % 10);
        }
        out.push(b'0' + number % 10);
    }
}
