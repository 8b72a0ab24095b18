//! The menus, pickers and questions.

use muster_shared::{
    MachineId, PaneId,
    methods::{MachineAllow, MachineDeny, MachineRemove, ProjectAdd, ProjectRemove},
    rpc::Target,
    state::Transport,
};
use ratatui::layout::Position;

use super::{Intent, Menu, menu::Item};
use crate::tui::{
    actions::{Action, Scope},
    fleet::Fleet,
    layout::{Axis, Page},
    net::requests::{self, Request},
};

const MOST_LINKS: usize = 9;

/// What can be done with a page. Keys are those of `scope`.
pub fn actions(fleet: &Fleet, page: &Page, scope: Scope, at: Option<Position>) -> Menu {
    use Action::*;
    let actions: &[Action] = match (page, scope) {
        (_, Scope::Prefix) => &[
            Split(Axis::Across),
            Split(Axis::Down),
            Zoom,
            ScrollMode,
            Links,
            AlertOnSilence,
            AlertOnActivity,
            Rename,
            CloseSplit,
            ToTree,
        ],
        (Page::Pane(_) | Page::Branch(..), Scope::Queue) => {
            &[Open, RunCheck, CheckOutput, NewTerminal]
        }
        (Page::Pane(_), _) => &[
            Open,
            WriteMessage,
            Inbox,
            OpenBeside(Axis::Across),
            OpenBeside(Axis::Down),
            Links,
            AlertOnSilence,
            AlertOnActivity,
            Explain,
            Rename,
            Remove,
        ],
        (Page::Branch(..), _) => &[NewAgent, NewTerminal, RunCheck, CheckOutput, CopyName],
        (Page::Project(..), _) => {
            &[NewTask, NewAgent, NewTerminal, SetCheck, Rename, CopyName, Remove]
        }
        (Page::Machine(_), _) => &[
            AddProject,
            NewAgent,
            NewTerminal,
            InstallAgent,
            FindAgents,
            AddMachine,
            Reach,
            Remove,
        ],
        (Page::Queue | Page::Starting(_), _) => {
            &[NewTask, AddProject, AddMachine, Notifications, Accounts, Help]
        }
    };
    let monitor =
        page.pane().and_then(|id| fleet.pane(id)).map(|pane| pane.monitor).unwrap_or_default();
    let item = |action: &Action| {
        let is_on = (*action == AlertOnSilence && monitor.silence)
            || (*action == AlertOnActivity && monitor.activity);

        let label = format!("{}{}", action.label(), if is_on { " ✓" } else { "" });
        Item::new(action.key(scope).unwrap_or_default(), label, Intent::Do(*action))
    };
    let has_agent = page.pane().and_then(|id| fleet.pane(id)).is_some_and(|it| it.agent.is_some());
    let fitting =
        actions.iter().filter(|it| has_agent || !matches!(it, WriteMessage | Inbox | Explain));
    let allowed = fitting.filter(|action| fleet.may_act() || !action.changes_the_fleet());
    let title = muster_shared::text::one_line(&fleet.label(page), 30);
    super::Menu { title, items: allowed.map(item).collect(), at, ..<_>::default() }
}

/// A numbered list.
pub fn picker(title: &str, choices: Vec<(String, Intent)>, cursor: usize) -> Menu {
    let item = |(number, (label, intent)): (usize, _)| {
        Item::new(if number < 10 { number.to_string() } else { String::new() }, label, intent)
    };
    Menu {
        title: title.to_owned(),
        items: (1..).zip(choices).map(item).collect(),
        cursor,
        ..Menu::default()
    }
}

/// The links nearest the bottom of the screen, lowest first.
pub fn links(urls: Vec<String>) -> Menu {
    let choices =
        urls.into_iter().rev().take(MOST_LINKS).map(|url| (url.clone(), Intent::Browse(url)));
    picker("Open and copy a link", choices.collect(), 0)
}

pub fn explanation(text: String) -> Menu {
    let items = vec![Item::new("esc", "Close", Intent::Nothing)];
    Menu { title: "Why this state".to_owned(), text, items, ..Menu::default() }
}

/// Enter alone changes nothing.
pub(super) fn confirm(title: String, text: &str, mut items: Vec<Item>) -> Menu {
    let cursor = items.len();
    items.push(Item::new("n", "Cancel", Intent::Nothing));
    Menu { title, text: text.to_owned(), items, cursor, ..Menu::default() }
}

/// `hide` offers to take those pages off the screen instead.
pub fn close(name: &str, panes: Vec<PaneId>, hide: Option<Vec<Page>>) -> Menu {
    let text = match panes.len() {
        1 => "This ends the program in it, and everything that it started.".to_owned(),
        count => {
            format!("This ends the programs in its {count} panes, and everything they started.")
        }
    };
    let mut items = vec![Item::new("y", "Close", Intent::Run(requests::close_panes(panes)))];
    items.extend(hide.map(|pages| Item::new("h", "Hide; it keeps running", Intent::Hide(pages))));
    confirm(format!("Close {}?", muster_shared::text::one_line(name, 40)), &text, items)
}

pub fn remove_project(fleet: &Fleet, machine: &MachineId, project: &str) -> Menu {
    let request =
        Request::quiet(Target::machine(machine), ProjectRemove { project: project.to_owned() });
    let text = format!(
        "Muster forgets its checkout on {}. No file is touched.",
        fleet.machine_name(machine)
    );
    confirm(
        format!("Remove {project}?"),
        &text,
        vec![Item::new("y", "Remove", Intent::Run(request))],
    )
}

pub fn remove_machine(fleet: &Fleet, machine: &MachineId) -> Menu {
    let request = Request::quiet(Target::machine(machine), MachineRemove {});
    let text = "Muster forgets it and revokes its key. Its programs keep running there.";
    let title = format!("Remove {}?", fleet.machine_name(machine));
    confirm(title, text, vec![Item::new("y", "Remove", Intent::Run(request))])
}

/// Choosing a machine grants it, or takes it back. `None` for the one that needs no grant.
pub fn reach(fleet: &Fleet, id: &MachineId) -> Option<Menu> {
    let machine = fleet.state.machines.get(id).filter(|row| row.transport != Transport::Local)?;
    let choice = |other: &MachineId| {
        let (name, reach) = (fleet.machine_name(other), vec![other.to_string()]);
        let target = Target::machine(id);
        if machine.reach.contains(other) {
            let said = format!("{} no longer reaches {name}", machine.name);
            (format!("{name} ✓"), Intent::Run(Request::saying(target, MachineDeny { reach }, said)))
        } else {
            let said = format!("{} now reaches {name}", machine.name);
            (name.to_owned(), Intent::Run(Request::saying(target, MachineAllow { reach }, said)))
        }
    };
    let others = fleet.machines().into_iter().filter(|other| *other != id);
    let text = "Its panes and agents may run things on the ticked machines.".to_owned();
    Some(Menu {
        text,
        ..picker(&format!("What {} may reach", machine.name), others.map(choice).collect(), 0)
    })
}

pub fn offer_project(machine: MachineId, path: String) -> Menu {
    let text = format!(
        "{path} is a git repository. As a project, agents can take tasks in it, each on a branch of its own."
    );
    let add = requests::add_project(machine, ProjectAdd { path: path.clone(), ..<_>::default() });
    let items = vec![
        Item::new("y", "Yes, add it", Intent::Run(add)),
        Item::new("n", "No, and do not ask again", Intent::Decline(path)),
        Item::new("esc", "Not now", Intent::Nothing),
    ];
    Menu { title: "Add this repository?".to_owned(), text, items, ..Menu::default() }
}
