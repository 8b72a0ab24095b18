//! What real agents spend, and the fleet's ledger of their plan limits.

use std::fs;

use muster_rig::{Home, Terminal, kill, needs, wait_for_value};
use serde_json::{Value, json};

use crate::{
    accounts::{add_with_token, connect, run_turn, two_hosts},
    joining::wait_for_machine,
};

fn lone_host() -> Home {
    let hub = crate::home("hub");
    hub.host().agents().trust(&hub.host().home_dir());
    hub
}

#[track_caller]
fn wait_for_usage(hub: &Home, pane: &str, accept: impl Fn(&Value) -> bool) -> Value {
    let usage = || {
        let agents = hub.json(&["agent", "list"]);
        agents.as_array().unwrap().iter().find(|row| row["pane"] == pane).unwrap()["usage"].clone()
    };
    wait_for_value("its usage", usage, accept)
}

/// Waits until the five-hour windows are these, each as its account, use and source machine.
#[track_caller]
fn wait_for_windows(hub: &Home, expected: Value) -> Vec<Value> {
    let rows = || {
        let mut rows = hub.json(&["limits"]).as_array().unwrap().clone();
        rows.retain(|row| row["window"] == "5h");
        rows.sort_by_key(|row| row["account"].to_string());
        rows
    };
    let summary = |row: &Value| json!([row["account"], row["used_percent"], row["machine"]]);
    wait_for_value("the ledger", rows, |rows| {
        rows.iter().map(summary).collect::<Value>() == expected
    })
}

fn chip_colour(tui: &Terminal, chip: &str) -> String {
    let at = tui.wait_for(chip);
    format!("{:?}", tui.screen().cell(at.row, at.column).unwrap().fgcolor())
}

#[test]
fn cost_or_tokens_show_on_each_row_and_add_up_the_tree() {
    needs!(Agents);
    let hub = lone_host();
    let line =
        json!({ "type": "command", "command": "grep -o total_cost_usd | sed 's/^/mine: /'" });
    let own = json!({ "permissions": { "defaultMode": "manual" }, "statusLine": line }).to_string();
    let settings = hub.host().write(".claude/settings.json", &own);
    hub.ok(&["up"]);
    let claude = run_turn(&hub, "hub", "claude", "default", "RUN: true");
    let usage = wait_for_usage(&hub, &claude, |usage| usage["cost_usd"].as_f64() > Some(0.005));
    assert!(usage["context_percent"].is_u64() && usage["input_tokens"].is_null(), "{usage}");
    crate::wait_for_text(&hub, &claude, "mine: total_cost_usd");
    assert_eq!(fs::read_to_string(settings).unwrap(), own);

    let codex = run_turn(&hub, "hub", "codex", "default", "RUN: true");
    let counted = |turns: u64| json!({ "cost_usd": null, "input_tokens": 2000 * turns, "output_tokens": 50 * turns, "context_percent": 1 });
    wait_for_usage(&hub, &codex, |usage| *usage == counted(2));
    hub.ok(&["reload"]);
    hub.ok(&["agent", "prompt", &codex, "SAY: again", "--wait"]);
    wait_for_usage(&hub, &codex, |usage| *usage == counted(3));
    let table = hub.ok(&["agent", "list"]);
    assert!(table.contains("$0.01") && table.contains("6.2k tok"), "{table}");

    hub.ok(&["pane", "rename", &claude, "one"]);
    hub.ok(&["pane", "rename", &codex, "two, whose long name must make room"]);
    let tui = hub.terminal(&[]);
    tui.wait_for_row(&["one", "$0.01", "◔"]);
    tui.wait_for_row(&["two, ", "6.2k tok ◔1%"]);
    tui.wait_for_row(&["hub", "$0.01+6.2k tok"]);
}

#[test]
fn gemini_counts_tokens_and_opencode_its_cost() {
    needs!(Agents);
    let hub = lone_host();
    hub.ok(&["up"]);
    for agent in ["gemini", "opencode"] {
        let pane = run_turn(&hub, "hub", agent, "default", "SAY: one");
        hub.ok(&["agent", "prompt", &pane, "SAY: two", "--wait"]);
        let usage = wait_for_usage(&hub, &pane, |usage| {
            usage["input_tokens"] == 4000 && usage["context_percent"].is_u64()
        });
        assert_eq!(usage["output_tokens"], 100);
        assert_eq!(usage["cost_usd"], if agent == "gemini" { json!(null) } else { json!(0.00918) });
        hub.ok(&["pane", "close", &pane]);
    }
}

#[test]
fn an_account_has_one_ledger_and_each_alert_once_across_machines_and_restarts() {
    needs!(Agents, Network);
    let (hub, far) = two_hosts();
    let _node = connect(&hub, &far);
    add_with_token(&hub, "claude", "work", "made-up-work", "hub,far");
    add_with_token(&hub, "claude", "play", "made-up-play", "far");
    let (hub_model, far_model) = (hub.host().agents().model(), far.host().agents().model());
    let turn = |pane: &str| hub.ok(&["agent", "prompt", pane, "SAY: more", "--wait"]);

    let play = run_turn(&hub, "far", "claude", "play", "SAY: hi");
    wait_for_windows(&hub, json!([["play", 42, "far"]]));
    hub.ok(&["pane", "close", &play]);
    let ledger = |used: u8, from: &str| {
        wait_for_windows(&hub, json!([["play", 42, "far"], ["work", used, from]])).remove(1)
    };
    hub_model.set_plan_used(70);
    let here = run_turn(&hub, "hub", "claude", "work", "SAY: hi");
    assert_eq!(ledger(70, "hub")["pane"], here);
    let tui = hub.terminal(&[]);
    assert_eq!(chip_colour(&tui, "claude work 5h 70%"), "Idx(214)");

    far_model.set_plan_used(81);
    let there = run_turn(&hub, "far", "claude", "work", "SAY: hi");
    ledger(81, "far");
    hub_model.set_plan_used(85);
    turn(&here);
    ledger(85, "hub");

    // What the far machine still says of 81% arrives again after the restart, and is older.
    kill(hub.pid("coordinator"));
    hub.ok(&["up"]);
    wait_for_machine(&hub, "far", true);
    ledger(85, "hub");
    far_model.set_plan_used(96);
    turn(&there);
    let row = ledger(96, "far");
    assert!(row["reset"] == false && row["resets_at"].as_str() > row["reported_at"].as_str());
    assert!(hub.ok(&["limits"]).contains(&format!("{there} on far")));
    assert_eq!(chip_colour(&tui, "claude work 5h 96%"), "Idx(203)");
    tui.click(tui.wait_for("claude work 5h 96%"));
    tui.wait_for_row(&["5h", "96%", "resets in", &format!("{there} on far")]);
    tui.wait_for_row(&["7d", "17%", "resets in"]);

    let alerts = || {
        let notices = hub.json(&["notify", "list"]);
        let alerts = notices.as_array().unwrap().iter().filter(|notice| notice["kind"] == "usage");
        alerts.map(|notice| notice["title"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        wait_for_value("two alerts", alerts, |alerts| alerts.len() > 1),
        [96, 81].map(|used| format!("claude work has used {used}% of its 5h limit"))
    );
}

#[test]
fn default_homes_are_one_account_only_when_the_agent_records_one_identity() {
    needs!(Agents, Network);
    let (hub, far) = two_hosts();
    let sign_in = |home: &Home, who: &str| {
        let host = home.host();
        let mut state: Value =
            serde_json::from_slice(&fs::read(host.path(".claude.json")).unwrap()).unwrap();
        state["oauthAccount"] =
            json!({ "accountUuid": who, "organizationUuid": "o", "emailAddress": who });
        host.write(".claude.json", state.to_string());
        let token = json!({ "accessToken": format!("made-up-on-{}", host.name()), "subscriptionType": "max",
            "expiresAt": 9_999_999_999_999_u64, "scopes": ["user:inference", "user:profile"] });
        host.write(".claude/.credentials.json", json!({ "claudeAiOauth": token }).to_string());
    };
    for home in [&hub, &far] {
        home.host().set_env("ANTHROPIC_API_KEY", "");
        sign_in(home, "ann@example.com");
    }
    let _node = connect(&hub, &far);
    let check = |machine: &str, agent: &str, expected: Value| {
        let pane = run_turn(&hub, machine, agent, "default", "SAY: hi");
        wait_for_windows(&hub, expected);
        hub.ok(&["pane", "close", &pane]);
    };
    far.host().agents().model().set_plan_used(50);
    check("hub", "claude", json!([["ann@example.com", 42, "hub"]]));
    let ann = json!(["ann@example.com", 50, "far"]);
    check("far", "claude", json!([ann]));
    sign_in(&hub, "bo@example.com");
    let bo = json!(["bo@example.com", 42, "hub"]);
    check("hub", "claude", json!([ann, bo]));

    // The two have the same key, which is never looked at.
    let on_hub = json!(["default on hub", 42, "hub"]);
    check("hub", "codex", json!([ann, bo, on_hub]));
    check("far", "codex", json!([ann, bo, ["default on far", 50, "far"], on_hub]));
}

#[test]
fn a_window_past_its_reset_reads_as_reset() {
    needs!(Agents);
    let hub = lone_host();
    hub.ok(&["up"]);
    hub.ok(&["agent", "start", "codex", "--cwd", "~", "LIMIT: 3"]);
    let row = wait_for_windows(&hub, json!([["default on hub", 0, "hub"]])).remove(0);
    assert_eq!(row["reset"], true);
    assert!(hub.ok(&["limits"]).contains("has reset"));
    hub.terminal(&[]).wait_for("codex 7d 17%");
}
