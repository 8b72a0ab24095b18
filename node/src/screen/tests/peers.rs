//! Two independent terminals must show what ours does.

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term};
use alacritty_terminal::vte::ansi;
use fastrand::Rng;
use muster_shared::screen::{Attributes, Color, Row, Style, Underline, View};

use super::{feed, output, screen, view};
use crate::screen::Note;

const RECORDINGS: [&str; 5] = ["claude", "claude-osc7501", "codex", "gemini", "opencode"];

/// The output events of a 120x40 recording.
fn recording(name: &str) -> Vec<String> {
    let path = format!("{}/../tests/fixtures/recordings/{name}.cast", env!("CARGO_MANIFEST_DIR"));
    let cast = std::fs::read_to_string(path).unwrap();
    let events = cast.lines().skip(1).map(|line| serde_json::from_str(line).unwrap());
    events
        .filter_map(|(_, kind, data): (f64, String, String)| (kind == "o").then_some(data))
        .collect()
}

/// The text and style at each column; the second column of a wide character has no text.
fn columns(row: &Row, cols: u16) -> Vec<(&str, Style)> {
    let mut columns = vec![(" ", Style::PLAIN); cols.into()];
    for cell in row.cells() {
        columns[usize::from(cell.column + cell.width) - 1] = ("", cell.style);
        columns[usize::from(cell.column)] = (cell.text, cell.style);
    }
    columns
}

fn assert_matches_vt100(ours: &View, theirs: &vt100::Screen, context: &str) {
    let color = |color| match color {
        vt100::Color::Default => Color::Default,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(r, g, b) => Color::Rgb(r, g, b),
    };
    for (y, row) in (0..).zip(ours.rows()) {
        for (x, (text, style)) in (0..).zip(columns(row, 120)).filter(|cell| !cell.1.0.is_empty()) {
            let cell = theirs.cell(y, x).unwrap();
            assert_eq!(text.trim(), cell.contents().trim(), "{context}, row {y}, column {x}");
            assert_eq!(style.bg, color(cell.bgcolor()), "{context}, row {y}, column {x}");
            if text != " " {
                let has = |attribute| style.attributes.contains(attribute);
                assert_eq!(
                    (style.fg, has(Attributes::ITALIC), has(Attributes::REVERSE)),
                    (color(cell.fgcolor()), cell.italic(), cell.inverse()),
                    "{context}, row {y}, column {x}"
                );
            }
        }
    }
    let (row, col) = theirs.cursor_position();
    let cursor = ours.cursor();
    assert_eq!((cursor.row, cursor.col), (row, col.min(119)), "{context}");
    assert_eq!(cursor.visible, !theirs.hide_cursor(), "{context}");
}

#[test]
fn recorded_agents_look_as_they_do_in_vt100() {
    let (rows, cols) = (40.try_into().unwrap(), 120.try_into().unwrap());
    for name in RECORDINGS {
        let (mut ours, mut theirs) = (screen(120, 40, ""), vt100::Parser::new(rows, cols, 0));
        for (index, events) in recording(name).chunks(5).enumerate() {
            feed(&mut ours, events.concat());
            theirs.process(events.concat().as_bytes());
            assert_matches_vt100(
                &view(&mut ours),
                theirs.screen(),
                &format!("{name} step {index}"),
            );
        }
    }
}

#[test]
fn a_recorded_agents_long_answer_can_be_read_back_whole() {
    for name in RECORDINGS {
        let mut screen = screen(120, 40, &recording(name).concat());
        let text = screen.history_text() + &screen.lines().join("\n");
        let numbers: Vec<u32> = text
            .lines()
            .filter_map(|line| {
                line.split_once(" Line ")?.1.split_once(" of a long")?.0.parse().ok()
            })
            .collect();
        assert_eq!(numbers, (1..=80).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn a_recorded_agents_reports_arrive() {
    let notes = screen(120, 40, &recording("claude-osc7501").concat()).take_notes();
    let blocked = |note: &Note| matches!(note, Note::Status(s) if s.starts_with("state=blocked:"));
    assert!(notes.iter().any(blocked));
}

/// Editing sequences, short of the corners where terminals differ.
fn edit(rng: &mut Rng) -> String {
    let (row, col, count) = (rng.u8(1..9), rng.u8(1..16), rng.u8(..5));
    let mut one_of = |actions: &str| output::one_of(rng, actions);
    let (editing, moving, escape) = (one_of("@LMPSTX"), one_of("CDGZd"), one_of("78DEM"));
    match rng.u8(..16) {
        0..4 => output::ascii(rng),
        4..6 => output::sgr(rng),
        6 => "\r\n".to_owned(),
        7..10 => format!("\x1b[{row};{col}H\x1b[{count}{editing}"),
        10 => format!("\x1b[{count}{moving}\x1b[{col}G"),
        11 => format!("\x1b[{};{col}H\x1b[{}{}", row + 2, count % 3, ['J', 'K'][rng.usize(..2)]),
        12 => format!("\x1b[{row};{}r", row + count + 1),
        13 => format!("\r\x1b{escape}"),
        14 => format!("\r\x1b[4h{}\x1b[4l", output::ascii(rng)),
        _ => format!("\x1b[{col}G\x1b(0lqk\x1b(B-\x1b[{}b", count.min(1)),
    }
}

#[test]
fn random_editing_looks_as_it_does_in_alacritty() {
    for seed in 0..50 {
        let rng = &mut Rng::with_seed(seed);
        let mut ours = screen(20, 14, "");
        let config = Config { scrolling_history: 0, ..Config::default() };
        let mut theirs = Term::new(config, &TermSize::new(20, 14), VoidListener);
        let mut parser: ansi::Processor = ansi::Processor::new();
        let mut sent = String::new();
        for _ in 0..100 {
            let piece = edit(rng);
            feed(&mut ours, &piece);
            parser.advance(&mut theirs, piece.as_bytes());
            sent += &piece;
            let (ours, grid) = (view(&mut ours), theirs.grid());
            for (y, row) in (0..).zip(ours.rows()) {
                for (x, (text, style)) in columns(row, 20).into_iter().enumerate() {
                    let cell = &grid[Line(y)][Column(x)];
                    let flags = [Flags::BOLD, Flags::DIM, Flags::STRIKEOUT, Flags::UNDERCURL];
                    let attributes = [Attributes::BOLD, Attributes::DIM, Attributes::STRIKETHROUGH];
                    let [bold, dim, struck] = attributes.map(|a| style.attributes.contains(a));
                    assert_eq!(
                        (
                            text.chars().next(),
                            [bold, dim, struck, style.underline == Underline::Curly]
                        ),
                        (Some(cell.c), flags.map(|flag| cell.flags.contains(flag))),
                        "seed {seed}, row {y}, column {x} after {sent:?}"
                    );
                }
            }
            let (cursor, point) = (ours.cursor(), grid.cursor.point);
            let place = (i32::from(cursor.row), usize::from(cursor.col));
            assert_eq!(place, (point.line.0, point.column.0), "seed {seed} after {sent:?}");
        }
    }
}
