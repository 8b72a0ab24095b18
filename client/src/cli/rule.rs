//! `rule …`: questions that are answered without a person.

use clap::Subcommand;
use muster_shared::{
    Code, Failure, Result,
    methods::{
        Answer, MachineList, PaneList, RuleAdd, RuleList, RuleLog, RuleRemove, RuleRow, RuleUse,
    },
    rpc::Target,
    rules::{Rule, Verdict},
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome, output,
    table::{BAD, Cell, GOOD, QUIET, Row, age, cell, optional, styled},
};

const PATTERNS: &str = "\
In a pattern, * stands for any text, \\* for a star and \\\\ for a backslash.

For shell, an allow with a * covers one plain command: nothing joined by ; && or |, no $(…), redirection,
line break, .. or NAME=value. A deny catches its words anywhere in a command.

For edit, read and fetch, * stays within one name and ** crosses folders. A relative path starts at the
agent's folder.

A deny wins over an allow.";

#[derive(Subcommand)]
pub enum Command {
    /// Add a rule for the whole fleet, and print its id
    #[command(after_help = PATTERNS)]
    Add {
        /// allow or deny
        verdict: Verdict,
        /// shell, edit, read, fetch, or a tool as its agent calls it
        tool: String,
        /// The command, path or address, such as 'cargo test*' or 'src/**'
        pattern: String,
        /// Only in this project
        #[arg(long)]
        project: Option<String>,
        /// Only for this agent, such as claude
        #[arg(long)]
        agent: Option<String>,
        /// Log what it matches, and answer nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the rules
    List,
    /// Remove a rule
    Remove {
        /// Its id from `rule list`
        id: String,
    },
    /// List the questions that rules have matched, oldest first
    Log {
        /// How many of the latest
        #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=900))]
        last: u16,
    },
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::Add { verdict, tool, pattern, project, agent, dry_run } => {
                let request = RuleAdd { verdict, tool, pattern, project, agent, dry_run };
                let added = cli.call(Target::Fleet, &request).await?;
                cli.show(added.json(), &added.rule.id)
            }
            Self::List => {
                let rules = cli.call(Target::Fleet, &RuleList {}).await?;
                cli.show_rows(&rules, "No rules: every question goes to a person.")
            }
            Self::Remove { id } => {
                cli.call(Target::Fleet, &RuleRemove { id: id.into() }).await?;
                warn_of_offline_machines(cli).await?;
                cli.done()
            }
            Self::Log { last } => cli.show_rows(&log(cli, last).await?, "No rule has been used."),
        }
    }
}

async fn warn_of_offline_machines(cli: &Invocation) -> Result<()> {
    for row in cli.call(Target::Fleet, &MachineList {}).await? {
        if !row.machine.online {
            output::remark(format_args!(
                "{} keeps the rule until it is back online",
                row.machine.name
            ));
        }
    }
    Ok(())
}

async fn log(cli: &Invocation, last: u16) -> Result<Vec<Logged>> {
    let mut entries = Vec::new();
    for row in cli.call(cli.machine(), &MachineList {}).await? {
        let machine = row.machine.name;
        match cli.call(Target::machine(&row.id), &RuleLog { last }).await {
            Ok(uses) => {
                entries.extend(uses.into_iter().rev().map(|used| Logged(machine.clone(), used)))
            }
            Err(failure) if cli.global.machine.is_some() => return Err(failure),
            Err(failure) => output::remark(format_args!("{machine} is left out: {failure}")),
        }
    }
    entries.sort_by_key(|Logged(_, used)| used.at);
    Ok(entries.split_off(entries.len().saturating_sub(last.into())))
}

/// Shows the rule that gives this answer from now on, and adds it once that is confirmed.
/// Returns the id of the question that it was made from.
pub async fn add_from_answer(
    cli: &Invocation,
    pane: &str,
    answer: Answer,
    question: Option<String>,
) -> Result<String> {
    let verdict = match answer {
        Answer::Allow => Verdict::Allow,
        Answer::Deny => Verdict::Deny,
        Answer::Choice(_) => {
            return Err(Failure::new(Code::Usage, "only allow or deny can become a rule")
                .hint("leave --always out"));
        }
    };
    if question.is_none() && (cli.global.yes || !output::can_ask()) {
        return Err(Failure::new(Code::Usage, "a rule that nobody confirms needs --question ID")
            .hint("`muster agent list --json` shows each question with its id"));
    }
    let row = cli.call(cli.pane(pane), &PaneList {}).await?.pop();
    let open =
        row.as_ref().and_then(|row| Some((row, row.pane.agent.as_ref()?.question.as_ref()?)));
    let open = open.filter(|(_, open)| question.as_ref().is_none_or(|id| *id == open.id));
    let (row, open) = open.ok_or_else(|| {
        Failure::new(Code::Conflict, format!("that question is not open in {pane}"))
            .hint("see `muster agent list`")
    })?;
    let rule = RuleAdd::for_question(&row.pane, open, verdict)?;
    let rule = RuleAdd { project: row.project.clone().or(rule.project), ..rule };
    output::remark(format_args!("From now on, on every machine: {rule}"));
    cli.confirm("add this rule").await?;
    cli.call(Target::Fleet, &rule).await.map(|_| open.id.clone())
}

fn verdict_cell(rule: &Rule) -> Cell {
    match rule.verdict {
        verdict if rule.dry_run => styled(format_args!("would {verdict}"), QUIET),
        Verdict::Allow => styled(rule.verdict, GOOD),
        Verdict::Deny => styled(rule.verdict, BAD),
    }
}

impl Row for RuleRow {
    const HEADINGS: &[&str] = &["RULE", "VERDICT", "TOOL", "PROJECT", "AGENT", "PATTERN"];

    fn json(&self) -> Value {
        let rule = &self.rule;
        json!({
            "id": rule.id,
            "verdict": rule.verdict,
            "tool": rule.tool,
            "pattern": rule.pattern,
            "project": self.project,
            "agent": rule.agent,
            "dry_run": rule.dry_run,
            "added_by": rule.added_by,
            "added": rule.added.to_string(),
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let rule = &self.rule;
        vec![
            cell(&rule.id),
            verdict_cell(rule),
            cell(&rule.tool),
            optional(self.project.as_ref()),
            optional(rule.agent.as_ref()),
            cell(&rule.pattern),
        ]
    }
}

/// With its machine.
struct Logged(String, RuleUse);

impl Row for Logged {
    const HEADINGS: &[&str] = &["AGO", "MACHINE", "PANE", "RULE", "VERDICT", "TOOL", "SUBJECT"];

    fn json(&self) -> Value {
        let Self(machine, used) = self;
        json!({
            "at": used.at.to_string(),
            "machine": machine,
            "pane": used.pane,
            "agent": used.agent,
            "rule": used.rule.id,
            "pattern": used.rule.pattern,
            "verdict": used.rule.verdict,
            "dry_run": used.rule.dry_run,
            "tool": used.tool.name,
            "subject": used.tool.subject,
            "problem": used.problem,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let Self(machine, used) = self;
        let unused = used.problem.as_ref().map(|problem| styled(problem, QUIET));
        vec![
            age(used.at),
            cell(machine),
            cell(&used.pane),
            cell(&used.rule.id),
            unused.unwrap_or_else(|| verdict_cell(&used.rule)),
            cell(&used.tool.name),
            cell(&used.tool.subject),
        ]
    }
}
