//! A node is the authority on one machine: its keeper, panes, agents, repositories and checks.
//! It knows no layout and no other node.

mod accounts;
mod agents;
mod call;
mod checks;
mod daemon;
pub mod keeper;
mod linux;
mod pane_socket;
mod panes;
mod paths;
mod readiness;
mod repos;
pub mod screen;
mod settings;
pub mod ssh_end;
mod tasks;
mod uplink;
mod usage;

use std::sync::Arc;

use accounts::Accounts;
use agents::Agents;
pub(crate) use call::Call;
use checks::Checks;
pub use daemon::{Options, run};
use muster_shared::{
    Home, Result,
    config::LiveConfig,
    methods::NodeConfigure,
    rpc::{Journal, Router},
    state::{NodeState, Publisher},
    store::Store,
};
use panes::Panes;
use repos::Repos;
use tasks::Tasks;
use tokio::sync::watch;
use uplink::Uplink;
use usage::Meters;

/// What every feature builds on.
#[derive(Clone)]
pub(crate) struct Base {
    pub home: Home,
    pub config: LiveConfig,
    pub store: Store,
    pub state: Publisher<NodeState>,
    /// What the coordinator last asked for, remembered across restarts.
    pub wanted: watch::Receiver<NodeConfigure>,
}

/// Each feature's handle, for the handlers.
pub(crate) struct Node {
    pub base: Base,
    pub journal: Journal,
    pub uplink: Uplink,
    pub panes: Panes,
    pub accounts: Accounts,
    pub meters: Meters,
    pub agents: Agents,
    pub repos: Repos,
    pub checks: Checks,
    pub tasks: Tasks,
}

impl Node {
    async fn start(
        home: Home,
        store: Store,
        restart: Option<keeper::Program>,
    ) -> Result<Arc<Self>> {
        let config = LiveConfig::new(&home);
        let (uplink, wanted) = Uplink::new(&store, &config).await?;
        let journal = Journal::open(&store).await?;
        let base = Base { home, config, store, state: Publisher::default(), wanted };
        let panes = Panes::start(base.clone(), restart).await?;
        let accounts = Accounts::start(&base).await?;
        let meters = Meters::start(&base, &panes, &accounts);
        let agents = Agents::resume(base.clone(), panes.clone(), accounts.clone()).await?;
        let repos = Repos::start(&base, &panes).await;
        let checks = Checks::start(&base, &panes, &repos).await?;
        let tasks = Tasks::start(&base).await?;
        Ok(Arc::new(Self {
            base,
            journal,
            uplink,
            panes,
            accounts,
            meters,
            agents,
            repos,
            checks,
            tasks,
        }))
    }

    fn router() -> Router<Call> {
        let mut router = Router::default();
        uplink::routes(&mut router);
        pane_socket::routes(&mut router);
        panes::routes(&mut router);
        accounts::routes(&mut router);
        usage::routes(&mut router);
        agents::routes(&mut router);
        repos::routes(&mut router);
        checks::routes(&mut router);
        tasks::routes(&mut router);
        router
    }
}
