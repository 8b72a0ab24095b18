//! Typing while the network drops everything, and the link holds the keys.

use std::time::Duration;

use muster_rig::{Cable, needs};
use muster_shared::methods::Typed;

#[test]
fn keys_that_a_cut_held_for_too_long_are_dropped_with_a_notice() {
    needs!(Network);
    let (hub, laptop) = (crate::home("hub"), crate::home("laptop"));
    let cable = Cable::between(hub.host(), laptop.host());
    hub.ok(&["up", "--listen", "0.0.0.0:7070"]);
    laptop.ok(&["join", &hub.ok(&["invite", "user", "--role", "admin"])]);
    laptop.ok(&["config", "set", "ui.predict", "never"]);
    let pane = hub.ok(&["pane", "new", "--", "sh", "-c", "echo ready; cat"]);
    let tui = laptop.terminal(&["--pane", &pane]);
    tui.wait_for("│ready");
    tui.send("before.");
    tui.wait_for("│before.");

    cable.cut();
    tui.send("stale.");
    tui.wait_for("no answer to your typing yet");
    std::thread::sleep(Duration::from_millis(Typed::STALE_MS + 100));
    cable.restore();
    tui.wait_for("Some typing was dropped");
    tui.send("after.");
    tui.wait_for("after.");
    assert_eq!(hub.ok(&["pane", "read", &pane]), "ready\nbefore.after.");
}
