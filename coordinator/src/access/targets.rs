//! From the names in a call's target to a machine and a pane.

use muster_shared::{
    Code, Failure, MachineId, PaneId, Result,
    rpc::Target,
    state::FleetState,
    text::{self, one_line},
};

use super::{Scope, Seat, other_machine};
use crate::{call::Call, fleet::machine_name};

impl Call {
    /// The machine that the target names, if it names one.
    pub fn named_machine(&self) -> Result<Option<MachineId>> {
        let (Target::Machine(name) | Target::Pane { machine: Some(name), .. }) = &self.target
        else {
            return Ok(None);
        };
        match self.coordinator.fleet.read(|state| find_machine(state, name)) {
            Ok(machine) if self.principal.sees(&machine) => Ok(Some(machine)),
            Err(failure) if self.principal.confined_to().is_none() => Err(failure),
            _ => Err(other_machine()),
        }
    }

    /// What a list is narrowed to, by its target and by who asks.
    pub fn scope(&self) -> Result<Scope> {
        Ok(Scope::new(&self.principal, self.named_machine()?))
    }

    /// What the caller may see, whatever the target.
    pub fn visible(&self) -> Scope {
        Scope::new(&self.principal, None)
    }

    /// The machine that the caller is on, when it is one of the fleet's.
    pub fn callers_machine(&self) -> Option<MachineId> {
        match &self.principal.seat {
            Seat::Owner => self.coordinator.machines.own(),
            Seat::Joined { host } => self.coordinator.fleet.read(|s| find_machine(s, host)).ok(),
            Seat::Pane(pane) => Some(pane.machine.clone()),
            Seat::Node => None,
        }
    }

    /// The named machine, else the caller's, else the only one online.
    pub fn machine(&self) -> Result<MachineId> {
        if let Some(machine) = self.named_machine()?.or_else(|| self.callers_machine()) {
            return Ok(machine);
        }
        self.coordinator.fleet.read(|state| {
            let online = state.machines.iter().filter(|(_, machine)| machine.online);
            match online.map(|(id, _)| id).collect::<Vec<_>>()[..] {
                [only] => Ok(only.clone()),
                [] => Err(Failure::new(Code::Offline, "no machine is online")
                    .hint("start a node with `muster up`, or name a machine with `-m`")),
                ref several => {
                    Err(ambiguous("this computer is not one of the fleet", state, several))
                }
            }
        })
    }

    /// The target pane and its machine, if this call may act on it.
    pub fn pane(&self) -> Result<(PaneId, MachineId)> {
        let Target::Pane { pane: wanted, .. } = &self.target else {
            return Err(Failure::new(Code::Invalid, format!("{} needs a pane", self.method.name))
                .hint("give a pane's id or name from `muster pane list`"));
        };
        let (named, scope) = (self.named_machine()?, self.scope()?);
        let is_there = |machine: &MachineId| named.as_ref().is_none_or(|named| named == machine);
        let (pane, machine) = self.coordinator.fleet.read(|state| {
            let id = PaneId::from(wanted.as_str());
            if let Some(placed) = state.panes.get(&id).filter(|p| is_there(&p.machine)) {
                return Ok((id, placed.machine.clone()));
            }
            let matching = state.panes.iter().filter(|(id, placed)| {
                placed.pane.name.as_ref() == Some(wanted) && scope.covers_pane(id, placed)
            });
            let shown = one_line(wanted, 80);
            match matching.collect::<Vec<_>>()[..] {
                [(id, placed)] => Ok((id.clone(), placed.machine.clone())),
                [] => Err(Failure::new(Code::NotFound, format!("there is no pane \"{shown}\""))
                    .hint("see `muster pane list`")),
                ref several => {
                    let ids = several.iter().take(8).map(|(id, placed)| {
                        format!("{id} on {}", machine_name(state, &placed.machine))
                    });
                    let message = format!("{} panes are named \"{shown}\"", several.len());
                    Err(Failure::new(Code::Ambiguous, message)
                        .hint(format!("use an id: {}", ids.collect::<Vec<_>>().join(", "))))
                }
            }
        })?;
        self.authorise_on(&machine, Some(&pane)).map(|()| (pane, machine))
    }
}

pub fn ambiguous(problem: &str, state: &FleetState, machines: &[&MachineId]) -> Failure {
    let mut names: Vec<_> = machines.iter().take(8).map(|id| machine_name(state, id)).collect();
    names.sort();
    Failure::new(Code::Ambiguous, problem)
        .hint(format!("choose a machine with `-m`: {}", names.join(", ")))
}

pub fn find_machine(state: &FleetState, name: &str) -> Result<MachineId> {
    let by_id = state.machines.get_key_value(&MachineId::from(name));
    let found = by_id.or_else(|| state.machines.iter().find(|(_, machine)| machine.name == name));
    found.map(|(id, _)| id.clone()).ok_or_else(|| {
        let names = state.machines.values().map(|machine| machine.name.as_str());
        let message = format!("there is no machine \"{}\"", one_line(name, 80));
        Failure::new(Code::NotFound, message).hint(match text::nearest(name, names) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "see `muster machine list`".to_owned(),
        })
    })
}
