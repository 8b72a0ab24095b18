//! The tracker against recordings of the real agents, whose markers name each state.

use std::time::Instant;

use muster_shared::screen::Size;

use super::*;
use crate::{
    agents::{adapters, reading::Snapshot},
    screen::{Note, Screen},
};

/// How far a marker may be from the moment that the agent showed its state.
const SLACK_MS: u64 = 600;
/// OpenCode's limit is marked at its countdown, which starts a second after the notice.
const COUNTDOWN_SLACK_MS: u64 = 1000;

struct Replay {
    markers: Vec<(Timestamp, AgentState)>,
    /// The record after each change.
    records: Vec<(Timestamp, Agent)>,
}

/// Reads the screen after every write, which is harsher than a session is.
fn replay(recording: &str, agent: &str, with_statuses: bool) -> Replay {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/recordings");
    let cast = std::fs::read_to_string(format!("{folder}/{recording}.cast")).unwrap();
    let adapter = adapters::find(agent).unwrap();
    let starting = Agent { state: AgentState::Starting, ..Agent::default() };
    let mut tracker = Tracker::new(Some(adapter), starting.clone(), false, Timestamp(0));
    let mut screen = Screen::new(Size::new(120, 40), 0);
    let mut replay = Replay { markers: Vec::new(), records: vec![(Timestamp(0), starting)] };
    for line in cast.lines().skip(1) {
        let (seconds, kind, data): (f64, String, String) = serde_json::from_str(line).unwrap();
        let now = Timestamp((seconds * 1000.0) as u64);
        match kind.as_str() {
            "m" => replay.markers.push((now, data.replace("rate-", "").parse().unwrap())),
            "o" => screen.feed(data.as_bytes(), Instant::now()),
            _ => {}
        }
        let statuses = screen.take_notes().into_iter().filter_map(|note| match note {
            Note::Status(payload) if with_statuses => Status::parse(&payload),
            _ => None,
        });
        statuses.for_each(|status| tracker.observe(Evidence::Status(status), now));
        if let Some(snapshot) = Snapshot::of(&mut screen).filter(|_| tracker.wants_screen()) {
            tracker.observe(Evidence::Screen(adapter.read(&snapshot)), now);
        }
        if replay.records.last().is_some_and(|(_, last)| last != tracker.agent()) {
            replay.records.push((now, tracker.agent().clone()));
        }
    }
    replay
}

fn check(replay: Replay, asked: &str, choices: usize) {
    let Replay { markers, records } = replay;
    let mut states: Vec<_> = records.iter().map(|(at, agent)| (*at, agent.state)).collect();
    states.dedup_by_key(|(_, state)| *state);
    let names = |steps: &[(Timestamp, AgentState)]| steps.iter().map(|s| s.1).collect::<Vec<_>>();
    assert_eq!(names(&states), names(&markers), "{records:#?}");
    for ((found, state), (marked, _)) in states.iter().zip(&markers) {
        let is_early_limit = *state == AgentState::Limited && found < marked;
        let slack = if is_early_limit { COUNTDOWN_SLACK_MS } else { SLACK_MS };
        assert!(found.0.abs_diff(marked.0) <= slack, "{state} at {found:?}, not {marked:?}");
    }
    let questions: Vec<_> = records.iter().filter_map(|(_, a)| a.question.as_ref()).collect();
    assert_eq!(questions.len(), 1, "{questions:#?}");
    assert!(questions[0].text.contains(asked), "{questions:#?}");
    assert!(questions[0].text.contains("touch notes.txt"), "{questions:#?}");
    assert_eq!(questions[0].choices.len(), choices, "{questions:#?}");
    assert_eq!(records.last().unwrap().1.turn, 3);
}

#[test]
fn claude_by_its_statuses() {
    check(replay("claude-osc7501", "claude", true), "Do you want to proceed?", 4);
}

#[test]
fn claude_by_its_screen() {
    check(replay("claude", "claude", false), "Do you want to proceed?", 4);
}

#[test]
fn codex_by_its_statuses() {
    check(replay("codex", "codex", true), "Would you like to run the following command?", 3);
}

#[test]
fn codex_by_its_screen() {
    check(replay("codex", "codex", false), "Would you like to run the following command?", 3);
}

#[test]
fn gemini_by_its_screen() {
    check(replay("gemini", "gemini", false), "Allow execution of [Shell]?", 3);
}

#[test]
fn opencode_by_its_screen() {
    check(replay("opencode", "opencode", false), "Permission required", 0);
}
