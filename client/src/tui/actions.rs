//! Every action, with its keys and its words. Keys, menus, hints, help and the manual's table all
//! come from here.

use muster_shared::screen::Key;

use super::{
    layout::{Arrangement, Axis, Direction},
    pane::Motion,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Moves a list's cursor by this many rows.
    Step(i16),
    Fold,
    Unfold,
    ToggleFold,
    Open,
    Filter,
    ToTree,
    Queue,
    NextWaiting,
    Menu,
    Help,
    Detach,
    Redraw,
    NewTask,
    NewAgent,
    NewTerminal,
    AddProject,
    AddMachine,
    InstallAgent,
    FindAgents,
    Reach,
    Notifications,
    Accounts,
    Rename,
    Remove,
    CopyName,
    RunCheck,
    SetCheck,
    CheckOutput,
    Allow,
    Deny,
    AlwaysAllow,
    AlwaysDeny,
    Rules,
    WriteMessage,
    Inbox,
    Broadcast,
    /// From 1, like the keys. Tab 10 is on the 0 key.
    Choose(u8),
    /// Shows the tree's selection beside the focused split.
    OpenBeside(Axis),
    Split(Axis),
    Focus(Direction),
    NextSplit,
    LastSplit,
    PickSplit,
    Swap(i16),
    Resize(Direction, i16),
    NextLayout,
    Layout(Arrangement),
    Equalise,
    Zoom,
    CloseSplit,
    Synchronize,
    NewTab,
    StepTab(i16),
    GoToTab(u8),
    Back,
    MoveTab(i16),
    PickTab,
    RenameTab,
    CloseTab,
    ScrollMode,
    ScrollBack,
    Links,
    AlertOnSilence,
    AlertOnActivity,
    Explain,
    Move(Motion),
    Search {
        backward: bool,
    },
    NextMatch {
        reverse: bool,
    },
    Select,
    Copy,
    LeaveScrollMode,
}

/// Where a key means what it does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Tree,
    /// Keys that it lacks mean what they do in the tree.
    Queue,
    Prefix,
    Scroll,
}

pub struct Binding {
    /// Separated by spaces. Key n does action n, and the actions repeat if there are more keys.
    keys: &'static str,
    actions: &'static [Action],
    /// How the keys are written, where listing them all would be long.
    shown: &'static str,
    pub label: &'static str,
}

pub struct Section {
    pub title: &'static str,
    pub scope: Scope,
    pub bindings: &'static [Binding],
}

const fn bind(keys: &'static str, actions: &'static [Action], label: &'static str) -> Binding {
    Binding { keys, actions, shown: keys, label }
}

impl Binding {
    const fn shown(self, shown: &'static str) -> Self {
        Self { shown, ..self }
    }

    pub fn shown_keys(&self) -> &'static str {
        self.shown
    }

    fn pairs(&self) -> impl Iterator<Item = (&'static str, Action)> {
        self.keys.split(' ').zip(self.actions.iter().copied().cycle())
    }
}

#[rustfmt::skip]
pub static TABLE: &[Section] = {
    use Action::*;
    use Arrangement::*;
    use Axis::Across;
    use Direction::{Down, Left, Right, Up};
    const DOWN: Axis = Axis::Down;
    &[
        Section { title: "In the tree", scope: Scope::Tree, bindings: &[
            bind("j k down up", &[Step(1), Step(-1)], "Move"),
            bind("pgdn pgup", &[Step(10), Step(-10)], "Move by ten"),
            bind("g G home end", &[Step(-i16::MAX), Step(i16::MAX)], "Go to the first or last row").shown("g G"),
            bind("h l left right", &[Fold, Unfold], "Fold or unfold"),
            bind("space", &[ToggleFold], "Toggle the fold"),
            bind("enter tab", &[Open], "Open").shown("enter"),
            bind("v", &[OpenBeside(Across)], "Open to the right"),
            bind("s", &[OpenBeside(DOWN)], "Open below"),
            bind("/", &[Filter], "Filter; ! keeps waiting agents"),
            bind("esc", &[ToTree], "Back to the tree; there, clear the filter"),
            bind("Q", &[Queue], "Review queue"),
            bind("!", &[NextWaiting], "Next agent that needs you"),
            bind("t", &[NewTask], "New task"),
            bind("c", &[NewAgent], "New agent"),
            bind("n", &[NewTerminal], "New terminal"),
            bind("i", &[WriteMessage], "Write a message"),
            bind("I", &[Inbox], "Queued and uncertain messages"),
            bind("B", &[Broadcast], "Broadcast"),
            bind("P", &[Rules], "Permission rules"),
            bind("a", &[AddProject], "Add a project"),
            bind("M", &[AddMachine], "Add a machine"),
            bind("R", &[Reach], "Choose what the machine may reach"),
            bind("N", &[Notifications], "Notifications"),
            bind("U", &[Accounts], "Accounts and limits"),
            bind("+", &[InstallAgent], "Install an agent"),
            bind("F", &[FindAgents], "Find agents and versions"),
            bind("V", &[RunCheck], "Run the check"),
            bind("C", &[SetCheck], "Set the check"),
            bind("o", &[CheckOutput], "Open the check's output"),
            bind("e", &[Explain], "Explain the agent's state"),
            bind("r", &[Rename], "Rename"),
            bind("x", &[Remove], "Close or remove"),
            bind("y", &[CopyName], "Copy the branch name or folder"),
            bind("m", &[Menu], "Menu"),
            bind("?", &[Help], "Help"),
            bind("q ctrl+c", &[Detach], "Detach; everything keeps running").shown("q"),
        ] },
        Section { title: "In the review queue", scope: Scope::Queue, bindings: &[
            bind("enter", &[Open], "Go to the pane"),
            bind("y", &[Allow], "Allow"),
            bind("n", &[Deny], "Deny"),
            bind("Y D", &[AlwaysAllow, AlwaysDeny], "Always allow or deny; shows the rule first"),
            bind("1 2 3 4 5 6 7 8 9", &[Choose(1), Choose(2), Choose(3), Choose(4), Choose(5), Choose(6), Choose(7), Choose(8), Choose(9)], "Answer with that choice").shown("1-9"),
            bind("v", &[RunCheck], "Run the check"),
            bind("o", &[CheckOutput], "Open the check's output"),
            bind("/", &[Filter], "Filter"),
            bind("esc h left tab", &[ToTree], "Back to the tree").shown("esc"),
        ] },
        Section { title: "After the prefix", scope: Scope::Prefix, bindings: &[
            bind("esc tab", &[ToTree], "Back to the tree; so does any unbound key").shown("esc"),
            bind("Q", &[Queue], "Review queue"),
            bind("!", &[NextWaiting], "Next agent that needs you"),
            bind("t", &[NewTask], "New task"),
            bind("i", &[WriteMessage], "Write a message"),
            bind("I", &[Inbox], "Queued and uncertain messages"),
            bind("B", &[Broadcast], "Broadcast"),
            bind("[", &[ScrollMode], "Scroll mode"),
            bind("pgup", &[ScrollBack], "Scroll mode, a page back"),
            bind("u", &[Links], "Open a link on the screen"),
            bind("M", &[AlertOnSilence], "Alert when it goes quiet"),
            bind("A", &[AlertOnActivity], "Alert when it prints"),
            bind("m", &[Menu], "Menu"),
            bind("r", &[Redraw], "Redraw"),
            bind("?", &[Help], "Help"),
            bind("d", &[Detach], "Detach; everything keeps running"),
        ] },
        Section { title: "Splits, after the prefix", scope: Scope::Prefix, bindings: &[
            bind("% v", &[Split(Across)], "New terminal to the right"),
            bind("\" -", &[Split(DOWN)], "New terminal below"),
            bind("left right up down", &[Focus(Left), Focus(Right), Focus(Up), Focus(Down)], "Go to the split on that side").shown("arrows"),
            bind("o ;", &[NextSplit, LastSplit], "Next split; the one before"),
            bind("q", &[PickSplit], "Pick a split by number"),
            bind("{ }", &[Swap(-1), Swap(1)], "Swap with the previous or next"),
            bind("ctrl+left ctrl+right ctrl+up ctrl+down", &[Resize(Left, 1), Resize(Right, 1), Resize(Up, 1), Resize(Down, 1)], "Resize by one").shown("ctrl+arrows"),
            bind("alt+left alt+right alt+up alt+down", &[Resize(Left, 5), Resize(Right, 5), Resize(Up, 5), Resize(Down, 5)], "Resize by five").shown("alt+arrows"),
            bind("space", &[NextLayout], "Next layout"),
            bind("alt+1 alt+2 alt+3 alt+4 alt+5", &[Layout(Columns), Layout(Rows), Layout(MainAbove), Layout(MainLeft), Layout(Tiled)], "Columns, rows, main above, main left, tiled").shown("alt+1-5"),
            bind("=", &[Equalise], "Make them equal"),
            bind("z", &[Zoom], "Zoom"),
            bind("S", &[Synchronize], "Type into all of them"),
            bind("x", &[CloseSplit], "Close the split"),
        ] },
        Section { title: "Tabs, after the prefix", scope: Scope::Prefix, bindings: &[
            bind("c", &[NewTab], "New terminal in a tab"),
            bind("n p", &[StepTab(1), StepTab(-1)], "Next or previous tab"),
            bind("1 2 3 4 5 6 7 8 9 0", &[GoToTab(1), GoToTab(2), GoToTab(3), GoToTab(4), GoToTab(5), GoToTab(6), GoToTab(7), GoToTab(8), GoToTab(9), GoToTab(10)], "Go to that tab").shown("1-9 0"),
            bind("b l", &[Back], "Back to the tab before"),
            bind("< >", &[MoveTab(-1), MoveTab(1)], "Move the tab"),
            bind("w", &[PickTab], "Pick a tab"),
            bind(",", &[RenameTab], "Rename the tab"),
            bind("&", &[CloseTab], "Close the tab"),
        ] },
        Section { title: "In scroll mode", scope: Scope::Scroll, bindings: &[
            bind("h j k l left down up right", &[Move(Motion::Left), Move(Motion::Down), Move(Motion::Up), Move(Motion::Right)], "Move").shown("h j k l arrows"),
            bind("0 $ home end", &[Move(Motion::LineStart), Move(Motion::LineEnd)], "Start or end of the row").shown("0 $"),
            bind("pgup pgdn", &[Move(Motion::PageUp), Move(Motion::PageDown)], "A page up or down"),
            bind("ctrl+u ctrl+d", &[Move(Motion::HalfUp), Move(Motion::HalfDown)], "Half a page up or down"),
            bind("g G", &[Move(Motion::Oldest), Move(Motion::Newest)], "Oldest or newest row"),
            bind("/ ?", &[Search { backward: true }, Search { backward: false }], "Search back or forward"),
            bind("n N", &[NextMatch { reverse: false }, NextMatch { reverse: true }], "Next or previous match"),
            bind("v space", &[Select], "Start or drop a selection"),
            bind("y enter", &[Copy], "Copy and leave"),
            bind("q esc", &[LeaveScrollMode], "Leave; so does any unbound key"),
        ] },
    ]
};

fn bindings(scope: Scope) -> impl Iterator<Item = &'static Binding> {
    TABLE.iter().filter(move |section| section.scope == scope).flat_map(|section| section.bindings)
}

pub fn find(scope: Scope, key: Key) -> Option<Action> {
    let found = bindings(scope).flat_map(Binding::pairs).find(|pair| pair.0.parse() == Ok(key));
    found.map(|pair| pair.1).or_else(|| (scope == Scope::Queue).then(|| find(Scope::Tree, key))?)
}

impl Action {
    /// Its first key in a scope.
    pub fn key(self, scope: Scope) -> Option<&'static str> {
        let own = bindings(scope).flat_map(Binding::pairs).find(|pair| pair.1 == self);
        let inherited = || {
            let key = (scope == Scope::Queue).then(|| self.key(Scope::Tree))??;
            (find(scope, key.parse().ok()?) == Some(self)).then_some(key)
        };
        own.map(|pair| pair.0).or_else(inherited)
    }

    /// Its words in the table, less the remark after a semicolon.
    pub fn label(self) -> &'static str {
        let mut all = TABLE.iter().flat_map(|section| section.bindings);
        let binding = all.find(|binding| binding.actions.contains(&self));
        binding.and_then(|binding| binding.label.split(';').next()).unwrap_or_default()
    }

    /// Whether a viewer is refused it.
    pub fn changes_the_fleet(self) -> bool {
        use Action::*;
        matches!(self, InstallAgent | NewTask | NewAgent | NewTerminal | NewTab | Split(_))
            || matches!(
                self,
                AddProject | AddMachine | Reach | Rename | Remove | RunCheck | SetCheck
            )
            || matches!(self, AlwaysAllow | AlwaysDeny | WriteMessage | Broadcast)
            || matches!(self, Allow | Deny | Choose(_) | AlertOnSilence | AlertOnActivity)
    }

    /// Whether it makes sense with one pane attached and nothing around it.
    pub fn works_attached(self) -> bool {
        use Action::*;
        matches!(self, Detach | Help | Redraw | Links | ScrollMode | ScrollBack)
            || matches!(self, AlertOnSilence | AlertOnActivity)
            || self.key(Scope::Scroll).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_parses_and_means_one_thing() {
        for section in TABLE {
            for binding in section.bindings {
                assert_eq!(binding.pairs().count() % binding.actions.len(), 0, "{}", binding.label);
                for (key, action) in binding.pairs() {
                    assert_eq!(find(section.scope, key.parse().unwrap()), Some(action), "{key}");
                }
            }
        }
    }

    #[test]
    fn the_manual_lists_the_table() {
        let section = |section: &Section| {
            let row =
                |binding: &Binding| format!("| `{}` | {} |\n", binding.shown_keys(), binding.label);
            let rows: String = section.bindings.iter().map(row).collect();
            format!("\n### {}\n\n| Keys | Action |\n|---|---|\n{rows}", section.title)
        };
        let tables: String = TABLE.iter().map(section).collect();
        let manual = include_str!("../../../docs/tui.md");
        assert!(manual.ends_with(&tables), "docs/tui.md should end with:\n{tables}");
    }
}
