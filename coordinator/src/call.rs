//! One call's way through the coordinator: authorised, then answered here or relayed to a node.

use std::sync::Arc;

use muster_shared::{
    MachineId, PaneId, Result,
    methods::{AgentStart, InviteCreate, PaneCreate},
    rpc::{Header, Incoming, Journal, Method, MethodInfo, Route, Router, Service, Target},
};

use crate::{
    Coordinator,
    access::{self, Place, Principal},
    accounts, doors, limits, machines,
    machines::NodeLink,
    mirror, notices, panes, people, projects, queue, rules, settings, tasks,
};

#[derive(Clone)]
pub struct Call {
    pub coordinator: Arc<Coordinator>,
    pub principal: Principal,
    pub method: &'static MethodInfo,
    pub target: Target,
}

impl Service for Call {
    fn revision(&self) -> u64 {
        self.coordinator.fleet.revision()
    }

    fn journal(&self) -> &Journal {
        &self.coordinator.journal
    }
}

pub fn router() -> Router<Call> {
    let mut router = Router::default();
    accounts::routes(&mut router);
    doors::routes(&mut router);
    limits::routes(&mut router);
    machines::routes(&mut router);
    mirror::routes(&mut router);
    notices::routes(&mut router);
    panes::routes(&mut router);
    people::routes(&mut router);
    projects::routes(&mut router);
    queue::routes(&mut router);
    rules::routes(&mut router);
    settings::routes(&mut router);
    tasks::routes(&mut router);
    router
}

pub async fn handle(coordinator: Arc<Coordinator>, principal: Principal, mut incoming: Incoming) {
    let method = incoming.method;
    let allowed = access::authorise(&principal, method, None);
    if let Err(failure) = allowed.and_then(|()| access::check_message(&principal, &incoming)) {
        return incoming.refuse(failure).await;
    }
    coordinator.machines.own_node_settled().await;
    let call = Call { coordinator, principal, method, target: incoming.header.target.clone() };
    if method.route == Route::Coordinator {
        if method.name == InviteCreate::INFO.name {
            // The journal would keep the token itself, and a spare invite does no harm.
            incoming.header.command = None;
        }
        return call.coordinator.clone().router.dispatch(call, incoming).await;
    }
    if method.name == AgentStart::INFO.name {
        // A task of its own, so that a caller who hangs up cannot free its place too soon.
        tokio::spawn(async move {
            match call.make_room_for_helper().await {
                Ok(_place) => relay(&call, incoming).await,
                Err(failure) => incoming.refuse(failure).await,
            }
        });
    } else {
        relay(&call, incoming).await;
    }
}

async fn relay(call: &Call, mut incoming: Incoming) {
    match call.prepare_relay().await {
        Ok((link, target)) => {
            let command = incoming.header.command.take();
            incoming.header = Header { command, ..call.principal.header(call.method, target) };
            incoming.relay(link.connection(), |revision| link.catch_up(revision)).await;
        }
        Err(failure) => incoming.refuse(failure).await,
    }
}

impl Call {
    /// Whether this call may act on `machine`, and on `pane` there.
    pub fn authorise_on(&self, machine: &MachineId, pane: Option<&PaneId>) -> Result<()> {
        let is_own_node = self.coordinator.machines.own().as_ref() == Some(machine);
        self.coordinator.fleet.read(|state| {
            let pane = pane.and_then(|id| state.panes.get_key_value(id));
            let pane = pane.map(|(id, placed)| (id, &placed.pane));
            let place = Place { machine, is_own_node, pane };
            access::authorise(&self.principal, self.method, Some(place))
        })
    }

    async fn prepare_relay(&self) -> Result<(Arc<NodeLink>, Target)> {
        let (machine, pane) = match self.method.route {
            Route::Pane => self.pane().map(|(pane, machine)| (machine, Some(pane)))?,
            _ => self.machine().and_then(|id| self.authorise_on(&id, None).map(|()| (id, None)))?,
        };
        let link = self.coordinator.machines.link(&machine)?;
        if self.method.name == AgentStart::INFO.name {
            self.coordinator.settings.current()?;
        }
        if [AgentStart::INFO.name, PaneCreate::INFO.name].contains(&self.method.name) {
            settings::configure(&self.coordinator, &link).await;
        }
        Ok((link, pane.map_or_else(|| Target::machine(&machine), Target::pane)))
    }
}

#[cfg(test)]
mod tests {
    use muster_shared::methods;

    use super::*;

    #[test]
    fn the_router_serves_exactly_the_coordinators_methods() {
        let router = router();
        for method in methods::ALL {
            assert_eq!(
                router.serves(method),
                method.route == Route::Coordinator,
                "{}",
                method.name
            );
        }
    }
}
