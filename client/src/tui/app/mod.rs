//! Joins the components: routes events to them, and keeps them consistent with each other.

mod arrange;
mod commands;
mod draw;
mod keyboard;
mod notices;
mod outcomes;
mod pointer;
mod scroll;

use std::time::Instant;

use keyboard::Keyboard;
use muster_shared::{
    Code, Failure, PaneId, Result,
    config::{Config, LiveConfig},
    methods::PaneMarkSeen,
    rpc::Target,
    screen::{Frame, Size},
    state::{AgentState, FleetChange},
};
use pointer::Pointer;

use super::{
    chrome::{
        queue::Queue,
        status::Status,
        tree::{Node, Tree},
    },
    dialogs::Dialog,
    display::Display,
    fleet::Fleet,
    layout::{Page, Regions, Tabs},
    memory::Memory,
    net::{
        Event, Net, Receipt,
        requests::{self, JobId, Request},
    },
    pane::{Live, Panes},
};
use crate::session::Session;

pub struct App {
    settings: Settings,
    net: Net,
    memory: Memory,
    fleet: Fleet,
    tree: Tree,
    queue: Queue,
    tabs: Tabs,
    panes: Panes,
    dialog: Option<Dialog>,
    status: Status,
    keyboard: Keyboard,
    pointer: Pointer,
    regions: Regions,
    display: Display,
    due: Due,
}

struct Settings {
    config: Config,
    /// Whether the coordinator reads the same config.
    is_local: bool,
    /// One pane and no chrome.
    attached: bool,
}

/// Work that is put off until it is needed, so that a burst of events does it once.
#[derive(Default)]
struct Due {
    lists: bool,
    layout: bool,
    leave: bool,
    /// A page to point the tree at once the fleet has it.
    select: Option<Page>,
    /// The agent's turn that was last marked as seen.
    seen: Option<(PaneId, u64)>,
    /// For frames that were applied and not yet drawn, and those drawn and not yet written.
    undrawn: Vec<Receipt>,
    unwritten: Vec<Receipt>,
}

/// The page that the command line asked for, if any.
pub fn first_page(
    fleet: &Fleet,
    pane: Option<PaneId>,
    machine: Option<&str>,
) -> Result<Option<Page>> {
    if pane.as_ref().is_some_and(|pane| fleet.is_own_pane(pane)) {
        return Err(Failure::new(Code::Invalid, "a pane cannot be shown inside itself")
            .hint("run this in another terminal"));
    }
    let (None, Some(name)) = (&pane, machine) else { return Ok(pane.map(Page::Pane)) };
    let id = fleet
        .machines()
        .into_iter()
        .find(|id| id.as_str() == name || fleet.machine_name(id) == name);
    let missing = Failure::new(Code::NotFound, format!("no machine is named {name:?}"));
    Ok(Some(Page::Machine(id.ok_or(missing.hint("see `muster machine list`"))?.clone())))
}

impl App {
    pub fn new(
        session: &Session,
        net: Net,
        fleet: Fleet,
        page: Option<Page>,
        attached: bool,
    ) -> Self {
        let mut status = Status::default();
        let config = LiveConfig::new(session.home()).get().unwrap_or_else(|failure| {
            status.complain(format_args!("Using the default settings: {failure}"));
            Config::default()
        });
        let (memory, unreadable) = Memory::load(session.home());
        unreadable.into_iter().for_each(|failure| status.complain(failure));
        let remembered = if attached { Vec::new() } else { memory.get().tabs.clone() };
        let mut app = Self {
            tabs: Tabs::restore(remembered, |page| fleet.has(page)),
            panes: Panes::new(net.clone(), config.ui.predict),
            keyboard: Keyboard::new(&config.ui.prefix),
            settings: Settings { config, is_local: session.is_remote() == Ok(false), attached },
            net,
            memory,
            fleet,
            tree: Tree::default(),
            queue: Queue::default(),
            dialog: None,
            status,
            pointer: Pointer::default(),
            regions: Regions::default(),
            display: Display::default(),
            due: Due { lists: true, layout: true, ..Due::default() },
        };
        match page {
            Some(page @ Page::Pane(_)) => app.open(page),
            Some(page) => app.point_at(page),
            None => app.start_unasked(),
        }
        app
    }

    fn start_unasked(&mut self) {
        let first = self.fleet.machines().first().map(|id| Page::Machine((*id).clone()));
        self.point_at(first.filter(|_| self.fleet.state.queue.is_empty()).unwrap_or_default());
        let folder = std::env::current_dir().ok().and_then(|it| Some(it.to_str()?.to_owned()));
        if let Some((machine, folder)) = self.fleet.server.machine.clone().zip(folder) {
            self.run(requests::find_repository(machine, folder));
        }
    }

    pub fn is_leaving(&self) -> bool {
        self.due.leave
    }

    pub async fn leave(self) {
        tokio::join!(self.panes.leave(), self.memory.close());
    }

    pub fn resize(&mut self, size: Size) {
        self.display.clear(size);
        self.touch();
    }

    /// Something other than a pane's contents has changed.
    fn touch(&mut self) {
        (self.due.layout, self.display.is_stale) = (true, true);
    }

    fn run(&mut self, request: Request) -> JobId {
        let job = self.status.begin(&request.label);
        self.display.is_stale |= !request.label.is_empty();
        request.start(&self.net, job);
        job
    }

    /// Shows a page with the keyboard in it.
    fn open(&mut self, page: Page) {
        self.tabs.show(page);
        self.tabs.keep();
        self.enter_tab();
    }

    /// Gives the keyboard to the focused split.
    fn enter_tab(&mut self) {
        self.keyboard.in_tree = false;
        self.tabs.enter();
        self.due.select = Some(self.tabs.page().clone());
        self.touch();
    }

    /// Shows a page with the keyboard on its row of the tree.
    fn point_at(&mut self, page: Page) {
        self.keyboard.in_tree = true;
        self.due.select = Some(page);
        self.touch();
    }

    /// The pane in the focused split, whether or not it has the keyboard.
    fn live(&mut self) -> Option<&mut Live> {
        self.panes.get_mut(self.tabs.page().pane()?)
    }

    /// The pane that has the keyboard.
    fn typing_into(&self) -> Option<&PaneId> {
        self.tabs.page().pane().filter(|_| !self.keyboard.in_tree)
    }

    pub fn event(&mut self, event: Event) {
        match event {
            Event::Frame(id, frame, receipt) => return self.frame(&id, frame, receipt),
            Event::Subscribed(id) => {
                self.panes.get_mut(&id).into_iter().for_each(Live::resubscribed)
            }
            Event::Changes(changes) => self.apply(changes),
            Event::Connected(server) => (self.fleet.server, self.fleet.outage) = (server, None),
            Event::Lost(failure) => self.fleet.outage = Some(failure),
            Event::Unavailable(id, failure) => {
                if failure.code == Code::NotFound && self.fleet.pane(&id).is_none() {
                    self.close(&[Page::Pane(id)]);
                } else if let Some(live) = self.panes.get_mut(&id) {
                    live.problem = Some(failure.message);
                }
            }
            Event::Warning(text) => {
                self.panes.iter_mut().for_each(|(_, live)| live.stop_waiting());
                self.status.complain(text);
            }
            Event::Progress(job, text) => self.status.progress(job, &text),
            Event::Finished(job, outcome) => self.finished(job, outcome),
        }
        self.touch();
    }

    fn frame(&mut self, id: &PaneId, frame: Frame, receipt: Receipt) {
        let was_stalled = self.panes.get(id).is_some_and(Live::is_stalled);
        let Some(damage) = (!receipt.is_void()).then(|| self.panes.apply(id, frame)).flatten()
        else {
            return;
        };
        self.due.undrawn.push(receipt);
        self.due.layout |= damage.modes;
        self.display.is_stale |= was_stalled || damage.reset;
        if damage.bell {
            self.display.canvas.ring();
        }
        if let Some(text) = damage.clipboard.filter(|_| self.typing_into() == Some(id)) {
            self.display.canvas.copy(&text);
        }
    }

    fn apply(&mut self, changes: Vec<FleetChange>) {
        let news = notices::among(&changes);
        let gone = self.fleet.apply(changes);
        gone.iter().filter_map(Page::pane).for_each(|id| self.panes.forget(id));
        self.due.lists = true;
        self.close(&gone);
        self.announce(news);
    }

    /// Takes pages off the screen.
    fn close(&mut self, pages: &[Page]) {
        let had_focus = pages.contains(self.tabs.page());
        self.tabs.retain(|page| !pages.contains(page));
        if had_focus && self.tabs.active().is_none() {
            self.keyboard.in_tree = true;
            self.due.leave |= self.settings.attached;
        } else if had_focus && !self.keyboard.in_tree {
            self.enter_tab();
        }
        self.touch();
    }

    /// Does the work that was put off.
    fn settle(&mut self) {
        if std::mem::take(&mut self.due.lists) {
            self.tree.rebuild(&self.fleet);
            self.queue.rebuild(&self.fleet);
        }
        if !std::mem::take(&mut self.due.layout) {
            return;
        }
        if let Some(page) = self.due.select.take_if(|page| self.fleet.has(page)) {
            self.tree.select(&Node::Page(page));
        }
        if let Some(node) = self.tree.selected().filter(|_| self.keyboard.in_tree) {
            self.tabs.show(node.page());
        }
        let (size, page) = (self.display.size, self.tabs.page());
        if self.settings.attached {
            self.regions = Regions::solo(size, page);
            let pane = page.pane().and_then(|id| self.fleet.pane(id));
            self.due.leave |= pane.is_some_and(|pane| pane.exit.is_some());
        } else {
            self.regions = Regions::new(size, self.tabs.current(), self.keyboard.in_tree);
            self.memory.set_tabs(self.tabs.all());
        }
        let attended = self
            .typing_into()
            .filter(|_| self.fleet.may_act() && self.keyboard.terminal_has_focus)
            .cloned();
        self.panes.focus(attended.as_ref());
        self.panes.show(&self.regions.slots, &self.fleet);
        self.mark_seen(attended);
    }

    fn mark_seen(&mut self, pane: Option<PaneId>) {
        let Some(id) = pane.filter(|id| self.fleet.can_reach(id)) else { return };
        let agent = self.fleet.pane(&id).and_then(|pane| pane.agent.as_ref());
        let done = agent
            .filter(|agent| agent.state == AgentState::Done)
            .map(|agent| (id.clone(), agent.turn));
        if done.is_some() && done != self.due.seen {
            self.run(Request::quiet(Target::pane(id), PaneMarkSeen {}));
        }
        self.due.seen = done;
    }

    /// `None` while nothing animates or counts, so that no timer runs.
    pub fn deadline(&self) -> Option<Instant> {
        let all = [
            self.display.deadline(),
            self.status.deadline(),
            self.panes.deadline(),
            self.pointer.deadline(),
        ];
        all.into_iter().flatten().min()
    }

    pub fn tick(&mut self, now: Instant) {
        self.display.tick(now);
        self.display.is_stale |= self.status.expire(now);
        for (_, live) in self.panes.iter_mut() {
            let was_stalled = live.is_stalled();
            live.tick(now);
            self.display.is_stale |= live.is_stalled() != was_stalled;
        }
        if self.pointer.deadline().is_some_and(|at| at <= now) {
            self.drag_on();
        }
    }
}
