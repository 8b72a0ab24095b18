//! `muster api` and `muster events`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
    sync::mpsc,
};

use muster_rig::{Home, PATIENCE, Run, kill, needs};
use serde_json::{Value, json};

use crate::{MUSTER, commands::started, home};

/// A command that speaks JSON lines. Its host ends it.
struct Conversation {
    child: Child,
    lines: mpsc::Receiver<String>,
}

impl Conversation {
    fn start(home: &Home, args: &[&str]) -> Self {
        let mut command = home.command(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, lines) = mpsc::sync_channel(0);
        std::thread::spawn(move || stdout.try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    fn say(&mut self, line: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    fn next(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).expect("a line")).unwrap()
    }

    #[track_caller]
    fn skip_to(&self, accept: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self.next();
            if accept(&line) {
                return line;
            }
        }
    }
}

#[test]
fn bad_lines_get_errors_and_the_session_goes_on() {
    needs!();
    let home = started("desk");
    let lines: [&[u8]; 9] = [
        b"not json",
        b"\xff\xfe",
        b"",
        br#"{"id":1,"method":"pane.lsit"}"#,
        br#"{"id":2,"method":"pane.create","params":{"comand":[]}}"#,
        br#"{"id":3,"cancel":true}"#,
        br#"{"id":4,"method":"pane.read","params":{"pane":"nowhere"}}"#,
        br#"{"id":5,"method":"node.watch"}"#,
        br#"{"id":"last","method":"machine.list"}"#,
    ];
    let output = home.command(&["api"]).run_with_input(&lines.join(&b'\n')).ok();
    let replies: Vec<Value> = output.lines().map(|line| line.parse().unwrap()).collect();
    let mut codes: Vec<_> =
        replies.iter().map(|line| format!("{} {}", line["id"], line["error"]["code"])).collect();
    codes.sort();
    let expected = [
        r#""last" null"#,
        r#"1 "not_found""#,
        r#"2 "invalid""#,
        r#"3 "not_found""#,
        r#"4 "not_found""#,
        r#"5 "forbidden""#,
        r#"null "malformed""#,
        r#"null "malformed""#,
    ];
    assert_eq!(codes, expected, "{output}");
    assert!(output.contains("did you mean `pane.list`?") && output.contains(r#""name":"desk""#));
}

#[test]
fn calls_overlap_and_streams_carry_items_and_inputs() {
    needs!();
    let home = started("desk");
    let mut api = Conversation::start(&home, &["api"]);
    let params = json!({"machine": "desk", "name": "upper", "command": ["tr", "a-z", "A-Z"]});
    api.say(json!({"id": 1, "method": "pane.create", "params": params}));
    let pane = api.next()["result"].take();

    api.say(json!({"id": "fleet", "method": "fleet.watch"}));
    assert_eq!(api.next(), json!({"id": "fleet", "result": null}));
    assert!(api.next()["item"]["changes"].to_string().contains("upper"));
    api.say(json!({"id": "fleet", "method": "pane.list"}));
    assert_eq!(api.skip_to(|line| line["item"].is_null())["error"]["code"], "conflict");

    let params = json!({"pane": pane, "typist": 9, "clock": 0});
    api.say(json!({"id": "keys", "method": "pane.input", "params": params}));
    assert_eq!(api.skip_to(|line| line["id"] == "keys")["result"], 0);
    let typed = json!({"number": 1, "clock": 600_000, "event": {"input": {"text": "quiet\r"}}});
    api.say(json!({"id": "keys", "input": "nonsense"}));
    api.say(json!({"id": "keys", "input": typed}));
    assert_eq!(api.skip_to(|line| line["id"] == "keys")["error"]["code"], "invalid");
    let read = ["pane", "read", "upper"];
    home.wait_for_json("the input", &read, |screen| screen.to_string().contains("QUIET"));

    api.say(json!({"id": "fleet", "cancel": true}));
    assert_eq!(api.skip_to(|line| line["item"].is_null()), json!({"id": "fleet", "end": true}));
    drop(api.child.stdin.take());
    assert_eq!(api.next(), json!({"id": "keys", "end": true}));
    assert!(api.child.wait().unwrap().success());
}

#[test]
fn a_session_outlives_the_coordinator() {
    needs!();
    let home = started("desk");
    let mut api = Conversation::start(&home, &["api"]);
    api.say(json!({"id": 1, "method": "fleet.watch"}));
    api.skip_to(|line| line["item"].is_object());
    kill(home.pid("coordinator"));
    api.skip_to(|line| line["end"] == true);
    home.ok(&["up"]);
    api.say(json!({"id": 2, "method": "server.info"}));
    assert_eq!(api.next()["result"]["role"], "admin");
}

#[test]
fn events_are_changes_and_survive_a_restart() {
    needs!();
    let home = started("desk");
    let old = home.ok(&["pane", "new", "--", "cat"]);
    let all = Conversation::start(&home, &["events", "--snapshot"]);
    assert_eq!(all.next()["data"]["value"]["name"], "desk");
    assert_eq!(all.skip_to(|line| line["event"] == "pane.updated")["data"]["key"], old);

    // Nothing announces a subscription, so change something until it shows.
    let changes = Conversation::start(&home, &["events"]);
    let mut names = (0..).map(|number| format!("name {number}"));
    let rename = || {
        home.ok(&["pane", "rename", &old, &names.next().unwrap()]);
        changes.lines.try_recv().ok()
    };
    let first = muster_rig::wait_for_value("an event", rename, Option::is_some).unwrap();
    assert_eq!(first.parse::<Value>().unwrap()["event"], "pane.updated");

    kill(home.pid("coordinator"));
    home.ok(&["up"]);
    home.ok(&["pane", "close", &old]);
    let removed = all.skip_to(|line| line["event"] == "pane.removed");
    assert_eq!(removed, json!({"event": "pane.removed", "data": {"key": old}}));
}

#[test]
fn events_end_quietly_with_their_reader() {
    needs!();
    let home = started("desk");
    let script = r#"set -o pipefail; "$0" events --snapshot | head -1"#;
    let mut pipeline = home.host().command("bash");
    let output = pipeline.args(["-c", script, MUSTER]).env("MUSTER_HOME", home.dir()).run();
    assert_eq!((output.code(), &*output.stderr), (Some(0), ""));
    assert_eq!(output.json()["event"], "machine.updated");
}

#[test]
fn the_protocol_page_ends_with_the_method_table() {
    needs!();
    let table = home("desk").ok(&["api", "--methods"]);
    assert!(table.contains("| `pane.rename` |") && table.contains("{pane: string, name: string}"));
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/protocol.md"));
    assert!(
        page.unwrap().trim_end().ends_with(&table),
        "replace the last two tables of docs/protocol.md with the output of `muster api --methods`"
    );
}
