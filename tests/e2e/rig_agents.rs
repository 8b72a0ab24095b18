//! The real agents, without Muster, do what the scripted model tells them.

use muster_rig::{Api, Host, Repo, Terminal, needs, wait_until};

struct Agent {
    command: &'static [&'static str],
    api: Api,
    question: &'static str,
    approve: &'static str,
    limited: &'static str,
}

const CLAUDE: Agent = Agent {
    command: &["claude"],
    api: Api::Anthropic,
    question: "Do you want to proceed?",
    approve: "1",
    limited: "You've hit your",
};

const CODEX: Agent = Agent {
    command: &["codex", "--no-daemon"],
    api: Api::OpenAi,
    question: "Would you like to run the following command?",
    approve: "y",
    limited: "hit your usage limit",
};

const GEMINI: Agent = Agent {
    command: &["gemini", "-i"],
    api: Api::Gemini,
    question: "Allow execution of",
    approve: "1",
    limited: "Usage limit reached",
};

const OPENCODE: Agent = Agent {
    command: &["opencode", "--prompt"],
    api: Api::Anthropic,
    question: "Permission required",
    approve: "enter",
    limited: "retrying in",
};

fn start(agent: &Agent, host: &Host, prompt: &str) -> (Repo, Terminal) {
    let repo = Repo::new(host, "api");
    host.agents().trust(repo.path());
    let mut command = host.command(agent.command[0]);
    command.args(&agent.command[1..]).arg(prompt).current_dir(repo.path());
    (repo, Terminal::start(command, 120, 40))
}

fn asks_and_runs_on_approval(agent: &Agent) {
    let host = Host::new("alpha");
    let (repo, terminal) = start(agent, &host, "ASK: touch x ;; HOLD: ran ;; LONG: 3");
    let (model, made) = (host.agents().model(), repo.path().join("x"));
    terminal.wait_for(agent.question);
    assert!(!made.exists());

    // Claude Code drops keys for a moment after a dialog opens.
    wait_until("the command to run", || {
        terminal.press(agent.approve);
        made.exists()
    });
    wait_until("its result to reach the model", || model.requests().len() == 2);
    assert!(!terminal.text().contains("Long line"));
    model.release("ran");
    terminal.wait_for("Long line 3 of 3");
    let requests: Vec<_> =
        model.requests().iter().map(|request| (request.api, request.tool_results)).collect();
    assert_eq!(requests, [(agent.api, 0), (agent.api, 1)]);
}

fn meets_a_usage_limit_by_rule(agent: &Agent) {
    let host = Host::new("alpha");
    host.subscribe_claude();
    host.agents().model().rule("tidy up", "LIMIT: 3600");
    let (_repo, terminal) = start(agent, &host, "Please tidy up");
    terminal.wait_for(agent.limited);
    assert_eq!(host.agents().model().wait_for_prompt("Please tidy up").status, 429);
}

#[test]
fn claude_asks_and_runs_on_approval() {
    needs!(Agents);
    asks_and_runs_on_approval(&CLAUDE);
}

#[test]
fn codex_asks_and_runs_on_approval() {
    needs!(Agents);
    asks_and_runs_on_approval(&CODEX);
}

#[test]
fn claude_meets_a_usage_limit() {
    needs!(Agents);
    meets_a_usage_limit_by_rule(&CLAUDE);
}

#[test]
fn codex_meets_a_usage_limit() {
    needs!(Agents);
    meets_a_usage_limit_by_rule(&CODEX);
}

#[test]
fn gemini_asks_and_runs_on_approval() {
    needs!(Agents);
    asks_and_runs_on_approval(&GEMINI);
}

#[test]
fn gemini_meets_a_usage_limit() {
    needs!(Agents);
    meets_a_usage_limit_by_rule(&GEMINI);
}

#[test]
fn opencode_asks_and_runs_on_approval() {
    needs!(Agents);
    asks_and_runs_on_approval(&OPENCODE);
}

#[test]
fn opencode_meets_a_usage_limit() {
    needs!(Agents);
    meets_a_usage_limit_by_rule(&OPENCODE);
}
