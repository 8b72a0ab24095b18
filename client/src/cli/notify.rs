//! `notify …`: recent news, and when people are told of it.

use std::{process::ExitCode, time::Duration};

use clap::Subcommand;
use muster_shared::{
    methods::{ChannelOutcome, NotifyList, NotifySnooze, NotifyTest},
    rpc::Target,
    state::Notice,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    arguments::duration,
    output,
    table::{BAD, Cell, GOOD, Row, age, cell, optional, styled},
};

#[derive(Subcommand)]
pub enum Command {
    /// List recent notices, newest first
    List,
    /// Say whether a snooze or quiet hours are on
    Status,
    /// Tell nobody for a while; notices are still listed
    Snooze {
        /// Such as 30m or 2h
        #[arg(value_parser = duration, default_value = "1h")]
        time: Duration,
    },
    /// End a snooze
    Resume,
    /// Send a notice by every channel, and say how each fared
    Test,
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::List => {
                let notices = cli.call(Target::Fleet, &NotifyList {}).await?;
                cli.show_rows(&notices.recent, "No notices yet.")
            }
            Self::Status => status(cli).await,
            Self::Snooze { time } => snooze(cli, time).await,
            Self::Resume => snooze(cli, Duration::ZERO).await,
            Self::Test => {
                let outcomes = cli.call(Target::Fleet, &NotifyTest {}).await?;
                output::remark("Every open TUI shows the test, and says how its own ways fared.");
                cli.show_rows(&outcomes, "No notify.command or notify.webhooks are set.")?;
                Ok(ExitCode::from(u8::from(outcomes.iter().any(|each| each.problem.is_some()))))
            }
        }
    }
}

async fn snooze(cli: &Invocation, time: Duration) -> Outcome {
    let seconds = time.as_secs().try_into().unwrap_or(u32::MAX);
    cli.call(Target::Fleet, &NotifySnooze { seconds }).await?;
    status(cli).await
}

async fn status(cli: &Invocation) -> Outcome {
    let notices = cli.call(Target::Fleet, &NotifyList {}).await?;
    let json = json!({
        "snoozed_until": notices.snoozed_until.map(|until| until.to_string()),
        "quiet_hours": notices.quiet_hours,
        "quiet": notices.is_quiet,
    });
    cli.show(json, notices.summary())
}

impl Row for Notice {
    const HEADINGS: &[&str] = &["AGE", "KIND", "PANE", "TOLD", "TITLE", "DETAIL"];

    fn json(&self) -> Value {
        let Self { key, kind, title, body, pane, at, silent, .. } = self;
        json!({
            "key": key, "kind": kind, "title": title, "body": body,
            "pane": pane, "at": at.to_string(), "silent": silent,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        vec![
            age(self.at),
            cell(self.kind),
            optional(self.pane.as_ref()),
            cell(if self.silent { "no" } else { "yes" }),
            cell(&self.title),
            cell(&self.body),
        ]
    }
}

impl Row for ChannelOutcome {
    const HEADINGS: &[&str] = &["CHANNEL", "OUTCOME"];

    fn json(&self) -> Value {
        json!({ "channel": self.channel, "ok": self.problem.is_none(), "problem": self.problem })
    }

    fn cells(&self) -> Vec<Cell> {
        let failed = |why| styled(format_args!("failed: {why}"), BAD);
        vec![cell(&self.channel), self.problem.as_ref().map_or(styled("sent", GOOD), failed)]
    }
}
