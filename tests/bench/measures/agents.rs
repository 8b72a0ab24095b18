//! What Muster costs an agent, and how closely it follows one.

use std::fs;

use muster_rig::{Home, Host, Need, Walk, wait_until};

use super::{Figure, Figures, Trial, milliseconds};
use crate::programs;

/// A program that stands where Claude Code would calls the hook as it does, beside `/bin/true`.
pub fn hook(trial: &Trial) -> Figures {
    let home = Home::new(&trial.program, &Host::new("desk"), "muster");
    let calls = programs::command(&["hooks", &(trial.scale.samples * 100).to_string()]);
    home.host()
        .add_script("claude", &format!("cd; read -r _; {calls} >part; mv part times; read -r _"));
    home.ok(&["up"]);
    let pane = home.ok(&["agent", "start", "claude"]);
    home.ok(&["pane", "keys", &pane, "enter"]);
    let file = home.host().path("times");
    wait_until("the hook calls", || file.exists());
    let agent = home.json(&["agent", "list"])[0].take();
    assert_eq!(agent["conversation"]["id"], "timed", "the hooks did not reach the node");
    let times = fs::read_to_string(file).expect("read the times");
    let [hook, floor]: [f64; 2] = serde_json::from_str(&times).expect("two medians");
    vec![(Figure::Hook, hook), (Figure::HookRatio, hook / floor)]
}

/// The real agents, from each state showing on the screen to `agent list` having it.
pub fn states(trial: &Trial) -> Figures {
    if let Some(missing) = Need::Agents.missing() {
        eprintln!("skipped, since it needs {missing}");
        return Figures::new();
    }
    let worst = |walk: Walk| {
        let delays = walk.take(&Home::new(&trial.program, &Host::new("desk"), "muster"));
        eprintln!("{}: {delays:.0?}", walk.agent);
        let worst = delays.into_iter().map(|(_, delay)| delay).max().unwrap_or_default();
        (Figure::StateDelay(walk.agent), milliseconds(worst))
    };
    [Walk::CLAUDE, Walk::CODEX, Walk::GEMINI, Walk::OPENCODE].map(worst).into()
}
