//! Answers to what programs ask their terminal. No answer repeats text that a program chose.

use super::modes::Mode;
use super::parser::Csi;
use super::terminal::Terminal;

/// Viewers differ, so programs are told of a nominal cell and a dark theme.
const CELL_PIXELS: (usize, usize) = (8, 16);
const FOREGROUND: u32 = 0xe5e5e5;
const BACKGROUND: u32 = 0x000000;
const BASE_COLORS: [u32; 16] = [
    0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, 0x7f7f7f,
    0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
];

pub fn answer_csi(terminal: &Terminal, csi: &Csi) -> Option<String> {
    let (cols, rows) = (terminal.grid.cols, terminal.grid.rows());
    let (cell_width, cell_height) = CELL_PIXELS;
    let row = terminal.cursor.row.saturating_sub(terminal.addressable_rows().start) + 1;
    let col = terminal.cursor.col + 1;
    Some(match (csi.private, csi.intermediate, csi.action, csi.value(0)) {
        (0, 0, b'c', 0) => "\x1b[?62;22;52c".to_owned(),
        (b'>', 0, b'c', 0) => "\x1b[>1;10;0c".to_owned(),
        (b'>', 0, b'q', 0) => format!("\x1bP>|muster {}\x1b\\", env!("CARGO_PKG_VERSION")),
        (0, 0, b'n', 5) => "\x1b[0n".to_owned(),
        (0, 0, b'n', 6) => format!("\x1b[{row};{col}R"),
        (b'?', 0, b'n', 6) => format!("\x1b[?{row};{col}R"),
        (b'?', 0, b'n', 996) => "\x1b[?997;1n".to_owned(),
        (b'?', 0, b'u', _) => format!("\x1b[?{}u", terminal.grid.keyboard.flags),
        (b'?', 0, b'm', 4) => format!("\x1b[>4;{}m", terminal.modes.other_keys),
        (0, 0, b't', 14) => format!("\x1b[4;{};{}t", rows * cell_height, cols * cell_width),
        (0, 0, b't', 16) => format!("\x1b[6;{cell_height};{cell_width}t"),
        (0, 0, b't', 18) => format!("\x1b[8;{rows};{cols}t"),
        (private @ (0 | b'?'), b'$', b'p', number) => {
            let on = match (private, number) {
                (0, 4) => Some(terminal.modes.insert),
                (0, 20) => Some(terminal.modes.newline),
                (0, _) => None,
                (_, 47 | 1047 | 1049) => Some(terminal.main.is_some()),
                _ => Mode::from_number(number).map(|mode| terminal.modes.is(mode)),
            };
            let prefix = if private == 0 { "" } else { "?" };
            format!("\x1b[{prefix}{number};{}$y", on.map_or(0, |on| if on { 1 } else { 2 }))
        }
        _ => return None,
    })
}

pub fn answer_osc(number: &[u8], query: &[u8], terminator: &str) -> Option<String> {
    let color = |name: &str, color: u32| {
        let [_, r, g, b] = color.to_be_bytes().map(|part| u16::from(part) * 0x101);
        format!("\x1b]{name};rgb:{r:04x}/{g:04x}/{b:04x}{terminator}")
    };
    Some(match (number, query) {
        (b"7501", b"?") => "\x1b]7501;?\x1b\\".to_owned(),
        (b"10", b"?") => color("10", FOREGROUND),
        (b"11", b"?") => color("11", BACKGROUND),
        (b"12", b"?") => color("12", FOREGROUND),
        (b"4", _) => {
            let fields: Vec<&str> = str::from_utf8(query).ok()?.split(';').collect();
            let asked = fields.as_chunks().0.iter().filter(|[_, value]| *value == "?");
            asked
                .filter_map(|[index, _]| index.parse().ok())
                .map(|index| color(&format!("4;{index}"), palette(index)))
                .collect()
        }
        _ => return None,
    })
}

/// DECRQSS, and XTGETTCAP, for which terminfo is the place to look.
pub fn answer_dcs(terminal: &Terminal, body: &[u8]) -> Option<String> {
    let setting = match body {
        b"$qm" => {
            let mut sgr = Vec::new();
            terminal.cursor.pen.style.write_sgr(&mut sgr);
            String::from_utf8_lossy(&sgr["\x1b[".len()..]).into_owned()
        }
        b"$qr" => format!("{};{}r", terminal.region.start + 1, terminal.region.end),
        b"$q q" => format!("{} q", terminal.modes.cursor_shape as u8),
        [b'$', b'q', ..] => return Some("\x1bP0$r\x1b\\".to_owned()),
        [b'+', b'q', ..] => return Some("\x1bP0+r\x1b\\".to_owned()),
        _ => return None,
    };
    Some(format!("\x1bP1$r{setting}\x1b\\"))
}

fn palette(index: u8) -> u32 {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * u32::from(step) };
    match index {
        ..16 => BASE_COLORS[usize::from(index)],
        16..232 => {
            let cube = index - 16;
            level(cube / 36) << 16 | level(cube / 6 % 6) << 8 | level(cube % 6)
        }
        _ => (8 + 10 * u32::from(index - 232)) * 0x010101,
    }
}
