//! One walk through an agent's states, for the tests and the benchmark.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Home, Repo, wait_for_value};

/// What an agent's own screen shows at each step.
pub struct Walk {
    pub agent: &'static str,
    pub ready: &'static str,
    pub asking: &'static str,
    /// Its answer `done`, once the command has run.
    pub answered: &'static str,
    pub interrupt_keys: &'static [&'static str],
    pub interrupted: &'static str,
    pub failed: &'static str,
    pub limited: &'static str,
}

impl Walk {
    pub const CLAUDE: Self = Self {
        agent: "claude",
        ready: "manual mode on",
        asking: "Do you want to proceed?",
        answered: "● done",
        interrupt_keys: &["esc"],
        interrupted: "Interrupted",
        failed: "API Error",
        limited: "hit your 5-hour limit",
    };
    pub const CODEX: Self = Self {
        agent: "codex",
        ready: "GPT-",
        asking: "Would you like to run the following command?",
        answered: "• done",
        interrupt_keys: &["esc"],
        interrupted: "Conversation interrupted",
        failed: "■ {",
        limited: "hit your usage limit",
    };
    pub const GEMINI: Self = Self {
        agent: "gemini",
        ready: "Type your message",
        asking: "Allow execution of",
        answered: "✦ done",
        interrupt_keys: &["esc"],
        interrupted: "Request cancelled",
        failed: "API Error",
        limited: "Usage limit reached",
    };
    pub const OPENCODE: Self = Self {
        agent: "opencode",
        ready: "Ask anything",
        asking: "Permission required",
        answered: "     done",
        interrupt_keys: &["esc", "esc"],
        interrupted: "interrupted",
        failed: "Scripted error",
        limited: "retrying in",
    };

    /// Starts `home`, and walks the agent through start, permission, answer, work, interrupt, API
    /// error and limit. Panics unless the state and the turn follow the screen at each step.
    /// Returns how long after the screen each state was seen.
    pub fn take(&self, home: &Home) -> Vec<(&'static str, Duration)> {
        let repo = Repo::new(home.host(), "walk");
        home.host().subscribe_claude();
        home.host().agents().trust(repo.path());
        home.ok(&["up"]);
        let pane = &home.ok(&["agent", "start", self.agent, "--cwd", repo.path_str()]);
        let mut delays = Vec::new();
        let mut step = |shown: &str, state: &'static str, turn: u64| -> Value {
            let screen = || home.run(&["pane", "read", pane]).stdout;
            wait_for_value(shown, screen, |screen| screen.contains(shown));
            let showed = Instant::now();
            let look = || (home.json(&["agent", "list"])[0].take(), screen());
            let (row, _) =
                wait_for_value(state, look, |(row, _)| row["state"] == state && is_whole(row));
            delays.push((state, showed.elapsed()));
            assert_eq!(row["turn"], turn, "{row}");
            row
        };
        let prompt = |text| home.ok(&["agent", "prompt", pane, text]);

        step(self.ready, "idle", 0);
        prompt("ASK: touch walked");
        let question = step(self.asking, "waiting", 1)["question"].take();
        assert!(
            question["text"].as_str().is_some_and(|it| it.contains("touch walked")),
            "{question}"
        );
        assert!(!repo.path().join("walked").exists());
        let id = question["id"].as_str().expect("a question's id");
        home.ok(&["agent", "answer", pane, "allow", "--question", id]);
        step(self.answered, "done", 1);
        assert!(repo.path().join("walked").exists());

        prompt("LONG: 2000");
        step("Long line", "working", 2);
        for key in self.interrupt_keys {
            home.ok(&["pane", "keys", pane, key]);
        }
        step(self.interrupted, "interrupted", 2);
        prompt("ERROR: 400");
        step(self.failed, "failed", 3);
        prompt("LIMIT: 3600");
        let detail = step(self.limited, "limited", 4)["detail"].take();
        let names_a_time = |text: &str| text.contains(':') && text.contains(char::is_numeric);
        assert!(detail.as_str().is_some_and(names_a_time), "no reset time in {detail}");
        delays
    }
}

/// An agent that is slow to draw says that it waits before its question can be read.
fn is_whole(row: &Value) -> bool {
    row["question"].is_null() || row["question"]["choices"][0].is_string()
}
