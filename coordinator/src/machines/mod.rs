//! The machines that have joined: their names, keys and links.

mod binary;
mod link;
pub mod programs;
mod progress;
mod reach;
mod registry;
mod session;
mod ssh;
mod upgrade;

pub use link::NodeLink;
use muster_shared::{
    Code, Failure, MachineId, Result,
    methods::{MachineList, MachineRemove, MachineRow},
    rpc::Router,
};
pub use registry::Machines;
pub use session::attend;
pub use ssh::keep_bridges;

use crate::{Coordinator, call::Call};

pub fn routes(router: &mut Router<Call>) {
    router.call(programs::available);
    router.call(list);
    router.call(remove);
    router.call(reach::allow);
    router.call(reach::deny);
    router.stream(ssh::add);
    router.stream(upgrade::upgrade);
}

async fn list(call: Call, _: MachineList) -> Result<Vec<MachineRow>> {
    let scope = call.scope()?;
    let machines = &call.coordinator.machines;
    let ids = machines.ids().into_iter().filter(|id| scope.reaches(id));
    let mut rows: Vec<_> = ids.filter_map(|id| machines.row(&id).ok()).collect();
    rows.sort_by(|a, b| a.machine.name.cmp(&b.machine.name));
    Ok(rows)
}

async fn remove(call: Call, _: MachineRemove) -> Result<()> {
    let id = other_machine(&call, "it is part of this install; `muster down` stops it")?;
    crate::accounts::release(&call.coordinator, &id).await?;
    forget(&call.coordinator, &id).await
}

/// The machine that the call names, which must not be the coordinator's own.
fn other_machine(call: &Call, advice_for_own: &str) -> Result<MachineId> {
    let id = call.named_machine()?.ok_or_else(|| {
        Failure::new(Code::Invalid, format!("{} needs a machine", call.method.name))
            .hint("name one from `muster machine list`")
    })?;
    if call.coordinator.machines.own().as_ref() == Some(&id) {
        return Err(Failure::new(Code::Invalid, "that is the coordinator's own machine")
            .hint(advice_for_own));
    }
    Ok(id)
}

async fn forget(coordinator: &Coordinator, id: &MachineId) -> Result<()> {
    coordinator.machines.remove(id).await?;
    coordinator.mirror.forget(id);
    coordinator.projects.drop_machine(id).await
}
