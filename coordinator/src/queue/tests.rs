use fastrand::Rng;
use muster_shared::state::{
    Agent, AgentState, Branch, Check, CheckState, Machine, Pane, Question, Tables,
};

use super::*;

const DAY: u64 = 24 * 3600 * 1000;
const NOW: Timestamp = Timestamp(100 * DAY);

fn branch_ref(name: &str) -> BranchRef {
    BranchRef { project: "api".into(), name: name.into() }
}

fn branch(uncommitted: u32, commits: u32, check: Option<CheckState>) -> Branch {
    let detail = Some("exit 1".to_owned());
    Branch {
        worktree: Some("/api".into()),
        uncommitted,
        ahead: commits,
        unpushed: commits,
        check: check.map(|state| Check { state, detail, ..Check::default() }),
        changed: NOW,
        ..Branch::default()
    }
}

fn agent_pane(state: AgentState) -> Pane {
    let question = Question { text: "Run\nthis?".into(), ..Question::default() };
    let question = (state == AgentState::Waiting).then_some(question);
    Pane { agent: Some(Agent { state, question, ..Agent::default() }), ..Pane::default() }
}

#[track_caller]
fn check(branch: Option<Branch>, agents: &[AgentState], is_in_review: bool, expected: &[&str]) {
    let (id, name) = (PaneId::from("p"), branch_ref("work"));
    let panes: Vec<_> = agents.iter().copied().map(agent_pane).collect();
    let situation = Situation {
        machine: &"m".into(),
        branch: branch.as_ref().map(|branch| (&name, branch)),
        panes: panes.iter().map(|pane| (&id, pane)).collect(),
        is_in_review,
    };
    let rows = rules::rows(&situation, NOW);
    let rows = rows.iter().map(|(_, row)| format!("{}: {}", row.reason, row.detail));
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn agents_that_need_a_person_have_rows_of_their_own() {
    use AgentState::*;
    let failing = || Some(branch(3, 0, Some(CheckState::Failed)));
    check(failing(), &[Waiting, Working], false, &["waiting: Run this?"]);
    let both = ["limited: reached its usage limit", "logged_out: needs to log in"];
    check(failing(), &[Limited, LoggedOut], false, &both);
    check(None, &[Done], false, &["done: finished"]);
    check(None, &[Idle], false, &[]);
}

#[test]
fn a_branch_has_one_row_for_its_most_urgent_need() {
    use AgentState::*;
    use CheckState::{Passed, Stale};
    let failing = || Some(branch(0, 0, Some(CheckState::Failed)));
    check(failing(), &[Done], false, &["check_failed: check failed (exit 1) · no changes"]);
    check(failing(), &[Done, Working], false, &[]);
    let passing = || Some(branch(3, 0, Some(Passed)));
    check(passing(), &[Done], false, &["done: check passed · 3 files uncommitted"]);
    check(passing(), &[Idle], true, &["done: check passed · 3 files uncommitted"]);
    check(passing(), &[Idle], false, &["uncommitted: check passed · 3 files uncommitted"]);
    let stale = Some(branch(0, 1, Some(Stale)));
    check(stale, &[], false, &["unpushed: check out of date · 1 commit unpushed"]);
    check(Some(branch(0, 0, None)), &[Idle], true, &[]);
}

#[test]
fn the_base_and_old_branches_stay_quiet() {
    let base = || Some(Branch { is_base: true, ..branch(1, 0, None) });
    check(base(), &[AgentState::Idle], false, &[]);
    check(base(), &[AgentState::Done], false, &["done: 1 file uncommitted"]);
    let aged = |days: u64| {
        Some(Branch {
            worktree: None,
            changed: Timestamp(NOW.0 - days * DAY),
            ..branch(0, 2, None)
        })
    };
    check(aged(13), &[], false, &["unpushed: 2 commits unpushed"]);
    check(aged(15), &[], false, &[]);
}

fn random_change(random: &mut Rng) -> FleetChange {
    use AgentState::*;
    let machine = MachineId::from(random.u8(..3).to_string());
    let (name, key, is_put) =
        (random.u8(..3).to_string(), random.u8(..8).to_string(), random.u8(..5) > 0);
    match random.u8(..8) {
        0 => {
            let row = Machine { online: random.u8(..4) > 0, ..Machine::default() };
            FleetChange::Machine(machine, is_put.then_some(row))
        }
        1 | 2 => {
            let check = random.choice([None, Some(CheckState::Failed), Some(CheckState::Passed)]);
            let row = branch(random.u32(..2), random.u32(..2), check.flatten());
            FleetChange::Branch((machine, branch_ref(&name)), is_put.then_some(row))
        }
        3 => {
            let state = if random.bool() { TaskState::Review } else { TaskState::Running };
            let (project, machine, branch) = ("api".into(), Some(machine), Some(name));
            let row = Task { project, state, machine, branch, ..Task::default() };
            FleetChange::Task(key.into(), is_put.then_some(row))
        }
        _ => {
            let state = random.choice([Working, Waiting, Done, Idle, Failed]).unwrap();
            let mut pane = if random.u8(..6) > 0 { agent_pane(state) } else { Pane::default() };
            pane.branch = (random.u8(..4) > 0).then(|| branch_ref(&name));
            FleetChange::Pane(key.into(), is_put.then_some(PlacedPane { machine, pane }))
        }
    }
}

/// Visits everything, and shares no bookkeeping with [`Queue`].
fn from_scratch(state: &FleetState) -> BTreeMap<QueueKey, QueueRow> {
    let mut rows = BTreeMap::new();
    for (machine, _) in state.machines.iter().filter(|(_, machine)| machine.online) {
        let here = state.panes.iter().filter(|(_, placed)| placed.machine == *machine);
        let mut panes: Vec<_> = here.map(|(id, placed)| (id, &placed.pane)).collect();
        for (id, branch) in branches_on(state, machine) {
            let is_in_review = state.tasks.values().any(|task| {
                task.state == TaskState::Review
                    && task.machine.as_ref() == Some(machine)
                    && task.branch.as_ref() == Some(&id.name)
            });
            let panes =
                panes.extract_if(.., |(_, pane)| pane.branch.as_ref() == Some(id)).collect();
            let situation = Situation { machine, branch: Some((id, branch)), panes, is_in_review };
            rows.extend(rules::rows(&situation, NOW));
        }
        let rest = Situation { machine, branch: None, panes, is_in_review: false };
        rows.extend(rules::rows(&rest, NOW));
    }
    rows
}

#[test]
fn keeping_up_equals_starting_from_scratch() {
    let mut rows_seen = 0;
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (mut state, mut queue) = (FleetState::default(), Queue::default());
        for step in 0..100 {
            for _ in 0..random.u8(1..5) {
                let change = random_change(&mut random);
                queue.note(&change);
                state.apply(change);
            }
            for change in queue.refresh(&state, NOW) {
                state.apply(change);
            }
            assert_eq!(state.queue, from_scratch(&state), "seed {seed}, step {step}");
            rows_seen += state.queue.len();
        }
    }
    assert!(rows_seen > 4000, "the changes should fill the queue");
}
