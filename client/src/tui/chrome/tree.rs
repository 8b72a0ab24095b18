//! The sidebar: machines, their projects, their branches, and the agents and terminals on each.

use std::collections::{HashMap, HashSet};

use muster_shared::{
    MachineId, PaneId, ProjectId,
    state::{AgentState, Pane},
};
use ratatui::{layout::Rect, text::Span};

use super::{
    sketch::{Hit, Sketch, indent, keep_in_view, row},
    theme,
    usage::Figures,
};
use crate::{
    family::Family,
    tui::{
        fleet::{Fleet, Tally},
        layout::Page,
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Page(Page),
    /// A project's branches that are neither checked out nor in use.
    More(MachineId, ProjectId),
    /// One that runs inside a pane's agent, by its id.
    Subagent(PaneId, String),
}

impl Node {
    pub fn page(&self) -> Page {
        match self {
            Self::Page(page) => page.clone(),
            Self::Subagent(pane, _) => Page::Pane(pane.clone()),
            Self::More(machine, project) => Page::Project(machine.clone(), project.clone()),
        }
    }
}

struct Entry {
    node: Node,
    depth: u16,
    mark: Span<'static>,
    label: String,
    badges: Vec<Span<'static>>,
    /// Its agent's name, unless that is the label.
    agent: Option<String>,
    is_waiting: bool,
    has_children: bool,
}

#[derive(Default)]
pub struct Tree {
    /// Every entry, parents before their children.
    entries: Vec<Entry>,
    /// One for each entry.
    figures: Vec<Figures>,
    /// The indices of those that are neither folded away nor filtered out.
    shown: Vec<usize>,
    /// Nodes that are not folded the way they start.
    toggled: HashSet<Node>,
    filter: String,
    cursor: usize,
    first: usize,
}

type PanesByPage<'a> = HashMap<Page, Vec<(&'a PaneId, &'a Pane)>>;

impl Tree {
    pub fn rebuild(&mut self, fleet: &Fleet) {
        let selected = self.selected().cloned();
        let mut panes = PanesByPage::new();
        let family = Family::of(fleet.panes().into_iter().map(|(id, placed)| (id, &placed.pane)));
        for (id, placed) in fleet.panes() {
            if family.parent(id).is_some_and(|(parent, _)| share_machine(fleet, id, parent)) {
                continue;
            }
            let (machine, branch) = (&placed.machine, placed.pane.branch.as_ref());
            let homes = branch.into_iter().flat_map(|branch| {
                let project = Page::Project(machine.clone(), branch.project.clone());
                [
                    (Page::Branch(machine.clone(), branch.clone()), project.clone()),
                    (project.clone(), project),
                ]
            });
            let home =
                homes.into_iter().find(|(home, project)| fleet.has(home) && fleet.has(project));
            let home = home.map_or(Page::Machine(machine.clone()), |home| home.0);
            panes.entry(home).or_default().push((id, &placed.pane));
        }
        let mut builder = Builder { fleet, family, panes, entries: Vec::new(), listed: Vec::new() };
        let waiting = fleet.state.queue.len();
        let style = if waiting > 0 { theme::WARN } else { theme::MUTED };
        let count = (waiting > 0).then(|| Span::styled(format!(" {waiting}"), style));
        builder.push(Page::Queue, 0, Span::styled("⚑", style), count.into_iter().collect());
        fleet.machines().into_iter().for_each(|machine| builder.machine(machine));
        self.entries = builder.entries;
        for index in 1..self.entries.len() {
            self.entries[index - 1].has_children =
                self.entries[index].depth > self.entries[index - 1].depth;
        }
        let usage = |entry: &Entry| match &entry.node {
            Node::Page(Page::Pane(id)) => (entry.depth, fleet.pane(id).and_then(|pane| pane.usage)),
            _ => (entry.depth, None),
        };
        self.figures = Figures::up_the_tree(&self.entries.iter().map(usage).collect::<Vec<_>>());
        self.refresh(selected);
    }

    fn is_folded(&self, node: &Node) -> bool {
        self.filter.is_empty() && self.toggled.contains(node) != matches!(node, Node::More(..))
    }

    fn matches(&self, entry: &Entry) -> bool {
        match self.filter.trim() {
            "!" => entry.is_waiting,
            words => entry.label.to_lowercase().contains(&words.to_lowercase()),
        }
    }

    /// Works out what is shown, keeping the cursor on `selected` or where that was.
    fn refresh(&mut self, selected: Option<Node>) {
        let (mut shown, mut folded_at) = (Vec::new(), None);
        for (index, entry) in self.entries.iter().enumerate() {
            if folded_at.is_some_and(|depth| entry.depth > depth) {
                continue;
            }
            folded_at = self.is_folded(&entry.node).then_some(entry.depth);
            let below = self.entries[index + 1..].iter().take_while(|e| e.depth > entry.depth);
            if self.filter.is_empty() || below.chain([entry]).any(|entry| self.matches(entry)) {
                shown.push(index);
            }
        }
        let found = shown.iter().position(|i| Some(&self.entries[*i].node) == selected.as_ref());
        self.cursor = found.unwrap_or(self.cursor.min(shown.len().saturating_sub(1)));
        self.shown = shown;
    }

    fn entry(&self) -> Option<&Entry> {
        self.entries.get(*self.shown.get(self.cursor)?)
    }

    pub fn selected(&self) -> Option<&Node> {
        self.entry().map(|entry| &entry.node)
    }

    fn ancestors(&self, index: usize) -> impl Iterator<Item = &Entry> {
        let mut depth = self.entries[index].depth;
        self.entries[..index].iter().rev().filter(move |entry| {
            let is_parent = entry.depth < depth;
            depth = depth.min(entry.depth);
            is_parent
        })
    }

    /// Puts the cursor on a node, unfolding what hides it.
    pub fn select(&mut self, node: &Node) {
        let Some(index) = self.entries.iter().position(|entry| entry.node == *node) else { return };
        if !self.shown.contains(&index) {
            self.filter.clear();
            let above: Vec<_> = self.ancestors(index).map(|entry| entry.node.clone()).collect();
            above.into_iter().for_each(|node| self.set_folded(node, false));
        }
        self.refresh(Some(node.clone()));
    }

    pub fn step(&mut self, rows: i16) {
        let last = self.shown.len().saturating_sub(1);
        self.cursor = self.cursor.saturating_add_signed(rows.into()).min(last);
    }

    fn set_folded(&mut self, node: Node, folded: bool) {
        if self.is_folded(&node) != folded && !self.toggled.remove(&node) {
            self.toggled.insert(node);
        }
    }

    /// With `None`, the opposite of what it is. Folding what cannot be folded goes to its parent.
    pub fn fold(&mut self, folded: Option<bool>) {
        let Some(entry) = self.entry() else { return };
        let (mut node, is_folded) = (entry.node.clone(), self.is_folded(&entry.node));
        let can_fold = entry.has_children && self.filter.is_empty();
        if folded == Some(true) && (is_folded || !can_fold) {
            let parent = self.ancestors(self.shown[self.cursor]).next();
            node = parent.map_or(node, |parent| parent.node.clone());
        } else if can_fold {
            self.set_folded(node.clone(), folded.unwrap_or(!is_folded));
        }
        self.refresh(Some(node));
    }

    pub fn filter(&self) -> &str {
        &self.filter
    }

    /// Narrows the tree, and puts the cursor on the first match.
    pub fn set_filter(&mut self, filter: &str) {
        filter.clone_into(&mut self.filter);
        let first = self.entries.iter().find(|entry| !filter.is_empty() && self.matches(entry));
        self.refresh(first.or(self.entry()).map(|entry| entry.node.clone()));
    }

    pub fn draw(&mut self, sketch: &mut Sketch, area: Rect, has_keyboard: bool) {
        let title = vec![Span::styled(" ◆ ", theme::ACCENT), Span::styled("Muster", theme::BOLD)];
        let filter =
            if self.filter.is_empty() { String::new() } else { format!("/{} ", self.filter) };
        let rest = sketch.text_right(area, Span::styled(filter, theme::WARN));
        sketch.text(rest, title);
        let list = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
        self.first =
            keep_in_view(self.first, self.cursor..self.cursor + 1, list.height, self.shown.len());
        if self.shown.is_empty() {
            sketch.text(list, Span::styled(" Nothing matches", theme::MUTED));
        }
        for (line, index) in self.shown.iter().enumerate().skip(self.first).take(list.height.into())
        {
            let (entry, area) = (&self.entries[*index], row(list, line - self.first));
            if line == self.cursor {
                sketch.fill(area, theme::cursor_row(has_keyboard));
            }
            sketch.hit(area, Hit::TreeRow(entry.node.clone()));
            let area = Rect { width: area.width.saturating_sub(1), ..area };
            let rest = indent(sketch.text_right(area, entry.badges.clone()), 1 + entry.depth);
            let rest = match (entry.has_children, self.is_folded(&entry.node)) {
                (false, _) => indent(rest, 2),
                (true, folded) => {
                    let arrow = Span::styled(if folded { "▸ " } else { "▾ " }, theme::MUTED);
                    sketch.button(rest, arrow, Hit::TreeFold(entry.node.clone()))
                }
            };
            let rest = match entry.node {
                Node::Page(Page::Branch(..)) => rest,
                _ => self.figures[*index].draw(sketch, rest, &entry.label, entry.agent.as_deref()),
            };
            let style = match entry.node {
                Node::Page(Page::Machine(_) | Page::Project(..)) => theme::BOLD,
                Node::More(..) | Node::Subagent(..) => theme::MUTED,
                Node::Page(_) => theme::PLAIN,
            };
            sketch.text(
                rest,
                vec![entry.mark.clone(), " ".into(), Span::styled(&entry.label, style)],
            );
        }
    }
}

fn share_machine(fleet: &Fleet, one: &PaneId, other: &PaneId) -> bool {
    let machine = |id| fleet.state.panes.get(id).map(|placed| &placed.machine);
    machine(one) == machine(other)
}

struct Builder<'a> {
    family: Family<'a>,
    fleet: &'a Fleet,
    panes: PanesByPage<'a>,
    entries: Vec<Entry>,
    /// The panes listed so far, so that a parent can count those under it.
    listed: Vec<&'a Pane>,
}

impl<'a> Builder<'a> {
    fn push(
        &mut self,
        page: Page,
        depth: u16,
        mark: Span<'static>,
        badges: Vec<Span<'static>>,
    ) -> &mut Entry {
        let label = match &page {
            Page::Branch(_, branch) => self.fleet.short_branch_name(branch).to_owned(),
            _ => self.fleet.label(&page),
        };
        let node = Node::Page(page);
        self.entries.push_mut(Entry {
            node,
            depth,
            mark,
            label,
            badges,
            agent: None,
            is_waiting: false,
            has_children: false,
        })
    }

    /// An entry, its children, the panes that live right in it, and the badges of them all.
    fn parent(
        &mut self,
        page: Page,
        depth: u16,
        mark: Span<'static>,
        children: impl FnOnce(&mut Self),
    ) -> usize {
        let (index, before) = (self.entries.len(), self.listed.len());
        self.push(page.clone(), depth, mark, Vec::new());
        children(self);
        for (id, pane) in self.panes.remove(&page).unwrap_or_default() {
            self.pane(id, pane, depth + 1);
        }
        self.entries[index].badges =
            theme::badges(Tally::of(self.listed[before..].iter().copied()));
        index
    }

    /// A pane, then its subagents, then its helpers on the same machine.
    fn pane(&mut self, id: &PaneId, pane: &'a Pane, depth: u16) {
        let (fleet, page) = (self.fleet, Page::Pane(id.clone()));
        let elsewhere =
            self.family.parent(id).filter(|(parent, _)| !share_machine(fleet, id, parent));
        let parent = elsewhere.map(|(parent, _)| fleet.label(&Page::Pane(parent.clone())));
        let mut badges = theme::agent_badges(pane, parent.as_deref(), self.family.brood(id, pane));
        badges.extend(theme::alert_mark(pane).into_iter().chain(theme::inbox_mark(pane)));
        let entry = self.push(page.clone(), depth, theme::pane_mark(pane), badges);
        entry.agent = pane.agent.as_ref().map(|it| it.name.clone()).filter(|it| *it != entry.label);
        entry.is_waiting = pane.agent.as_ref().is_some_and(|it| it.state == AgentState::Waiting);
        self.listed.push(pane);
        for subagent in pane.agent.iter().flat_map(|agent| &agent.subagents) {
            let state = if subagent.waiting { AgentState::Waiting } else { AgentState::Working };
            let entry = self.push(page.clone(), depth + 1, theme::agent_mark(state), Vec::new());
            entry.node = Node::Subagent(id.clone(), subagent.id.clone());
            entry.label =
                if subagent.task.is_empty() { "subagent".into() } else { subagent.task.clone() };
            entry.is_waiting = subagent.waiting;
        }
        for (helper, record) in self.family.helpers(id).to_owned() {
            if share_machine(fleet, id, helper) {
                self.pane(helper, record, depth + 1);
            }
        }
    }

    fn machine(&mut self, id: &MachineId) {
        let online = self.fleet.state.machines[id].online;
        let mark =
            if online { Span::styled("●", theme::GOOD) } else { Span::styled("○", theme::BAD) };
        let index = self.parent(Page::Machine(id.clone()), 0, mark, |builder| {
            for project in builder.fleet.projects(id) {
                let (page, mark) =
                    (Page::Project(id.clone(), project.clone()), Span::styled("◆", theme::ACCENT));
                builder.parent(page, 1, mark, |builder| builder.branches(id, project));
            }
        });
        if !online {
            self.entries[index].badges = vec![Span::styled(" offline", theme::BAD)];
        }
    }

    fn branches(&mut self, machine: &MachineId, project: &ProjectId) {
        let branches = self.fleet.branches(machine, project).into_iter();
        let pages =
            branches.map(|(name, branch)| (Page::Branch(machine.clone(), name.clone()), branch));
        let (in_use, rest): (Vec<_>, Vec<_>) = pages.partition(|(page, branch)| {
            branch.is_base || branch.worktree.is_some() || self.panes.contains_key(page)
        });
        for (page, branch) in in_use {
            let index = self.parent(page, 2, theme::branch_mark(branch), |_| {});
            self.entries[index].badges = theme::branch_badges(branch);
        }
        if !rest.is_empty() {
            let more = self.push(Page::Queue, 2, Span::styled("…", theme::MUTED), Vec::new());
            (more.node, more.label) =
                (Node::More(machine.clone(), project.clone()), format!("{} more", rest.len()));
        }
        for (page, branch) in rest {
            self.push(page, 3, theme::branch_mark(branch), theme::branch_badges(branch));
        }
    }
}
