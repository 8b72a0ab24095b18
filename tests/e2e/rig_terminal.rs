//! The test terminal behaves like a real one.

use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use muster_rig::{Host, Position, Signal, Terminal, needs};

fn bash(host: &Host, script: &str) -> Terminal {
    let mut command = host.command("bash");
    command.args(["-c", script]);
    Terminal::start(command, 80, 24)
}

#[test]
fn answers_keys_and_clicks_reach_the_program() {
    needs!();
    let host = Host::new("alpha");
    let terminal = bash(&host, r"stty raw -echo; printf '日本 here\e[6n\e[c\r\n'; exec cat -v");
    let here = terminal.wait_for("here");
    assert_eq!(here, Position { column: 5, row: 0 });
    terminal.wait_for("^[[1;10R^[[?62;22c");
    terminal.press("ctrl+b alt+x up f5 enter");
    terminal.drag(here, Position { column: 8, row: 1 });
    terminal.wait_for("^B^[x^[[A^[[15~^M^[[<0;6;1M^[[<32;9;2M^[[<0;9;2m");
}

#[test]
fn a_resize_and_a_hang_up_reach_the_program() {
    needs!();
    let host = Host::new("alpha");
    let mut terminal = bash(&host, "echo ready; read; stty size; exec sleep 600");
    terminal.wait_for("ready");
    terminal.resize(100, 30);
    terminal.press("enter");
    terminal.wait_for("30 100");
    terminal.hang_up();
    assert_eq!(terminal.wait_for_exit().signal(), Some(Signal::HUP.as_raw()));
}

#[test]
fn whatever_a_program_leaves_switched_on_is_noticed() {
    needs!();
    let host = Host::new("alpha");
    let restored = |script| {
        let mut terminal = bash(&host, script);
        assert!(terminal.wait_for_exit().success());
        catch_unwind(AssertUnwindSafe(|| terminal.assert_restored())).is_ok()
    };
    assert!(restored(
        r"stty -echo; printf '\e[?1049h\e[?1004h\e[>1u\e[<u\e[?1004l\e[?1049l'; stty echo"
    ));
    for script in ["stty -echo", r"printf '\e[?1049h'", r"printf '\e[?1004h'", r"printf '\e[>1u'"] {
        assert!(!restored(script), "{script}");
    }
}
