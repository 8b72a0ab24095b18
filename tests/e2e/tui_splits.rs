//! Tabs, splits and layouts in the TUI, and alerts from panes that are out of sight.

use muster_rig::{Home, Position, Terminal, needs};
use serde_json::Value;

use crate::{
    tui::{open, running, script},
    wait_for_text,
};

/// New terminals run `cat`, which shows what was typed and nothing else.
fn with_plain_shell() -> Home {
    let home = running();
    let shell = home.host().add_script("plain", "exec cat");
    home.ok(&["config", "set", "panes.shell", shell.to_str().unwrap()]);
    home
}

/// Waits until the panes' sizes, in any order, are these.
#[track_caller]
fn wait_for_sizes(home: &Home, expected: &[&str]) {
    let mut expected = expected.to_vec();
    expected.sort();
    home.wait_for_json(&format!("sizes {expected:?}"), &["pane", "list"], |rows: &Value| {
        let mut sizes: Vec<_> = rows
            .as_array()
            .unwrap()
            .iter()
            .map(|row| format!("{}x{}", row["size"]["cols"], row["size"]["rows"]))
            .collect();
        sizes.sort();
        sizes == expected
    });
}

/// `ONE` on the left, and `TWO` above `THREE` on the right. Each is typed before its pane exists.
fn three_splits(home: &Home) -> Terminal {
    let tui = open(home, &[]);
    for (keys, word) in [("\x02c", "ONE"), ("\x02%", "TWO"), ("\x02\"", "THREE")] {
        tui.send(format!("{keys}{word}"));
        tui.wait_for(&format!("│{word}"));
    }
    wait_for_sizes(home, &["43x36", "43x17", "43x17"]);
    tui
}

#[test]
fn splits_follow_tmuxs_keys() {
    needs!();
    let home = with_plain_shell();
    let tui = three_splits(&home);
    tui.send("\x02\x1b[Aup\x02\x1b[Dleft\x02;last\x02onext\x02q1first");
    for line in ["│TWOuplast ", "│THREEnext ", "│ONEleftfirst "] {
        tui.wait_for(line);
    }
    tui.send("\x02\x1b[1;3C\x1b[1;5C");
    wait_for_sizes(&home, &["49x36", "37x17", "37x17"]);
    tui.press("ctrl+b z");
    wait_for_sizes(&home, &["120x38", "37x17", "37x17"]);
    tui.wait_for_absence("TWO");
    tui.press("ctrl+b z ctrl+b =");
    wait_for_sizes(&home, &["43x36", "43x17", "43x17"]);
    tui.press("ctrl+b }");
    tui.wait_for_screen("a swap", |screen| {
        screen
            .contents()
            .lines()
            .any(|row| row.find("TWO") < row.find("ONE") && row.contains("TWO"))
    });
    for (key, sizes) in [
        ("alt+1", ["28x36", "28x36", "28x36"]),
        ("space", ["88x11", "88x11", "88x10"]),
        ("alt+3", ["88x21", "43x13", "43x13"]),
        ("alt+4", ["52x36", "34x17", "34x17"]),
        ("alt+5", ["43x17", "43x17", "88x17"]),
    ] {
        tui.press(&format!("ctrl+b {key}"));
        wait_for_sizes(&home, &sizes);
    }
    tui.send("\x02S+all");
    tui.wait_for_screen("typing in all", |screen| screen.contents().matches("+all").count() == 3);
}

#[test]
fn a_border_is_dragged_and_a_split_goes_with_its_program() {
    needs!();
    let home = with_plain_shell();
    let tui = three_splits(&home);
    let border = Position { row: 10, ..tui.wait_for("│TWO") };
    tui.drag(border, Position { column: border.column - 10, ..border });
    wait_for_sizes(&home, &["33x36", "53x17", "53x17"]);
    tui.click(tui.wait_for("TWO"));
    tui.press("enter ctrl+d");
    wait_for_sizes(&home, &["33x36", "53x36"]);
    tui.press("ctrl+b x");
    tui.wait_for("This ends the program");
    tui.press("y");
    wait_for_sizes(&home, &["88x36"]);
    tui.wait_for("│ONE");
}

#[test]
fn tabs_are_switched_named_hidden_and_remembered() {
    needs!();
    let home = running();
    for name in ["alpha", "beta", "gamma"] {
        script(&home, name, &format!("echo {}; cat", name.to_uppercase()));
    }
    let mut tui = open(&home, &["--pane", "alpha"]);
    tui.press("ctrl+b tab j enter ctrl+b tab j v");
    tui.wait_for_row(&["│BETA", "│GAMMA"]);
    tui.send("\x02,pair\r\x02<");
    tui.wait_for("1 pair ×  2 alpha");
    for (keys, shown) in [("n", "ALPHA"), ("1", "BETA"), ("l", "ALPHA"), ("w 1", "BETA")] {
        tui.press(&format!("ctrl+b {keys}"));
        tui.wait_for(shown);
    }
    tui.click(tui.wait_for("2 alpha"));
    tui.wait_for("ALPHA");
    tui.press("ctrl+b & h");
    tui.wait_for_absence("2 alpha");
    tui.press("ctrl+b d");
    tui.wait_for_exit();
    assert_eq!(home.json(&["pane", "list"]).as_array().unwrap().len(), 3);

    let tui = open(&home, &[]);
    tui.click(tui.wait_for("1 pair"));
    tui.wait_for_row(&["│BETA", "│GAMMA"]);
}

#[test]
fn a_hidden_pane_raises_the_alerts_asked_for_until_it_is_looked_at() {
    needs!();
    let home = running();
    home.ok(&["config", "set", "notify.silence", "1"]);
    for (name, key, mark) in [("build", "M", "~"), ("log", "A", "#")] {
        script(
            &home,
            name,
            "echo ready; while sleep 0.1; do [ -e go ] && echo more && rm go; done",
        );
        let tui = open(&home, &["--pane", name]);
        tui.wait_for("│ready");
        tui.press(&format!("ctrl+b {key}"));
        tui.wait_for("Alert when it");
        tui.press("ctrl+b Q");
        tui.wait_for("Nothing needs you");
        home.host().write("go", "");
        wait_for_text(&home, name, "more");
        tui.click(tui.wait_for(&format!("{name} {mark}")));
        tui.wait_for("│more");
        tui.wait_for_absence(mark);
        home.ok(&["pane", "close", name]);
    }
}
