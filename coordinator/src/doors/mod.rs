//! The ways in: the owner's socket, the socket that ssh bridges end at, and the network port.

mod addresses;
mod admission;
mod port;

use std::sync::Arc;

pub use admission::admit;
use muster_shared::{
    Result, VERSION,
    link::{Link, local, tunnel},
    methods::{Server, ServerInfo, ServerListen},
    rpc::Router,
    state::Transport,
};
pub use port::Port;

use crate::{Coordinator, call::Call};

pub fn routes(router: &mut Router<Call>) {
    router.call(info);
    router.call(|call: Call, request: ServerListen| async move {
        call.coordinator.port.change(&call.coordinator, request).await
    });
}

pub async fn open(coordinator: &Arc<Coordinator>, port: ServerListen) -> Result<()> {
    let owners = local::Listener::bind(&coordinator.home.coordinator_socket())?;
    let tunnels = local::Listener::bind(&coordinator.home.coordinator_tunnel_socket())?;
    coordinator.port.change(coordinator, port).await?;
    let coordinator = coordinator.clone();
    tokio::spawn(async move {
        loop {
            let coordinator = coordinator.clone();
            tokio::select! {
                socket = owners.accept() => {
                    tokio::spawn(enter(coordinator, Ok(local::link(socket)), Transport::Local));
                }
                socket = tunnels.accept() => {
                    tokio::spawn(async move {
                        let link = tunnel::accept(socket, &coordinator.identity).await;
                        enter(coordinator, link, Transport::Bridge).await;
                    });
                }
            }
        }
    });
    Ok(())
}

async fn enter(coordinator: Arc<Coordinator>, link: Result<Link>, transport: Transport) {
    // The peer has been told, and may try again for ever: too often for the ordinary log.
    if let Err(failure) = async { admit(&coordinator, link?, transport).await }.await {
        tracing::debug!("turned a {transport} peer away: {failure}");
    }
}

async fn info(call: Call, _: ServerInfo) -> Result<Server> {
    let port = &call.coordinator.port;
    Ok(Server {
        version: VERSION.to_owned(),
        listen: port.address().await.map(|address| address.to_string()),
        addresses: port.addresses().await,
        person: call.principal.person.clone().unwrap_or_default(),
        role: call.principal.role,
        machine: call.callers_machine(),
    })
}
