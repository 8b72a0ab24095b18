//! A pane in the TUI: drawing, input, history, copying and links.

use std::time::Duration;

use muster_rig::{Position, Pty, Terminal, needs, wait_for_value, wait_until};

use crate::{
    tui::{open, running, script, wait_for_clipboard},
    wait_for_text,
};

fn press(button: u8, at: Position, end: char) -> String {
    format!("\x1b[<{button};{};{}{end}", at.column + 1, at.row + 1)
}

fn right_of(at: Position, columns: u16) -> Position {
    Position { column: at.column + columns, ..at }
}

fn lines(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("line {number}.")).collect::<Vec<_>>().join("\n")
}

/// Waits until the terminal's rows from `corner` on show what the node has.
#[track_caller]
fn wait_for_same_screen(tui: &Terminal, expected: &str, corner: (u16, usize), width: u16) {
    tui.wait_for_screen(expected, |screen| {
        let rows = screen.rows(corner.0, width).skip(corner.1);
        rows.zip(expected.lines()).all(|(shown, row)| shown.trim_end() == row.trim_end())
    });
}

#[test]
fn output_is_drawn_right_around_a_dialog_and_after_it() {
    needs!();
    let home = running();
    let flood = r#"i=0; until [ -e stop ]; do i=$((i+1))
        printf '\033[3%sm%*s日本語のテキスト日本語のテキスト %s\033[m\n' $((i%7)) $((i%53)) '' $i; done
        rm stop; echo finished; read _"#;
    script(&home, "flood", &format!("while :; do {flood}; clear; done"));
    let finish = || {
        home.host().write("stop", "");
        wait_for_text(&home, "flood", "finished");
        home.ok(&["pane", "read", "flood"])
    };
    let tui = open(&home, &["--pane", "flood"]);
    tui.wait_for("テキスト");
    tui.press("ctrl+b ?");
    let help = |tui: &Terminal| {
        let corner = tui.wait_for("╭ Keys");
        let screen = tui.wait_for_screen("help", |screen| screen.contents().contains("esc close"));
        screen.rows(corner.column, 65).skip(corner.row.into()).take(37).collect::<Vec<_>>()
    };
    let before = help(&tui);
    let expected = finish();
    assert_eq!(help(&tui), before);
    tui.press("q");
    wait_for_same_screen(&tui, &expected, (31, 2), 88);

    tui.press("ctrl+b z enter");
    tui.wait_for("zoomed");
    tui.wait_for_absence("finished");
    tui.wait_for("テキスト");
    wait_for_same_screen(&tui, &finish(), (0, 1), 120);
}

#[test]
fn keys_pastes_focus_and_the_mouse_reach_a_program_that_asks() {
    needs!();
    let home = running();
    script(
        &home,
        "keys",
        r"stty raw -echo; printf '\033[>1u\033[?2004h\033[?1004h\033[?1002h\033[?1006hready\r\n'; cat -v",
    );
    let tui = open(&home, &["--pane", "keys"]);
    let corner = tui.wait_for("ready");
    tui.wait_for("│^[[I");
    tui.press("shift+enter");
    tui.paste("a\x02d");
    tui.click(right_of(corner, 4));
    tui.send(press(64 + 16, corner, 'M'));
    tui.send("\x1b[O");
    tui.wait_for("^[[I^[[13;2u^[[200~a");
    tui.wait_for("d^[[201~^[[<0;5;1M^[[<0;5;1m^[[<80;1;1M^[[O");
}

#[test]
fn a_large_paste_arrives_whole() {
    needs!();
    let home = running();
    script(&home, "sink", "stty raw -echo; echo ready; head -c 3000000 >pasted; echo taken; cat");
    let tui = open(&home, &["--pane", "sink"]);
    tui.wait_for("ready");
    let text: String = (0..300_000).map(|number| format!("{number:9} ")).collect();
    tui.paste(&text);
    tui.wait_for("taken");
    assert!(std::fs::read_to_string(home.host().path("pasted")).unwrap() == text);
}

#[test]
fn the_title_bell_clipboard_cursor_and_hyperlinks_pass_through() {
    needs!();
    let home = running();
    let print = r"printf '\033]2;its title\a\a\033]52;c;aGk=\a\033[5 q\033]8;;https://a.test/\033\\link\033]8;;\033\\\n'";
    script(&home, "rich", &format!("echo ready; read _; {print}; cat"));
    let tui = open(&home, &["--pane", "rich"]);
    tui.wait_for("│ready");
    tui.press("enter");
    wait_for_clipboard(&tui, "hi");
    wait_until("the title and the bell", || tui.title() == "its title" && tui.bells() == 1);

    let pty = Pty::open(80, 24);
    let mut child = pty.spawn(home.command(&["pane", "attach", "rich"]));
    let mut written = String::new();
    let read = || {
        written +=
            &String::from_utf8_lossy(pty.read(&mut [0; 4096], Duration::from_millis(20)).unwrap());
        written.clone()
    };
    wait_for_value("the escapes", read, |all| {
        all.contains(";https://a.test/\x1b\\link") && all.contains("\x1b[5 q")
    });
    pty.write(b"\x02d");
    assert!(child.wait().unwrap().success());
}

#[test]
fn scroll_mode_searches_selects_and_copies_across_the_history() {
    needs!();
    let home = running();
    script(&home, "log", "read _; seq -f 'line %g.' 3000; cat");
    let tui = open(&home, &["--pane", "log"]);
    tui.press("enter");
    tui.wait_for("line 3000.");
    tui.send("\x02[/ne 150\r");
    tui.wait_for("Match 11 of 11");
    let at = tui.wait_for("ne 1501.");
    let cell = |at: Position| tui.screen().cell(at.row, at.column).unwrap().bgcolor();
    assert!(cell(at) != vt100::Color::Default && cell(right_of(at, 6)) == vt100::Color::Default);
    tui.press("N");
    tui.wait_for("Match 1 of 11, from the other end");
    tui.wait_for("line 150.");
    tui.press("0 v G y");
    wait_for_clipboard(&tui, &(lines(150..=3000) + "\n"));
    tui.wait_for("line 3000.");
    tui.send("\x02[/LINE\r");
    tui.wait_for("No match");
    tui.press("g");
    tui.wait_for("│line 1. ");
    tui.press("q");
    tui.wait_for("line 3000.");
}

#[test]
fn the_wheel_and_the_thumb_hold_their_place_until_typing() {
    needs!();
    let home = running();
    script(&home, "log", "read _; seq -f 'line %g.' 500; read _; seq -f 'later %g' 100; cat");
    let tui = open(&home, &["--pane", "log"]);
    tui.press("enter");
    let inside = tui.wait_for("line 500.");
    tui.scroll(inside, -5);
    let top = tui.wait_for("line 451.");
    tui.wait_for_absence("line 500.");
    let thumb = tui.wait_for("┃");
    home.ok(&["pane", "keys", "log", "enter"]);
    wait_until("the thumb to move", || tui.wait_for("┃") != thumb);
    assert_eq!(tui.wait_for("line 451."), top);
    tui.wait_for("line 480.");
    tui.drag(thumb, Position { row: 0, ..thumb });
    tui.wait_for("│line 1. ");
    tui.press("x");
    tui.wait_for("later 100");
}

#[test]
fn the_mouse_copies_words_lines_and_drags_past_the_edge() {
    needs!();
    let home = running();
    let long = format!("run src/main.rs {}end", "and-on ".repeat(20));
    script(&home, "text", &format!("read _; seq -f 'line %g.' 100; echo {long}; cat"));
    let tui = open(&home, &["--pane", "text"]);
    tui.press("enter");
    let word = tui.wait_for("main.rs");
    let click = |at| press(0, at, 'M') + &press(0, at, 'm');
    tui.send(click(word).repeat(2));
    wait_for_clipboard(&tui, "src/main.rs");
    tui.send(click(right_of(word, 1)).repeat(3));
    wait_for_clipboard(&tui, &long);
    tui.drag(tui.wait_for("ne 98."), right_of(tui.wait_for("line 99."), 3));
    wait_for_clipboard(&tui, "ne 98.\nline");

    let (from, above) = (right_of(tui.wait_for("line 90."), 20), Position { column: 31, row: 0 });
    tui.send(press(0, from, 'M') + &press(32, above, 'M'));
    tui.wait_for("│line 1. ");
    tui.send(press(32, above, 'M').repeat(2) + &press(0, above, 'm'));
    wait_for_clipboard(&tui, &format!("\n{}", lines(1..=90)));
}

#[test]
fn a_link_wrapped_inside_a_box_is_opened_whole() {
    needs!();
    let home = running();
    home.host().add_script("xdg-open", r#"echo "$1" >>"$HOME/opened""#);
    let boxed = "│ Visit https://a.test/login?sc │\n│ ope=user%3Asessions&x=1 now.  │";
    script(&home, "login", &format!("echo '{boxed}'; cat"));
    let url = "https://a.test/login?scope=user%3Asessions&x=1";
    let opened = || std::fs::read_to_string(home.host().path("opened")).unwrap_or_default();
    let tui = open(&home, &["--pane", "login"]);
    let at = tui.wait_for("ope=user");
    tui.press("ctrl+b u");
    tui.wait_for(url);
    tui.press("1");
    wait_for_clipboard(&tui, url);
    wait_for_value("the browser", opened, |all| *all == format!("{url}\n"));
    tui.send(press(16, at, 'M') + &press(16, at, 'm'));
    wait_for_value("the browser again", opened, |all| *all == format!("{url}\n{url}\n"));
}

#[test]
fn attach_fills_the_terminal_and_ends_with_the_pane() {
    needs!();
    let home = running();
    script(&home, "one", "while read -r line; do echo size $(stty size); done");
    let mut tui = home.terminal(&["pane", "attach", "one"]);
    wait_until("raw mode", || tui.modes().alternate_screen);
    tui.press("enter");
    assert_eq!(tui.wait_for("size 40 120"), Position { column: 0, row: 1 });
    tui.press("ctrl+b c");
    tui.wait_for("ctrl+b d detaches");
    tui.press("ctrl+b d");
    assert!(tui.wait_for_exit().success());
    tui.assert_restored();

    let mut tui = home.terminal(&["pane", "attach", "one"]);
    tui.wait_for("size 40 120");
    tui.press("ctrl+d");
    assert!(tui.wait_for_exit().success());
    tui.assert_restored();
}

#[test]
fn a_terminal_that_stops_reading_costs_no_memory_and_catches_up() {
    needs!();
    let home = running();
    script(&home, "flood", "read _; head -c 12000000 /dev/urandom | base64; echo THE-END; cat");
    let pty = Pty::open(200, 50);
    let mut child = pty.spawn(home.command(&["--pane", "flood"]));
    let read_until = |text: &str| {
        let mut seen = Vec::new();
        wait_until(text, || {
            while let Some(bytes @ [_, ..]) = pty.read(&mut [0; 1 << 16], Duration::from_millis(20))
            {
                seen.extend(bytes);
            }
            String::from_utf8_lossy(&seen).contains(text)
        });
        seen.len()
    };
    read_until("Muster");
    pty.write(b"\r");
    wait_for_text(&home, "flood", "THE-END");
    pty.write(b"\x02r");
    let held = read_until("THE-END");
    assert!(held < 200_000, "{held} bytes were held for a terminal that was not reading");
    pty.write(b"\x02d");
    assert!(child.wait().unwrap().success());
}
