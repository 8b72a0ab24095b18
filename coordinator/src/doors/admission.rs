//! From a hello to a known person or machine, or to a refusal that says why.

use std::sync::Arc;

use muster_shared::{
    Code, Failure, MachineId, PaneId, Result,
    identity::Pin,
    link::{Link, Peer},
    methods::Invitee,
    rpc::{Greeting, Hello, Party, Welcome},
    state::Transport,
    text::one_line,
};

use crate::{
    Coordinator,
    access::{self, Principal},
    call,
    fleet::machine_name,
    machines,
};

enum Guest {
    Person(Principal),
    /// A process in a pane of the coordinator's own node, whatever its environment says.
    Pane(MachineId, PaneId),
    Machine(MachineId),
}

/// Returns once the hello is answered. An admitted peer is served on a task of its own.
pub async fn admit(coordinator: &Arc<Coordinator>, link: Link, transport: Transport) -> Result<()> {
    let greeting = Greeting::hear(link).await?;
    let hello = greeting.hello.clone();
    let guest = async { identify(coordinator, greeting.link().peer()?, &hello).await };
    match guest.await {
        Err(failure) => return Err(greeting.refuse(failure).await),
        Ok(Guest::Person(principal)) => {
            let name = principal.person.clone().unwrap_or_default();
            let connection = greeting.welcome(Welcome::new(name)).await?;
            let coordinator = coordinator.clone();
            let handle = move |call| call::handle(coordinator.clone(), principal.clone(), call);
            tokio::spawn(async move { connection.serve(handle).await });
        }
        Ok(Guest::Pane(machine, pane)) => {
            let connection = greeting.welcome(Welcome::new(pane.to_string())).await?;
            let coordinator = coordinator.clone();
            let handle = move |call| {
                access::serve_pane(coordinator.clone(), machine.clone(), pane.clone(), call)
            };
            tokio::spawn(async move { connection.serve(handle).await });
        }
        Ok(Guest::Machine(id)) => {
            let name = coordinator.fleet.read(|state| machine_name(state, &id));
            let connection = greeting.welcome(Welcome::new(name)).await?;
            machines::attend(coordinator, id, connection, &hello, transport);
        }
    }
    Ok(())
}

async fn identify(coordinator: &Coordinator, peer: Peer, hello: &Hello) -> Result<Guest> {
    match (peer, hello.party) {
        (Peer::Owner { pid }, Party::Client) => {
            if let Some(pid) = pid
                && let Some((machine, pane)) = access::pane_of_process(coordinator, pid).await?
            {
                return Ok(Guest::Pane(machine, pane));
            }
            Ok(Guest::Person(Principal::owner(coordinator.people.owner().to_owned())))
        }
        (Peer::Owner { .. }, Party::Node) => {
            coordinator.machines.enrol_own(hello).await.map(Guest::Machine)
        }
        (Peer::Key(pin), Party::Client) => person(coordinator, pin, hello).await.map(Guest::Person),
        (Peer::Key(pin), Party::Node) => machine(coordinator, pin, hello).await.map(Guest::Machine),
    }
}

async fn person(coordinator: &Coordinator, pin: Pin, hello: &Hello) -> Result<Principal> {
    let Coordinator { people, invites, .. } = coordinator;
    let host = one_line(&hello.name, 64);
    if let Some(secret) = hello.secret
        && let Some(invite) = invites.claim(secret, Party::Client, pin).await?
        && let Invitee::User { name, role } = invite.invitee.clone()
    {
        people.enrol(pin, name, role, &host).await?;
        invite.spend().await?;
    }
    let (name, role) = people.by_device(pin).await?.ok_or_else(|| {
        unknown_key("ask an admin for `muster invite user`, then run `muster join TOKEN`")
    })?;
    Ok(Principal::joined(name, role, host))
}

async fn machine(coordinator: &Coordinator, pin: Pin, hello: &Hello) -> Result<MachineId> {
    let Coordinator { machines, invites, .. } = coordinator;
    if let Some(secret) = hello.secret {
        match invites.claim(secret, Party::Node, pin).await {
            Ok(Some(invite)) => {
                machines.enrol_invited(pin, hello).await?;
                invite.spend().await?;
            }
            // A service may pass its first token at every start, long after it was forgotten.
            Err(failure) if machines.by_key(pin).is_none() => return Err(failure),
            Ok(None) | Err(_) => {}
        }
    }
    let id = machines.by_key(pin).ok_or_else(|| {
        unknown_key("ask an admin for `muster invite node`, then run `muster node --join TOKEN`")
    })?;
    machines.follow_chosen_name(&id, hello).await.map(|()| id)
}

fn unknown_key(next_step: &str) -> Failure {
    let message = "the coordinator does not know this key: it never joined, or was removed";
    Failure::new(Code::Forbidden, message).hint(next_step)
}
