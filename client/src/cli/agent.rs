//! `agent …`: coding agents in panes.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use clap::Subcommand;
use muster_shared::{
    Code, Failure, PaneId, Result,
    methods::{
        AgentAnswer, AgentExplain, AgentLastAnswer, AgentReport, AgentStart, AgentWait, Answer,
        InboxAdd, PaneList, PaneRow,
    },
    rpc::Target,
    state::{AccountRef, Agent, AgentState, Usage},
    text,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    arguments::{duration, within},
    inbox, output, pane, rule,
    table::{ATTENTION, BAD, BUSY, Cell, GOOD, QUIET, Row, age, cell, optional, styled},
};

/// The states in which a turn has ended, or cannot go on without a person.
pub const AT_REST: [AgentState; 8] = {
    use AgentState::*;
    [Done, Idle, Monitoring, Waiting, Limited, LoggedOut, Failed, Interrupted]
};
use crate::family::Family;

#[derive(Subcommand)]
pub enum Command {
    /// Start an agent in a new pane, and print the pane's id
    Start {
        /// claude, codex, gemini, opencode, or another from `agent available`
        agent: String,
        /// Its first message
        #[arg(allow_hyphen_values = true)]
        prompt: Option<String>,
        /// Where it starts [default: this folder, or home on another machine]
        #[arg(long, value_name = "DIR")]
        cwd: Option<String>,
        /// The model, by the agent's own name for it
        #[arg(long)]
        model: Option<String>,
        /// One of `muster account list` [default: the agent's own sign-in]
        #[arg(long)]
        account: Option<String>,
        /// A name for its pane
        #[arg(long)]
        name: Option<String>,
        /// Carry on with a conversation, by the agent's own id for it
        #[arg(long, value_name = "ID")]
        resume: Option<String>,
    },
    /// Stop a working agent's turn
    Interrupt {
        /// Its pane's id or name
        pane: String,
    },
    /// List each machine's agents, with their versions and whether they are signed in
    Available,
    /// Install an agent on a machine, in a pane that stays
    Install {
        /// A name from `agent available`
        agent: String,
    },
    /// List agents, with their states and questions
    List,
    /// Return once an agent is in one of some states
    Wait {
        /// Its pane's id or name
        pane: String,
        /// Any of starting, working, waiting, done, idle, monitoring, limited, logged_out, failed,
        /// interrupted, unreachable and unknown
        #[arg(long = "state", required = true, value_delimiter = ',', value_name = "STATE,…")]
        states: Vec<AgentState>,
        /// Count only turns after this one
        #[arg(long, value_name = "N")]
        after_turn: Option<u64>,
        /// Give up after this long, with exit code 124
        #[arg(long, value_name = "SECS", value_parser = duration)]
        timeout: Option<Duration>,
    },
    /// Give an agent a message when it next rests, and return once it has taken it
    Prompt {
        /// Its pane's id or name
        pane: String,
        /// The message
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Return when the turn ends, or with exit code 3 when the agent asks a question
        #[arg(long)]
        wait: bool,
        /// Return once it is in the inbox, where it also waits behind a question
        #[arg(long, conflicts_with_all = ["wait", "timeout"])]
        queue: bool,
        /// Give up after this long, with exit code 124; a message not yet typed is cancelled
        #[arg(long, value_name = "SECS", value_parser = duration)]
        timeout: Option<Duration>,
        /// Drop the message if it is still unsent after this long [default: 24h]
        #[arg(long, value_name = "TIME", value_parser = duration)]
        expires: Option<Duration>,
    },
    /// Print an agent's last answer in full
    Read {
        /// Its pane's id or name
        pane: String,
    },
    /// List or cancel the messages on their way to agents
    Inbox(inbox::Inbox),
    /// Put one message in the inboxes of several agents
    Broadcast(inbox::Broadcast),
    /// Answer an agent's question
    Answer {
        /// Its pane's id or name
        pane: String,
        /// allow, deny, or a choice's number
        #[arg(value_parser = parse_answer)]
        answer: Answer,
        /// The question's id from `agent list`; required without a terminal
        #[arg(long, value_name = "ID")]
        question: Option<String>,
        /// Also add a rule that gives this answer from now on; it is shown first
        #[arg(long)]
        always: bool,
    },
    /// Show the evidence for an agent's state, strongest first; * marks what decides it
    Explain {
        /// Its pane's id or name
        pane: String,
    },
    /// From inside a pane, say what its program is doing
    Report {
        /// Such as working, waiting, done, idle or failed
        state: AgentState,
        /// The question when waiting, else a detail
        #[arg(allow_hyphen_values = true)]
        text: Option<String>,
    },
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::Start { resume, agent, prompt, cwd, model, account, name } => {
                prompt.as_deref().map_or(Ok(()), refuse_stray_flag)?;
                let cwd = cli.working_folder(cwd).await?;
                let request = AgentStart { resume, agent, prompt, model, account, cwd, name };
                pane::show_new(cli, &cli.call(cli.machine(), &request).await?)
            }
            Self::Interrupt { pane } => {
                cli.call(cli.pane(pane), &muster_shared::methods::AgentInterrupt {}).await?;
                cli.done()
            }
            Self::Available => super::programs::available(cli).await,
            Self::Install { agent } => super::programs::install(cli, agent).await,
            Self::List => {
                let panes = cli.call(cli.machine(), &PaneList {}).await?;
                let agents = AgentRow::nested(&panes);
                cli.show_rows(&agents, "No agents. Start one with `muster agent start AGENT`.")
            }
            Self::Wait { pane, states, after_turn, timeout } => {
                let row = AgentRow::find(cli, &pane).await?;
                cli.show_row(&row.wait(cli, AgentWait { states, after_turn }, timeout).await?)
            }
            Self::Prompt { pane, text, wait, queue, timeout, expires } => {
                let row = AgentRow::find(cli, &pane).await?;
                let (began, expires) = (Instant::now(), expires.map(|time| time.as_secs()));
                let request = InboxAdd { expires, ..InboxAdd::new(text, queue) };
                let id = cli.call(Target::pane(&row.pane), &request).await?;
                if queue {
                    return cli.show(json!({ "pane": row.pane, "message": id }), &id);
                }
                let turn = inbox::taken(cli, &row.pane, &id, timeout).await?;
                let spent = Duration::from_secs(began.elapsed().as_secs());
                let timeout = timeout.map(|timeout| timeout.saturating_sub(spent));
                if !wait {
                    return cli.show(json!({ "pane": row.pane, "message": id, "turn": turn }), "");
                }
                cli.show_row(&row.finish_turn(cli, turn, timeout).await?)
            }
            Self::Read { pane } => {
                let answer =
                    cli.call(cli.pane(&pane), &AgentLastAnswer {}).await?.ok_or_else(|| {
                        Failure::new(
                            Code::NotFound,
                            format!("{pane} has no answer to its last message"),
                        )
                        .hint(format!("`muster pane read {pane}` shows its screen"))
                    })?;
                cli.show(json!({ "answer": answer }), &answer)
            }
            Self::Inbox(inbox) => inbox.run(cli).await,
            Self::Broadcast(broadcast) => broadcast.run(cli).await,
            Self::Answer { pane, answer, question, always: true } => {
                let question = rule::add_from_answer(cli, &pane, answer, question).await?;
                match cli.call(cli.pane(pane), &AgentAnswer { question, answer }).await {
                    // The new rule has usually answered it already.
                    Err(failure) if failure.code != Code::Conflict => Err(failure),
                    _ => cli.done(),
                }
            }
            Self::Answer { pane, answer, question, always: false } => {
                let question = match question {
                    Some(id) => id,
                    None => confirm_question(cli, &pane, answer).await?,
                };
                cli.call(cli.pane(pane), &AgentAnswer { question, answer }).await?;
                cli.done()
            }
            Self::Explain { pane } => {
                let explanation = cli.call(cli.pane(pane), &AgentExplain {}).await?;
                cli.show(json!(explanation), crate::explanation::text(&explanation))
            }
            Self::Report { state, text } => {
                let node = cli.session.connect_to_node().await?;
                node.call(Target::Fleet, &AgentReport { state, text }).await?;
                cli.done()
            }
        }
    }
}

fn parse_answer(text: &str) -> Result<Answer, &'static str> {
    match (text, text.parse()) {
        ("allow", _) => Ok(Answer::Allow),
        ("deny", _) => Ok(Answer::Deny),
        (_, Ok(number @ 1..)) => Ok(Answer::Choice(number)),
        _ => Err("write allow, deny, or a choice's number from 1"),
    }
}

/// A prompt may start with a dash, but a mistyped flag must not start an agent as its prompt.
fn refuse_stray_flag(prompt: &str) -> Result<()> {
    let is_flag = prompt.starts_with("--") && !prompt.contains(char::is_whitespace);
    if !is_flag || std::env::args_os().any(|argument| argument == "--") {
        return Ok(());
    }
    Err(Failure::new(Code::Usage, format!("`agent start` has no option {prompt}"))
        .hint("if that is the prompt, put -- before it"))
}

/// Shows the question that the agent is asking now, and gives its id if the answer stands.
async fn confirm_question(cli: &Invocation, pane: &str, answer: Answer) -> Result<String> {
    if !output::can_ask() {
        return Err(Failure::new(Code::Usage, "without a terminal, an answer needs --question ID")
            .hint("`muster agent list --json` shows each question with its id"));
    }
    let agent = AgentRow::find(cli, pane).await?.agent;
    let question = agent.question.ok_or_else(|| {
        Failure::new(Code::NotFound, format!("{pane} has no question: it is {}", agent.state))
            .hint("`muster queue` shows the agents that have one")
    })?;
    output::remark(&question.text);
    for (choice, number) in question.choices.iter().zip(1..) {
        output::remark(format_args!("  {number}. {choice}"));
    }
    let action = match answer {
        Answer::Allow => "allow this".to_owned(),
        Answer::Deny => "deny this".to_owned(),
        Answer::Choice(number) => format!("choose {number}"),
    };
    cli.confirm(&action).await.map(|()| question.id)
}

struct AgentRow {
    pane: PaneId,
    name: Option<String>,
    machine: String,
    agent: Agent,
    account: Option<String>,
    usage: Usage,
    title: String,
    /// The pane whose program started it.
    created_by: Option<PaneId>,
    /// How many agents above it are listed.
    depth: usize,
    helpers: usize,
}

/// A pane whose program has not yet reported counts as an agent in an unknown state.
impl From<PaneRow> for AgentRow {
    fn from(PaneRow { id, machine, pane, .. }: PaneRow) -> Self {
        Self {
            title: pane.title,
            created_by: pane.created_by,
            depth: 0,
            helpers: 0,
            pane: id,
            name: pane.name,
            machine,
            agent: pane.agent.unwrap_or_default(),
            account: pane.account,
            usage: pane.usage.unwrap_or_default(),
        }
    }
}

impl AgentRow {
    /// The agents among `panes`, each followed by its helpers.
    fn nested(panes: &[PaneRow]) -> Vec<Self> {
        let family = Family::of(panes.iter().map(|row| (&row.id, &row.pane)));
        let by_id: HashMap<_, _> = panes.iter().map(|row| (&row.id, row)).collect();
        let tops =
            panes.iter().filter(|row| row.pane.agent.is_some() && family.parent(&row.id).is_none());
        let mut pending: Vec<_> = tops.rev().map(|row| (row, 0)).collect();
        let mut rows = Vec::new();
        while let Some((row, depth)) = pending.pop() {
            let helpers = family.helpers(&row.id);
            pending.extend(helpers.iter().rev().map(|(id, _)| (by_id[id], depth + 1)));
            rows.push(Self { depth, helpers: helpers.len(), ..Self::from(row.clone()) });
        }
        rows
    }

    /// Which agent it is, on which account, and how many helpers and subagents it has out.
    fn kind(&self) -> String {
        let account = self.account.as_ref().map(|account| format!(" ({account})"));
        let count = self.helpers + self.agent.subagents.len();
        let brood = (count > 0).then(|| format!(" ⑂{count}"));
        account.into_iter().chain(brood).fold(self.agent.name.clone(), |kind, more| kind + &more)
    }

    /// What it has under way, after its question or detail.
    fn summary(&self) -> String {
        let tools = self.agent.tools.iter().map(|tool| format!("{} {}", tool.name, tool.subject));
        let subagents = self.agent.subagents.iter().map(|it| format!("↳ {}", it.task));
        let said =
            self.detail().filter(|_| self.agent.tools.is_empty() || self.agent.question.is_some());
        said.cloned().into_iter().chain(tools).chain(subagents).collect::<Vec<_>>().join(" · ")
    }

    async fn find(cli: &Invocation, pane: &str) -> Result<Self> {
        let found = cli.call(cli.pane(pane), &PaneList {}).await?.pop();
        found.map(Self::from).ok_or_else(|| {
            Failure::new(Code::NotFound, format!("there is no pane \"{pane}\""))
                .hint("see `muster agent list`")
        })
    }

    async fn wait(
        self,
        cli: &Invocation,
        request: AgentWait,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let waiting = cli.call(Target::pane(&self.pane), &request);
        match within(timeout, &format!("the agent in {}", self.pane), waiting).await {
            Ok(agent) => Ok(Self { agent, ..self }),
            Err(failure) if failure.code == Code::TimedOut => {
                Err(failure.hint("`muster agent list` shows what it is doing"))
            }
            Err(failure) => Err(failure),
        }
    }

    /// Fails if the turn stops short of its end.
    async fn finish_turn(
        self,
        cli: &Invocation,
        turn: u64,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        use AgentState::{Done, Idle, Monitoring, Waiting};
        let states = AT_REST.to_vec();
        let row =
            self.wait(cli, AgentWait { states, after_turn: turn.checked_sub(1) }, timeout).await?;
        let (pane, state) = (&row.pane, row.agent.state);
        let said = row.detail().map(|detail| format!(": {}", text::one_line(detail, 400)));
        let said = said.unwrap_or_default();
        match state {
            Done | Idle | Monitoring => Ok(row),
            Waiting => Err(Failure::new(Code::AgentBlocked, format!("{pane} is asking{said}"))
                .hint(format!("answer with `muster agent answer {pane} allow|deny|NUMBER`"))),
            _ => Err(Failure::new(Code::Failed, format!("the turn ended as {state}{said}"))
                .hint(format!("look with `muster pane read {pane}`"))),
        }
    }

    fn detail(&self) -> Option<&String> {
        self.agent.question.as_ref().map(|question| &question.text).or(self.agent.detail.as_ref())
    }
}

impl Row for AgentRow {
    const HEADINGS: &[&str] =
        &["PANE", "NAME", "MACHINE", "AGENT", "STATE", "FOR", "SPENT", "CONTEXT", "DETAIL"];

    fn json(&self) -> Value {
        let agent = &self.agent;
        json!({
            "pane": self.pane,
            "name": self.name,
            "machine": self.machine,
            "agent": agent.name,
            "state": agent.state,
            "turn": agent.turn,
            "account": self.account.as_deref().unwrap_or(AccountRef::DEFAULT),
            "usage": {
                "cost_usd": self.usage.dollars(),
                "input_tokens": self.usage.tokens.map(|tokens| tokens.input),
                "output_tokens": self.usage.tokens.map(|tokens| tokens.output),
                "context_percent": self.usage.context_percent,
            },
            "question": agent.question,
            "detail": agent.detail,
            "title": self.title,
            "created_by": self.created_by,
            "tools": agent.tools,
            "subagents": agent.subagents,
            "conversation": agent.conversation,
            "since": agent.since.to_string(),
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let style = match self.agent.state {
            AgentState::Starting | AgentState::Working | AgentState::Monitoring => BUSY,
            AgentState::Waiting | AgentState::Limited | AgentState::Interrupted => ATTENTION,
            AgentState::LoggedOut | AgentState::Failed | AgentState::Unreachable => BAD,
            AgentState::Done => GOOD,
            AgentState::Idle | AgentState::Unknown => QUIET,
        };
        vec![
            cell(&self.pane),
            cell(
                "↳ ".repeat(self.depth)
                    + &text::one_line(self.name.as_ref().unwrap_or(&self.title), 32),
            ),
            cell(&self.machine),
            cell(self.kind()),
            styled(self.agent.state, style),
            age(self.agent.since),
            cell(self.usage.spent()),
            optional(self.usage.context_percent.map(|percent| format!("{percent}%"))),
            cell(self.summary()),
        ]
    }
}
