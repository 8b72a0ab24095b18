//! Which other machines a machine's panes may reach.

use muster_shared::{
    MachineId, Result,
    methods::{MachineAllow, MachineDeny, MachineRow},
};

use super::other_machine;
use crate::{access::find_machine, call::Call};

pub(super) async fn allow(call: Call, MachineAllow { reach }: MachineAllow) -> Result<MachineRow> {
    edit(&call, &reach, |granted, named| granted.extend(named)).await
}

pub(super) async fn deny(call: Call, MachineDeny { reach }: MachineDeny) -> Result<MachineRow> {
    let row = edit(&call, &reach, |granted, named| granted.retain(|id| !named.contains(id))).await;
    call.coordinator.machines.revoked.send_replace(());
    row
}

async fn edit(
    call: &Call,
    names: &[String],
    change: impl FnOnce(&mut Vec<MachineId>, Vec<MachineId>),
) -> Result<MachineRow> {
    let machines = &call.coordinator.machines;
    let id = other_machine(call, "its panes reach every machine")?;
    let named = call.coordinator.fleet.read(|state| {
        names.iter().map(|name| find_machine(state, name)).collect::<Result<Vec<_>>>()
    })?;
    if let Some(mut record) = machines.record(&id) {
        let granted = &mut record.machine.reach;
        change(granted, named);
        granted.retain(|other| *other != id && machines.record(other).is_some());
        granted.sort();
        granted.dedup();
        machines.put(&id, record).await?;
    }
    machines.row(&id)
}
