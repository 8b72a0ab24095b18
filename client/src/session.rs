//! The way to the coordinator from this home: a pane's socket, a joined coordinator, or our own.

use std::time::Duration;

use muster_shared::{
    Code, Failure, Home, Result,
    backoff::Backoff,
    identity::Membership,
    link::{Link, local},
    rpc::{Connection, Header, Hello, Method, Party, Target},
};

/// How long a command is repeated after its link broke.
const RETRY_FOR: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Session {
    home: Home,
}

impl Session {
    pub fn new(home: Home) -> Self {
        Self { home }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Whether this home's client talks to a coordinator elsewhere, which `up` cannot start.
    pub fn is_remote(&self) -> Result<bool> {
        Ok(self.home.is_inside_pane() || Membership::load(&self.home, Party::Client)?.is_some())
    }

    pub async fn connect(&self) -> Result<Connection> {
        let link = if self.home.is_inside_pane() {
            self.dial_node()?
        } else if let Some(membership) = Membership::load(&self.home, Party::Client)? {
            membership.dial(&Membership::identity(&self.home, Party::Client)?).await?
        } else {
            local::dial(&self.home.coordinator_socket(), "coordinator")?
        };
        greet(link).await
    }

    /// A connection to this home's node, for the methods that it answers on its socket.
    pub async fn connect_to_node(&self) -> Result<Connection> {
        greet(self.dial_node()?).await
    }

    fn dial_node(&self) -> Result<Link> {
        local::dial(&self.home.node_socket(), "node")
    }

    /// Calls over `connection`. If a link breaks first, reconnects and repeats the call under the
    /// same command id, so that it still acts once.
    pub async fn call<M: Method>(
        &self,
        connection: &Connection,
        target: Target,
        request: &M,
    ) -> Result<M::Reply> {
        let header = Header::new(M::INFO, target);
        let mut outcome = connection.begin(&header, request).await;
        if outcome.as_ref().is_err_and(|failure| failure.code == Code::LinkLost) {
            let is_passing =
                |failure: &Failure| matches!(failure.code, Code::LinkLost | Code::Offline);
            let (mut backoff, mut waited) = (Backoff::default(), Duration::ZERO);
            while outcome.as_ref().is_err_and(is_passing) && waited < RETRY_FOR {
                let started = tokio::time::Instant::now();
                backoff.pause().await;
                let fresh = self.connect().await;
                waited += started.elapsed();
                outcome = async { fresh?.begin(&header, request).await }.await;
            }
        }
        Ok(outcome?.reply)
    }
}

async fn greet(link: Link) -> Result<Connection> {
    Ok(Hello::new(Party::Client).say(link).await?.0)
}
