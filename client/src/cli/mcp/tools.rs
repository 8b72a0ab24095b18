//! The tools. The comments on their fields are what the agent reads.

use std::time::Duration;

use muster_shared::{
    Code, Failure, Result,
    methods::{
        AgentLastAnswer, AgentStart, AgentWait, InboxAdd, InboxList, MachineList, PaneCaller,
        PaneClose, PaneList, PaneRead, PaneRename, PaneRow, ProjectList, TaskCreate,
    },
    rpc::Target,
    state::{AgentState, Message, MessageState},
};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Tool;
use crate::cli::{Invocation, agent::AT_REST, inbox, table::Row};

const USUAL_WAIT: u32 = 300;
const LONGEST_WAIT: u32 = 3600;

async fn find(cli: &Invocation, pane: &str) -> Result<PaneRow> {
    let found = cli.call(Target::pane(pane), &PaneList {}).await?.pop();
    found.ok_or_else(|| Failure::new(Code::NotFound, "there is no such pane").hint("use list"))
}

/// The pane that this server runs in, if it runs in one.
async fn own_pane(cli: &Invocation) -> Option<PaneRow> {
    let node = cli.session.connect_to_node().await.ok()?;
    find(cli, node.call(Target::Fleet, &PaneCaller {}).await.ok()?.as_str()).await.ok()
}

fn summary(PaneRow { id, machine, project, pane, .. }: &PaneRow) -> Value {
    let agent = pane.agent.as_ref();
    let mut fields = json!({
        "pane": id,
        "name": pane.name,
        "machine": machine,
        "project": project,
        "branch": pane.branch.as_ref().map(|branch| &branch.name),
        "started_by": pane.created_by,
        "agent": agent.map(|agent| &agent.name),
        "state": agent.map(|agent| agent.state),
        "question": agent.and_then(|agent| Some(&agent.question.as_ref()?.text)),
        "detail": agent.and_then(|agent| agent.detail.as_ref()),
        "exit_code": pane.exit.and_then(|exit| exit.code),
    });
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {}

impl Tool for List {
    const NAME: &str = "list";
    const PURPOSE: &str = "List the machines that you can reach, and the panes that you can see \
        with their agents' states.";
    const ONLY_READS: bool = true;

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        let machines = cli.call(Target::Fleet, &MachineList {}).await?;
        let machines = machines.iter().map(|row| {
            let machine = &row.machine;
            json!({ "name": machine.name, "online": machine.online, "labels": machine.labels })
        });
        let panes = cli.call(Target::Fleet, &PaneList {}).await?;
        Ok(json!({
            "you": own_pane(cli).await.map(|row| row.id),
            "machines": machines.collect::<Value>(),
            "panes": panes.iter().map(summary).collect::<Value>(),
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// The whole job: the helper knows nothing of your conversation.
    prompt: String,
    /// Such as claude, codex, gemini or opencode. The user's default if left out.
    agent: Option<String>,
    /// A name for its pane, usable in place of the id.
    name: Option<String>,
    /// A machine from list. Yours if left out.
    machine: Option<String>,
    /// Its folder. If left out, yours; on another machine, your project's checkout there.
    cwd: Option<String>,
    /// The model, by that agent's own name for it.
    model: Option<String>,
    /// One of that agent's accounts, if the user named one. Otherwise its default sign-in is used.
    account: Option<String>,
}

impl Tool for Start {
    const NAME: &str = "start";
    const PURPOSE: &str = "Start a helper agent in a new pane, and return at once; then use wait. \
        It shares the files of its folder, so for work that edits code use task.";

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        let Self { prompt, agent, name, machine, cwd, model, account } = self;
        cli.global.machine = machine;
        let cwd = match cli.working_folder(cwd).await? {
            None => checkout_there(cli).await?,
            cwd => cwd,
        };
        let (agent, prompt) = (agent.unwrap_or_default(), Some(prompt));
        let request = AgentStart { agent, prompt, model, account, cwd, name, resume: None };
        Ok(json!({ "pane": cli.call(cli.machine(), &request).await? }))
    }
}

async fn checkout_there(cli: &Invocation) -> Result<Option<String>> {
    let Some(branch) = own_pane(cli).await.and_then(|row| row.pane.branch) else { return Ok(None) };
    let projects = cli.call(cli.machine(), &ProjectList {}).await?;
    let project = projects.into_iter().find(|row| row.id == branch.project);
    Ok(project.and_then(|mut row| row.checkouts.pop_first()).map(|(_, found)| found.path))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    /// The helper's pane: its id or name.
    pane: String,
    /// The message.
    text: String,
}

impl Tool for Prompt {
    const NAME: &str = "prompt";
    const PURPOSE: &str = "Give a helper another message, and return once it has taken it; then \
        use wait.";

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        const PATIENCE: Duration = Duration::from_secs(300);
        let id = cli.call(Target::pane(&self.pane), &InboxAdd::new(self.text, false)).await?;
        let turn = inbox::taken(cli, &self.pane.into(), &id, Some(PATIENCE)).await?;
        Ok(json!({ "turn": turn }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// The helper's pane: its id or name.
    pane: String,
    /// Seconds until it returns with timed_out: 300 if left out, and at most 3600.
    timeout: Option<u32>,
    /// Go on waiting while the helper waits for a person to answer a question.
    #[serde(default)]
    past_questions: bool,
}

impl Tool for Wait {
    const NAME: &str = "wait";
    const PURPOSE: &str = "Wait until a helper finishes its turn, fails or asks a person \
        something, and return its state with its answer.";
    const ONLY_READS: bool = true;

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        let id = find(cli, &self.pane).await?.id;
        let mut states = AT_REST.to_vec();
        states.retain(|state| !(self.past_questions && *state == AgentState::Waiting));
        let seconds = self.timeout.unwrap_or(USUAL_WAIT).min(LONGEST_WAIT);
        let waiting = come_to_rest(cli, Target::pane(&id), states);
        match tokio::time::timeout(Duration::from_secs(seconds.into()), waiting).await {
            Ok(Ok(())) => Read { pane: id.to_string(), screen: false }.run(cli).await,
            Ok(Err(failure)) => Err(failure),
            Err(_) => {
                let mut found = summary(&find(cli, id.as_str()).await?);
                found["timed_out"] = true.into();
                Ok(found)
            }
        }
    }
}

/// A helper is idle just before a message is typed to it, such as its first. That is no answer.
async fn come_to_rest(cli: &Invocation, pane: Target, states: Vec<AgentState>) -> Result<()> {
    let mut request = AgentWait { states, after_turn: None };
    let agent = cli.call(pane.clone(), &request).await?;
    if !matches!(agent.state, AgentState::Idle | AgentState::Done) {
        return Ok(());
    }
    let is_ahead = |it: &Message| it.state == MessageState::Queued || it.turn > Some(agent.turn);
    if cli.call(pane.clone(), &InboxList {}).await?.iter().any(is_ahead) {
        request.after_turn = Some(agent.turn);
        cli.call(pane, &request).await?;
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A pane's id or name.
    pane: String,
    /// Give the screen even when there is an answer.
    #[serde(default)]
    screen: bool,
}

impl Tool for Read {
    const NAME: &str = "read";
    const PURPOSE: &str = "Read a pane's state and its agent's last answer in full, or its screen \
        where there is no answer.";
    const ONLY_READS: bool = true;

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        let row = find(cli, &self.pane).await?;
        let (mut found, target) = (summary(&row), Target::pane(&row.id));
        let answer = cli.call(target.clone(), &AgentLastAnswer {}).await?;
        if self.screen || answer.is_none() {
            found["screen"] = cli.call(target, &PaneRead::default()).await?.trim_end().into();
        }
        found["answer"] = answer.into();
        Ok(found)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The whole job: its agent knows nothing of your conversation.
    prompt: String,
    /// Such as claude or codex. The user's default if left out.
    agent: Option<String>,
    /// Yours if left out.
    project: Option<String>,
    /// The new branch. Made from the prompt if left out.
    branch: Option<String>,
    /// A machine from list. Muster chooses if left out.
    machine: Option<String>,
    /// The model, by that agent's own name for it.
    model: Option<String>,
    /// One of that agent's accounts, if the user named one. Otherwise its default sign-in is used.
    account: Option<String>,
}

impl Tool for Task {
    const NAME: &str = "task";
    const PURPOSE: &str = "Give work to an agent on a new branch in a worktree of its own, for a \
        person to review. Returns the task, with its pane once it has started.";

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        let Self { prompt, agent, project, branch, machine, model, account } = self;
        let project = match project {
            Some(project) => project,
            None => own_pane(cli).await.and_then(|row| row.project).ok_or_else(|| {
                Failure::new(Code::Invalid, "a task needs a project, and you are in none")
                    .hint("use start, or ask a person to add this repository as a project")
            })?,
        };
        cli.global.machine = machine;
        let request =
            TaskCreate { prompt, project, agent, model, account, branch, ..TaskCreate::default() };
        Ok(cli.call(cli.machine(), &request).await?.json())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    /// A pane's id or name.
    pane: String,
    /// Its new name.
    name: String,
}

impl Tool for Rename {
    const NAME: &str = "rename";
    const PURPOSE: &str = "Name a pane.";

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        cli.call(Target::pane(self.pane), &PaneRename { name: self.name }).await?;
        Ok(json!({ "ok": true }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Close {
    /// A pane's id or name.
    pane: String,
}

impl Tool for Close {
    const NAME: &str = "close";
    const PURPOSE: &str = "End a helper and everything that runs in its pane. Close each one that \
        you are done with, since you may have only a few.";

    async fn run(self, cli: &mut Invocation) -> Result<Value> {
        cli.call(Target::pane(self.pane), &PaneClose {}).await?;
        Ok(json!({ "ok": true }))
    }
}
