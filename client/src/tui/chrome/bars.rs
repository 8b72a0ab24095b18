//! The tab bar, and the border around each split.

use muster_shared::state::AgentState;
use ratatui::{
    layout::{Margin, Rect},
    text::{Line, Span},
};

use super::{
    sketch::{Hit, Sketch},
    theme,
};
use crate::tui::{
    actions::Action,
    fleet::Fleet,
    layout::{Page, Slot, Tab, Tabs},
    pane::Live,
};

pub fn tab_name(tab: &Tab, fleet: &Fleet) -> String {
    tab.name.clone().unwrap_or_else(|| fleet.label(tab.root.pages()[0]))
}

fn tab_label(number: usize, tab: &Tab, fleet: &Fleet, longest: usize) -> Line<'static> {
    let panes = || tab.root.pages().into_iter().filter_map(|page| fleet.pane(page.pane()?));
    let is_waiting =
        panes().filter_map(|pane| pane.agent.as_ref()).any(|it| it.state == AgentState::Waiting);
    let mut spans = vec![Span::styled(format!(" {number} "), theme::MUTED)];
    spans.extend(is_waiting.then(|| Span::styled("! ", theme::WARN.bold())));
    spans.push(muster_shared::text::one_line(&tab_name(tab, fleet), longest).into());
    spans.extend(panes().find_map(theme::alert_mark));
    spans.extend(tab.zoomed.then(|| Span::styled(" zoomed", theme::ACCENT)));
    spans.extend(tab.synchronized.then(|| Span::styled(" all", theme::WARN)));
    spans.push(" ".into());
    spans.into()
}

pub fn tab_bar(sketch: &mut Sketch, area: Rect, tabs: &Tabs, fleet: &Fleet, has_keyboard: bool) {
    let room = usize::from(area.width).saturating_sub(5);
    let longest = (room / tabs.all().len().max(1)).saturating_sub(4).clamp(8, 24);
    let labels: Vec<_> =
        (1..).zip(tabs.all()).map(|(n, tab)| tab_label(n, tab, fleet, longest)).collect();
    let active = tabs.active().unwrap_or(0);
    let fits =
        |first: &usize| labels[*first..=active].iter().map(Line::width).sum::<usize>() <= room;
    let first = (0..active).find(fits).unwrap_or(active);
    let mut rest = area;
    for (index, label) in labels.into_iter().enumerate().skip(first) {
        let hit = Hit::Tab(tabs.all()[index].focus().clone());
        if tabs.active() == Some(index) {
            let style = theme::cursor_row(has_keyboard);
            rest = sketch.button(rest, label.style(style), hit);
            rest = sketch.button(rest, Span::styled("× ", style), Hit::Action(Action::CloseTab));
        } else {
            rest = sketch.button(rest, label, hit);
        }
    }
    if fleet.may_act() {
        sketch.button(rest, Span::styled(" + ", theme::MUTED), Hit::Action(Action::NewTab));
    }
}

pub fn border(
    sketch: &mut Sketch,
    slot: &Slot,
    fleet: &Fleet,
    live: Option<&Live>,
    has_keyboard: bool,
) {
    sketch.frame(slot.outer, theme::border(has_keyboard));
    let top = slot.outer.inner(Margin::new(1, 0));
    let bottom = Rect { y: top.bottom() - 1, height: 1, ..top };
    let pane = slot.page.pane().and_then(|id| fleet.pane(id));
    let mut title = vec![Span::raw(" ")];
    title.extend(pane.into_iter().flat_map(|pane| [theme::pane_mark(pane), " ".into()]));
    title.push(Span::styled(
        fleet.label(&slot.page) + " ",
        theme::BOLD.fg(ratatui::style::Color::Reset),
    ));
    let state = pane.map(theme::pane_state).filter(|state| state.width() > 0 && top.width > 30);
    let state = state.map_or_else(Vec::new, |state| vec![" ".into(), state, " ".into()]);
    let rest = sketch.text_right(top, state);
    sketch.text(rest, title);

    let place = fleet.place(&slot.page);
    let machine = place.machine.as_ref().filter(|_| !matches!(slot.page, Page::Machine(_)));
    let project = place.project.as_ref().filter(|_| !matches!(slot.page, Page::Project(..)));
    let path: Vec<_> = (machine.map(|id| fleet.machine_name(id)).into_iter())
        .chain(project.map(|id| fleet.project_name(id)))
        .chain(
            place.branch.as_ref().filter(|_| pane.is_some()).map(|it| fleet.short_branch_name(it)),
        )
        .collect();
    if let Some(trouble) = slot.page.pane().and_then(|id| trouble(fleet, id, live?)) {
        sketch.text(bottom, Span::styled(format!(" {trouble} "), theme::WARN));
    } else if !path.is_empty() {
        sketch.text(bottom, Span::styled(format!(" {} ", path.join(" › ")), theme::MUTED));
    }
}

/// Why what a pane shows may not be the present.
pub fn trouble(fleet: &Fleet, id: &muster_shared::PaneId, live: &Live) -> Option<String> {
    if fleet.outage.is_some() {
        return Some("as last seen".to_owned());
    }
    if !fleet.can_reach(id) {
        return Some("its machine is offline; as last seen".to_owned());
    }
    live.problem.clone().or(live.is_stalled().then(|| "no answer to your typing yet".to_owned()))
}
