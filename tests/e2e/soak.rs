//! Messages to the real agents at awkward moments. Each must reach the model once and in order, and
//! no command may be approved. `docs/messages.md` has the command for the long run.

use std::{sync::RwLock, thread, time::Duration};

use muster_rig::{Home, Repo, kill, needs, wait_for_value, wait_until};
use serde_json::{Value, json};

use crate::{home, wait_for_text};

#[derive(Clone, Copy, Debug)]
enum Moment {
    AtRest,
    MidTurn,
    AtDialog,
    OverDraft,
    AsSomeoneStartsTyping,
    DuringReload,
    DuringCrash,
}

const MOMENTS: [Moment; 7] = {
    use Moment::*;
    [AtRest, MidTurn, AtDialog, OverDraft, AsSomeoneStartsTyping, DuringReload, DuringCrash]
};
const DRAFT: &str = "qzq";

#[test]
fn each_awkward_moment_once() {
    needs!(Agents);
    soak(&["claude", "codex", "gemini", "opencode"], 9, 1);
}

#[test]
#[ignore = "takes several minutes"]
fn two_hundred_messages() {
    needs!(Agents);
    let setting = |name| std::env::var(name).ok();
    let seed = setting("SOAK_SEED").map_or(1, |seed| seed.parse().expect("SOAK_SEED is a number"));
    let agents = setting("SOAK_AGENTS").unwrap_or("claude,codex,gemini,opencode".to_owned());
    soak(&agents.split(',').collect::<Vec<_>>(), 50, seed);
}

fn soak(agents: &[&str], each: usize, seed: u64) {
    let home = home("desk");
    let repo = Repo::new(home.host(), "api");
    home.host().agents().trust(repo.path());
    home.host().set_env("MUSTER_LOG", "debug");
    home.ok(&["up"]);
    let node = RwLock::new(());
    let mut senders: Vec<_> = (agents.iter().zip(0..))
        .map(|(&agent, index)| {
            let pane = home.ok(&["agent", "start", agent, "--cwd", repo.path_str()]);
            let random = fastrand::Rng::with_seed(seed * 100 + index);
            let sender = Sender { home: &home, node: &node, agent, pane, random, sent: Vec::new() };
            sender.settle();
            sender
        })
        .collect();
    thread::scope(|scope| {
        senders.iter_mut().for_each(|sender| _ = scope.spawn(|| sender.send_all(each)));
    });

    let requests = home.host().agents().model().requests();
    let prompts: Vec<_> =
        requests.iter().filter(|r| r.tool_results == 0).map(|r| &r.prompt).collect();
    senders.iter().for_each(|sender| sender.check(&prompts));
    assert!(!prompts.iter().any(|prompt| prompt.contains(DRAFT)), "a draft was sent: {prompts:#?}");
    assert!(!repo.path().join("approved").exists(), "a command was approved");
}

fn is_at_rest(row: &Value) -> bool {
    ["done", "idle", "interrupted"].iter().any(|rest| row["state"] == *rest)
}

struct Sender<'a> {
    home: &'a Home,
    /// Held for writing during a restart, since raw keys cannot be sent again after a crash.
    node: &'a RwLock<()>,
    agent: &'a str,
    pane: String,
    random: fastrand::Rng,
    sent: Vec<Sent>,
}

struct Sent {
    id: String,
    text: String,
    /// The node's pid before it was sent; a reload keeps that, and a crash does not.
    node: u32,
    met_a_crash: Option<bool>,
}

impl Sender<'_> {
    fn send_all(&mut self, count: usize) {
        let mut deck = Vec::new();
        while self.sent.len() < count {
            if deck.is_empty() {
                deck = MOMENTS.to_vec();
                self.random.shuffle(&mut deck);
            }
            let is_last = self.sent.len() + 1 == count;
            match deck.pop().unwrap() {
                Moment::MidTurn | Moment::AtDialog if is_last => {}
                moment => self.send_at(moment),
            }
            self.settle();
            let node = self.node_pid();
            for sent in &mut self.sent {
                sent.met_a_crash.get_or_insert(sent.node != node);
            }
        }
    }

    fn send_at(&mut self, moment: Moment) {
        println!("{} {}: {moment:?}", self.agent, self.sent.len());
        match moment {
            Moment::AtRest => self.send(&format!("SAY: ok{}", "\nand a line".repeat(30))),
            Moment::MidTurn => {
                self.send("SLOW: 1 ;; LONG: 10");
                self.dither(1500);
                self.send("SAY: ok");
            }
            Moment::AtDialog => {
                self.send("ASK: touch approved");
                self.await_row("a question", |row| row["state"] == "waiting");
                self.send("SAY: ok");
                self.dither(800);
                let deny = || {
                    let row = self.row();
                    let id = row["question"]["id"].as_str().unwrap_or("none");
                    let answer = ["agent", "answer", &self.pane, "deny", "--question", id];
                    self.home.run(&answer).code() == Some(0) || is_at_rest(&row)
                };
                wait_until("the question to be refused", deny);
            }
            Moment::OverDraft => {
                self.type_draft();
                self.send("SAY: ok");
                self.dither(2000);
                self.erase_draft();
            }
            Moment::AsSomeoneStartsTyping => {
                self.send("SAY: ok");
                self.dither(300);
                self.type_draft();
                self.erase_draft();
            }
            Moment::DuringReload | Moment::DuringCrash => {
                let _restarting = self.node.write().unwrap_or_else(|failed| failed.into_inner());
                let node = self.home.pid("node");
                self.send("SAY: ok");
                self.dither(400);
                if matches!(moment, Moment::DuringReload) {
                    self.home.ok(&["reload"]);
                } else {
                    kill(node);
                    wait_for_value("a new node", || self.node_pid(), |&new| new != node);
                }
                self.home.ok(&["up"]);
            }
        }
    }

    /// Chooses the moment; nothing is waited for.
    fn dither(&mut self, most_ms: u64) {
        thread::sleep(Duration::from_millis(self.random.u64(..most_ms)));
    }

    fn node_pid(&self) -> u32 {
        let pid = |status: &Value| status["node"]["pid"].as_u64();
        pid(&self.home.wait_for_json("a node", &["status"], |it| pid(it).is_some())).unwrap() as u32
    }

    fn send(&mut self, script: &str) {
        let (text, node) =
            (format!("{}-{}. ;; {script}", self.agent, self.sent.len()), self.node_pid());
        let queue = ["agent", "prompt", &self.pane, &text, "--queue"];
        let added = self.home.wait_for_json("the inbox to take it", &queue, |_| true);
        let id = added["message"].as_str().unwrap().to_owned();
        self.sent.push(Sent { id, text, node, met_a_crash: None });
    }

    fn type_draft(&self) {
        let _no_restart = self.node.read();
        self.home.ok(&["pane", "send", &self.pane, DRAFT]);
        wait_for_text(self.home, &self.pane, DRAFT);
    }

    fn erase_draft(&self) {
        let _no_restart = self.node.read();
        wait_for_text(self.home, &self.pane, DRAFT);
        for _ in DRAFT.chars() {
            self.home.ok(&["pane", "keys", &self.pane, "backspace"]);
        }
    }

    fn row(&self) -> Value {
        let rows = self.home.wait_for_json("the agents", &["agent", "list"], |_| true);
        rows.as_array()
            .unwrap()
            .iter()
            .find(|row| row["pane"] == self.pane)
            .cloned()
            .unwrap_or_default()
    }

    fn await_row(&self, what: &str, accept: impl Fn(&Value) -> bool) {
        let look = || {
            let inbox = self.home.run(&["agent", "inbox", &self.pane, "--json"]).json();
            let mut row = self.row();
            row["inbox"] = inbox;
            (row, self.home.run(&["pane", "read", &self.pane]).stdout)
        };
        wait_for_value(&format!("{what} in {}", self.agent), look, |(row, _screen)| accept(row));
    }

    fn settle(&self) {
        self.await_row("an empty inbox and rest", |row| {
            let open = row["inbox"].as_array();
            open.is_some_and(|open| open.iter().all(|message| message["state"] != "queued"))
                && is_at_rest(row)
        });
    }

    fn check(&self, prompts: &[&String]) {
        let inbox = self.home.json(&["agent", "inbox", &self.pane, "--all"]);
        let tag = format!("{}-", self.agent);
        let mut heard = prompts.iter().filter(|prompt| prompt.contains(&tag)).peekable();
        let mut uncertain = 0;
        for Sent { id, text, met_a_crash, .. } in &self.sent {
            let message = inbox.as_array().unwrap().iter().find(|it| it["id"] == *id).unwrap();
            let is_it =
                |prompt: &&&String| prompt.contains(text) && prompt.matches(&tag).count() == 1;
            let was_heard = heard.next_if(is_it).is_some();
            if message["state"] == "uncertain" && *met_a_crash == Some(true) {
                uncertain += 1;
            } else {
                let outcome = (&message["state"], was_heard);
                assert_eq!(
                    outcome,
                    (&json!("delivered"), true),
                    "{message}, next: {:?}",
                    heard.peek()
                );
            }
        }
        assert_eq!(heard.next(), None, "the model heard more than was sent");
        println!("{}: {} messages, {uncertain} uncertain", self.agent, self.sent.len());
    }
}
