//! The first exchange on every link. Its messages are frozen: every version can read them.

use std::{collections::HashMap, time::Duration};

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::Connection;
use crate::{
    Code, Failure, Result, VERSION,
    identity::Secret,
    link::{Link, Stream, lost},
    methods,
};

const LARGEST_HELLO: usize = 64 << 10;
const HELLO_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    Node,
    Client,
}

impl Party {
    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Client => "client",
        }
    }
}

pub type Fingerprints = Vec<(String, [u8; 8])>;

fn own_fingerprints() -> Fingerprints {
    methods::ALL.iter().map(|method| (method.name.to_owned(), method.fingerprint)).collect()
}

/// What the dialler says.
#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
pub struct Hello {
    pub version: String,
    /// Such as `linux-x86_64`.
    pub platform: String,
    pub party: Party,
    /// The machine's name, or the device's.
    pub name: String,
    /// A person chose the name, so no other will do.
    pub is_name_chosen: bool,
    pub labels: Vec<(String, String)>,
    /// From an invite, the first time.
    pub secret: Option<Secret>,
    pub fingerprints: Fingerprints,
}

/// What the listener answers, unless it refuses.
#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
pub struct Welcome {
    pub version: String,
    /// The name that the listener knows the dialler by.
    pub name: String,
    pub fingerprints: Fingerprints,
}

impl Welcome {
    pub fn new(name: String) -> Self {
        Self { version: VERSION.to_owned(), name, fingerprints: own_fingerprints() }
    }
}

impl Hello {
    /// From this build, named after this host.
    pub fn new(party: Party) -> Self {
        Self {
            version: VERSION.to_owned(),
            platform: Self::own_platform(),
            party,
            name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            is_name_chosen: false,
            labels: Vec::new(),
            secret: None,
            fingerprints: own_fingerprints(),
        }
    }

    pub fn own_platform() -> String {
        format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
    }

    pub async fn say(&self, link: Link) -> Result<(Connection, Welcome)> {
        let exchange = async {
            let mut stream = link.open().await?;
            stream.receiver.set_limit(LARGEST_HELLO);
            stream.sender.send(self).await?;
            let answer = stream.receiver.receive::<Result<Welcome>>().await?;
            answer.ok_or_else(|| lost("hello was not answered"))?
        };
        let welcome = in_time(exchange).await?;
        Ok((connection(link, &welcome.version, &welcome.fingerprints), welcome))
    }
}

/// A hello that has been heard and not yet answered.
pub struct Greeting {
    pub hello: Hello,
    link: Link,
    stream: Stream,
}

impl Greeting {
    pub async fn hear(link: Link) -> Result<Self> {
        let mut stream = in_time(link.accept()).await?;
        stream.receiver.set_limit(LARGEST_HELLO);
        match in_time(stream.receiver.receive()).await {
            Ok(Some(hello)) => Ok(Self { hello, link, stream }),
            Ok(None) => Err(lost("the peer left before its hello")),
            Err(failure) => Err(refuse(&link, stream, failure).await),
        }
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    pub async fn welcome(mut self, welcome: Welcome) -> Result<Connection> {
        self.stream.sender.send(&Result::<_>::Ok(welcome)).await?;
        Ok(connection(self.link, &self.hello.version, &self.hello.fingerprints))
    }

    /// Tells the peer why, closes the link, and hands the failure back for the log.
    pub async fn refuse(self, failure: Failure) -> Failure {
        refuse(&self.link, self.stream, failure).await
    }
}

async fn refuse(link: &Link, mut stream: Stream, failure: Failure) -> Failure {
    let delivered = async {
        stream.sender.send(&Result::<Welcome, _>::Err(&failure)).await?;
        // Closing at once would discard the refusal unread.
        link.closed().await;
        Ok(())
    };
    let _ = in_time(delivered).await;
    link.close();
    failure
}

async fn in_time<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(HELLO_TIMEOUT, step).await.unwrap_or_else(|_| {
        Err(Failure::new(Code::Offline, "the other end did not answer hello")
            .hint("it may be stopped or overloaded; see `muster status` there"))
    })
}

fn connection(link: Link, version: &str, theirs: &Fingerprints) -> Connection {
    link.admit();
    let theirs: HashMap<_, _> = theirs.iter().map(|(name, print)| (name.as_str(), print)).collect();
    let differing = methods::ALL.iter().filter(|m| theirs.get(m.name) != Some(&&m.fingerprint));
    Connection::new(link, version, differing.map(|method| method.name).collect())
}

#[cfg(test)]
mod tests {
    use postcard_schema::key::Key;

    use super::*;
    use crate::rpc::{Header, Method};

    /// If this fails, old and new builds can no longer meet or upgrade each other. Undo the change.
    #[test]
    fn frozen_messages_keep_their_shape() {
        let envelope = Key::for_path::<(Hello, Result<Welcome>, Header)>("").to_bytes();
        assert_eq!(u64::from_be_bytes(envelope), 1733745209587119416);
        assert_eq!(u64::from_be_bytes(methods::NodeUpgrade::INFO.fingerprint), 3926542041356133468);
    }
}
