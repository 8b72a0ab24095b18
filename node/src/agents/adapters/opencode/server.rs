//! The server inside one OpenCode process: on loopback, behind a password made for that launch.

use std::{
    io::{BufRead, BufReader, Read},
    net::{Ipv4Addr, TcpListener},
    path::Path,
    time::Duration,
};

use data_encoding::{BASE64, HEXLOWER};
use muster_shared::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::agents::adapters::Prepared;

const FILE: &str = "server.json";
const USER: &str = "muster";
const PATIENCE: Duration = Duration::from_secs(20);
/// A longer event is skipped.
const LONGEST_EVENT: u64 = 4 << 20;
/// When this many wait, the reader does too.
const QUEUED_EVENTS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Server {
    port: u16,
    password: String,
}

/// A command that sets up its own server is left as it is, and only its screen is read.
pub(super) fn prepare(arguments: &[String]) -> Result<Prepared> {
    let flags = ["--port", "--hostname", "--mdns", "attach"];
    if arguments.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or_default())) {
        return Ok(Prepared::default());
    }
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| socket.local_addr());
    let port = free.attempting("find a free port for OpenCode")?.port();
    let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    let password = HEXLOWER.encode(&random.attempting("get random bytes")?.expose());
    let environment = [("USERNAME", USER), ("PASSWORD", &password)]
        .map(|(name, value)| (format!("OPENCODE_SERVER_{name}"), value.to_owned()));
    let file = serde_json::to_string(&Server { port, password }).attempting("encode JSON")?;
    Ok(Prepared {
        // Its config could otherwise open the port to the network.
        arguments: vec![format!("--port={port}"), "--hostname=127.0.0.1".to_owned()],
        environment: environment.into(),
        files: vec![(FILE, file)],
    })
}

impl Server {
    pub async fn of_launch(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&tokio::fs::read(folder.join(FILE)).await.ok()?).ok()
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(path, None).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.call(path, Some(body)).await
    }

    async fn call(&self, path: &str, body: Option<Value>) -> Result<Value> {
        let (server, path) = (self.clone(), path.to_owned());
        let reply = tokio::task::spawn_blocking(move || {
            server.open(&path, body, Some(PATIENCE))?.read_to_vec()
        });
        let reply = reply.await.attempting("ask OpenCode")?.attempting("ask OpenCode")?;
        serde_json::from_slice(&reply).attempting("read OpenCode's reply")
    }

    /// Ends with the connection. Its thread ends at the first event after the receiver has gone.
    pub fn events(&self) -> Result<mpsc::Receiver<Value>> {
        let (server, (sender, events)) = (self.clone(), mpsc::channel(QUEUED_EVENTS));
        let read = move || {
            let mut stream = BufReader::new(server.open("/event", None, None).ok()?.into_reader());
            loop {
                let mut line = Vec::new();
                let read = stream.by_ref().take(LONGEST_EVENT).read_until(b'\n', &mut line);
                read.ok().filter(|length| *length > 0)?;
                if let Some(Ok(event)) = line.strip_prefix(b"data:").map(serde_json::from_slice) {
                    sender.blocking_send(event).ok()?;
                }
            }
        };
        let thread = std::thread::Builder::new().name("opencode events".to_owned());
        thread.spawn::<_, Option<()>>(read).attempting("follow OpenCode")?;
        Ok(events)
    }

    fn open(
        &self,
        path: &str,
        body: Option<Value>,
        timeout: Option<Duration>,
    ) -> Result<ureq::Body, ureq::Error> {
        // A proxy or a redirect would be handed the password.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let client = config.timeout_global(timeout).build().new_agent();
        let url = format!("http://127.0.0.1:{}{path}", self.port);
        let pair = BASE64.encode(format!("{USER}:{}", self.password).as_bytes());
        let (name, value) = ("authorization", format!("Basic {pair}"));
        let response = match body {
            Some(body) => {
                let request = client.post(url).header(name, value);
                request.content_type("application/json").send(body.to_string())
            }
            None => client.get(url).header(name, value).call(),
        };
        Ok(response?.into_body())
    }
}
