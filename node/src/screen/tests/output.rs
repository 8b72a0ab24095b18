//! Seeded program output.

use fastrand::Rng;
use muster_shared::screen::Size;

pub fn size(rng: &mut Rng) -> Size {
    match rng.u8(..8) {
        0 => Size::new(rng.u16(1..4), rng.u16(1..4)),
        _ => Size::new(rng.u16(8..50), rng.u16(2..14)),
    }
}

fn pick(rng: &mut Rng, choices: &[&str]) -> String {
    choices[rng.usize(..choices.len())].to_owned()
}

pub fn one_of(rng: &mut Rng, letters: &str) -> char {
    letters.as_bytes()[rng.usize(..letters.len())].into()
}

pub fn ascii(rng: &mut Rng) -> String {
    (0..rng.usize(1..12)).map(|_| if rng.u8(..5) == 0 { ' ' } else { rng.alphanumeric() }).collect()
}

pub fn text(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => pick(rng, &["日本語", "한", "é", "e\u{301}", "🚀", "👍\u{fe0f}", "─│", "    "]),
        _ => ascii(rng),
    }
}

pub fn sgr(rng: &mut Rng) -> String {
    let common = ["", "0", "1", "2", "3", "4", "4:3", "7", "9", "22", "24", "31", "39", "44", "49"];
    let colors = ["1;92", "38;5;208", "48;2;1;2;3", "38:2::9:8:7", "58:5:3", "103"];
    let choices: &[&str] = if rng.u8(..3) == 0 { &colors } else { &common };
    format!("\x1b[{}m", pick(rng, choices))
}

/// A line as `cat` or a compiler prints it.
pub fn line(rng: &mut Rng) -> String {
    let mut line = String::new();
    for _ in 0..rng.usize(..8) {
        line += &match rng.u8(..6) {
            0 => sgr(rng) + &text(rng) + "\x1b[0m",
            1 => "\x1b[32m".to_owned() + &text(rng) + "\x1b[39m",
            _ => text(rng),
        };
    }
    line + "\r\n"
}

/// A full-screen program's update, showing a numbered text from some line on.
fn repaint(rng: &mut Rng) -> String {
    let first = rng.usize(..6);
    let rows = (1..9).map(|row| format!("\x1b[{row}H\x1b[2Kline {}", first + row));
    format!("\x1b[?2026h{}\x1b[?2026l", rows.collect::<String>())
}

/// Anything at all: text, every kind of sequence, and bytes that mean nothing.
pub fn anything(rng: &mut Rng) -> Vec<u8> {
    let (a, b) = (rng.u8(..14), rng.u8(..50));
    let piece = match rng.u8(..40) {
        0..8 => text(rng),
        8..11 => sgr(rng),
        11..15 => (0..rng.usize(..20)).map(|_| line(rng)).collect(),
        15 if rng.u8(..30) == 0 => (0..1500).map(|_| line(rng)).collect(),
        15..18 => pick(rng, &["\r", "\n", "\r\n", "\t", "\x08", "\x07", "\x0e", "\x0f", "\x7f"]),
        18..24 => format!("\x1b[{a}{}", one_of(rng, "@ABCDEFGILMPSTXZbdgsu")),
        24..26 => format!("\x1b[{a};{b}H"),
        26..28 => format!("\x1b[{}{}", rng.u8(..4), pick(rng, &["J", "K", "K"])),
        28 => pick(rng, &[&format!("\x1b[{a};{}r", b / 3), "\x1b[r", "\x1b[r"]),
        29..32 => {
            let modes =
                ["?1", "?6", "?7", "?25", "?47", "?1049", "?1049", "?1002", "?2026", "4", "20"];
            format!("\x1b[{}{}", pick(rng, &modes), pick(rng, &["h", "l"]))
        }
        32 => pick(rng, &["7", "8", "D", "E", "H", "M", "c", "(0", "(B", ")0", "#8", "[!p"])
            .chars()
            .fold("\x1b".to_owned(), |sequence, c| format!("{sequence}{c}")),
        33 => format!("\x1b]8;;https://example.com/{a}\x1b\\{}", text(rng)),
        34 => pick(rng, &["\x1b]8;;\x07", "\x1b[m\x1b]8;;\x07\x1b[?7h\x1b[4l\x1b[r\x1b[99H\r\n"]),
        35 => pick(
            rng,
            &[
                &format!("\x1b]2;title {a}\x07"),
                &format!("\x1b]7501;state=working:id={a}\x1b\\"),
                &format!("\x1b[>{a}u"),
                &format!("\x1b[{} q", a / 2),
                "\x1b[<u",
                "\x1b[>4;2m",
                "\x1b[22t",
                "\x1b[23t",
                "\x1b_Ga=q\x1b\\",
            ],
        ),
        36 => pick(rng, &["\x1b[6n", "\x1b[?u", "\x1b[?7$p", "\x1b[?4m", "\x1bP$qm\x1b\\"]),
        37 => repaint(rng) + &repaint(rng),
        38 => pick(rng, &["\u{301}", "\u{200d}", "\u{9b}", "\u{202e}"]).repeat(a.into()),
        _ => return (0..a).map(|_| rng.u8(..)).collect(),
    };
    piece.into_bytes()
}

/// Output in pieces that start and stop anywhere, even within a character.
pub fn pieces(rng: &mut Rng, count: usize) -> Vec<Vec<u8>> {
    let all: Vec<u8> = (0..count).flat_map(|_| anything(rng)).collect();
    let mut cuts: Vec<usize> = (0..count / 2).map(|_| rng.usize(..=all.len())).collect();
    cuts.extend([0, all.len()]);
    cuts.sort_unstable();
    cuts.windows(2).map(|cut| all[cut[0]..cut[1]].to_vec()).collect()
}
