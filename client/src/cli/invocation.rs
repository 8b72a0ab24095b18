//! What every command has to hand: the global flags and one connection, opened on first use.

use std::path::{self, Path};

use muster_shared::{
    Code, Context, Failure, Home, Result,
    methods::{MachineList, ServerInfo},
    rpc::{Connection, Method, Target},
};
use tokio::sync::OnceCell;

use super::Global;
use crate::session::Session;

pub struct Invocation {
    pub global: Global,
    pub session: Session,
    connection: OnceCell<Connection>,
}

impl Invocation {
    pub fn new(global: Global, home: Home) -> Self {
        Self { global, session: Session::new(home), connection: OnceCell::new() }
    }

    pub fn home(&self) -> &Home {
        self.session.home()
    }

    pub async fn connection(&self) -> Result<&Connection> {
        self.connection.get_or_try_init(|| self.session.connect()).await
    }

    pub async fn hang_up(&self) {
        if let Some(connection) = self.connection.get() {
            connection.link().hang_up().await;
        }
    }

    pub async fn call<M: Method>(&self, target: Target, request: &M) -> Result<M::Reply> {
        self.session.call(self.connection().await?, target, request).await
    }

    /// The machine that `-m` names, else the fleet.
    pub fn machine(&self) -> Target {
        self.global.machine.clone().map_or(Target::Fleet, Target::Machine)
    }

    pub fn pane(&self, pane: impl ToString) -> Target {
        Target::Pane { pane: pane.to_string(), machine: self.global.machine.clone() }
    }

    /// Where a program should start: the caller's own folder, unless given or on another machine.
    pub async fn working_folder(&self, given: Option<String>) -> Result<Option<String>> {
        match given {
            Some(path) => self.path_on_target(path).await.map(Some),
            // If the caller's folder is gone, the home folder is as good as any.
            None if self.targets_this_computer().await? => Ok(absolute(".").ok()),
            None => Ok(None),
        }
    }

    /// A relative path is the caller's only on this computer; another machine gets it as typed.
    pub async fn path_on_target(&self, path: String) -> Result<String> {
        let is_relative = Path::new(&path).is_relative() && !path.starts_with('~');
        if is_relative && self.targets_this_computer().await? { absolute(&path) } else { Ok(path) }
    }

    async fn targets_this_computer(&self) -> Result<bool> {
        let Some(named) = &self.global.machine else { return Ok(true) };
        let (server, machines) = tokio::try_join!(
            self.call(Target::Fleet, &ServerInfo {}),
            self.call(Target::Fleet, &MachineList {})
        )?;
        let own = machines.iter().find(|row| Some(&row.id) == server.machine.as_ref());
        Ok(own.is_some_and(|row| row.machine.name == *named || row.id.as_str() == named))
    }
}

pub fn absolute(path: &str) -> Result<String> {
    let absolute = path::absolute(path).attempting(format_args!("find the folder \"{path}\""))?;
    absolute.into_os_string().into_string().map_err(|_| {
        Failure::new(Code::Invalid, "the current folder's path is not UTF-8")
            .hint("run this from another folder, with an absolute path")
    })
}
