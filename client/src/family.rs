//! Which agents started which, for the lists that nest them.

use std::collections::HashMap;

use muster_shared::{
    PaneId,
    state::{AgentState, Pane},
};

pub struct Family<'a> {
    parents: HashMap<&'a PaneId, (&'a PaneId, &'a Pane)>,
    helpers: HashMap<&'a PaneId, Vec<(&'a PaneId, &'a Pane)>>,
}

/// An agent's helpers and subagents.
pub struct Brood {
    pub count: usize,
    pub one_waits: bool,
}

impl<'a> Family<'a> {
    /// Helpers keep the order of `panes`.
    pub fn of(panes: impl IntoIterator<Item = (&'a PaneId, &'a Pane)>) -> Self {
        let agents: Vec<_> = panes.into_iter().filter(|(_, pane)| pane.agent.is_some()).collect();
        let by_id: HashMap<_, _> = agents.iter().copied().collect();
        let mut family = Self { parents: HashMap::new(), helpers: HashMap::new() };
        for (id, pane) in agents {
            let parent = pane.created_by.as_ref().and_then(|parent| by_id.get_key_value(parent));
            let Some((&parent, &record)) = parent else { continue };
            // A node could claim a circle.
            let mut line = std::iter::successors(Some(parent), |id| Some(family.parent(id)?.0));
            if line.all(|ancestor| ancestor != id) {
                family.parents.insert(id, (parent, record));
                family.helpers.entry(parent).or_default().push((id, pane));
            }
        }
        family
    }

    pub fn parent(&self, id: &PaneId) -> Option<(&'a PaneId, &'a Pane)> {
        self.parents.get(id).copied()
    }

    pub fn helpers(&self, id: &PaneId) -> &[(&'a PaneId, &'a Pane)] {
        self.helpers.get(id).map_or(&[], Vec::as_slice)
    }

    pub fn brood(&self, id: &PaneId, pane: &Pane) -> Brood {
        let helpers = self.helpers(id).iter().filter_map(|(_, helper)| helper.agent.as_ref());
        let subagents = pane.agent.iter().flat_map(|agent| &agent.subagents);
        let waiting: Vec<_> = helpers
            .map(|helper| helper.state == AgentState::Waiting)
            .chain(subagents.map(|subagent| subagent.waiting))
            .collect();
        Brood { count: waiting.len(), one_waits: waiting.contains(&true) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_of_helpers_still_has_a_top() {
        let (a, b) = (PaneId::random(), PaneId::random());
        let made_by = |id: &PaneId| Pane {
            created_by: Some(id.clone()),
            agent: Some(Default::default()),
            ..Pane::default()
        };
        let (first, second) = (made_by(&b), made_by(&a));
        let family = Family::of([(&a, &first), (&b, &second)]);
        assert_eq!(family.parent(&a).map(|parent| parent.0), Some(&b));
        assert!(family.parent(&b).is_none());
    }
}
