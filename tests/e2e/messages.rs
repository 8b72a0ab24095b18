//! The inbox and broadcasts, through a small agent that logs each line that it reads.

use muster_rig::{Home, kill, needs, wait_for_value};
use serde_json::{Value, json};

use crate::{home, wait_for_text};

/// `hold` works until a line is written to `~/gate`, `ask` does that and then asks, and `mute` is
/// read without a word.
const AGENT: &str = r#"muster agent report idle
while read -r line; do
    echo "$line" >> "$HOME/heard-$MUSTER_PANE"
    [ "$line" = mute ] && continue
    muster agent report working
    case $line in hold | ask) read -r _ < "$HOME/gate" ;; esac
    if [ "$line" = ask ]; then muster agent report waiting "Sure?"; read -r _; fi
    until muster agent report done; do sleep 0.1; done
done"#;

fn desk() -> Home {
    let home = home("desk");
    home.host().add_script("my-agent", AGENT);
    home.host().sh("mkfifo gate");
    home.host().write(home.dir().join("config.toml"), "[agents.mine]\ncommand = ['my-agent']\n");
    home.ok(&["up"]);
    home
}

fn start(home: &Home, name: &str) -> String {
    let pane = home.ok(&["agent", "start", "mine", "--name", name]);
    home.ok(&["agent", "wait", &pane, "--state", "idle"]);
    pane
}

fn open_gate(home: &Home) {
    home.host().sh("echo > gate");
}

/// The question's id.
fn make_it_ask(home: &Home, pane: &str) -> String {
    home.ok(&["agent", "prompt", pane, "ask"]);
    open_gate(home);
    let row = home.json(&["agent", "wait", pane, "--state", "waiting"]);
    row["question"]["id"].as_str().unwrap().to_owned()
}

fn queue(home: &Home, pane: &str, text: &str) -> String {
    home.ok(&["agent", "prompt", pane, text, "--queue"])
}

#[track_caller]
fn hears(home: &Home, pane: &str, lines: &[&str]) {
    let read =
        || std::fs::read_to_string(home.host().path(format!("heard-{pane}"))).unwrap_or_default();
    let heard = wait_for_value("the agent's log", read, |log| log.lines().count() >= lines.len());
    assert_eq!(heard.lines().collect::<Vec<_>>(), lines);
}

#[track_caller]
fn states(home: &Home, pane: &str, expected: &[&str]) -> Value {
    home.wait_for_json("the messages' states", &["agent", "inbox", pane, "--all"], |all| {
        all.as_array().unwrap().iter().map(|message| &message["state"]).eq(expected)
    })
}

#[test]
fn messages_keep_their_order_through_a_crash_and_can_be_cancelled_or_expire() {
    needs!();
    let home = desk();
    let pane = start(&home, "one");
    home.ok(&["agent", "prompt", &pane, "hold"]);
    let ids = ["first", "second", "third"].map(|text| queue(&home, &pane, text));
    home.ok(&["agent", "prompt", &pane, "stale", "--queue", "--expires", "1"]);
    home.ok(&["agent", "inbox", &pane, "--cancel", &ids[1]]);
    assert_eq!(home.run(&["agent", "prompt", &pane, "late", "--timeout", "0.1"]).code(), Some(124));
    let all = states(
        &home,
        &pane,
        &["delivered", "queued", "cancelled", "queued", "expired", "cancelled"],
    );
    assert_eq!(all[1]["detail"], "waits for the agent to rest");

    let mut last = home.spawn(&["agent", "prompt", &pane, "last", "--wait"]);
    home.wait_for_json("it to queue", &["agent", "inbox"], |open| open[2]["text"] == "last");
    let node = home.pid("node");
    kill(node);
    home.wait_for_json("a new node", &["status"], |status| {
        status["node"]["pid"].as_u64().is_some_and(|pid| pid != u64::from(node))
    });
    home.ok(&["up"]);
    open_gate(&home);
    assert!(last.wait_for_exit().success(), "{}", last.log());
    hears(&home, &pane, &["hold", "first", "third", "last"]);
    assert_eq!(home.error(&["agent", "inbox", &pane, "--cancel", &ids[0]])["code"], "conflict");
    assert_eq!(home.error(&["agent", "inbox", &pane, "--cancel", "none"])["code"], "not_found");
}

#[test]
fn a_question_turns_a_prompt_away_unless_it_is_queued() {
    needs!();
    let home = desk();
    let pane = start(&home, "one");
    home.ok(&["agent", "prompt", &pane, "ask"]);
    let mut overtaken = home.spawn(&["agent", "prompt", &pane, "overtaken"]);
    states(&home, &pane, &["delivered", "queued"]);
    open_gate(&home);
    assert_eq!(overtaken.wait_for_exit().code(), Some(3));
    assert_eq!(home.run(&["agent", "prompt", &pane, "refused"]).code(), Some(3));
    queue(&home, &pane, "patient");

    let row = home.json(&["agent", "wait", &pane, "--state", "waiting"]);
    home.ok(&[
        "agent",
        "answer",
        &pane,
        "deny",
        "--question",
        row["question"]["id"].as_str().unwrap(),
    ]);
    hears(&home, &pane, &["ask", "patient"]);
}

#[test]
fn a_message_waits_for_a_half_typed_line() {
    needs!();
    let home = desk();
    let pane = start(&home, "one");
    home.ok(&["pane", "send", &pane, "half a"]);
    wait_for_text(&home, &pane, "half a");
    queue(&home, &pane, "message");
    let is_held =
        |open: &Value| open[0]["detail"].as_str().is_some_and(|why| why.contains("draft"));
    home.wait_for_json("it to wait for the draft", &["agent", "inbox"], is_held);
    home.ok(&["pane", "send", &pane, " thought", "--enter"]);
    hears(&home, &pane, &["half a thought", "message"]);
}

#[test]
fn a_full_inbox_and_bad_messages_are_refused() {
    needs!();
    let home = desk();
    let pane = start(&home, "one");
    assert_eq!(home.error(&["agent", "prompt", &pane, " \x1b "])["code"], "invalid");
    home.ok(&["agent", "prompt", &pane, "hold"]);
    let large = "x".repeat(120_000);
    let add = || home.run(&["agent", "prompt", &pane, &large, "--queue"]);
    let refusal = (0..100).map(|_| add()).find(|output| output.code() != Some(0)).unwrap();
    assert!(refusal.stderr.contains("is full, with 34 messages"), "{}", refusal.stderr);
}

#[test]
fn a_broadcast_is_confirmed_and_skips_an_agent_that_waits() {
    needs!();
    let home = desk();
    let (free, asking) = (start(&home, "free"), start(&home, "asking"));
    let question = make_it_ask(&home, &asking);
    assert_eq!(home.error(&["agent", "broadcast", "nowhere"])["code"], "usage");
    let unconfirmed = home.fails(&["agent", "broadcast", "unconfirmed", "--all"]).stderr;
    assert!(unconfirmed.contains("skipped: it is waiting") && unconfirmed.contains("1 agent"));

    let sent = home.json(&["agent", "broadcast", "hello", "-m", "desk", "--yes"]);
    assert_eq!([&sent[0]["outcome"], &sent[1]["outcome"]], ["queued", "skipped"]);
    home.ok(&["agent", "broadcast", "later", "--to", "free,asking,free", "--queue", "--yes"]);
    home.ok(&["agent", "answer", &asking, "allow", "--question", &question]);
    hears(&home, &free, &["hello", "later"]);
    hears(&home, &asking, &["ask", "later"]);
}

#[test]
fn a_message_that_starts_no_turn_is_uncertain_until_someone_dismisses_it() {
    needs!();
    let home = desk();
    let pane = start(&home, "one");
    assert_eq!(home.error(&["agent", "prompt", &pane, "mute"])["code"], "uncertain");
    assert_eq!(home.json(&["queue"])[0]["reason"], "held");

    let tui = home.terminal(&[]);
    tui.wait_for_row(&["one", "✉?"]);
    tui.press("Q");
    tui.wait_for("may not have arrived: mute");
    tui.press("I");
    tui.wait_for("Dismiss “mute”");
    tui.press("1");
    home.wait_for_json("an empty queue", &["queue"], |rows| *rows == json!([]));
    home.ok(&["agent", "prompt", &pane, "next"]);
    hears(&home, &pane, &["mute", "next"]);
}

#[test]
fn the_tui_writes_cancels_and_broadcasts() {
    needs!();
    let home = desk();
    let (busy, free) = (start(&home, "busy"), start(&home, "free"));
    home.ok(&["agent", "prompt", &busy, "hold"]);
    let tui = home.terminal(&["--pane", &busy]);
    tui.wait_for("hold");
    tui.press("ctrl+b i");
    tui.wait_for("Message to busy");
    tui.send("regretted\r");
    tui.wait_for_row(&["busy", "✉1"]);
    tui.wait_for_absence("Message to busy");
    tui.press("ctrl+b I");
    tui.wait_for_row(&["Cancel", "regretted"]);
    tui.press("1");
    states(&home, &busy, &["delivered", "cancelled"]);

    tui.press("ctrl+b B");
    tui.wait_for("Broadcast");
    tui.send("hello\r");
    tui.wait_for("Send to 2 agents?");
    tui.press("y");
    tui.wait_for("Queued for 2");
    open_gate(&home);
    hears(&home, &busy, &["hold", "hello"]);
    hears(&home, &free, &["hello"]);
}

/// Looks like Claude Code, and opens a dialog the moment that its first paste arrives. It keeps
/// that paste if its prompt is `keep`.
const INTERRUPTER: &str = r#"
const log = line => require('fs').appendFileSync(`${process.env.HOME}/heard-${process.env.MUSTER_PANE}`, line + '\n');
const rule = '─'.repeat(40), status = state => process.stdout.write(`\x1b]7501;state=${state}\x1b\\`);
let box = '', hasDialog = false, hasAsked = false;
const draw = () => process.stdout.write('\x1b[H\x1b[2J' +
    (hasDialog ? [rule, ' Update now?', ' ❯ 1. Yes', '   2. No'] : [rule, `❯ ${box}`, rule]).join('\r\n'));
process.stdin.setRawMode(true).on('data', bytes => {
    const keys = bytes.toString();
    if (hasDialog) {
        if (keys.includes('\r')) log('approved');
        hasDialog = !/[\r\x1b]/.test(keys);
    } else if (keys === '\r') {
        log(box);
        box = '';
        ['working', 'done'].forEach(status);
    } else {
        if (hasAsked || process.argv.includes('keep')) box += keys;
        [hasDialog, hasAsked] = [!hasAsked, true];
    }
    draw();
});
process.on('SIGWINCH', draw);
draw();
"#;

#[test]
fn a_dialog_between_the_paste_and_enter_is_not_approved_and_doubles_nothing() {
    needs!(Agents);
    let home = home("desk");
    home.host().agents();
    let script = home.host().write("interrupter.js", INTERRUPTER);
    home.ok(&["up"]);
    for paste in ["keep", "swallow"] {
        let manifest =
            format!("[agents.claude]\ncommand = ['node', {}, '{paste}']\n", json!(script));
        home.host().write(home.dir().join("config.toml"), manifest);
        let pane = home.ok(&["agent", "start", "claude"]);
        queue(&home, &pane, "first");
        queue(&home, &pane, "second");
        let row = home.json(&["agent", "wait", &pane, "--state", "waiting"]);
        let question = row["question"]["id"].as_str().unwrap();
        home.ok(&["agent", "answer", &pane, "deny", "--question", question]);
        hears(&home, &pane, &["first", "second"]);
        states(&home, &pane, &["delivered", "delivered"]);
    }
}
