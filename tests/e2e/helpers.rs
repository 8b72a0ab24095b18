//! Agents driving Muster: their scope, their helpers, the MCP server and the skill.

use muster_rig::{Cable, Daemon, Home, Repo, Run, kill, needs, wait_for_value};
use serde_json::{Value, json};

use crate::joining::{join_node, listening, wait_for_machine};

/// An agent that runs each line typed to it, so that a test can act from inside its pane.
const CONFIG: &str = r#"
[agents.script]
command = ["sh", "-c", 'muster agent report idle; while read -r line; do eval "$line"; done']
[tasks]
agent = "script"
[helpers]
most = 3
"#;

struct Fleet {
    hub: Home,
    api: Repo,
    web: Repo,
    nodes: Vec<(Home, Daemon)>,
}

impl Fleet {
    fn new(machines: &[&str]) -> Self {
        let hub = listening();
        hub.host().write(hub.dir().join("config.toml"), CONFIG);
        let nodes = machines.iter().map(|name| join_node(&hub, name, &[])).collect();
        let [api, web] = ["api", "web"].map(|name| {
            let repo = Repo::with_origin(hub.host(), name);
            hub.ok(&["project", "add", repo.path_str(), "--check", "true"]);
            repo
        });
        Self { hub, api, web, nodes }
    }

    fn agent(&self, machine: &str, repo: &Repo) -> Inside<'_> {
        self.inside(self.hub.ok(&[
            "-m",
            machine,
            "agent",
            "start",
            "script",
            "--cwd",
            repo.path_str(),
        ]))
    }

    fn inside(&self, pane: String) -> Inside<'_> {
        Inside { hub: &self.hub, pane }
    }
}

struct Inside<'a> {
    hub: &'a Home,
    pane: String,
}

impl Inside<'_> {
    /// What a script prints when it runs in the pane.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let file = self.hub.host().write(format!("script-{}", fastrand::u64(..)), script);
        let line = format!("sh {0} >{0}.part 2>&1 </dev/null; mv {0}.part {0}.out", file.display());
        self.hub.ok(&["pane", "send", &self.pane, &line, "--enter"]);
        let read = || std::fs::read_to_string(file.with_extension("out")).ok();
        wait_for_value(script, read, Option::is_some).unwrap().trim_end().to_owned()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        let printed = self.sh(&format!("muster --json --yes {arguments} 2>/dev/null"));
        serde_json::from_str(&printed).unwrap_or_else(|_| panic!("{arguments}: {printed}"))
    }

    /// `ok`, or the error's code.
    #[track_caller]
    fn outcome(&self, arguments: &str) -> String {
        self.json(arguments)["error"]["code"].as_str().unwrap_or("ok").to_owned()
    }

    #[track_caller]
    fn start(&self, options: &str) -> Self {
        let started = self.json(&format!("agent start script {options}"));
        let pane = started["id"].as_str().unwrap_or_else(|| panic!("{started}")).to_owned();
        Self { hub: self.hub, pane }
    }
}

fn column(rows: &Value, field: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn an_agent_is_no_person_even_without_its_variables() {
    let fleet = Fleet::new(&[]);
    let (agent, peer) = (fleet.agent("hub", &fleet.api), fleet.agent("hub", &fleet.api));
    let status = fleet.hub.json(&["status"]);
    let peer = &peer.pane;
    let refused = [
        format!("agent answer {peer} allow --question q"),
        format!("pane keys {peer} enter"),
        format!("pane send {peer} y"),
        format!("agent prompt {peer} ' !touch x'"),
        format!("agent prompt {peer} /permissions --queue"),
        "agent start script '!touch x'".to_owned(),
        "pane new".to_owned(),
        "invite user".to_owned(),
        "config set helpers.most 99".to_owned(),
        "config get notify.webhooks".to_owned(),
        "project set api --check false".to_owned(),
        "notify snooze".to_owned(),
        "up --listen off".to_owned(),
        "skill --install".to_owned(),
        "reload".to_owned(),
        "down".to_owned(),
    ];
    for prefix in ["", "env -u MUSTER_SOCKET -u MUSTER_PANE setsid -w"] {
        for command in &refused {
            let printed = agent.sh(&format!("{prefix} muster --json --yes {command}"));
            assert!(printed.contains(r#""code":"forbidden""#), "{prefix} {command}: {printed}");
        }
    }
    assert_eq!(fleet.hub.json(&["status"]), status);
    assert_eq!(fleet.hub.ok(&["config", "get", "helpers.most"]), "3");

    let shell = fleet.inside(fleet.hub.ok(&["pane", "new", "--", "sh"]));
    assert_eq!(shell.outcome("config set helpers.most 4"), "ok");
    assert_eq!(shell.sh("env -u MUSTER_SOCKET muster config get helpers.most"), "4");
}

#[test]
fn a_shell_is_scoped_only_while_an_agent_runs_in_it() {
    let fleet = Fleet::new(&[]);
    fleet.hub.host().add_script("aider", r#"while read -r line; do eval "$line"; done"#);
    let shell = fleet.inside(fleet.hub.ok(&["pane", "new", "--", "bash", "--norc"]));
    let type_line = |line| fleet.hub.ok(&["pane", "send", &shell.pane, line, "--enter"]);
    assert_eq!(shell.outcome("agent report done"), "ok");
    assert_eq!(shell.outcome("config set helpers.most 4"), "ok");
    type_line("aider");
    assert_eq!(shell.outcome("config set helpers.most 5"), "forbidden");
    assert_eq!(shell.outcome("invite user"), "forbidden");
    type_line("exit");
    assert_eq!(shell.outcome("config set helpers.most 6"), "ok");
}

#[test]
fn an_agent_does_not_become_the_person_who_joined_on_its_machine() {
    let fleet = Fleet::new(&["far"]);
    let far = &fleet.nodes[0].0;
    far.ok(&["join", &fleet.hub.ok(&["invite", "user", "--role", "admin"])]);
    far.ok(&["invite", "node"]);
    let printed = fleet.agent("far", &fleet.api).sh("env -u MUSTER_SOCKET muster invite node");
    assert!(printed.contains("an agent or a check may not"), "{printed}");
}

#[test]
fn an_agent_changes_only_its_project_and_what_it_started() {
    let fleet = Fleet::new(&[]);
    let agent = fleet.agent("hub", &fleet.api);
    let (peer, stranger) =
        (fleet.agent("hub", &fleet.api).pane, fleet.agent("hub", &fleet.web).pane);
    let task =
        |project| fleet.hub.json(&["task", "new", "work", "--project", project])["id"].take();
    let cases = [
        (format!("pane read {stranger}"), "ok"),
        (format!("pane rename {peer} peer"), "ok"),
        (format!("pane close {stranger}"), "out_of_scope"),
        (format!("agent prompt {stranger} hello"), "out_of_scope"),
        ("check run api main".to_owned(), "ok"),
        ("check run web main".to_owned(), "out_of_scope"),
        ("task new more --project api".to_owned(), "ok"),
        ("task new more --project web".to_owned(), "out_of_scope"),
        (format!("task cancel {}", task("api")), "ok"),
        (format!("task cancel {}", task("web")), "out_of_scope"),
    ];
    for (command, expected) in cases {
        assert_eq!(agent.outcome(&command), expected, "{command}");
    }

    let helper = agent.start(&format!("--cwd {}", fleet.web.path_str()));
    assert_eq!(helper.outcome(&format!("pane close {stranger}")), "out_of_scope");
    let grandchild = helper.start("");
    assert_eq!(agent.outcome(&format!("pane close {}", helper.pane)), "ok");
    kill(fleet.hub.pid("coordinator"));
    fleet.hub.ok(&["up"]);
    assert_eq!(grandchild.outcome(&format!("pane close {stranger}")), "out_of_scope");
    assert_eq!(agent.outcome(&format!("pane close {}", grandchild.pane)), "ok");
}

#[test]
fn helpers_are_counted_across_machines_generations_and_races() {
    let fleet = Fleet::new(&["far"]);
    let agent = fleet.agent("hub", &fleet.api);
    let helper = agent.start("-m far");
    let printed =
        helper.sh("for n in 1 2 3 4 5 6; do muster agent start script --json & done; wait");
    assert_eq!(printed.matches(r#""code":"forbidden""#).count(), 4, "{printed}");
    assert_eq!(column(&fleet.hub.json(&["agent", "list"]), "pane").len(), 4);
    assert_eq!(agent.outcome("task new more --project api"), "forbidden");

    assert_eq!(agent.outcome(&format!("pane close {}", helper.pane)), "ok");
    assert_eq!(agent.json("task new later --project api --on gpu=9")["state"], "queued");
    assert_eq!(agent.outcome("agent start script"), "forbidden");
    assert_eq!(fleet.agent("hub", &fleet.api).outcome("agent start script"), "ok");
}

#[test]
fn other_machines_are_reached_only_as_far_as_an_admin_granted() {
    let fleet = Fleet::new(&["far", "third", "fourth"]);
    let hub = &fleet.hub;
    let (agent, stranger) = (fleet.agent("far", &fleet.api), fleet.agent("third", &fleet.api));
    assert_eq!(agent.outcome("agent start script -m third"), "forbidden");
    assert_eq!(
        hub.error(&["machine", "allow", "far", "--reach", "third", "nowhere"])["code"],
        "not_found"
    );
    hub.ok(&["machine", "allow", "third", "--reach", "fourth"]);
    let tui = hub.terminal(&["-m", "far"]);
    tui.wait_for("fourth");
    tui.send("R");
    tui.wait_for("What far may reach");
    tui.send("3");
    tui.wait_for("far now reaches third");

    kill(hub.pid("coordinator"));
    hub.ok(&["up"]);
    ["far", "third", "fourth"].iter().for_each(|name| _ = wait_for_machine(hub, name, true));
    assert_eq!(hub.json(&["machine", "list", "-m", "far"])[0]["reach"], json!(["third"]));
    assert_eq!(column(&agent.json("machine list"), "name"), ["far", "third"]);

    let helper = agent.start("-m third");
    assert_eq!(column(&agent.json("pane list"), "id"), [agent.pane.as_str(), &helper.pane]);
    assert_eq!(agent.outcome(&format!("pane read {}", helper.pane)), "ok");
    for inside in [&agent, &helper] {
        assert_eq!(inside.outcome(&format!("pane read {}", stranger.pane)), "out_of_scope");
        assert_eq!(inside.outcome("agent start script -m fourth"), "forbidden");
    }
    assert_eq!(stranger.outcome("agent start script -m fourth"), "ok");

    let events = hub.host().path("events");
    agent.sh(&format!("muster events >{} &", events.display()));
    let seen = || std::fs::read_to_string(&events).unwrap_or_default();
    let rename = |pane: &str, name: &str| {
        hub.ok(&["pane", "rename", pane, name]);
    };
    let wait_for_rename_of = |pane: &str, stem: &str| {
        let look = || (rename(pane, &format!("{stem}{}", fastrand::u32(..))), seen()).1;
        wait_for_value(stem, look, |seen| seen.contains(stem))
    };
    wait_for_rename_of(&helper.pane, "granted");
    rename(&stranger.pane, "unseen");
    hub.ok(&["machine", "deny", "far", "--reach", "third"]);
    rename(&helper.pane, "unseen");
    assert!(!wait_for_rename_of(&agent.pane, "denied").contains("unseen"));
    assert_eq!(agent.outcome(&format!("pane read {}", helper.pane)), "forbidden");
}

/// The results of `calls`, made one after another through `muster mcp` in the agent's pane.
fn over_mcp(agent: &Inside, calls: &[(&str, Value)]) -> Vec<Value> {
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let calls = calls
        .iter()
        .map(|(name, arguments)| ("tools/call", json!({ "name": name, "arguments": arguments })));
    let requests = [("initialize", hello)].into_iter().chain(calls).zip(0..);
    let lines = requests.map(|((method, params), id)| {
        format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
    });
    let file = agent.hub.host().write("requests", lines.collect::<String>());
    let printed = agent.sh(&format!(
        r#"cd "$(mktemp -d "$HOME/mcp-XXXX")"; mkfifo in out; muster mcp <in >out & exec 3>in 4<out
        while read -r line; do printf '%s\n' "$line" >&3; read -r reply <&4; printf '%s\n' "$reply"; done <{}
        exec 3>&-; wait"#,
        file.display()
    ));
    let result = |line: &str| {
        let reply: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{printed}"));
        let Some(text) = reply["result"]["content"][0]["text"].as_str() else { return reply };
        let result: Value = serde_json::from_str(text).unwrap();
        assert_eq!(reply["result"]["isError"] == true, result["error"].is_object(), "{reply}");
        result
    };
    printed.lines().skip(1).map(result).collect()
}

#[test]
fn the_mcp_tools_drive_helpers_and_survive_bad_calls() {
    let fleet = Fleet::new(&[]);
    let agent = fleet.agent("hub", &fleet.api);
    let results = over_mcp(
        &agent,
        &[
            ("start", json!({ "prompt": "unused", "name": "one" })),
            ("wait", json!({ "pane": "one" })),
            (
                "prompt",
                json!({ "pane": "one", "text": "echo $((6*7)); muster agent report working" }),
            ),
            ("wait", json!({ "pane": "one", "timeout": 0 })),
            ("rename", json!({ "pane": "one", "name": "two" })),
            ("read", json!({ "pane": "two" })),
            ("task", json!({ "prompt": "work", "branch": "side" })),
            ("close", json!({ "pane": "two" })),
            ("list", json!({})),
            ("read", json!({ "pain": "two" })),
            ("read", json!({ "pane": "two" })),
            ("answer", json!({})),
        ],
    );
    assert_eq!(results[1]["state"], "idle", "{results:#?}");
    assert_eq!(results[1]["started_by"], agent.pane);
    assert_eq!(results[2]["turn"], 1);
    assert_eq!((&results[3]["timed_out"], &results[3]["state"]), (&json!(true), &json!("working")));
    assert!(results[5]["screen"].as_str().unwrap().contains("42"));
    assert_eq!(results[6]["branch"], "side");
    assert_eq!(results[8]["you"], agent.pane);
    assert_eq!(
        column(&results[8]["panes"], "pane"),
        [json!(agent.pane), results[6]["pane"].clone()]
    );
    assert_eq!(results[9]["error"]["code"], "invalid");
    assert_eq!(results[10]["error"]["code"], "not_found");
    assert_eq!(results[11]["error"]["code"], -32602);
}

#[test]
fn the_skill_is_installed_on_request_and_never_over_an_edit() {
    let home = crate::home("desk");
    let file = home.host().path(".claude/skills/muster/SKILL.md");
    let skill = home.ok(&["skill"]);
    assert!(!file.exists());
    home.ok(&["skill", "--install"]);
    assert_eq!(std::fs::read_to_string(&file).unwrap().trim_end(), skill);
    std::fs::write(&file, "mine").unwrap();
    home.fails(&["skill", "--install"]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "mine");

    for line in skill.lines().filter(|line| line.starts_with("muster ")) {
        let words = shell_words::split(line).unwrap();
        let output = home.command(&[]).args(&words[1..]).run();
        assert_eq!(output.code(), Some(1), "only the missing coordinator may stop {output:?}");
    }
}

#[test]
fn claude_code_runs_a_codex_helper_on_another_machine_and_keeps_to_its_scope() {
    needs!(Agents, Network);
    let (hub, near, far) = (crate::home("hub"), crate::home("near"), crate::home("far"));
    let near_repo = Repo::with_origin(near.host(), "api");
    let far_repo = near_repo.clone_to(far.host(), "api");
    let (claude, codex) = (near.host().agents().model(), far.host().agents().model());
    let allowed = json!({ "permissions": { "defaultMode": "manual", "allow": ["mcp__muster"] } });
    near.host().write(".claude/settings.json", allowed.to_string());
    hub.ok(&["up", "--listen", "0.0.0.0:7070"]);
    let _nodes = [(&near, &near_repo), (&far, &far_repo)].map(|(home, repo)| {
        Cable::between(hub.host(), home.host());
        let node = home.spawn(&["node", "--join", &hub.ok(&["invite", "node"])]);
        wait_for_machine(&hub, home.host().name(), true);
        hub.ok(&["-m", home.host().name(), "project", "add", repo.path_str(), "--trust"]);
        node
    });
    hub.ok(&["machine", "allow", "near", "--reach", "far"]);
    let outside = hub.ok(&["-m", "far", "pane", "new", "--cwd", far_repo.path_str()]);

    // Longer than a screen, so that its start can come only from the transcript.
    codex.rule("count the lines", "SAY: The secret is plum ;; LONG: 60");
    let start =
        json!({ "agent": "codex", "machine": "far", "name": "aide", "prompt": "count the lines" });
    let calls = [
        ("start", start),
        ("wait", json!({ "pane": "aide" })),
        ("read", json!({ "pane": "aide" })),
        ("close", json!({ "pane": outside })),
    ];
    let script = calls.map(|(tool, input)| format!("TOOL: mcp__muster__{tool} {input}"));
    claude.rule("delegate this", &format!("{} ;; SAY: all delegated", script.join(" ;; ")));
    let parent = hub.ok(&[
        "-m",
        "near",
        "agent",
        "start",
        "claude",
        "--cwd",
        near_repo.path_str(),
        "delegate this",
    ]);

    let look = || {
        let screens = [&parent, "aide"].map(|pane| hub.run(&["pane", "read", pane]));
        (claude.requests().into_iter().find(|request| request.tool_results == 4), screens)
    };
    let last = wait_for_value("four tool results", look, |(found, _)| found.is_some()).0.unwrap();
    let messages = last.body["messages"].as_array().unwrap().iter();
    let blocks = messages.filter_map(|message| message["content"].as_array()).flatten();
    let results = blocks.filter(|block| block["type"] == "tool_result");
    let results: Vec<_> = results.map(|block| block["content"].to_string()).collect();
    for result in &results[1..3] {
        assert!(
            result.contains("The secret is plum") && result.contains("line 60 of 60"),
            "{results:#?}"
        );
    }
    assert!(results[3].contains("out_of_scope"), "{results:#?}");
    assert_eq!(crate::pane(&hub, &outside)["running"], true);
    assert_eq!(hub.json(&["agent", "list", "-m", "far"])[0]["agent"], "codex");
    hub.ok(&["agent", "wait", &parent, "--state", "done", "--timeout", "90"]);
    assert_eq!(hub.ok(&["agent", "read", &parent]), "all delegated");
}

/// The agent's own name for the `list` tool finds the agent's pane, in whatever environment it
/// gives its servers. With the setting off it is offered no such tool.
fn gets_the_server_unless_turned_off(agent: &str, list: &str) {
    let home = Home::new(crate::MUSTER, &muster_rig::Host::new("desk"), "a \"spaced\" home");
    let repo = Repo::new(home.host(), "api");
    let agents = home.host().agents();
    agents.trust(repo.path());
    agents.model().rule("look around", &format!("TOOL: {list} {{}} ;; SAY: looked"));
    home.ok(&["skill", "--install"]);
    home.ok(&["up"]);
    let start = |prompt| home.ok(&["agent", "start", agent, "--cwd", repo.path_str(), prompt]);
    let pane = start("look around");
    let look = || {
        let requests = agents.model().requests().into_iter();
        let answered = requests.filter(|request| request.tool_results == 1);
        (
            answered.map(|request| request.body.to_string()).next(),
            home.run(&["pane", "read", &pane]),
        )
    };
    let body = wait_for_value("the tool's result", look, |(body, _)| body.is_some()).0.unwrap();
    assert!(body.replace('\\', "").contains(&format!(r#""you":"{pane}""#)), "{:?}", look().1);
    assert!(
        body.contains("Delegate work to other") || body.contains("muster/SKILL.md"),
        "no skill"
    );
    home.ok(&["agent", "wait", &pane, "--state", "done", "--timeout", "90"]);
    assert_eq!(home.ok(&["agent", "read", &pane]), "looked");
    assert!(body.contains("Start a helper agent") || body.contains("as your helpers"));
    home.ok(&["pane", "close", &pane, "--yes"]);

    home.ok(&["config", "set", "helpers.mcp", "false"]);
    start("SAY: alone");
    let body = agents.model().wait_for_prompt("alone").body.to_string();
    assert!(!body.contains("Start a helper agent") && !body.contains("as your helpers"));
}

#[test]
fn codex_gets_the_server_unless_turned_off() {
    needs!(Agents);
    gets_the_server_unless_turned_off("codex", "mcp__muster.list");
}

#[test]
fn opencode_gets_the_server_unless_turned_off() {
    needs!(Agents);
    gets_the_server_unless_turned_off("opencode", "muster_list");
}

#[test]
fn geminis_answer_is_read_in_full() {
    needs!(Agents);
    let home = crate::home("desk");
    let repo = Repo::new(home.host(), "api");
    home.host().agents().trust(repo.path());
    home.ok(&["up"]);
    let pane =
        home.ok(&["agent", "start", "gemini", "--cwd", repo.path_str(), "SAY: one ;; SAY: two"]);
    home.ok(&["agent", "wait", &pane, "--state", "done", "--timeout", "90"]);
    assert_eq!(home.ok(&["agent", "read", &pane]), "one\ntwo");
}

#[test]
fn a_helper_that_has_yet_to_take_its_message_has_not_finished() {
    let fleet = Fleet::new(&[]);
    let agent = fleet.agent("hub", &fleet.api);
    let helper = agent.start("").pane;
    fleet.hub.ok(&["agent", "wait", &helper, "--state", "idle"]);
    let held = "until [ -e ~/go ]; do sleep 0.1; done; muster agent report done";
    fleet.hub.ok(&["pane", "send", &helper, "true"]);
    fleet.hub.ok(&["agent", "prompt", &helper, held, "--queue"]);
    let early = &over_mcp(&agent, &[("wait", json!({ "pane": helper, "timeout": 1 }))])[0];
    assert_eq!(early["timed_out"], true, "{early}");

    fleet.hub.host().write("go", "");
    fleet.hub.ok(&["pane", "keys", &helper, "enter"]);
    assert_eq!(over_mcp(&agent, &[("wait", json!({ "pane": helper }))])[0]["state"], "done");
}

#[test]
fn a_helper_on_another_machine_names_its_parent() {
    let fleet = Fleet::new(&["far"]);
    let agent = fleet.agent("hub", &fleet.api);
    fleet.hub.ok(&["pane", "rename", &agent.pane, "boss"]);
    agent.start("-m far --name away");
    agent.start("--name near");
    let tui = fleet.hub.terminal(&[]);
    tui.wait_for_row(&["away", "↳boss"]);
    tui.wait_for_row(&["boss", "⑂2"]);
    assert!(!tui.wait_for_row(&["near"]).contains("↳boss"));
}
