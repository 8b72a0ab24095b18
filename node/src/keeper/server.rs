//! The keeper process. It serves one node at a time, and exits when it has nothing left to keep.

use std::{
    collections::BTreeMap,
    io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use muster_shared::{
    Context, Home, Result,
    backoff::Backoff,
    daemon::{Daemon, prepare_process},
    link::local::Listener,
};
use rustix::process::{WaitOptions, wait};
use tokio::{
    net::UnixStream,
    signal::unix::{Signal, SignalKind, signal},
    task::JoinSet,
};

use super::{
    messages::{Bytes, Entry, Notice, Program, Request, receive, send},
    spawn,
    spool::Spool,
};

/// Longer than the moment in which a reloading node holds no lock.
const RESTART_DELAY: Duration = Duration::from_millis(200);
/// A node that lasted this long was not in a crash loop.
const STEADY: Duration = Duration::from_secs(10);
const WAIT_FOR_FIRST_NODE: Duration = Duration::from_secs(60);

pub async fn run(home: Home) -> Result<()> {
    prepare_process();
    let claim = Daemon::Keeper.claim(&home)?;
    let listen = || {
        let children = signal(SignalKind::child()).attempting("listen for exits")?;
        Ok((Listener::bind(&super::socket(&home))?, children))
    };
    let (listener, children) = claim.report(listen())?;
    let mut keeper = Keeper { home, children, kept: BTreeMap::new(), node: None };
    let mut restarts = Backoff::default();
    let Ok(mut socket) = tokio::time::timeout(WAIT_FOR_FIRST_NODE, listener.accept()).await else {
        return Ok(());
    };
    loop {
        let connected = Instant::now();
        if let Err(error) = keeper.serve(&socket).await {
            tracing::info!("the node left: {error}");
        }
        drop(socket);
        if connected.elapsed() > STEADY {
            restarts.reset();
        }
        let Some(next) = keeper.await_node(&listener, &mut restarts).await else { return Ok(()) };
        socket = next;
    }
}

struct Keeper {
    home: Home,
    children: Signal,
    kept: BTreeMap<String, Kept>,
    /// What to run when the node dies.
    node: Option<Program>,
}

struct Kept {
    entry: Entry,
    descriptors: Vec<Arc<OwnedFd>>,
    /// One for each of the first descriptors.
    spools: Vec<Spool>,
}

impl Kept {
    fn new(entry: Entry, descriptors: Vec<OwnedFd>, outputs: usize) -> Self {
        let spools = descriptors.iter().take(outputs).map(|_| Spool::default()).collect();
        Self { entry, descriptors: descriptors.into_iter().map(Arc::new).collect(), spools }
    }

    async fn hand_over(&self, socket: &UnixStream) -> io::Result<()> {
        let spooled = self.spools.iter().map(|spool| Bytes(spool.contents())).collect();
        let descriptors: Vec<_> = self.descriptors.iter().map(AsFd::as_fd).collect();
        send(socket, &Notice::Entry(Entry { spooled, ..self.entry.clone() }), &descriptors).await
    }
}

impl Keeper {
    async fn serve(&mut self, socket: &UnixStream) -> io::Result<()> {
        for kept in self.kept.values() {
            kept.hand_over(socket).await?;
        }
        send(socket, &Notice::Done, &[]).await?;
        self.kept.values().flat_map(|kept| &kept.spools).for_each(Spool::clear);
        loop {
            let mut request = std::pin::pin!(receive(socket));
            let (request, descriptors) = loop {
                tokio::select! {
                    request = &mut request => break request?,
                    _ = self.children.recv() => for notice in self.reap() {
                        send(socket, &notice, &[]).await?;
                    },
                }
            };
            self.obey(socket, request, descriptors).await?;
        }
    }

    async fn obey(
        &mut self,
        socket: &UnixStream,
        request: Request,
        fds: Vec<OwnedFd>,
    ) -> io::Result<()> {
        match request {
            Request::Spawn { id, program, wiring, metadata } => {
                let spawned = match spawn::spawn(&program, wiring).map_err(|e| e.to_string()) {
                    Ok(spawned) => spawned,
                    Err(cause) => return send(socket, &Notice::Refused(cause), &[]).await,
                };
                let entry =
                    Entry { id, pid: spawned.pid, is_child: true, metadata, ..Entry::default() };
                let kept = self.keep(Kept::new(entry, spawned.descriptors, spawned.outputs));
                return kept.hand_over(socket).await;
            }
            Request::Hold { id, pid, outputs, metadata } => {
                let entry = Entry { id, pid, metadata, ..Entry::default() };
                self.keep(Kept::new(entry, fds, outputs.into()));
            }
            Request::Annotate { id, metadata } => {
                if let Some(kept) = self.kept.get_mut(&id) {
                    kept.entry.metadata = metadata;
                }
            }
            Request::Release { id } => drop(self.kept.remove(&id)),
            Request::Supervise(node) => self.node = node,
        }
        send(socket, &Notice::Done, &[]).await
    }

    fn keep(&mut self, kept: Kept) -> &Kept {
        self.kept.entry(kept.entry.id.clone()).insert_entry(kept).into_mut()
    }

    fn reap(&mut self) -> Vec<Notice> {
        let mut notices = Vec::new();
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let code = status.exit_status().or(status.terminating_signal().map(|n| 128 + n));
            let mut running = self.kept.values_mut().map(|kept| &mut kept.entry);
            let pid = pid.as_raw_pid().cast_unsigned();
            let entry = running.find(|e| e.is_child && e.pid == pid && e.exit_code.is_none());
            if let (Some(entry), Some(code)) = (entry, code) {
                entry.exit_code = Some(code);
                notices.push(Notice::Exited { id: entry.id.clone(), code });
            }
        }
        notices
    }

    /// Spools every output until a node connects, restarting the node if it asked for that.
    /// `None` once there is nothing to keep and no node to restart.
    async fn await_node(
        &mut self,
        listener: &Listener,
        restarts: &mut Backoff,
    ) -> Option<UnixStream> {
        let mut spooling = JoinSet::new();
        for kept in self.kept.values() {
            for (spool, output) in kept.spools.iter().zip(&kept.descriptors) {
                spooling.spawn(spool.clone().fill(output.clone(), self.kept.len()));
            }
        }
        let mut restart = std::pin::pin!(tokio::time::sleep(RESTART_DELAY + restarts.next_pause()));
        while self.node.is_some() || self.kept.values().any(|kept| kept.entry.pid != 0) {
            tokio::select! {
                socket = listener.accept() => {
                    spooling.shutdown().await;
                    return Some(socket);
                }
                _ = self.children.recv() => drop(self.reap()),
                () = &mut restart, if self.node.is_some() => {
                    self.restart_node();
                    restart.set(tokio::time::sleep(RESTART_DELAY + restarts.next_pause()));
                }
            }
        }
        None
    }

    fn restart_node(&mut self) {
        let Some(program) = &self.node else { return };
        if !Daemon::Node.is_wanted(&self.home) {
            self.node = None;
        } else if Daemon::Node.pid(&self.home).is_none() {
            let command = spawn::command(program).attempting("restart the node");
            match command.and_then(|command| Daemon::Node.spawn(&self.home, command)) {
                Ok(node) => tracing::info!("restarted the node as process {}", node.id()),
                Err(failure) => tracing::warn!("{failure}"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::{super::messages::Wiring, *};

    /// Panes use terminals; this covers what else the frozen messages promise.
    #[tokio::test]
    async fn a_program_on_pipes_and_its_metadata_pass_to_the_next_node() {
        let children = signal(SignalKind::user_defined1()).unwrap();
        let mut keeper =
            Keeper { home: Home::at("/"), children, kept: BTreeMap::new(), node: None };
        let (near, far) = UnixStream::pair().unwrap();
        let first_node = async {
            let program = Program::new(["/bin/cat"], "/", []);
            let (id, metadata) = ("a".to_owned(), Bytes::default());
            let spawn = Request::Spawn { id: id.clone(), program, wiring: Wiring::Pipes, metadata };
            for request in [spawn, Request::Annotate { id, metadata: Bytes(vec![7]) }] {
                receive::<Notice>(&near).await.unwrap();
                send(&near, &request, &[]).await.unwrap();
            }
            receive::<Notice>(&near).await.unwrap();
            drop(near);
        };
        assert!(tokio::join!(keeper.serve(&far), first_node).0.is_err());

        let (near, far) = UnixStream::pair().unwrap();
        let second_node = async move { receive::<Notice>(&near).await.unwrap() };
        let (_, (Notice::Entry(entry), pipes)) = tokio::join!(keeper.serve(&far), second_node)
        else {
            panic!("no entry came");
        };
        assert_eq!(entry.metadata, Bytes(vec![7]));
        let [stdout, _, stdin] = <[OwnedFd; 3]>::try_from(pipes).unwrap();
        rustix::io::ioctl_fionbio(&stdout, false).unwrap();
        std::fs::File::from(stdin).write_all(b"hi").unwrap();
        let mut echoed = [0; 2];
        std::fs::File::from(stdout).read_exact(&mut echoed).unwrap();
        assert_eq!(&echoed, b"hi");
    }
}
