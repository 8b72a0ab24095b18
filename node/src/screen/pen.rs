//! The style and link that text is written with.

use std::sync::Arc;

use muster_shared::screen::{Attributes, Color, MAX_LINK_BYTES, Style, Underline};

use super::parser::Csi;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pen {
    pub style: Style,
    pub link: Option<Arc<str>>,
}

impl Pen {
    pub const PLAIN: Pen = Pen { style: Style::PLAIN, link: None };

    pub fn is_plain(&self) -> bool {
        self.style == Style::PLAIN && self.link.is_none()
    }

    pub fn select_graphics(&mut self, csi: &Csi) {
        let style = &mut self.style;
        let mut groups = csi.groups();
        while let Some([code, details @ ..]) = groups.next() {
            match *code {
                0 => *style = Style::PLAIN,
                1 => style.attributes.insert(Attributes::BOLD),
                2 => style.attributes.insert(Attributes::DIM),
                3 => style.attributes.insert(Attributes::ITALIC),
                4 => style.underline = underline(details),
                5 | 6 => style.attributes.insert(Attributes::BLINK),
                7 => style.attributes.insert(Attributes::REVERSE),
                8 => style.attributes.insert(Attributes::HIDDEN),
                9 => style.attributes.insert(Attributes::STRIKETHROUGH),
                21 => style.underline = Underline::Double,
                22 => style.attributes.remove(Attributes::BOLD | Attributes::DIM),
                23 => style.attributes.remove(Attributes::ITALIC),
                24 => style.underline = Underline::None,
                25 => style.attributes.remove(Attributes::BLINK),
                27 => style.attributes.remove(Attributes::REVERSE),
                28 => style.attributes.remove(Attributes::HIDDEN),
                29 => style.attributes.remove(Attributes::STRIKETHROUGH),
                30..38 => style.fg = Color::Indexed(*code as u8 - 30),
                38 => style.fg = color(details, &mut groups).unwrap_or(style.fg),
                39 => style.fg = Color::Default,
                40..48 => style.bg = Color::Indexed(*code as u8 - 40),
                48 => style.bg = color(details, &mut groups).unwrap_or(style.bg),
                49 => style.bg = Color::Default,
                53 => style.attributes.insert(Attributes::OVERLINE),
                55 => style.attributes.remove(Attributes::OVERLINE),
                58 => {
                    let chosen = color(details, &mut groups);
                    style.underline_color = chosen.unwrap_or(style.underline_color);
                }
                59 => style.underline_color = Color::Default,
                90..98 => style.fg = Color::Indexed(*code as u8 - 82),
                100..108 => style.bg = Color::Indexed(*code as u8 - 92),
                _ => {}
            }
        }
    }

    /// Takes the body of OSC 8: parameters, a semicolon and the target.
    pub fn select_link(&mut self, body: &[u8]) {
        let target = str::from_utf8(body).ok().and_then(|body| Some(body.split_once(';')?.1));
        self.link = target
            .filter(|target| (1..=MAX_LINK_BYTES).contains(&target.len()))
            .filter(|target| !target.contains(char::is_control))
            .map(Arc::from);
    }

    /// Appends the escape sequences that change `previous` into this pen.
    pub fn write_change(&self, previous: &Pen, out: &mut Vec<u8>) {
        if self.style != previous.style {
            self.style.write_sgr(out);
        }
        if self.link != previous.link {
            out.extend_from_slice(b"\x1b]8;;");
            out.extend_from_slice(self.link.as_deref().unwrap_or_default().as_bytes());
            out.push(0x07);
        }
    }
}

fn underline(details: &[u16]) -> Underline {
    match details {
        [0] => Underline::None,
        [2] => Underline::Double,
        [3] => Underline::Curly,
        [4] => Underline::Dotted,
        [5] => Underline::Dashed,
        _ => Underline::Single,
    }
}

/// An extended colour, from its sub-parameters or else from the parameters after it.
fn color<'a>(details: &[u16], rest: &mut impl Iterator<Item = &'a [u16]>) -> Option<Color> {
    let byte = |value: u16| u8::try_from(value).ok();
    let mut next = || rest.next().map(|group| group[0]);
    let (r, g, b) = match *details {
        [5, index] => return byte(index).map(Color::Indexed),
        [2, r, g, b] | [2, _, r, g, b, ..] => (r, g, b),
        [] => match next()? {
            5 => return byte(next()?).map(Color::Indexed),
            2 => (next()?, next()?, next()?),
            _ => return None,
        },
        _ => return None,
    };
    Some(Color::Rgb(byte(r)?, byte(g)?, byte(b)?))
}
