//! Ending every process that a pane started, those that left its session included.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use muster_shared::home::PANE_VARIABLE;
use rustix::process::{Pid, Signal, kill_process};

use super::LivePane;
use crate::linux::{Process, process_trees};

/// How long programs get to save and leave before they are killed.
const GRACE: Duration = Duration::from_secs(2);
/// A tree may be forking while it is being killed.
const KILL_ROUNDS: usize = 10;

pub async fn end(panes: &[Arc<LivePane>]) {
    // The pid of a program that has exited may be someone else's by now.
    let sessions = panes.iter().filter(|pane| pane.is_running()).map(|pane| pane.pid()).collect();
    let markers = panes.iter().map(|pane| format!("{PANE_VARIABLE}={}", pane.id())).collect();
    let _ = tokio::task::spawn_blocking(move || end_trees(&sessions, &markers)).await;
}

fn end_trees(sessions: &HashSet<u32>, markers: &HashSet<String>) {
    let mut remaining = process_trees(sessions, markers);
    if remaining.is_empty() {
        return;
    }
    signal(&remaining, &[Signal::HUP, Signal::TERM, Signal::CONT]);
    wait_for_exit(&mut remaining, GRACE);
    for _ in 0..KILL_ROUNDS {
        remaining.extend(process_trees(sessions, markers));
        if remaining.is_empty() {
            return;
        }
        signal(&remaining, &[Signal::KILL]);
        wait_for_exit(&mut remaining, GRACE / KILL_ROUNDS as u32);
    }
}

fn signal(pids: &[u32], signals: &[Signal]) {
    for pid in pids.iter().filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
        // It may have just exited, or belong to another user.
        signals.iter().for_each(|&signal| _ = kill_process(pid, signal));
    }
}

fn wait_for_exit(pids: &mut Vec<u32>, patience: Duration) {
    let deadline = Instant::now() + patience;
    while !pids.is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(3));
        pids.retain(|&pid| Process::find(pid).is_some());
    }
}
