//! Invites, the port, roles, and getting back together after a crash.

use std::net::UdpSocket;

use muster_rig::{Daemon, Home, is_running, kill, needs, wait_for_value, wait_until};
use muster_shared::identity::{Secret, Token};
use serde_json::{Value, json};

const PORT: &str = "127.0.0.1:7070";

pub fn listening() -> Home {
    let hub = crate::home("hub");
    hub.ok(&["up", "--listen", PORT]);
    hub
}

/// The row with this name, or null.
pub fn named<'a>(rows: &'a Value, name: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or(&Value::Null)
}

#[track_caller]
pub fn wait_for_machine(hub: &Home, name: &str, online: bool) -> Value {
    let what = format!("{name} to have online={online}");
    let is_so = |rows: &Value| named(rows, name)["online"] == online;
    named(&hub.wait_for_json(&what, &["machine", "list"], is_so), name).clone()
}

pub fn join_node(hub: &Home, name: &str, options: &[&str]) -> (Home, Daemon) {
    let (home, token) = (hub.sibling(name), hub.ok(&["invite", "node"]));
    let node = home.spawn(&[&["node", "--join", &token, "--name", name], options].concat());
    wait_for_machine(hub, name, true);
    (home, node)
}

pub fn join_person(hub: &Home, name: &str, role: &str) -> Home {
    let home = hub.sibling(name);
    home.ok(&["join", &hub.ok(&["invite", "user", "--name", name, "--role", role])]);
    home
}

#[track_caller]
pub fn assert_refused(home: &Home, args: &[&str], code: &str, words: &str) {
    let error = home.error(args);
    assert!(error["code"] == code && error.to_string().contains(words), "{args:?}: {error}");
}

/// Runs `script` in a new pane on `machine`, and returns what it printed.
pub fn run_in_pane(home: &Home, machine: &str, script: &str) -> String {
    let script = format!("{script}; echo THE-END");
    let new = ["pane", "new", "-m", machine, "--keep", "--size", "400x40", "--", "sh", "-c"];
    let pane = home.ok(&[&new[..], &[&script]].concat());
    let read = || home.ok(&["pane", "read", &pane]);
    wait_for_value("the script to end", read, |screen| screen.contains("THE-END"))
}

fn names(home: &Home) -> Vec<String> {
    let rows = home.json(&["machine", "list"]);
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_node_joins_over_quic_and_needs_its_token_only_once() {
    needs!();
    let hub = listening();
    let (far, mut node) = join_node(&hub, "far", &["--label", "gpu=1"]);
    let machines = hub.json(&["machine", "list"]);
    assert_eq!(named(&machines, "hub")["transport"], "local");
    assert_eq!(named(&machines, "far")["transport"], "quic");
    assert_eq!(named(&machines, "far")["labels"], json!({ "gpu": "1" }));
    assert!(run_in_pane(&hub, "far", "echo $MUSTER_SOCKET").contains("/far/run/"));

    node.kill();
    let _node = far.spawn(&["node", "--label", "gpu=2"]);
    let is_relabelled = |rows: &Value| named(rows, "far")["labels"]["gpu"] == "2";
    hub.wait_for_json("the new label", &["machine", "list"], is_relabelled);
    assert_eq!(names(&hub), ["far", "hub"]);
}

#[test]
fn a_second_node_on_one_host_gets_a_name_of_its_own() {
    needs!();
    let hub = listening();
    let twin = hub.sibling("twin");
    let _node = twin.spawn(&["node", "--join", &hub.ok(&["invite", "node"])]);
    wait_for_machine(&hub, "hub-2", true);
}

#[test]
fn a_chosen_name_is_given_or_refused_and_never_changed() {
    needs!();
    let hub = listening();
    let (far, token) = (hub.sibling("far"), hub.ok(&["invite", "node"]));
    let mut node = far.spawn(&["node", "--join", &token, "--name", "hub"]);
    wait_until("an answer", || !is_running(node.pid()) || names(&hub).len() > 1);
    assert_eq!(names(&hub), ["hub"]);
    node.wait_for_log("another machine is named hub");
    assert_eq!(node.wait_for_exit().code(), Some(1));

    let mut node = far.spawn(&["node", "--join", &token, "--name", "far"]);
    let id = wait_for_machine(&hub, "far", true)["id"].take();
    node.kill();
    let mut node = far.spawn(&["node", "--name", "hub"]);
    node.wait_for_log("another machine is named hub");
    node.kill();
    let _node = far.spawn(&["node", "--name", "near"]);
    assert_eq!(wait_for_machine(&hub, "near", true)["id"], id);
}

#[test]
fn up_on_a_joined_node_does_not_need_its_coordinator() {
    needs!();
    let hub = listening();
    let (far, _node) = join_node(&hub, "far", &[]);
    far.ok(&["down"]);
    hub.ok(&["down"]);
    let up = far.run(&["up", "--json"]);
    assert!(up.code() == Some(0) && up.stderr.contains("keeps dialling"), "{up:?}");
    assert!(up.json()["coordinator"].is_null() && up.json()["node"].is_object(), "{up:?}");
    hub.ok(&["up"]);
    wait_for_machine(&hub, "far", true);
}

#[test]
fn each_bad_token_is_refused_for_its_own_reason() {
    needs!();
    let hub = listening();
    let stranger = hub.sibling("stranger");
    for (kind, join) in [("node", &["node", "--join"][..]), ("user", &["join"])] {
        let refuse = |token: &str, words| {
            assert_refused(&stranger, &[join, &[token]].concat(), "bad_token", words);
        };
        let expiring = hub.ok(&["invite", kind, "--expires", "1s"]);
        let issued = std::time::Instant::now();
        let token = hub.ok(&["invite", kind]);
        let parsed: Token = token.parse().unwrap();
        refuse(&token[..token.len() - 9], "cut short");
        refuse("hello", "not a Muster token");
        let foreign = Token { secret: Secret::generate().unwrap(), ..parsed.clone() };
        refuse(&foreign.to_string(), "unknown");
        let other_kind = hub.ok(&["invite", if kind == "node" { "user" } else { "node" }]);
        refuse(&other_kind, "this token invites");
        let relabelled = Token { party: parsed.party, ..other_kind.parse().unwrap() };
        refuse(&relabelled.to_string(), "not made for");

        let guest = hub.sibling(kind);
        let _joining = guest.spawn(&[join, &[&token]].concat());
        if kind == "node" {
            wait_for_machine(&hub, "hub-2", true);
        } else {
            guest.wait_for_json("the person to join", &["machine", "list"], |_| true);
            guest.ok(&["join", &token]);
        }
        refuse(&token, "already been used");
        wait_until("the invite's lifetime to pass", || issued.elapsed().as_millis() > 1000);
        refuse(&expiring, "expired");
    }
    assert_eq!(names(&hub), ["hub", "hub-2"]);
    assert_eq!(stranger.json(&["status"])["joined"], json!({ "node": null, "client": null }));
}

#[test]
fn a_refused_join_leaves_its_token_unspent() {
    needs!();
    let hub = listening();
    let as_admin = hub.ok(&["invite", "user", "--name", "ana", "--role", "admin"]);
    join_person(&hub, "ana", "viewer");
    for device in ["one", "two"] {
        assert_refused(&hub.sibling(device), &["join", &as_admin], "conflict", "viewer role");
    }
}

#[test]
fn a_coordinator_with_another_key_is_not_trusted() {
    needs!();
    let hub = listening();
    let (ana, token) = (join_person(&hub, "ana", "viewer"), hub.ok(&["invite", "node"]));
    hub.ok(&["down"]);
    let newcomer = hub.sibling("newcomer");
    newcomer.ok(&["up", "--listen", PORT]);
    assert_refused(&ana, &["machine", "list"], "pin_mismatch", "fresh invite");
    assert_refused(&hub.sibling("far"), &["node", "--join", &token], "pin_mismatch", "key");
    assert_eq!(names(&newcomer), ["hub"]);
}

#[test]
fn the_port_changes_only_when_the_change_works() {
    needs!();
    let hub = crate::home("hub");
    let port = || hub.json(&["status"])["listen"].take();
    let addresses = || hub.ok(&["invite", "node"]).parse::<Token>().unwrap().addresses;
    let _taken = hub.host().on_network(|| UdpSocket::bind("127.0.0.2:7070").unwrap());
    assert_refused(&hub, &["up", "--listen", "127.0.0.2:7070"], "conflict", "--listen");
    hub.ok(&["up"]);
    assert_eq!(port(), Value::Null);
    assert_refused(&hub, &["invite", "node"], "invalid", "--listen");

    hub.ok(&["up", "--listen", PORT]);
    let ana = join_person(&hub, "ana", "viewer");
    for (bad, code) in
        [("127.0.0.2:7070", "conflict"), ("0.0.0.0:7070", "conflict"), ("7", "invalid")]
    {
        assert_refused(&hub, &["up", "--listen", bad, "--advertise", "other:1"], code, "");
        assert_eq!((port(), addresses()), (json!(PORT), vec![PORT.to_owned()]));
        assert_eq!(names(&ana), ["hub"]);
    }

    hub.ok(&["up", "--listen", "127.0.0.1:7071"]);
    hub.ok(&["up", "--listen", "0.0.0.0:7071"]);
    assert_eq!(addresses(), ["127.0.0.1:7071"]);
    hub.ok(&["up", "--listen", "127.0.0.1:0", "--advertise", "fleet.example:1"]);
    let chosen = port();
    assert!(chosen.as_str().is_some_and(|port| !port.ends_with(":0")), "{chosen}");
    hub.ok(&["down"]);
    hub.ok(&["up"]);
    assert_eq!((port(), addresses()), (chosen, vec!["fleet.example:1".to_owned()]));
    hub.ok(&["up", "--listen", "off"]);
    hub.ok(&["reload"]);
    assert_eq!(port(), Value::Null);
}

#[test]
fn roles_bound_what_people_may_do() {
    needs!();
    let hub = listening();
    let _far = join_node(&hub, "far", &[]);
    let [viewer, operator, admin] =
        ["viewer", "operator", "admin"].map(|role| join_person(&hub, role, role));
    let new_pane = |machine| ["pane", "new", "-m", machine, "--", "cat"];

    let (own, far) = (admin.ok(&new_pane("hub")), operator.ok(&new_pane("far")));
    assert_refused(&viewer, &new_pane("far"), "forbidden", "operator role");
    assert_refused(&viewer, &["pane", "send", &far, "x"], "forbidden", "operator role");
    assert_refused(&operator, &new_pane("hub"), "forbidden", "needs an admin");
    assert_refused(&operator, &["pane", "send", &own, "x"], "forbidden", "needs an admin");
    assert_refused(&operator, &["invite", "user"], "forbidden", "admin role");
    operator.ok(&["pane", "send", &far, "hello"]);
    wait_until("the viewer to see it", || viewer.ok(&["pane", "read", &far]) == "hello");
    admin.ok(&["invite", "node"]);
}

#[test]
fn only_a_pane_on_the_coordinators_machine_reaches_the_others() {
    needs!();
    let hub = listening();
    let _far = join_node(&hub, "far", &[]);
    let private = hub.ok(&["pane", "new", "--name", "private", "--", "cat"]);

    let listed = run_in_pane(&hub, "far", "muster machine list; muster pane list");
    assert!(
        listed.contains("far") && !listed.contains("hub") && !listed.contains(&private),
        "{listed}"
    );
    for command in [&format!("pane read {private}"), "pane new -m hub", "invite node"] {
        let said = run_in_pane(&hub, "far", &format!("muster {command} --json"));
        assert!(said.contains("\"forbidden\""), "{command}: {said}");
    }
    run_in_pane(&hub, "far", "muster pane new --name beside -- cat");
    run_in_pane(&hub, "hub", "muster pane new --name across -m far -- cat");
    let panes = hub.json(&["pane", "list"]);
    assert_eq!(
        [&named(&panes, "beside")["machine"], &named(&panes, "across")["machine"]],
        ["far"; 2]
    );
}

#[test]
fn the_fleet_finds_itself_again_after_the_coordinator_is_killed() {
    needs!();
    let hub = listening();
    let ((_far, _node), ana) = (join_node(&hub, "far", &[]), join_person(&hub, "ana", "operator"));
    let panes = ["hub", "far"].map(|machine| hub.ok(&["pane", "new", "-m", machine, "--", "cat"]));
    let pids = || -> Vec<_> {
        let rows = ana.json(&["pane", "list"]);
        rows.as_array().unwrap().iter().map(|row| row["pid"].as_u64().unwrap() as u32).collect()
    };
    let before = pids();

    kill(hub.pid("coordinator"));
    hub.ok(&["up"]);
    wait_for_machine(&ana, "far", true);
    assert_eq!(pids(), before);
    assert!(before.len() == 2 && before.into_iter().all(is_running));
    ana.ok(&["pane", "send", &panes[1], "back"]);
    wait_until("the echo", || ana.ok(&["pane", "read", &panes[1]]) == "back");
}

#[test]
fn an_offline_machine_is_remembered_until_it_is_removed() {
    needs!();
    let hub = listening();
    let (far, _node) = join_node(&hub, "far", &[]);
    let pane = hub.ok(&["pane", "new", "-m", "far", "--name", "kept", "--", "cat"]);
    far.ok(&["down"]);
    wait_for_machine(&hub, "far", false);
    hub.ok(&["down"]);
    hub.ok(&["up"]);
    assert_eq!(named(&hub.json(&["pane", "list"]), "kept")["machine"], "far");
    assert_refused(&hub, &["pane", "read", &pane], "offline", "far is offline");

    let node = far.spawn(&["node"]);
    wait_for_machine(&hub, "far", true);
    assert_refused(&hub, &["machine", "remove", "hub", "--yes"], "invalid", "own machine");
    hub.ok(&["machine", "remove", "far", "--yes"]);
    node.wait_for_log("does not know this key");
    assert_eq!((names(&hub), hub.json(&["pane", "list"])), (vec!["hub".to_owned()], json!([])));
}
