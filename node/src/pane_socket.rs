//! The socket that programs in panes talk to. The pane is known from the connection: the node
//! answers what is about the pane itself, and relays the rest to the coordinator in its name.

use std::sync::Arc;

use muster_shared::{
    Code, Failure, PaneId, Result,
    link::{Link, Peer, local},
    linux::sessions_above,
    methods::NodeCallerIsAgent,
    rpc::{Access, Greeting, Incoming, Route, Router, Welcome},
};

use crate::{Node, call::Call};

pub(crate) fn routes(router: &mut Router<Call>) {
    router.call(async |call: Call, _: NodeCallerIsAgent| {
        Ok(call.node.base.state.read(|state| {
            let pane = call.origin.as_ref().and_then(|id| state.panes.get(id));
            pane.is_some_and(|pane| pane.acts_as_agent())
        }))
    });
}

pub(crate) async fn serve(node: Arc<Node>, router: Arc<Router<Call>>, listener: local::Listener) {
    loop {
        let link = local::link(listener.accept().await);
        tokio::spawn(serve_link(node.clone(), router.clone(), link));
    }
}

async fn serve_link(node: Arc<Node>, router: Arc<Router<Call>>, link: Link) -> Result<()> {
    let pane = match link.peer()? {
        Peer::Owner { pid: Some(pid) } => pane_of(&node, pid),
        _ => None,
    };
    pane.iter().for_each(|id| node.agents.notice_guest(id));
    let name = pane.as_ref().map(PaneId::to_string).unwrap_or_default();
    let connection = Greeting::hear(link).await?.welcome(Welcome::new(name)).await?;
    connection
        .serve(move |incoming| answer(node.clone(), router.clone(), pane.clone(), incoming))
        .await;
    Ok(())
}

/// A pane's program leads a session, so its pane is the first such session among its ancestors.
pub(crate) fn pane_of(node: &Node, pid: u32) -> Option<PaneId> {
    sessions_above(pid).find_map(|session| node.panes.led_by(session))
}

async fn answer(
    node: Arc<Node>,
    router: Arc<Router<Call>>,
    pane: Option<PaneId>,
    mut incoming: Incoming,
) {
    if pane.is_none() && incoming.method.access != Access::Owner {
        let failure = Failure::new(Code::Forbidden, "this process is not inside a running pane")
            .hint("run it in a pane; a process that has left its pane acts as you once MUSTER_SOCKET is unset");
        return incoming.refuse(failure).await;
    }
    if incoming.method.route == Route::Socket {
        return router.dispatch(Call::from_socket(node, pane), incoming).await;
    }
    (incoming.header.origin, incoming.header.person) = (pane, None);
    match node.uplink.connection() {
        Ok(coordinator) => incoming.relay(&coordinator, |_| async {}).await,
        Err(failure) => incoming.refuse(failure).await,
    }
}
