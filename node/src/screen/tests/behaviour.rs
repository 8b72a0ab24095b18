use std::time::{Duration, Instant};

use muster_shared::screen::{
    Attributes, Change, Color, CursorShape, Match, RowNumber, Size, Style, Underline,
};

use super::{feed, screen, view};
use crate::screen::{Baseline, Note, RestoreError, Screen};

#[track_caller]
fn check(output: &str, expected: [&str; 3]) {
    assert_eq!(screen(10, 3, output).lines(), expected);
}

fn numbered(lines: std::ops::Range<u32>) -> String {
    lines.map(|number| format!("line {number}\r\n")).collect()
}

#[test]
fn wide_characters_wrap_whole_and_never_survive_by_half() {
    check("123456789日x", ["123456789", "日x", ""]);
    check("日本\x1b[2Gx", [" x本", "", ""]);
    check("日本\x1b[3Gx", ["日x", "", ""]);
    check("日本語\x1b[2G\x1b[2P", ["  語", "", ""]);
    check("12345678日\r\x1b[@", [" 12345678", "", ""]);
    check("123456789e\u{301}x", ["123456789e\u{301}", "x", ""]);
}

#[test]
fn tabs_autowrap_and_origin_mode() {
    check("a\tb\tc", ["a       bc", "", ""]);
    check("\x1b[3g\x1b[4G\x1bH\r\tx", ["   x", "", ""]);
    check("\x1b[?7l0123456789abc", ["012345678c", "", ""]);
    check("\x1b[2;3r\x1b[?6ha\x1b[9;2Hb", ["", "a", " b"]);
    check("\x1b)0\x0elqk\x0fq", ["┌─┐q", "", ""]);
}

#[test]
fn unknown_strings_and_broken_bytes_leave_the_text_alone() {
    check("a\x1b]66;w=1;x\x07b\x1bPq#0\x1b\\c\x1b_Gi=1\x1b\\d\x1b[1\x18e", ["abcde", "", ""]);
    let mut screen = screen(10, 1, "");
    feed(&mut screen, b"a\xe6\x97b\xffc");
    assert_eq!(screen.lines(), ["a\u{fffd}b\u{fffd}c"]);
}

#[test]
fn styles_and_links_reach_the_viewer_and_history() {
    let styled = "\x1b[9;4:3;38;2;1;2;3;58:5:9m\x1b]8;id=1;https://a.example/?x;y\x1b\\hi";
    let mut screen = screen(10, 2, &format!("{styled}\x1b[m\x1b]8;;\x07\x1b[5 q"));
    let shown = view(&mut screen);
    let span = shown.rows()[0].spans().next().unwrap();
    let style = Style {
        fg: Color::Rgb(1, 2, 3),
        bg: Color::Default,
        underline_color: Color::Indexed(9),
        underline: Underline::Curly,
        attributes: Attributes::STRIKETHROUGH,
    };
    assert_eq!((span.text, span.style, span.link), ("hi", style, Some("https://a.example/?x;y")));
    assert_eq!(shown.cursor().shape, CursorShape::BlinkingBar);
    feed(&mut screen, "\r\n\r\n\r\n");
    assert_eq!(screen.history(shown.top(), 1).rows, shown.rows()[..1]);
}

#[test]
fn queries_are_answered_in_order_and_the_clipboard_is_never_read() {
    let queries = "ab\x1b]7501;?\x07\x1b]52;c;?\x07\x1b[6n\x1b[>5u\x1b[?u\x1b[?2026$p\x1b[?77$p\
                   \x1b]11;?\x07\x1b]4;196;?\x1b\\\x1b[18t\x1b[21t\x1b[c";
    let answers = "\x1b]7501;?\x1b\\\x1b[1;3R\x1b[?5u\x1b[?2026;2$y\x1b[?77;0$y\
                   \x1b]11;rgb:0000/0000/0000\x07\x1b]4;196;rgb:ffff/0000/0000\x1b\\\
                   \x1b[8;3;10t\x1b[?62;22;52c";
    let mut screen = screen(10, 3, queries);
    assert_eq!(String::from_utf8(screen.take_replies()).unwrap(), answers);
    assert_eq!(screen.take_notes(), []);
}

#[test]
fn notes_carry_titles_bells_copies_and_reports() {
    let output = "\x1b]0;a;\u{9b}b\x07\x07\x1b]52;c;aGk=\x07\x1b]7501;state=idle\x1b\\";
    let expected = [
        Note::Title("a;b".into()),
        Note::Bell,
        Note::Clipboard("hi".into()),
        Note::Status("state=idle".into()),
    ];
    assert_eq!(screen(10, 3, output).take_notes(), expected);
}

#[test]
fn the_last_report_of_each_record_is_repeated_after_a_restore() {
    let reports = ["state=idle", "state=working:id=a", "state=blocked"];
    let mut screen =
        screen(10, 3, &reports.map(|report| format!("\x1b]7501;{report}\x07")).concat());
    let notes = Screen::restore(&screen.checkpoint(), 0).unwrap().take_notes();
    assert_eq!(notes, [Note::Status(reports[1].into()), Note::Status(reports[2].into())]);
}

#[test]
fn a_checkpoint_of_version_1_still_restores() {
    let mut saved = include_bytes!("version-1.checkpoint").to_vec();
    let mut screen = Screen::restore(&saved, 10_000).unwrap();
    assert_eq!((screen.title(), screen.modes().bracketed_paste), ("title", true));
    feed(&mut screen, "2Hx");
    assert_eq!(screen.lines(), ["日本", " x", ""]);
    feed(&mut screen, "\x1b[?1049l");
    assert_eq!(screen.lines(), ["same", "last", ""]);
    assert_eq!(screen.history_text(), "same\n".repeat(7999));

    saved["muster-screen\n".len()] = 200;
    assert_eq!(Screen::restore(&saved, 0).err(), Some(RestoreError::UnknownVersion(200)));
    assert_eq!(Screen::restore(b"{}", 0).err(), Some(RestoreError::NotACheckpoint));
}

#[test]
fn synchronized_output_holds_frames_until_it_ends_or_times_out() {
    let (mut screen, mut baseline, start) =
        (screen(10, 3, ""), Baseline::default(), Instant::now());
    let version = screen.version();
    screen.feed(b"\x1b[?2026ha", start);
    assert_eq!((screen.frame(&mut baseline), screen.version()), (None, version));
    screen.feed(b"\x1b[?2026l", start);
    assert!(screen.version() != version && screen.frame(&mut baseline).is_some());

    screen.feed(b"\x1b[?2026hb", start);
    let deadline = screen.sync_deadline().unwrap();
    screen.feed(b"\x1b[?2026l\x1b[?2026hc", start + Duration::from_millis(1));
    screen.expire_sync(deadline - Duration::from_millis(1));
    assert_eq!(screen.frame(&mut baseline), None);
    screen.expire_sync(deadline);
    assert!(screen.frame(&mut baseline).is_some());
}

#[test]
fn a_scroll_travels_as_a_move_and_an_edit_as_a_span() {
    let (mut screen, mut baseline) = (screen(80, 24, &numbered(0..30)), Baseline::default());
    screen.frame(&mut baseline);
    feed(&mut screen, "one more line, which is a rather long one\r\n");
    let frame = screen.frame(&mut baseline).unwrap();
    assert!(matches!(
        frame.changes[..],
        [Change::Scroll(_), Change::Tail { .. }, Change::Numbers { .. }]
    ));
    feed(&mut screen, "\x1b7\x1b[AO\x1b8");
    let frame = screen.frame(&mut baseline).unwrap();
    assert!(postcard::to_stdvec(&frame).unwrap().len() <= 12, "{frame:?}");
}

#[test]
fn rows_keep_their_numbers_until_they_pass_the_limit() {
    let mut screen = screen(20, 5, &numbered(0..25_000));
    screen.settle();
    let shown = view(&mut screen);
    assert_eq!((shown.oldest(), shown.top()), (RowNumber(14_996), RowNumber(24_996)));
    assert_eq!(screen.history(RowNumber(20_000), 1).rows[0].text(), "line 20000");
    let page = screen.history(RowNumber(0), 1);
    assert_eq!((page.first, page.rows[0].text()), (shown.oldest(), "line 14996"));
    assert_eq!(screen.history_text(), numbered(14_996..24_996).replace('\r', ""));
}

#[test]
fn a_full_history_survives_a_moment_at_the_smallest_size() {
    let mut screen = screen(20, 5, &numbered(0..12_000));
    let before = (screen.history_text(), screen.lines());
    screen.resize(Size::MIN);
    screen.resize(Size::new(20, 5));
    assert!((screen.history_text(), screen.lines()) == before);
}

#[test]
fn the_alternate_screen_adds_to_history_and_leaves_the_main_one_intact() {
    let mut screen = screen(10, 3, "$ pager xy\x1b[?1049h\x1b[H");
    feed(&mut screen, numbered(0..4));
    assert_eq!(screen.history_text(), "line 0\nline 1\n");
    screen.resize(Size::new(8, 4));
    feed(&mut screen, "\x1b[?1049lz");
    assert_eq!(screen.lines(), ["$ pager", "xyz", "", ""]);
}

#[test]
fn clearing_keeps_the_screen_in_history_and_growing_does_not_bring_it_back() {
    let mut screen = screen(10, 3, "a\r\nb\x1b[H\x1b[2J$");
    screen.resize(Size::new(10, 4));
    assert_eq!((screen.history_text().as_str(), screen.lines()[0].as_str()), ("a\nb\n", "$"));
    feed(&mut screen, "\x1b[3J");
    assert_eq!(screen.history_text(), "");
}

#[test]
fn search_goes_back_across_wraps_with_smart_case() {
    let mut screen = screen(10, 2, "Error one\r\n日本 an error\r\nÉCHEC");
    let found = |row, last_row, columns, text: &str| Match {
        row: RowNumber(row),
        last_row: RowNumber(last_row),
        columns,
        text: text.to_owned(),
    };
    let (from, to) = (8, 3);
    let (first, second) = (found(0, 0, 0..5, "Error one"), found(1, 2, from..to, "日本 an er"));
    assert_eq!(screen.search("error", 9), [second.clone(), first.clone()]);
    assert_eq!(screen.search("error", 1), [second]);
    assert_eq!(screen.search("Error", 9), [first]);
    assert_eq!(screen.search("échec", 9), [found(3, 3, 0..5, "ÉCHEC")]);
    assert_eq!(screen.search("", 9), []);
}
