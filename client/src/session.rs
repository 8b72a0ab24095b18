//! The way to the coordinator from this home: a pane's socket, a joined coordinator, or our own.

use std::time::Duration;

use muster_shared::{
    Code, Failure, Home, Result,
    backoff::Backoff,
    identity::Membership,
    link::{Link, local},
    methods::NodeCallerIsAgent,
    rpc::{Connection, Header, Hello, Method, Party, Target},
};

/// How long a command is repeated after its link broke.
const RETRY_FOR: Duration = Duration::from_secs(30);
/// A node that is stuck must not keep a person from stopping it.
const NODE_PATIENCE: Duration = Duration::from_secs(3);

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
        // The coordinator's own socket knows a pane by itself. A person's key would not.
        let is_joined = |party| Membership::path(&self.home, party).exists();
        let has_joined = is_joined(Party::Client) || is_joined(Party::Node);
        let link = if self.home.is_inside_pane() || (has_joined && self.is_agent().await) {
            self.dial_node()?
        } else if let Some(membership) = Membership::load(&self.home, Party::Client)? {
            membership.dial(&Membership::identity(&self.home, Party::Client)?).await?
        } else {
            self.dial_own_coordinator()?
        };
        greet(link).await
    }

    /// Whether this home's node finds this process in an agent's pane, whatever its environment says.
    async fn is_agent(&self) -> bool {
        let ask = async {
            self.connect_to_node().await?.call(Target::Fleet, &NodeCallerIsAgent {}).await
        };
        tokio::time::timeout(NODE_PATIENCE, ask).await == Ok(Ok(true))
    }

    /// Guards what goes by files and signals, and so never passes the coordinator. `action`
    /// completes "an agent may not …".
    pub async fn refuse_agents(&self, action: &str) -> Result<()> {
        if self.is_agent().await {
            let message = format!("an agent or a check may not {action}");
            return Err(Failure::new(Code::Forbidden, message).hint("ask a person to do it"));
        }
        Ok(())
    }

    /// A connection to this home's node, for the methods that it answers on its socket.
    pub async fn connect_to_node(&self) -> Result<Connection> {
        greet(self.dial_node()?).await
    }

    /// A connection to the coordinator that runs in this home, whichever one the client has joined.
    pub async fn connect_to_own_coordinator(&self) -> Result<Connection> {
        greet(self.dial_own_coordinator()?).await
    }

    fn dial_own_coordinator(&self) -> Result<Link> {
        local::dial(&self.home.coordinator_socket(), "coordinator").map_err(|failure| {
            if !Membership::path(&self.home, Party::Node).exists() {
                return failure;
            }
            Failure::new(Code::Offline, "this machine's coordinator runs elsewhere")
                .hint("run `muster invite user` there, then `muster join TOKEN` here")
        })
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
        let header = &Header::new(M::INFO, target);
        let attempt =
            |connection: Connection| async move { connection.begin(header, request).await };
        Ok(self.repeating(connection, attempt).await?.reply)
    }

    /// Runs `attempt`, and after a broken link runs it again over fresh connections for a while.
    pub async fn repeating<T, F: Future<Output = Result<T>>>(
        &self,
        connection: &Connection,
        attempt: impl Fn(Connection) -> F,
    ) -> Result<T> {
        let mut outcome = attempt(connection.clone()).await;
        if outcome.as_ref().is_err_and(|failure| failure.code == Code::LinkLost) {
            let (mut backoff, mut waited) = (Backoff::default(), Duration::ZERO);
            while outcome.as_ref().is_err_and(is_passing) && waited < RETRY_FOR {
                let started = tokio::time::Instant::now();
                backoff.pause().await;
                let fresh = self.connect().await;
                waited += started.elapsed();
                outcome = match fresh {
                    Ok(fresh) => attempt(fresh).await,
                    Err(failure) => Err(failure),
                };
            }
        }
        outcome
    }
}

/// Whether trying again later may work with nothing changed.
pub fn is_passing(failure: &Failure) -> bool {
    matches!(failure.code, Code::LinkLost | Code::Offline)
}

async fn greet(link: Link) -> Result<Connection> {
    Ok(Hello::new(Party::Client).say(link).await?.0)
}
