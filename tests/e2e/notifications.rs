//! News, once: by command and webhook with no TUI open, and from the TUI.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, mpsc},
};

use muster_rig::{Home, PATIENCE, Repo, Terminal, is_running, kill, wait_for_value, wait_until};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use serde_json::Value;

/// The agent reports each line typed to it: a state, then any text.
const CONFIG: &str = r#"
[agents.script]
command = ["sh", "-c", 'while read -r state text; do muster agent report $state -- "$text"; done']
[notify]
delay = 0
silence = 1
command = 'cat >>"$HOME/told"'
"#;

struct Desk(Home);

impl Desk {
    fn new() -> Self {
        let home = crate::home("desk");
        home.host().write(home.dir().join("config.toml"), CONFIG);
        home.ok(&["up"]);
        Self(home)
    }

    fn set(&self, key: &str, value: &str) {
        self.0.ok(&["config", "set", key, value]);
    }

    fn agent(&self, name: &str) {
        self.0.ok(&["agent", "start", "script", "--name", name]);
    }

    /// Takes the agent through a turn that ends so, and returns the notice about it.
    #[track_caller]
    fn end_turn(&self, name: &str, state: &str, text: &str) -> Value {
        for line in ["working", &format!("{state} {text}")] {
            self.0.ok(&["pane", "send", name, line, "--enter"]);
        }
        self.0.wait_for_json(text, &["notify", "list"], |all| all[0]["body"] == text)[0].take()
    }

    /// The `field` of each notice that the command has had, once that is `count` of them.
    #[track_caller]
    fn told(&self, count: usize, field: &str) -> Vec<Value> {
        let read = || std::fs::read_to_string(self.0.host().path("told")).unwrap_or_default();
        let lines = wait_for_value("notices", read, |told| told.matches('\n').count() >= count);
        lines
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()[field].take())
            .collect()
    }

    /// A webhook to a server on the host's loopback, which answers with `statuses` and then ends.
    fn hook(&self, name: &str, statuses: &'static [u16], tls: Option<Arc<ServerConfig>>) -> Server {
        let listener = self.0.host().on_network(|| TcpListener::bind("127.0.0.1:0").unwrap());
        let (scheme, address) =
            (if tls.is_some() { "https" } else { "http" }, listener.local_addr());
        let url = format!("{scheme}://{}/hush-hush", address.unwrap());
        self.set(&format!("notify.webhooks.{name}.url"), &url);
        let (heard, requests) = mpsc::sync_channel(statuses.len());
        std::thread::spawn(move || {
            for (status, socket) in statuses.iter().zip(listener.incoming().flatten()) {
                let request = match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(tls) => exchange(StreamOwned::new(tls, socket), *status),
                    None => exchange(socket, *status),
                };
                request.into_iter().for_each(|request| _ = heard.send(request));
            }
        });
        Server(requests)
    }
}

struct Server(mpsc::Receiver<(String, String)>);

impl Server {
    /// The next request's head and body.
    #[track_caller]
    fn next(&self) -> (String, String) {
        self.0.recv_timeout(PATIENCE).expect("a request")
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.next().1).unwrap()
    }
}

fn exchange(stream: impl Read + Write, status: u16) -> Option<(String, String)> {
    let mut stream = BufReader::new(stream);
    let lines = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "))?;
    let mut body = vec![0; length.parse().ok()?];
    stream.read_exact(&mut body).ok()?;
    let answer = format!("HTTP/1.1 {status} So\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    stream.get_mut().write_all(answer.as_bytes()).ok()?;
    Some((head, String::from_utf8(body).ok()?))
}

#[test]
fn each_kind_of_news_is_told_once_through_restarts() {
    let desk = Desk::new();
    let home = &desk.0;
    let states = ["waiting", "done", "failed", "limited", "logged_out"];
    for state in states {
        desk.agent(state);
        desk.end_turn(state, state, &format!("$(touch x) {state}"));
    }
    let repo = Repo::new(home.host(), "api");
    home.ok(&["project", "add", repo.path_str(), "--check", "exit 7"]);
    home.run(&["check", "run", "api", "main"]);
    desk.told(6, "kind");
    let pane = home.ok(&["pane", "new", "--name", "build", "--", "cat"]);
    let alert = || {
        home.ok(&["pane", "watch", &pane, "--activity"]);
        home.ok(&["pane", "send", "build", "x"]);
    };
    alert();
    let mut kinds = [&states[..], &["check_failed", "alert"]].concat();
    assert_eq!(desk.told(7, "kind"), kinds);
    assert_eq!(desk.told(7, "title")[0], "script (waiting) is waiting on desk");
    assert_eq!(desk.told(7, "body")[0], "$(touch x) waiting");

    for role in ["coordinator", "node"] {
        kill(home.pid(role));
        home.ok(&["up"]);
    }
    home.ok(&["reload"]);
    desk.end_turn("done", "done", "a second turn");
    desk.told(8, "kind");
    alert();
    kinds.extend(["done", "alert"]);
    assert_eq!(desk.told(9, "kind"), kinds);
}

#[test]
fn webhooks_keep_text_as_text_retry_a_little_and_keep_their_secret() {
    let desk = Desk::new();
    let ntfy = desk.hook("phone", &[200], None);
    desk.set("notify.webhooks.phone.kind", "ntfy");
    desk.set("notify.webhooks.phone.token", "hush-token");
    let slack = desk.hook("team", &[200], None);
    desk.set("notify.webhooks.team.kind", "slack");
    let flaky = desk.hook("flaky", &[503, 200, 200], None);
    let down = desk.hook("down", &[500, 500, 500, 200], None);
    let gone = desk.hook("gone", &[404, 200], None);

    desk.agent("é");
    let text = "run <!channel> & <http://127.0.0.1|this>?";
    desk.end_turn("é", "waiting", text);
    desk.end_turn("é", "done", "second");
    let (head, body) = ntfy.next();
    assert_eq!(body, text);
    // "script (é) is waiting on desk"
    let title = "title: =?UTF-8?B?c2NyaXB0ICjDqSkgaXMgd2FpdGluZyBvbiBkZXNr?=";
    for line in ["POST /hush-hush HTTP/1.1", title, "authorization: Bearer hush-token"] {
        assert!(head.lines().any(|found| found == line), "{line} in {head}");
    }
    let posted = slack.json();
    let escaped = "run &lt;!channel&gt; &amp; &lt;http://127.0.0.1|this&gt;?";
    assert!(posted["text"].as_str().unwrap().ends_with(escaped) && posted["mrkdwn"] == false);
    for (server, attempts) in [(flaky, 2), (down, 3), (gone, 1)] {
        (0..attempts).for_each(|_| assert_eq!(server.json()["body"], text));
        assert_eq!(server.json()["body"], "second");
    }

    let log = std::fs::read_to_string(desk.0.dir().join("logs/coordinator.log")).unwrap();
    assert!(log.contains("webhook gone missed a notice: the server answered 404"), "{log}");
    assert_eq!(desk.0.host().sh("grep -rl hush- muster/logs muster/data || true"), "");
}

#[test]
fn the_test_reports_each_channel_and_https_is_verified() {
    let desk = Desk::new();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let tls = ServerConfig::builder_with_provider(muster_shared::link::crypto_provider());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = Arc::new(tls.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap());
    let trusted = desk.hook("trusted", &[204], Some(tls.clone()));
    let authority = desk.0.host().write("ca.pem", made.cert.pem());
    desk.set("notify.webhooks.trusted.ca_file", authority.to_str().unwrap());
    let _servers = [desk.hook("untrusted", &[200], Some(tls)), desk.hook("moved", &[302], None)];
    desk.set("notify.webhooks.slip.url", "hush-hush is no address");
    desk.0.ok(&["notify", "snooze"]);

    let output = desk.0.fails(&["notify", "test", "--json"]);
    let outcomes = output.json();
    let expected = [
        ("command", None),
        ("webhook moved", Some("302")),
        ("webhook slip", Some("not an http or https address")),
        ("webhook trusted", None),
        ("webhook untrusted", Some("certificate")),
    ];
    for (index, (channel, problem)) in expected.into_iter().enumerate() {
        let found = &outcomes[index];
        assert!(found["channel"] == channel && found["ok"] == problem.is_none(), "{outcomes:#}");
        assert!(
            problem.is_none_or(|words| found["problem"].to_string().contains(words)),
            "{found}"
        );
    }
    assert!(!output.stdout.contains("hush"));
    assert_eq!(trusted.json()["kind"], "test");

    desk.set("notify.webhooks", "{}");
    desk.set("notify.timeout", "2");
    desk.set("notify.command", r#"sleep 600 & echo $! >"$HOME/stuck"; wait"#);
    assert!(desk.0.fails(&["notify", "test"]).stdout.contains("stopped after 2 s"));
    let stuck = desk.0.host().sh("cat stuck").parse().unwrap();
    wait_until("the command's child to end", || !is_running(stuck));
}

#[test]
fn quiet_hours_snoozes_and_mutes_only_list_and_a_broken_config_silences_nothing() {
    let home = crate::home("desk");
    home.host().set_env("TZ", "FAR-11");
    home.host().write(home.dir().join("config.toml"), CONFIG);
    home.ok(&["up"]);
    let desk = Desk(home);
    desk.agent("a");
    let is_silent = |text| desk.end_turn("a", "done", text)["silent"] == true;
    let around_now = "echo $(date -d '-1 hour' +%H:%M)-$(date -d '+1 hour' +%H:%M)";
    desk.set("notify.quiet_hours", &desk.0.host().sh(around_now));
    assert!(is_silent("at night"));
    desk.set("notify.quiet_hours", &desk.0.host().sh(&format!("export TZ=UTC0; {around_now}")));
    assert!(!is_silent("by day"));
    assert_eq!(
        desk.0.error(&["config", "set", "notify.quiet_hours", "25:00-7"])["code"],
        "invalid"
    );

    desk.0.ok(&["notify", "snooze", "2h"]);
    desk.told(1, "body");
    desk.0.ok(&["reload"]);
    assert!(is_silent("snoozed"));
    desk.0.ok(&["notify", "resume"]);
    desk.set("notify.mute", r#"["done"]"#);
    assert!(is_silent("muted"));
    desk.0.host().write(desk.0.dir().join("config.toml"), "[notify");
    desk.end_turn("a", "failed", "still told");
    assert_eq!(desk.told(2, "body"), ["by day", "still told"]);
}

#[test]
fn the_tui_tells_of_every_pane_but_the_one_being_typed_in() {
    let desk = Desk::new();
    let host = desk.0.host();
    host.add_script("notify-send", r#"echo "$3|$4" >>"$HOME/desktop""#);
    desk.set("ui.escape", "osc777");
    ["here", "there", "before"].into_iter().for_each(|name| desk.agent(name));
    desk.end_turn("before", "waiting", "old news");
    let tui = desk.0.terminal(&["--pane", "here"]);
    tui.wait_for("there");
    desk.end_turn("here", "waiting", "seen");
    desk.end_turn("there", "waiting", "a <b>");
    tui.wait_for("script (there) is waiting on desk");
    assert_eq!(tui.bells(), 1);
    assert_eq!(tui.unhandled_osc(), ["777;notify;script (there) is waiting on desk;a <b>"]);
    let shown = || std::fs::read_to_string(host.path("desktop")).unwrap_or_default();
    let shown = wait_for_value("the desktop", shown, |shown| shown.ends_with('\n'));
    assert_eq!(shown, "script (there) is waiting on desk|a &lt;b&gt;\n");

    tui.press("ctrl+b tab");
    let choose = |key: &str, then: &str| {
        tui.send("N");
        tui.wait_for("old news");
        tui.send(key);
        tui.wait_for(then);
    };
    choose("s", "Snoozed for an hour");
    assert!(desk.0.json(&["notify", "status"])["snoozed_until"].is_string());
    choose("r", "The snooze is over");
    choose("h", "coordinator's clock");
    tui.send("23:00-06:30\r");
    tui.wait_for("Quiet hours are set");
    assert_eq!(desk.0.ok(&["config", "get", "notify.quiet_hours"]), "23:00-06:30");
    choose("t", "command: sent");
}

#[test]
fn a_terminal_notification_passes_through_tmux() {
    muster_rig::needs!(Program("tmux"));
    let desk = Desk::new();
    desk.set("ui.escape", "osc9");
    let settings = desk.0.host().write("tmux.conf", "set -g allow-passthrough on\n");
    let mut tmux = desk.0.host().command("tmux");
    tmux.args(["-L", "notices", "-f"]).arg(settings).args(["new", crate::MUSTER]);
    tmux.env("MUSTER_HOME", desk.0.dir());
    let terminal = Terminal::start(tmux, 120, 40);
    terminal.wait_for("Review queue");
    desk.0.ok(&["notify", "test"]);
    let is_it = |seen: &String| seen.starts_with("9;Muster: A test from Muster");
    wait_for_value("the sequence", || terminal.unhandled_osc(), |seen| seen.iter().any(is_it));
}
