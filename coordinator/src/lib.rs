//! The coordinator: mirrors every node, relays calls to them, and decides what concerns the whole
//! fleet. It parses no escape sequences and never opens a checkout.

mod access;
mod accounts;
mod call;
mod doors;
mod fleet;
mod limits;
mod linux;
mod machines;
mod mirror;
mod names;
mod notices;
mod panes;
mod people;
mod projects;
mod queue;
mod rules;
mod settings;
mod tasks;

use std::sync::Arc;

use muster_shared::{
    Home, Result,
    daemon::{self, Daemon, Order, Orders},
    identity::Identity,
    methods::ServerListen,
    rpc::{Journal, Router},
    store::Store,
};

use crate::{
    access::Families,
    accounts::Accounts,
    call::Call,
    doors::Port,
    fleet::Fleet,
    machines::Machines,
    mirror::Mirror,
    notices::Notifier,
    people::{Invites, People},
    projects::Projects,
    rules::Rules,
    settings::Settings,
    tasks::Tasks,
};

/// What is left out stays as it was last time, and "off" forgets it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub listen: Option<String>,
    pub advertise: Option<String>,
}

/// Runs until it is told to stop. Needs a current-thread runtime: what a feature does between two
/// awaits is seen by the others as one step.
pub async fn run(home: Home, options: Options) -> Result<()> {
    daemon::prepare_process();
    linux::reap_inherited_children();
    let mut orders = Orders::listen()?;
    let claim = Daemon::Coordinator.claim(&home)?;
    let coordinator = claim.report(Coordinator::start(home, options).await)?;
    while orders.next().await == Order::Reload {
        if let Err(failure) = daemon::check_runs(daemon::program()?).await {
            tracing::warn!("not reloading: {failure}");
            let _ = claim.report::<()>(Err(failure));
            continue;
        }
        coordinator.stop().await;
        return claim.report(Err(daemon::exec(Daemon::Coordinator.command()?)));
    }
    coordinator.stop().await;
    Ok(())
}

/// The features, each with its own state.
struct Coordinator {
    home: Home,
    identity: Identity,
    journal: Journal,
    router: Router<Call>,
    fleet: Fleet,
    port: Port,
    people: People,
    families: Families,
    invites: Invites,
    machines: Machines,
    mirror: Mirror,
    notifier: Notifier,
    accounts: Accounts,
    settings: Settings,
    projects: Projects,
    rules: Rules,
    tasks: Tasks,
}

impl Coordinator {
    async fn start(home: Home, Options { listen, advertise }: Options) -> Result<Arc<Self>> {
        let store = Store::open(&home.data("coordinator.db"))?;
        let fleet = Fleet::default();
        let coordinator = Arc::new(Self {
            identity: Identity::load_or_create(&home.data("coordinator.key"))?,
            journal: Journal::open(&store).await?,
            router: call::router(),
            port: Port::open(&store).await?,
            people: People::open(&store).await?,
            families: Families::open(&store).await?,
            invites: Invites::open(&store).await?,
            machines: Machines::open(&store, &fleet).await?,
            mirror: Mirror::open(&store, &fleet).await?,
            notifier: Notifier::open(&store, &fleet).await?,
            accounts: Accounts::open(&home, &fleet)?,
            settings: Settings::open(&store, &home).await?,
            projects: Projects::open(&store, &fleet).await?,
            rules: Rules::open(&store).await?,
            tasks: Tasks::open(&store, &fleet).await?,
            fleet,
            home,
        });
        limits::resume(&coordinator, store.clone()).await?;
        doors::open(&coordinator, ServerListen { listen, advertise }).await?;
        tasks::resume(&coordinator).await?;
        notices::start(&coordinator);
        settings::watch(&coordinator);
        machines::keep_bridges(&coordinator);
        Ok(coordinator)
    }

    async fn stop(&self) {
        self.machines.hang_up().await;
        self.port.close().await;
        self.mirror.flush().await;
    }
}
