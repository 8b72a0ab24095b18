//! The calls that a person's actions make, and what the TUI does with each result.

use std::{pin::Pin, process::Stdio};

use muster_shared::{
    Code, Failure, MachineId, PaneId, Result,
    methods::*,
    rpc::{Connection, Method, Target},
    screen::{HistoryPage, Match, RowNumber},
    state::{AccountRef, BranchRef},
};

use super::{Event, Net, offline};
use crate::tui::{layout::Page, pane::Extent};

const HISTORY_PAGE: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

pub enum Outcome {
    Nothing,
    Say(String),
    /// Point the tree at a page.
    Show(Page, String),
    Opened(PaneId),
    Copy(String),
    Explained(String),
    Notices(Notices),
    Tested(Vec<ChannelOutcome>),
    Rules(Vec<RuleRow>),
    History(PaneId, Result<HistoryPage>),
    Matches(PaneId, Vec<Match>),
    /// The repository that the TUI was started in.
    StartedIn(MachineId, Repository),
}

type Work = Pin<Box<dyn Future<Output = Result<Outcome>> + Send>>;

pub struct Request {
    /// What the status bar says meanwhile. Empty for those that pass unremarked.
    pub label: String,
    work: Box<dyn FnOnce(Caller) -> Work + Send>,
}

pub(super) struct Caller {
    net: Net,
    connection: Result<Connection>,
    job: JobId,
}

impl Caller {
    async fn call<M: Method>(&self, target: Target, request: M) -> Result<M::Reply> {
        self.net.session.call(&self.connection.clone()?, target, &request).await
    }
}

impl Request {
    pub(super) fn new<F>(label: &str, work: impl FnOnce(Caller) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Outcome>> + Send + 'static,
    {
        Self { label: label.to_owned(), work: Box::new(|caller| Box::pin(work(caller))) }
    }

    pub(super) fn call<M: Method>(
        label: &str,
        target: Target,
        request: M,
        then: impl FnOnce(M::Reply) -> Outcome + Send + 'static,
    ) -> Self {
        Self::new(label, async |caller| Ok(then(caller.call(target, request).await?)))
    }

    /// A call whose effect shows in the fleet's state, so that only a failure needs telling.
    pub fn quiet<M: Method>(target: Target, request: M) -> Self {
        Self::call("", target, request, |_| Outcome::Nothing)
    }

    pub fn saying<M: Method>(target: Target, request: M, said: String) -> Self {
        Self::call("", target, request, |_| Outcome::Say(said))
    }

    pub fn start(self, net: &Net, job: JobId) {
        let connection = net.connection.borrow().clone().ok_or_else(offline);
        let (work, net) = ((self.work)(Caller { net: net.clone(), connection, job }), net.clone());
        tokio::spawn(async move { net.report(Event::Finished(job, work.await)).await });
    }
}

pub fn create_task(target: Target, task: TaskCreate) -> Request {
    Request::call("Starting the task", target, task, |TaskRow { machine, task, .. }| {
        let note = task.detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        Outcome::Say(match (machine, task.branch) {
            (Some(machine), Some(branch)) => format!("Started {branch} on {machine}{note}"),
            _ => format!("The task is {}{note}", task.state),
        })
    })
}

pub fn start_agent(machine: Target, agent: AgentStart) -> Request {
    Request::call("Starting the agent", machine, agent, Outcome::Opened)
}

pub fn sign_in(machine: Target, account: AccountRef) -> Request {
    Request::call("Opening the sign-in", machine, AccountLogin { account }, Outcome::Opened)
}

pub fn install_agent(machine: Target, agent: String) -> Request {
    Request::call("Starting the install", machine, AgentInstall { agent }, Outcome::Opened)
}

pub fn find_agents(machine: Target) -> Request {
    Request::call("Looking for agents", machine, AgentAvailable {}, |_| Outcome::Nothing)
}

pub fn create_pane(machine: Target, pane: PaneCreate) -> Request {
    Request::call("Opening a terminal", machine, pane, Outcome::Opened)
}

pub fn add_project(machine: MachineId, project: ProjectAdd) -> Request {
    Request::call("Adding the project", Target::machine(&machine), project, |row| {
        let said = format!("Added {}. Press t to give an agent a task.", row.project.name);
        Outcome::Show(Page::Project(machine, row.id), said)
    })
}

pub fn add_machine(machine: MachineAdd) -> Request {
    Request::new("Adding the machine", async move |caller| {
        let connection = caller.connection?;
        let ((), mut steps, _staying) = connection.stream(Target::Fleet, &machine).await?;
        while let Some(step) = steps.next().await? {
            let text = match step? {
                Progress::Step(text) => text,
                Progress::Copying { sent, total } => {
                    let percent = (sent.saturating_mul(100) / total.max(1)).min(100) as usize;
                    let bar = "█".repeat(percent / 5) + &"░".repeat(20 - percent / 5);
                    format!("Copying Muster {bar} {percent}%")
                }
                Progress::Done(MachineRow { id, machine, .. }) => {
                    return Ok(Outcome::Show(Page::Machine(id), format!("Added {}", machine.name)));
                }
            };
            caller.net.report(Event::Progress(caller.job, text)).await;
        }
        Err(Failure::new(Code::LinkLost, "the coordinator went away while adding the machine")
            .hint("look for it in the tree, and add it again if it is missing"))
    })
}

/// Runs the project's check, first making `command` its check if there is one.
pub fn run_check(
    machine: MachineId,
    project: String,
    branch: BranchRef,
    command: Option<String>,
) -> Request {
    Request::new("Starting the check", async move |caller| {
        if command.is_some() {
            let set = ProjectSet { project: project.clone(), check: command, ..<_>::default() };
            caller.call(Target::Fleet, set).await?;
        }
        let run = CheckRun { project, branch: branch.name, wait: false };
        caller.call(Target::machine(machine), run).await?;
        Ok(Outcome::Nothing)
    })
}

pub fn answer(pane: &PaneId, question: String, answer: Answer) -> Request {
    Request::call("Answering", Target::pane(pane), AgentAnswer { question, answer }, move |()| {
        Outcome::Say(match answer {
            Answer::Allow => "Allowed".to_owned(),
            Answer::Deny => "Denied".to_owned(),
            Answer::Choice(number) => format!("Answered {number}"),
        })
    })
}

/// Each recipient comes with its name. One that fails does not stop the rest.
pub fn broadcast(recipients: Vec<(PaneId, String)>, text: String) -> Request {
    Request::new("Broadcasting", async move |caller| {
        let (count, mut failures) = (recipients.len(), Vec::new());
        for (pane, name) in recipients {
            let added = caller.call(Target::pane(pane), InboxAdd::new(text.clone(), true)).await;
            failures.extend(added.err().map(|failure| format!("{name}: {}", failure.message)));
        }
        let said = format!("Queued for {} of {count}", count - failures.len());
        if failures.is_empty() {
            return Ok(Outcome::Say(said));
        }
        Err(Failure::new(Code::Failed, format!("{said}. Not for {}", failures.join("; "))))
    })
}

pub fn list_rules() -> Request {
    Request::call("", Target::Fleet, RuleList {}, Outcome::Rules)
}

pub fn explain(pane: &PaneId) -> Request {
    Request::call("", Target::pane(pane), AgentExplain {}, |explanation| {
        Outcome::Explained(crate::explanation::text(&explanation))
    })
}

pub fn close_panes(panes: Vec<PaneId>) -> Request {
    Request::new("Closing", async |caller| {
        for pane in panes {
            caller.call(Target::pane(pane), PaneClose {}).await?;
        }
        Ok(Outcome::Nothing)
    })
}

/// Nobody asked for this, so a failure is not worth telling.
pub fn find_repository(machine: MachineId, path: String) -> Request {
    Request::new("", async |caller| {
        let found = caller.call(Target::machine(&machine), ProjectResolve { path }).await;
        let found = found.ok().flatten();
        Ok(found.map_or(Outcome::Nothing, |repository| Outcome::StartedIn(machine, repository)))
    })
}

async fn history_page(caller: &Caller, pane: &PaneId, rows: PaneHistory) -> Result<HistoryPage> {
    let mut page = caller.call(Target::pane(pane), rows).await?;
    page.sanitize();
    Ok(page)
}

pub fn history(pane: PaneId, rows: PaneHistory) -> Request {
    Request::new("", async |caller| {
        let page = history_page(&caller, &pane, rows).await;
        Ok(Outcome::History(pane, page))
    })
}

pub fn search(pane: PaneId, query: String) -> Request {
    let target = Target::pane(&pane);
    Request::call("", target, PaneSearch { query }, |matches| Outcome::Matches(pane, matches))
}

/// Copies a selection that reaches beyond the rows at hand.
pub fn copy_history(pane: PaneId, extent: Extent) -> Request {
    Request::new("Copying", async move |caller| {
        let (mut text, mut from) = (String::new(), extent.start.row);
        while from <= extent.end.row {
            let count = (extent.end.row.0 - from.0 + 1).min(HISTORY_PAGE) as u16;
            let page = history_page(&caller, &pane, PaneHistory { from, count }).await?;
            let next = page.first + page.rows.len() as u64;
            if next <= from || text.len() > crate::tui::terminal::LARGEST_PASTE {
                break;
            }
            for (number, row) in (page.first.0..).zip(&page.rows) {
                extent.append(&mut text, RowNumber(number), row);
            }
            from = next;
        }
        Ok(Outcome::Copy(text))
    })
}

/// Opens a web address in this computer's browser.
pub fn browse(url: String) -> Request {
    const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    Request::new("", async |_| {
        let mut opener = tokio::process::Command::new(OPENER);
        opener.arg(url).process_group(0);
        opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(match opener.status().await {
            Ok(status) if status.success() => Outcome::Nothing,
            _ => Outcome::Say("Copied the link; no browser could be opened here".to_owned()),
        })
    })
}
