//! The real binary against peers of another build, and against peers that send nonsense.

use std::{fs, os::unix::fs::MetadataExt};

use muster_rig::{Home, Host, needs};
use muster_shared::{
    Code, Result,
    identity::{Identity, Membership, Secret, Token, sha256_hex},
    link::{local, quic},
    methods::{Chunk, NodeUpgrade, NodeWatch, PaneCreate, PaneList, ServerInfo},
    rpc::{Connection, Greeting, Header, Hello, Method, Party, Target, Welcome},
    state::NodeChange,
};
use tokio::io::AsyncWriteExt;

/// Runs `test` on the host's own network.
fn on<T: Send>(host: &Host, test: impl AsyncFnOnce() -> T + Send) -> T {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    host.on_network(|| {
        runtime()
            .block_on(async { tokio::time::timeout(muster_rig::PATIENCE, test()).await.unwrap() })
    })
}

fn change_shape(fingerprints: &mut [(String, [u8; 8])], changed: impl Fn(&str) -> bool) {
    fingerprints.iter_mut().filter(|(name, _)| changed(name)).for_each(|(_, print)| print[0] ^= 1);
}

async fn join(home: &Home, invite: &[&str], mut hello: Hello) -> Connection {
    let token: Token = home.ok(invite).parse().unwrap();
    let link = Membership::from_token(&token).dial(&Identity::generate().unwrap()).await.unwrap();
    hello.secret = Some(token.secret);
    hello.say(link).await.unwrap().0
}

fn listening() -> Home {
    let home = crate::home("alpha");
    home.ok(&["up", "--listen", "127.0.0.1:7070"]);
    home
}

#[test]
fn only_the_method_whose_fingerprint_differs_needs_an_upgrade() {
    needs!();
    let home = listening();
    on(home.host(), async || {
        let mut hello = Hello::new(Party::Client);
        change_shape(&mut hello.fingerprints, |name| name == "pane.list");
        let coordinator = join(&home, &["invite", "user"], hello).await;
        let refusal = coordinator.call(Target::Fleet, &PaneList {}).await.unwrap_err();
        assert_eq!(refusal.code, Code::NeedsUpgrade);
        coordinator.call(Target::Fleet, &ServerInfo {}).await.unwrap();

        let mut hello =
            Hello { name: "old".into(), version: "0.0.1".into(), ..Hello::new(Party::Node) };
        change_shape(&mut hello.fingerprints, |name| name != "node.upgrade");
        let _node = join(&home, &["invite", "node"], hello).await;
        let is_old = |machine: &serde_json::Value| {
            machine["name"] == "old" && machine["needs_upgrade"] == true
        };
        home.wait_for_json("the old node", &["machine", "list"], |all| {
            all.as_array().unwrap().iter().any(is_old)
        });
        let error = home.error(&["-m", "old", "pane", "new"]);
        assert_eq!(error["code"], "needs_upgrade");
        assert!(error["message"].as_str().unwrap().contains("machine upgrade"), "{error}");
        home.ok(&["pane", "new", "--", "cat"]);
    });
}

/// Accepts a node as a coordinator would that agrees with it on nothing but `agreed`.
async fn accept_node(port: &quic::Listener, agreed: &[&str]) -> Connection {
    let link = port.accept().await.unwrap().await.unwrap();
    let mut welcome = Welcome::new("box".into());
    change_shape(&mut welcome.fingerprints, |name| !agreed.contains(&name));
    Greeting::hear(link).await.unwrap().welcome(welcome).await.unwrap()
}

async fn upgrade(node: &Connection, binary: &[u8], sha256: String) -> Result<()> {
    let offer = NodeUpgrade { size: binary.len() as u64, sha256 };
    let ((), mut verdict, mut chunks) = node.stream(Target::Fleet, &offer).await?;
    for chunk in binary.chunks(256 << 10) {
        chunks.send(&Chunk(chunk.to_vec())).await?;
    }
    verdict.next().await?.unwrap()
}

#[test]
fn a_node_of_another_build_takes_the_frozen_upgrade_and_keeps_its_panes() {
    needs!();
    let host = Host::new("box");
    host.sh(&format!("mkdir bin; cp '{}' bin/muster", crate::MUSTER));
    let installed = host.path("bin/muster");
    let home = Home::new(&installed, &host, "muster");
    on(&host, async || {
        let identity = Identity::generate().unwrap();
        let port = quic::Listener::bind("127.0.0.1:7070".parse().unwrap(), &identity).unwrap();
        let (addresses, secret) = (vec!["127.0.0.1:7070".into()], Secret::generate().unwrap());
        let token =
            Token { party: Party::Node, addresses, pin: identity.pin(), secret, door: None };
        let process = home.spawn(&["node", "--join", &token.to_string()]);
        let node = accept_node(&port, &["node.upgrade", "pane.create"]).await;
        assert_eq!(
            node.stream(Target::Fleet, &NodeWatch {}).await.err().unwrap().code,
            Code::NeedsUpgrade
        );
        let cat = PaneCreate { command: vec!["cat".into()], ..PaneCreate::default() };
        let pane = node.call(Target::Fleet, &cat).await.unwrap();

        let inode = || fs::metadata(&installed).unwrap().ino();
        let (old, binary) = (inode(), fs::read(crate::MUSTER).unwrap());
        assert!(
            upgrade(&node, b"junk", sha256_hex(b"other"))
                .await
                .unwrap_err()
                .message
                .contains("hash")
        );
        assert!(
            upgrade(&node, b"junk", sha256_hex(b"junk"))
                .await
                .unwrap_err()
                .message
                .contains("does not run")
        );
        assert_eq!((inode(), host.sh("ls -A bin")), (old, "muster".into()));
        upgrade(&node, &binary, sha256_hex(&binary)).await.unwrap();

        let node = accept_node(&port, &["node.watch"]).await;
        let ((), mut updates, _open) = node.stream(Target::Fleet, &NodeWatch {}).await.unwrap();
        let snapshot = updates.next().await.unwrap().unwrap().changes;
        let still_runs = |change: &NodeChange| matches!(change, NodeChange::Pane(id, Some(it)) if *id == pane && it.exit.is_none());
        assert!(snapshot.iter().any(still_runs), "{snapshot:?}");
        assert_ne!(inode(), old);
        assert_eq!(fs::metadata(format!("/proc/{}/exe", process.pid())).unwrap().ino(), inode());
    });
}

#[test]
fn nonsense_gets_an_error_and_no_daemon_dies() {
    needs!();
    let home = listening();
    let pids = home.json(&["status"])["pids"].take();
    on(home.host(), async || {
        let coordinator =
            join(&home, &["invite", "user", "--role", "admin"], Hello::new(Party::Client)).await;
        // The coordinator relays this undecoded, so the node is the one to refuse it.
        let header = Header::new(PaneCreate::INFO, Target::machine("alpha"));
        let garbled = coordinator.begin_raw(PaneCreate::INFO, &header, &[0xff; 40]).await;
        assert_eq!(garbled.err().unwrap().code, Code::Malformed);
        let unknown = Header { method: "pane.teleport".into(), ..header };
        assert_eq!(
            coordinator.begin_raw(PaneCreate::INFO, &unknown, &[]).await.err().unwrap().code,
            Code::NeedsUpgrade
        );

        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut stream = coordinator.link().open().await.unwrap();
            let junk: Vec<u8> = (0..random.usize(..60)).map(|_| random.u8(..)).collect();
            stream.sender.send_frame(&junk).await.unwrap();
            let (_, outcome): (u64, Result<()>) = stream.receiver.receive().await.unwrap().unwrap();
            assert!(outcome.is_err());
        }

        let folders = muster_shared::Home::at(home.dir());
        for socket in [folders.coordinator_socket(), folders.node_socket()] {
            let mut hello = local::dial(&socket, "daemon")
                .map(|link| async move { (link.open().await, link) })
                .unwrap()
                .await;
            let stream = hello.0.as_mut().unwrap();
            stream.sender.send_frame(&[0; 100_000]).await.unwrap();
            let refusal = stream.receiver.receive::<Result<Welcome>>().await.unwrap().unwrap();
            assert_eq!(refusal.unwrap_err().code, Code::TooLarge);
        }
        for socket in [
            folders.coordinator_socket(),
            folders.coordinator_tunnel_socket(),
            folders.node_socket(),
        ] {
            let junk: Vec<u8> = (0..50_000).map(|_| random.u8(..)).collect();
            local::connect(&socket).unwrap().write_all(&junk).await.unwrap();
        }
        coordinator.call(Target::Fleet, &ServerInfo {}).await.unwrap();
    });
    home.ok(&["pane", "new", "--", "cat"]);
    assert_eq!(home.json(&["status"])["pids"], pids);
}
