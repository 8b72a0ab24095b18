//! A node is not trusted: what it says is cut to size and kept as text before anything holds it.

use muster_shared::{
    MessageId, PaneId, TaskId, Timestamp,
    state::{
        AccountHome, Branch, BranchRef, Checkout, NodeChange, NodeState, OpenMessages, Pane, Part,
        Update,
    },
    text::{one_line, printable},
};

/// Rows beyond these are left out of the mirror.
const MOST: Room =
    Room { programs: 256, panes: 4096, checkouts: 1024, branches: 20_000, accounts: 256 };
const NAME: usize = 128;
const LINE: usize = 1000;
const PATH: usize = 4096;
const QUESTION: usize = 8000;
const MOST_CHOICES: usize = 32;
/// Of one agent's tools, and of its subagents.
const MOST_PARTS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Room {
    programs: usize,
    panes: usize,
    checkouts: usize,
    branches: usize,
    accounts: usize,
}

/// How many more rows one subscription may add.
#[derive(Default)]
pub struct Allowance(Room);

impl Allowance {
    pub(super) fn admit(
        &mut self,
        mut update: Update<NodeChange>,
        held: &NodeState,
    ) -> Update<NodeChange> {
        let is_snapshot = update.part != Part::Changes;
        if !is_snapshot {
            self.0 = Room {
                programs: MOST.programs.saturating_sub(held.programs.len()),
                panes: MOST.panes.saturating_sub(held.panes.len()),
                checkouts: MOST.checkouts.saturating_sub(held.checkouts.len()),
                branches: MOST.branches.saturating_sub(held.branches.len()),
                accounts: MOST.accounts.saturating_sub(held.account_homes.len()),
            };
        } else if update.number == 1 {
            self.0 = MOST;
        }
        update.changes.retain_mut(|change| {
            let (room, is_held) = match &*change {
                NodeChange::Pane(_, None)
                | NodeChange::Program(_, None)
                | NodeChange::Checkout(_, None)
                | NodeChange::AccountHome(_, None)
                | NodeChange::Branch(_, None) => {
                    return true;
                }
                NodeChange::Program(id, _) => {
                    (&mut self.0.programs, held.programs.contains_key(id))
                }
                NodeChange::Pane(id, _) => (&mut self.0.panes, held.panes.contains_key(id)),
                NodeChange::Checkout(id, _) => {
                    (&mut self.0.checkouts, held.checkouts.contains_key(id))
                }
                NodeChange::AccountHome(id, _) => {
                    (&mut self.0.accounts, held.account_homes.contains_key(id))
                }
                NodeChange::Branch(id, _) => (&mut self.0.branches, held.branches.contains_key(id)),
            };
            let needed = usize::from(is_snapshot || !is_held);
            let fits = *room >= needed && tidy(change);
            *room -= if fits { needed } else { 0 };
            fits
        });
        update
    }
}

/// A path or an id, whose spaces matter, less anything that could not be shown.
pub fn plain(text: &str) -> String {
    let cut: String = text.chars().take(PATH).collect();
    printable(&cut).replace(['\n', '\t'], " ")
}

pub fn is_plain(text: &str) -> bool {
    plain(text) == text
}

fn is_plain_branch(branch: &BranchRef) -> bool {
    is_plain(branch.project.as_str()) && is_plain(&branch.name)
}

fn is_pane_id(id: &PaneId) -> bool {
    PaneId::has_shape(id.as_str())
}

fn cut<'a>(texts: impl IntoIterator<Item = &'a mut String>, limit: usize) {
    texts.into_iter().for_each(|text| *text = one_line(text, limit));
}

/// False if the row's key is unfit, since a changed key would name something else.
fn tidy(change: &mut NodeChange) -> bool {
    match change {
        NodeChange::Program(name, program) => {
            if let Some(program) = program {
                cut(&mut program.version, NAME);
                cut(
                    program.path.iter_mut().chain(&mut program.install).chain(&mut program.problem),
                    LINE,
                );
            }
            one_line(name, NAME) == *name
        }
        NodeChange::Pane(id, pane) => {
            pane.iter_mut().for_each(tidy_pane);
            is_pane_id(id)
        }
        NodeChange::Checkout(id, checkout) => {
            checkout.iter_mut().for_each(tidy_checkout);
            is_plain(id.as_str())
        }
        NodeChange::AccountHome(id, home) => {
            home.iter_mut().for_each(tidy_account_home);
            id.check().is_ok()
        }
        NodeChange::Branch(id, branch) => {
            branch.iter_mut().for_each(tidy_branch);
            is_plain_branch(id)
        }
    }
}

fn tidy_pane(pane: &mut Pane) {
    cut(pane.name.iter_mut().chain(&mut pane.owner).chain(&mut pane.account), NAME);
    cut([&mut pane.title, &mut pane.command], LINE);
    pane.cwd = plain(&pane.cwd);
    pane.size = pane.size.clamped();
    pane.branch.take_if(|branch| !is_plain_branch(branch));
    pane.task.take_if(|task| !TaskId::has_shape(task.as_str()));
    pane.created_by.take_if(|creator| !is_pane_id(creator));
    pane.inbox.first.retain(|message| MessageId::has_shape(message.id.as_str()));
    pane.inbox.first.truncate(OpenMessages::MOST_SHOWN);
    for message in &mut pane.inbox.first {
        cut(message.from.iter_mut().chain(&mut message.detail).chain([&mut message.text]), NAME);
    }
    let Some(agent) = &mut pane.agent else { return };
    cut([&mut agent.name], NAME);
    cut(&mut agent.detail, LINE);
    agent.conversation.take_if(|it| !it.path.iter().chain([&it.id]).all(|text| is_plain(text)));
    agent.tools.truncate(MOST_PARTS);
    cut(agent.tools.iter_mut().flat_map(|tool| [&mut tool.name, &mut tool.subject]), LINE);
    agent.subagents.truncate(MOST_PARTS);
    cut(agent.subagents.iter_mut().flat_map(|it| [&mut it.id, &mut it.task]), LINE);
    if let Some(question) = &mut agent.question {
        // Cut or cleaned, it would be another command.
        question.tool.take_if(|tool| !tool.is_plain());
        cut([&mut question.id], NAME);
        // Line breaks stay: joined up, the command that it asks about would read as another.
        let mut characters = question.text.chars();
        let mut text: String = characters.by_ref().take(QUESTION).collect();
        text.extend(characters.next().map(|_| '…'));
        question.text = printable(&text);
        question.choices.truncate(MOST_CHOICES);
        cut(&mut question.choices, LINE);
    }
}

fn tidy_account_home(home: &mut AccountHome) {
    cut(home.identity.iter_mut().flat_map(|it| [&mut it.key, &mut it.label]), NAME);
    let windows = std::mem::take(&mut home.windows).into_iter();
    let windows = windows.filter(|(_, report)| is_pane_id(&report.pane));
    for (name, mut report) in windows.take(AccountHome::MOST_WINDOWS) {
        report.used_percent = report.used_percent.min(100);
        // Or a fast clock would shut out the other machines' reports.
        report.at = report.at.min(Timestamp::now());
        home.windows.insert(one_line(&name, NAME), report);
    }
}

fn tidy_checkout(checkout: &mut Checkout) {
    checkout.path = plain(&checkout.path);
    cut(checkout.problem.iter_mut().chain([&mut checkout.base]), LINE);
}

fn tidy_branch(branch: &mut Branch) {
    branch.worktree = branch.worktree.as_deref().map(plain);
    cut([&mut branch.head], NAME);
    if let Some(check) = &mut branch.check {
        cut(check.detail.iter_mut().chain([&mut check.command]), LINE);
        cut([&mut check.tree], NAME);
        check.pane.take_if(|pane| !is_pane_id(pane));
    }
}

#[cfg(test)]
mod tests {
    use muster_shared::state::{Replica, Tables};

    use super::*;

    #[test]
    fn a_full_table_takes_edits_but_no_more_rows() {
        let (mut replica, mut allowance) = (Replica::<NodeState>::default(), Allowance::default());
        let mut send = |number, part, ids: std::ops::Range<usize>, path: &str| {
            let row = Checkout { path: path.into(), ..Checkout::default() };
            let changes =
                ids.map(|id| NodeChange::Checkout(id.to_string().into(), Some(row.clone())));
            let update = Update { epoch: 1, number, revision: 1, part, changes: changes.collect() };
            replica.accept(allowance.admit(update, replica.state())).unwrap();
        };
        send(1, Part::Snapshot, 0..1000, "/a");
        send(2, Part::SnapshotEnd, 1000..2000, "/a");
        send(3, Part::Changes, 0..3000, "/two  spaces\x1b\n");
        assert_eq!(replica.state().snapshot().len(), MOST.checkouts);
        assert!(replica.state().checkouts.values().all(|row| row.path == "/two  spaces "));
    }

    #[test]
    fn a_row_with_an_unfit_key_is_dropped() {
        let branch = BranchRef { project: "api".into(), name: "\x1b[2J".into() };
        assert!(!tidy(&mut NodeChange::Branch(branch, Some(Branch::default()))));
        assert!(!tidy(&mut NodeChange::Pane("build".into(), Some(Pane::default()))));
        assert!(tidy(&mut NodeChange::Pane(PaneId::random(), Some(Pane::default()))));
    }
}
