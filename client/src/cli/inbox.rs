//! `agent inbox`, `agent broadcast`, and the sending of one message.

use std::{process::ExitCode, time::Duration};

use clap::Args;
use muster_shared::{
    Code, Failure, MessageId, PaneId, Result,
    backoff::Backoff,
    methods::{InboxAdd, InboxCancel, InboxList, InboxWait, PaneList, PaneRow},
    rpc::Target,
    state::{Message, MessageState},
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    arguments::{duration, within},
    output,
    table::{ATTENTION, BAD, BUSY, Cell, GOOD, QUIET, Row, age, cell, optional, styled},
};
use crate::broadcast::{self, Fate};

/// How often a wait is begun again while its machine is offline, as it is during a restart.
const MOST_RECONNECTS: usize = 12;

#[derive(Args)]
pub struct Inbox {
    /// An agent's pane [default: every agent]
    pane: Option<String>,
    /// Also list the latest delivered, expired and cancelled messages
    #[arg(long)]
    all: bool,
    /// Cancel a queued message, or dismiss an uncertain one
    #[arg(long, value_name = "MESSAGE", requires = "pane", conflicts_with = "all")]
    cancel: Vec<String>,
}

impl Inbox {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let target = self.pane.as_ref().map_or_else(|| cli.machine(), |pane| cli.pane(pane));
        if !self.cancel.is_empty() {
            for id in self.cancel {
                cli.call(target.clone(), &InboxCancel { id: id.into() }).await?;
            }
            return cli.done();
        }
        let mut rows = Vec::new();
        for PaneRow { id, machine, pane, .. } in cli.call(target, &PaneList {}).await? {
            let may_have_some = pane.agent.is_some() && (self.all || !pane.inbox.first.is_empty());
            if self.pane.is_none() && !may_have_some {
                continue;
            }
            let messages = match cli.call(Target::pane(&id), &InboxList {}).await {
                Err(failure) if self.pane.is_none() => {
                    output::remark(format_args!("{id} is shown as it was last seen: {failure}"));
                    pane.inbox.first
                }
                listed => listed?,
            };
            let is_open =
                |m: &Message| matches!(m.state, MessageState::Queued | MessageState::Uncertain);
            let messages = messages.into_iter().filter(|message| self.all || is_open(message));
            rows.extend(messages.map(|message| MessageRow(id.clone(), machine.clone(), message)));
        }
        cli.show_rows(&rows, "No message is queued or uncertain.")
    }
}

/// Waits for the agent to take a message, and gives the turn that it starts. One that is not
/// typed within `timeout` is cancelled.
pub async fn taken(
    cli: &Invocation,
    pane: &PaneId,
    id: &MessageId,
    timeout: Option<Duration>,
) -> Result<u64> {
    let wait = async {
        let (request, mut backoff) = (InboxWait { id: id.clone() }, Backoff::default());
        for _ in 0..MOST_RECONNECTS {
            match cli.call(Target::pane(pane), &request).await {
                Err(failure) if failure.code == Code::Offline => backoff.pause().await,
                outcome => return outcome,
            }
        }
        Err(Failure::new(Code::Offline, format!("the machine of {pane} went offline"))
            .hint(format!("the message stays in its inbox; see `muster agent inbox {pane}`")))
    };
    match within(timeout, &format!("the agent in {pane}"), wait).await {
        Err(failure) if failure.code == Code::TimedOut => {
            let cancelled = cli.call(Target::pane(pane), &InboxCancel { id: id.clone() }).await;
            Err(failure.hint(match cancelled {
                Ok(()) => "the message has been cancelled".to_owned(),
                Err(refusal) => refusal.to_string(),
            }))
        }
        outcome => outcome,
    }
}

#[derive(Args)]
pub struct Broadcast {
    /// The message
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// To these panes
    #[arg(long, value_name = "PANE,…", value_delimiter = ',', conflicts_with_all = ["project", "all"])]
    to: Vec<String>,
    /// To the agents in this project; -m names a machine
    #[arg(long, conflicts_with = "all")]
    project: Option<String>,
    /// To every agent
    #[arg(long)]
    all: bool,
    /// Also to agents that are waiting for an answer; they get it afterwards
    #[arg(long)]
    queue: bool,
    /// Drop it where it is still unsent after this long [default: 24h]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    expires: Option<Duration>,
}

impl Broadcast {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let recipients = self.recipients(cli).await?;
        let skipped = |row: &PaneRow| broadcast::reason_to_skip(&row.pane, self.queue);
        let count = recipients.iter().filter(|row| skipped(row).is_none()).count();
        if !cli.global.yes {
            for row in &recipients {
                let note = skipped(row).map(|why| format!(" (skipped: {why})")).unwrap_or_default();
                output::remark(format_args!(
                    "{} {} on {}{note}",
                    row.id,
                    row.pane.label(),
                    row.machine
                ));
            }
        }
        if count > 0 {
            let plural = if count == 1 { "" } else { "s" };
            cli.confirm(&format!("send this to {count} agent{plural}")).await?;
        }
        let mut outcomes = Vec::new();
        for row in recipients {
            let expires = self.expires.map(|time| time.as_secs());
            // It has been promised to each of them, so a later question only delays it.
            let request = InboxAdd { expires, ..InboxAdd::new(self.text.clone(), true) };
            let fate = match skipped(&row) {
                Some(why) => Fate::Skipped(why),
                None => cli.call(Target::pane(&row.id), &request).await.into(),
            };
            outcomes.push(Sent(row, fate));
        }
        cli.show_rows(&outcomes, "")?;
        let has_failed = outcomes.iter().any(|Sent(_, fate)| matches!(fate, Fate::Failed(_)));
        Ok(if has_failed || count == 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    async fn recipients(&self, cli: &Invocation) -> Result<Vec<PaneRow>> {
        let mut rows: Vec<PaneRow> = Vec::new();
        for pane in &self.to {
            let named = cli.call(cli.pane(pane), &PaneList {}).await?.pop();
            rows.extend(named.filter(|named| rows.iter().all(|row| row.id != named.id)));
        }
        if self.to.is_empty() {
            if !self.all && self.project.is_none() && cli.global.machine.is_none() {
                return Err(Failure::new(Code::Usage, "a broadcast needs recipients")
                    .hint("give --to PANE,…, --project PROJECT, -m MACHINE or --all"));
            }
            // An agent that broadcasts does not mean itself.
            let own = std::env::var("MUSTER_PANE").unwrap_or_default();
            rows = cli.call(cli.machine(), &PaneList {}).await?;
            rows.retain(|row| {
                let is_in_project = self.project.is_none() || row.project == self.project;
                row.pane.agent.is_some() && is_in_project && row.id.as_str() != own
            });
        }
        if rows.is_empty() {
            return Err(
                Failure::new(Code::NotFound, "no agent runs there").hint("see `muster agent list`")
            );
        }
        Ok(rows)
    }
}

struct Sent(PaneRow, Fate);

impl Sent {
    fn parts(&self) -> (&'static str, Option<&MessageId>, Option<String>) {
        match &self.1 {
            Fate::Queued(id) => ("queued", Some(id), None),
            Fate::Skipped(why) => ("skipped", None, Some((*why).to_owned())),
            Fate::Failed(failure) => ("failed", None, Some(failure.to_string())),
        }
    }
}

impl Row for Sent {
    const HEADINGS: &[&str] = &["PANE", "NAME", "MACHINE", "OUTCOME", "MESSAGE", "DETAIL"];

    fn json(&self) -> Value {
        let (row, (outcome, message, detail)) = (&self.0, self.parts());
        json!({
            "pane": row.id,
            "machine": row.machine,
            "outcome": outcome,
            "message": message,
            "detail": detail,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let (row, (outcome, message, detail)) = (&self.0, self.parts());
        let style = match self.1 {
            Fate::Queued(_) => GOOD,
            Fate::Skipped(_) => ATTENTION,
            Fate::Failed(_) => BAD,
        };
        vec![
            cell(&row.id),
            cell(row.pane.label()),
            cell(&row.machine),
            styled(outcome, style),
            optional(message),
            optional(detail),
        ]
    }
}

/// With its pane and machine.
struct MessageRow(PaneId, String, Message);

impl Row for MessageRow {
    const HEADINGS: &[&str] = &["MESSAGE", "PANE", "STATE", "AGE", "DETAIL", "TEXT"];

    fn json(&self) -> Value {
        let Self(pane, machine, message) = self;
        json!({
            "id": message.id,
            "pane": pane,
            "machine": machine,
            "state": message.state,
            "detail": message.detail,
            "turn": message.turn,
            "from": message.from,
            "created": message.created.to_string(),
            "text": message.text,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let Self(pane, _, message) = self;
        let style = match message.state {
            MessageState::Queued => BUSY,
            MessageState::Delivered => GOOD,
            MessageState::Uncertain => ATTENTION,
            MessageState::Expired | MessageState::Cancelled => QUIET,
        };
        let turn = message.turn.map(|turn| format!("turn {turn}"));
        vec![
            cell(&message.id),
            cell(pane),
            styled(message.state, style),
            age(message.created),
            optional(message.detail.as_ref().or(turn.as_ref())),
            cell(&message.text),
        ]
    }
}
