//! The panes on screen. A pane that is not visible costs this client nothing.

pub mod links;
mod live;
mod paint;
mod predict;
mod scrollback;
mod selection;

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

pub use live::Live;
use muster_shared::{
    PaneId,
    config::Predict,
    methods::TypedEvent,
    screen::{Damage, Frame, Input},
};
pub use scrollback::Motion;
pub use selection::{Extent, Point};

use super::{
    fleet::Fleet,
    layout::Slot,
    net::{Feed, Net, Typist},
};

/// How long leaving waits for the last keys to be handed over.
const PARTING: Duration = Duration::from_millis(500);

pub struct Panes {
    net: Net,
    predict: Predict,
    visible: HashMap<PaneId, Live>,
    /// Kept while a pane is hidden, since its numbering goes on.
    typists: HashMap<PaneId, Typist>,
    /// The pane that has been told that it has the keyboard.
    focused: Option<PaneId>,
}

impl Panes {
    pub fn new(net: Net, predict: Predict) -> Self {
        Self { net, predict, visible: HashMap::new(), typists: HashMap::new(), focused: None }
    }

    pub fn get(&self, id: &PaneId) -> Option<&Live> {
        self.visible.get(id)
    }

    pub fn get_mut(&mut self, id: &PaneId) -> Option<&mut Live> {
        self.visible.get_mut(id)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&PaneId, &mut Live)> {
        self.visible.iter_mut()
    }

    /// Subscribes to the panes in `slots` and to no others, and tells each its room.
    pub fn show(&mut self, slots: &[Slot], fleet: &Fleet) {
        let shown = slots.iter().filter_map(|slot| Some((slot.page.pane()?, slot)));
        let shown: HashMap<_, _> = shown.filter(|(id, _)| !fleet.is_own_pane(id)).collect();
        for (id, _) in self.visible.extract_if(|id, _| !shown.contains_key(id)) {
            self.typists.get(&id).map(Typist::rest);
        }
        for (id, slot) in shown {
            let live = self.visible.entry(id.clone());
            let live = live.or_insert_with(|| Live::new(slot.clone(), self.predict));
            live.place(slot);
            if !fleet.can_reach(id) {
                live.feed = None;
                continue;
            }
            live.feed.get_or_insert_with(|| Feed::start(&self.net, id.clone()));
            if fleet.may_act() && live.room_told.replace(slot.room()) != Some(slot.room()) {
                self.typist(id).send(TypedEvent::Room(slot.room()));
            }
        }
    }

    fn typist(&mut self, id: &PaneId) -> &mut Typist {
        self.typists.entry(id.clone()).or_insert_with(|| Typist::start(&self.net, id.clone()))
    }

    /// False if too much is waiting for the pane already.
    pub fn send(&mut self, id: &PaneId, input: Input) -> bool {
        // The predictor needs to know only that it was a paste.
        let guessed =
            if let Input::Paste(_) = input { Input::Text(String::new()) } else { input.clone() };
        let Some(number) = self.typist(id).send(TypedEvent::Input(input)) else { return false };
        if let Some(live) = self.visible.get_mut(id) {
            live.typed(number, &guessed);
        }
        true
    }

    /// Tells the programs that asked to know when the keyboard comes and goes.
    pub fn focus(&mut self, id: Option<&PaneId>) {
        let id = id.filter(|id| self.get(id).is_some_and(|live| live.view.modes().focus_reporting));
        if id == self.focused.as_ref() {
            return;
        }
        let left = std::mem::replace(&mut self.focused, id.cloned());
        if let Some(typist) = left.and_then(|id| self.typists.get_mut(&id)) {
            typist.send(TypedEvent::Input(Input::Focus(false)));
        }
        if let Some(id) = id {
            self.send(id, Input::Focus(true));
        }
    }

    pub fn apply(&mut self, id: &PaneId, frame: Frame) -> Option<Damage> {
        if let Some(typist) = self.typists.get(id) {
            typist.confirm(frame.echoed);
        }
        Some(self.visible.get_mut(id)?.apply(frame))
    }

    pub fn forget(&mut self, id: &PaneId) {
        self.typists.remove(id);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.visible.values().filter_map(Live::deadline).min()
    }

    pub async fn leave(self) {
        let tasks: Vec<_> = self.typists.into_values().map(Typist::finish).collect();
        let handed_over = async {
            for task in tasks {
                let _ = task.await;
            }
        };
        let _ = tokio::time::timeout(PARTING, handed_over).await;
    }
}
