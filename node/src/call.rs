//! What a handler knows about the call it is answering.

use std::sync::Arc;

use muster_shared::{
    Code, Failure, PaneId, Result,
    rpc::{Header, Journal, Service, Target},
};

use crate::{Node, panes::LivePane};

#[derive(Clone)]
pub(crate) struct Call {
    pub node: Arc<Node>,
    /// The person behind it.
    pub person: Option<String>,
    /// The pane that it came from.
    pub origin: Option<PaneId>,
    target: Option<PaneId>,
}

impl Call {
    /// The coordinator has authorised it, and resolved its target to an id.
    pub fn from_coordinator(node: Arc<Node>, header: &Header) -> Self {
        let target = match &header.target {
            Target::Pane { pane, .. } => Some(pane.as_str().into()),
            Target::Fleet | Target::Machine(_) => None,
        };
        Self { node, person: header.person.clone(), origin: header.origin.clone(), target }
    }

    /// It came to the node's own socket, from inside `pane` or from no pane.
    pub fn from_socket(node: Arc<Node>, pane: Option<PaneId>) -> Self {
        Self { node, person: None, origin: pane.clone(), target: pane }
    }

    /// The target pane, or on the node's socket, the calling pane.
    pub fn pane(&self) -> Result<Arc<LivePane>> {
        let missing = || Failure::new(Code::Invalid, "this method needs a pane");
        self.node.panes.get(self.target.as_ref().ok_or_else(missing)?)
    }
}

impl Service for Call {
    fn revision(&self) -> u64 {
        self.node.base.state.revision()
    }

    fn journal(&self) -> &Journal {
        &self.node.journal
    }
}
