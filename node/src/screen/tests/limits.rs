use fastrand::Rng;
use muster_shared::screen::Size;

use super::{feed, screen, view};
use crate::screen::{Baseline, Screen};

fn history_bytes(screen: &Screen) -> usize {
    let held = screen.terminal.history.contents();
    held.blocks.iter().map(|block| block.bytes.capacity()).sum::<usize>()
        + held.open.text.capacity()
}

#[test]
fn random_bytes_leave_a_working_screen_at_any_size() {
    let mut noise = vec![0; 300_000];
    Rng::with_seed(1).fill(&mut noise);
    for size in [Size::MIN, Size::new(2, 1), Size::new(80, 24), Size::MAX] {
        let mut screen = Screen::new(size, 1000);
        feed(&mut screen, &noise);
        screen.resize(Size::new(30, 5));
        feed(&mut screen, "\x18\x1bcstill here");
        assert_eq!(screen.lines()[0], "still here");
    }
}

#[test]
fn an_endless_line_is_evicted_like_any_other() {
    let mut screen = Screen::new(Size::new(200, 50), 100);
    (0..1000).for_each(|_| feed(&mut screen, [b'x'; 4000]));
    assert!(history_bytes(&screen) < 500_000);
    assert_eq!(screen.history_text().len(), 100 * 201);
}

#[test]
fn endless_sequences_are_swallowed_in_bounded_memory() {
    for start in ["\x1b]0;", "\x1b]52;c;", "\x1bP", "\x1b_", "\x1b["] {
        let mut screen = screen(20, 2, start);
        (0..400).for_each(|_| feed(&mut screen, [b'1'; 4000]));
        assert!(screen.parser.unfinished().len() < 10_000, "{start:?}");
        feed(&mut screen, "\x1b\\after");
        assert_eq!((screen.lines()[0].as_str(), screen.take_notes()), ("after", vec![]));
    }
}

#[test]
fn a_program_that_never_reads_its_answers_fills_no_memory() {
    let mut screen = screen(20, 2, "");
    for index in 0..20_000 {
        feed(&mut screen, format!("\x1b[c\x07\x1b]7501;id={index}\x07\x1b[>1u\x1b[22t"));
    }
    assert!(screen.take_replies().len() <= 64 * 1024);
    assert!(screen.take_notes().len() <= 256);
    assert!(screen.checkpoint().len() < 1000);
}

#[test]
fn the_heaviest_rows_still_fit_in_a_frame() {
    let cell = |col: usize| {
        let (link, marks) = (format!("{col:0>64}"), "\u{e0100}".repeat(20));
        let color = format!("2;{};{};200", col % 256, col / 256);
        format!("\x1b]8;;{link}\x07\x1b[38;{color};48;{color};58;{color};4;53m𝐀{marks}")
    };
    let mut screen = screen(Size::MAX.cols, 1, &(0..1000).map(cell).collect::<String>());
    let frame = postcard::to_stdvec(&screen.frame(&mut Baseline::default())).unwrap();
    assert!(frame.len() * usize::from(Size::MAX.rows) < 15_000_000, "{}", frame.len());
    assert_eq!(view(&mut screen).rows()[0].width(), 1000);
}

#[test]
fn a_full_history_is_small_once_settled() {
    let rng = &mut Rng::with_seed(1);
    let mut screen = screen(200, 50, "");
    for number in 0..12_000 {
        let hash = rng.u64(..);
        feed(
            &mut screen,
            format!("{number:8} \x1b[32mbuilt\x1b[0m {hash:x} {:-<70}\r\n", "target"),
        );
    }
    screen.settle();
    assert!(history_bytes(&screen) < 300_000);
    assert_eq!(screen.history_text().lines().count(), 10_000);
}
