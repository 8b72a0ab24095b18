//! The real Claude Code and Codex, and a user's own agent, driven through `muster agent`.

use muster_rig::{Home, Model, Repo, Run, kill, needs, wait_for_value, wait_until};
use serde_json::{Value, json};

use crate::{home, pane, wait_for_text};

/// A running install with the agents on its host, and a repository that they do not trust yet.
pub struct Desk {
    pub home: Home,
    pub repo: Repo,
}

pub struct Agent<'a> {
    pub home: &'a Home,
    pub pane: String,
}

impl Desk {
    pub fn new() -> Self {
        let home = home("desk");
        home.host().subscribe_claude();
        let repo = Repo::new(home.host(), "api");
        home.ok(&["up"]);
        Self { home, repo }
    }

    pub fn trusting() -> Self {
        let desk = Self::new();
        desk.home.host().agents().trust(desk.repo.path());
        desk
    }

    pub fn model(&self) -> &Model {
        self.home.host().agents().model()
    }

    pub fn prompts(&self) -> Vec<String> {
        let firsts = self.model().requests().into_iter().filter(|r| r.tool_results == 0);
        firsts.map(|request| request.prompt).collect()
    }

    pub fn start(&self, agent: &str, prompt: &str) -> Agent<'_> {
        Agent::start(&self.home, &[agent, "--cwd", self.repo.path_str(), "--", prompt])
    }

    pub fn has(&self, file: &str) -> bool {
        self.repo.path().join(file).exists()
    }
}

impl<'a> Agent<'a> {
    #[track_caller]
    pub fn start(home: &'a Home, arguments: &[&str]) -> Self {
        Self { home, pane: home.ok(&[&["agent", "start"], arguments].concat()) }
    }

    /// Its row in `agent list`, once that has this state and turn.
    #[track_caller]
    pub fn reaches(&self, state: &str, turn: u64) -> Value {
        self.row(|row| row["state"] == state && row["turn"] == turn)
    }

    #[track_caller]
    pub fn row(&self, accept: impl Fn(&Value) -> bool) -> Value {
        let look = || {
            let rows = self.home.run(&["agent", "list", "--json"]).json();
            let mut rows = rows.as_array().into_iter().flatten();
            let row = rows.find(|row| row["pane"] == self.pane).cloned().unwrap_or_default();
            (row, self.home.run(&["pane", "read", &self.pane]).stdout)
        };
        wait_for_value("the agent's state", look, |(row, _screen)| accept(row)).0
    }

    /// The id of its question, once that holds `words`.
    #[track_caller]
    pub fn asks(&self, words: &str) -> String {
        let row = self
            .row(|row| row["question"]["text"].as_str().is_some_and(|text| text.contains(words)));
        assert_eq!(row["state"], "waiting");
        row["question"]["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn answer(&self, question: &str, answer: &str) {
        self.home.ok(&["agent", "answer", &self.pane, answer, "--question", question]);
    }

    /// The error's code.
    #[track_caller]
    pub fn refuses(&self, question: &str, answer: &str) -> Value {
        self.home.error(&["agent", "answer", &self.pane, answer, "--question", question])["code"]
            .take()
    }

    #[track_caller]
    pub fn prompt(&self, text: &str) -> Value {
        self.home.json(&["agent", "prompt", &self.pane, text])["turn"].take()
    }
}

/// Declares each function as a test of Claude Code and a test of Codex.
macro_rules! for_each_agent {
    ($($case:ident,)*) => {
        for_each_agent!(claude: $($case)*);
        for_each_agent!(codex: $($case)*);
    };
    ($agent:ident: $($case:ident)*) => {
        mod $agent {$(
            #[test]
            fn $case() {
                muster_rig::needs!(Agents);
                super::$case(stringify!($agent));
            }
        )*}
    };
}

for_each_agent! {
    questions_are_shown_and_answered_once,
    prompts_wait_their_turn_and_spare_a_draft,
    first_prompts_reach_the_model_as_written,
    the_trust_dialog_waits_unless_the_project_is_trusted,
    a_question_outlives_the_node,
}

fn questions_are_shown_and_answered_once(name: &str) {
    let desk = Desk::trusting();
    let agent = desk.start(name, "ASK: touch one ;; ASK: touch two");
    let first = agent.asks("touch one");
    let row = agent.reaches("waiting", 1);
    assert_eq!(row["agent"], name);
    assert!(row["question"]["text"].as_str().unwrap().contains("you"), "{row}");
    assert!(row["question"]["choices"][0].as_str().unwrap().starts_with("Yes"), "{row}");

    let blocked = desk.home.run(&["agent", "prompt", &agent.pane, "typed blind"]);
    assert_eq!(blocked.code(), Some(3), "{blocked:?}");
    assert_eq!(agent.refuses(&first, "9"), "invalid");
    assert!(!desk.has("one"));

    agent.answer(&first, "allow");
    let second = agent.asks("touch two");
    assert!(desk.has("one"));
    assert_eq!(agent.refuses(&first, "allow"), "conflict");
    agent.answer(&second, "deny");
    agent.reaches("interrupted", 1);

    assert_eq!(agent.prompt("ASK: touch three"), 2);
    let third = agent.asks("touch three");
    let choices = agent.reaches("waiting", 2)["question"]["choices"].as_array().unwrap().len();
    agent.answer(&third, &choices.to_string());
    agent.reaches("interrupted", 2);
    assert!(!desk.has("two") && !desk.has("three"));
    assert!(!desk.home.ok(&["pane", "read", &agent.pane]).contains("typed blind"));
}

fn prompts_wait_their_turn_and_spare_a_draft(name: &str) {
    let desk = Desk::trusting();
    let (home, agent) = (&desk.home, desk.start(name, ""));
    let finished = home.json(&["agent", "prompt", &agent.pane, "first\nSAY: one", "--wait"]);
    assert_eq!((&finished["state"], &finished["turn"]), (&json!("done"), &json!(1)));

    let mut turns = std::thread::scope(|scope| {
        let agent = &agent;
        ["left", "right"]
            .map(|text| scope.spawn(move || agent.prompt(text)))
            .map(|t| t.join().unwrap())
    });
    turns.sort_by_key(Value::as_u64);
    assert_eq!(turns, [2, 3]);
    agent.reaches("done", 3);
    let mut prompts = desk.prompts().split_off(1);
    prompts.sort();
    assert_eq!(prompts, ["left", "right"]);

    for turn in 4..=20 {
        assert_eq!(agent.prompt("a quick one"), turn);
    }
    agent.reaches("done", 20);

    home.ok(&["pane", "send", &agent.pane, "half a thought"]);
    wait_for_text(home, &agent.pane, "half a thought");
    home.ok(&["agent", "prompt", &agent.pane, "butting in", "--queue"]);
    let is_held = |open: &Value| open[0]["detail"].as_str().is_some_and(|it| it.contains("draft"));
    home.wait_for_json("it to wait for the draft", &["agent", "inbox"], is_held);
    assert!(!home.ok(&["pane", "read", &agent.pane]).contains("butting in"));
    // Codex takes an Enter soon after a burst of characters for a line break, unless a key parts them.
    home.ok(&["pane", "keys", &agent.pane, "end", "enter"]);
    agent.reaches("done", 22);
    assert_eq!(desk.prompts()[20..], ["half a thought", "butting in"]);
}

fn first_prompts_reach_the_model_as_written(name: &str) {
    let desk = Desk::trusting();
    let subcommand = if name == "claude" { "update" } else { "logout" };
    for prompt in [subcommand, "--help", "-p 'a' \"b\"\n$(touch x) `c` \\ {model}"] {
        let agent = desk.start(name, prompt);
        agent.reaches("done", 1);
        let sent = desk.model().requests().pop().unwrap().body.to_string();
        // Only a space after it keeps Claude Code from running a lone word.
        let expected = if prompt == "update" { "update " } else { prompt };
        assert!(sent.contains(&json!(expected).to_string()), "{:?}", desk.prompts());
        desk.home.ok(&["pane", "close", &agent.pane, "--yes"]);
    }
}

fn the_trust_dialog_waits_unless_the_project_is_trusted(name: &str) {
    let desk = Desk::new();
    let (home, other) = (&desk.home, Repo::new(desk.home.host(), "web"));
    home.ok(&["project", "add", other.path_str(), "--trust"]);
    home.ok(&["project", "add", desk.repo.path_str()]);
    let untrusted = desk.start(name, "SAY: asked first");
    let question = untrusted.asks("Trust this");

    let task = home.json(&["task", "new", "SAY: let in", "--project", "web", "--agent", name]);
    let tasks = home.wait_for_json("a pane", &["task", "list"], |all| all[0]["pane"].is_string());
    assert_eq!(tasks[0]["id"], task["id"]);
    let trusted = tasks[0]["pane"].as_str().unwrap();
    let ended = home.json(&["agent", "wait", trusted, "--state", "waiting,done,failed"]);
    assert_eq!((&ended["state"], &ended["turn"]), (&json!("done"), &json!(1)), "{ended}");

    untrusted.reaches("waiting", 0);
    untrusted.answer(&question, "allow");
    untrusted.reaches("done", 1);
    assert_eq!(desk.prompts(), ["SAY: let in", "SAY: asked first"]);
}

fn a_question_outlives_the_node(name: &str) {
    let desk = Desk::trusting();
    let agent = desk.start(name, "ASK: touch x");
    let question = agent.asks("touch x");
    restart_node(&desk.home);
    assert_eq!(agent.reaches("waiting", 1)["question"]["id"], question);
    agent.answer(&question, "allow");
    agent.reaches("done", 1);
    assert!(desk.has("x"));

    restart_node(&desk.home);
    agent.reaches("done", 1);
    assert_eq!(agent.prompt("again"), 2);
}

/// Kills the node, and returns once the coordinator hears from the next one.
pub fn restart_node(home: &Home) {
    let node = home.pid("node");
    kill(node);
    home.wait_for_json("a new node", &["status"], |status| {
        status["node"]["pid"].as_u64().is_some_and(|pid| pid != u64::from(node))
    });
    home.ok(&["up"]);
}

#[test]
fn claude_is_answered_through_its_hook_and_keeps_the_users_own() {
    needs!(Agents);
    let desk = Desk::trusting();
    let own = json!({ "hooks": [{ "type": "command", "command": "touch own-hook-ran" }] });
    let settings = json!({ "permissions": { "defaultMode": "manual" }, "hooks": { "PermissionRequest": [own] } });
    let file = desk.home.host().write(".claude/settings.json", settings.to_string());
    let agent = desk.start("claude", "ASK: touch x");
    let question = agent.asks("touch x");
    wait_until("the user's hook", || desk.has("own-hook-ran"));
    agent.answer(&question, "allow");
    agent.reaches("done", 1);
    assert_eq!(std::fs::read_to_string(file).unwrap(), settings.to_string());

    // Keys stand in for a hook that is slow to start, so ask until a hook has given the answer.
    let mut turn = 1;
    let allow_once_more = || {
        turn = agent.prompt("ASK: touch y").as_u64().unwrap();
        agent.answer(&agent.asks("touch y"), "allow");
        agent.reaches("done", turn);
        desk.home.host().sh("grep -ho '\"type\":\"hook_[a-z_]*' .claude/projects/*/*.jsonl || true")
    };
    wait_for_value("a hook's decision", allow_once_more, |log| log.contains("permission_decision"));

    let options =
        ["pg", "lite"].map(|label| json!({ "label": label, "description": "A database" }));
    let asked = json!({ "question": "Which db?", "header": "DB", "options": options });
    agent.prompt(&format!("TOOL: AskUserQuestion {}", json!({ "questions": [asked] })));
    let question = agent.asks("Which db?");
    assert_eq!(agent.reaches("waiting", turn + 1)["question"]["choices"][1], "lite");
    assert_eq!(agent.refuses(&question, "allow"), "invalid");
    agent.answer(&question, "2");
    agent.reaches("done", turn + 1);
    wait_for_text(&desk.home, &agent.pane, "→ lite");
}

#[test]
fn agents_without_a_sign_in_are_logged_out() {
    needs!(Agents);
    let home = home("desk");
    let (host, repo) = (home.host(), Repo::new(home.host(), "api"));
    host.write(".codex-empty/config.toml", "check_for_update_on_startup = false");
    host.agents().trust(repo.path());
    host.set_env("CODEX_HOME", host.path(".codex-empty").to_str().unwrap());
    host.set_env("ANTHROPIC_API_KEY", "");
    home.ok(&["up"]);
    for name in ["claude", "codex"] {
        let agent = Agent::start(&home, &[name, "--cwd", repo.path_str()]);
        agent.reaches("logged_out", 0);
        assert_eq!(home.run(&["agent", "prompt", &agent.pane, "hello"]).code(), Some(3));
    }
}

pub fn with_own_agent(script: &str) -> Home {
    let home = home("desk");
    home.host().add_script("my-agent", script);
    let manifest = "[agents.mine]\ncommand = ['my-agent', '{prompt}', '--model={model}']\n";
    home.host().write(home.dir().join("config.toml"), manifest);
    home.ok(&["up"]);
    home
}

#[test]
fn a_users_own_agent_reports_asks_and_takes_prompts() {
    needs!();
    let home = with_own_agent(
        r#"muster agent report working
        muster agent report waiting "Given $#: $1?"; read -r answer
        muster agent report done "heard $answer"; read -r prompt
        muster agent report working; echo "prompted: $prompt"; read -r _; exit 7"#,
    );
    let agent = Agent::start(&home, &["mine", "it's $HOME"]);
    let question = agent.asks("Given 1: it's $HOME?");
    restart_node(&home);
    assert_eq!(home.run(&["agent", "prompt", &agent.pane, "y"]).code(), Some(3));
    agent.answer(&question, "deny");
    assert_eq!(agent.reaches("done", 1)["detail"], "heard n");
    assert_eq!(agent.refuses(&question, "allow"), "conflict");

    let seen = json!({ "id": 1, "method": "pane.mark_seen", "params": { "pane": agent.pane } });
    home.command(&["api"]).run_with_input(format!("{seen}\n").as_bytes()).ok();
    agent.reaches("idle", 1);
    assert_eq!(agent.prompt("more"), 2);
    wait_for_text(&home, &agent.pane, "prompted: more");
    home.ok(&["pane", "keys", &agent.pane, "enter"]);
    agent.reaches("failed", 2);
    assert_eq!(pane(&home, &agent.pane)["exit_code"], 7);
}

#[test]
fn a_silent_agent_is_unknown_and_its_pane_goes_when_it_exits_well() {
    needs!();
    let home = with_own_agent("read -r _");
    let agent = Agent::start(&home, &["mine"]);
    agent.reaches("unknown", 0);
    assert_eq!(home.error(&["agent", "prompt", &agent.pane, "blind"])["code"], "conflict");
    home.ok(&["pane", "keys", &agent.pane, "enter"]);
    home.wait_for_json("its pane to close", &["pane", "list"], |panes| *panes == json!([]));
}

#[test]
fn a_program_in_a_plain_pane_becomes_an_agent_by_reporting() {
    needs!();
    let home = with_own_agent("muster agent report waiting \"$(printf 'a\\033[2Jb')\"; read -r _");
    let agent = Agent { pane: home.ok(&["pane", "new", "--", "my-agent"]), home: &home };
    agent.asks("a\u{fffd}[2Jb");
    assert_eq!(agent.reaches("waiting", 0)["agent"], "my-agent");
}

#[test]
fn a_prompt_never_goes_to_the_shell_that_an_agent_has_returned_to() {
    needs!();
    let home = with_own_agent("muster agent report done");
    let agent = Agent { pane: home.ok(&["pane", "new", "--", "sh", "-i"]), home: &home };
    home.ok(&["pane", "send", &agent.pane, "my-agent; echo back $((6 * 7))", "--enter"]);
    wait_for_text(&home, &agent.pane, "back 42");
    agent.reaches("done", 1);
    assert_eq!(home.error(&["agent", "prompt", &agent.pane, "touch x"])["code"], "conflict");
    assert!(!home.ok(&["pane", "read", &agent.pane]).contains("touch x"));
}

#[test]
fn a_missing_agent_says_what_to_do_and_leaves_no_pane() {
    needs!();
    let home = with_own_agent("true");
    for (name, advice) in [("mien", "did you mean mine?"), ("codex", "muster agent install codex")]
    {
        let said = home.fails(&["agent", "start", name]).stderr;
        assert!(said.contains(advice), "{said}");
    }
    assert_eq!(home.json(&["pane", "list"]), json!([]));
}
