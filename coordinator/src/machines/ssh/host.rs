//! What the coordinator runs on a host. Nothing but hexadecimal digits is put into a script.

use std::{net::IpAddr, time::Duration};

use muster_shared::{
    Context, Result,
    identity::{Membership, Pin},
    link::{ssh::SshTarget, tunnel::Pipe},
};

use super::script::Script;
use crate::machines::{binary::Binary, progress::Reporter};

const CLEAN_UP_TIME: Duration = Duration::from_secs(60);

pub struct Host {
    target: SshTarget,
    /// Sets `$d` to the node's home and `$m` to its binary.
    preamble: String,
}

pub struct Probe {
    /// Spelt as in a hello.
    pub platform: String,
    /// The coordinator's address, as the host sees it.
    pub our_address: Option<IpAddr>,
    pub has_folder: bool,
    pub installed_sha256: String,
}

/// A node that has shown its key, and waits to be told to start.
pub struct Enrolling<'a> {
    pub pin: Pin,
    pub hostname: String,
    script: Script<'a>,
}

impl Host {
    /// Each coordinator has a folder of its own there, so one account can serve several.
    pub fn new(target: SshTarget, coordinator: Pin) -> Self {
        let folder = format!("$HOME/.local/share/muster/nodes/{coordinator:.12}");
        Self { target, preamble: format!(r#"d="{folder}"; m="$d/bin/muster";"#) }
    }

    pub fn target(&self) -> &SshTarget {
        &self.target
    }

    fn run(&self, purpose: &'static str, script: &str) -> Result<Script<'_>> {
        Script::start(&self.target, purpose, &format!("{} {script}", self.preamble))
    }

    pub async fn probe(&self) -> Result<Probe> {
        let lines = [
            r#"echo "muster-platform $(uname -sm)""#,
            r#"echo "muster-login $SSH_CONNECTION""#,
            r#"echo "muster-folder $(test -e "$d" && echo present)""#,
            r#"echo "muster-installed $("$m" checksum 2>/dev/null)""#,
        ];
        let mut script = self.run("run a shell", &lines.join("; "))?;
        script.end_input();
        let platform = platform(&script.expect("muster-platform").await?);
        let login = script.expect("muster-login").await?;
        Ok(Probe {
            platform,
            our_address: login.split(' ').next().and_then(|address| address.parse().ok()),
            has_folder: script.expect("muster-folder").await? == "present",
            installed_sha256: script.expect("muster-installed").await?,
        })
    }

    /// The copy takes the binary's place only once it has run there and shown the right hash.
    pub async fn copy(&self, binary: &Binary, reporter: &Reporter) -> Result<()> {
        let sha256 = &binary.sha256;
        let lines = [
            r#"set -e; umask 077; mkdir -p "$d/bin"; t="$m.$$""#,
            r#"tidy() { rm -f "$t"; }; trap tidy EXIT"#,
            r#"cat > "$t"; chmod 700 "$t"; sum=$("$t" checksum)"#,
            &format!(r#"[ "$sum" = {sha256} ] || {{ echo "the copy is damaged" >&2; exit 1; }}"#),
            r#"mv -f "$t" "$m"; echo muster-copied"#,
        ];
        let mut script = self.run("install Muster", &lines.join("; "))?;
        let mut chunks = binary.chunks(reporter)?;
        while let Some(chunk) = chunks.next().await? {
            script.write(&chunk).await?;
        }
        script.end_input();
        script.expect("muster-copied").await.map(drop)
    }

    pub async fn enrol(&self, membership: &Membership) -> Result<Enrolling<'_>> {
        let mut script = self.run("start the node", r#"MUSTER_HOME="$d" exec "$m" enrol"#)?;
        let line = serde_json::to_string(membership).attempting("encode a membership")? + "\n";
        script.write(line.as_bytes()).await?;
        let answer = script.expect("muster-node-key").await?;
        let (pin, hostname) = answer.split_once(' ').unwrap_or((&answer, self.target.host()));
        Ok(Enrolling { pin: pin.parse()?, hostname: hostname.to_owned(), script })
    }

    pub async fn open_bridge(&self) -> Result<impl Pipe + use<>> {
        let script = format!(r#"{} MUSTER_HOME="$d" exec "$m" bridge"#, self.preamble);
        self.target.open_bridge(&script).await
    }

    /// Stops the node and deletes its folder, and the folders above it if nothing else uses them.
    pub async fn uninstall(&self) -> Result<()> {
        let lines = [
            r#"MUSTER_HOME="$d" "$m" down --kill --yes"#,
            r#"rm -rf "$d" || exit"#,
            r#"rmdir "${d%/*}" "${d%/*/*}"; echo muster-removed"#,
        ];
        let mut script = self.run("remove the half-made node", &lines.join("; "))?;
        script.end_input();
        let removed = tokio::time::timeout(CLEAN_UP_TIME, script.expect("muster-removed")).await;
        removed.attempting("remove the half-made node")?.map(drop)
    }
}

impl Enrolling<'_> {
    pub async fn start(mut self) -> Result<()> {
        self.script.write(b"start\n").await?;
        self.script.expect("muster-node-started").await.map(drop)
    }
}

/// From the output of `uname -sm`.
fn platform(uname: &str) -> String {
    let words = uname.split(' ').map(|word| match word {
        "Darwin" => "macos".to_owned(),
        "arm64" => "aarch64".to_owned(),
        "amd64" => "x86_64".to_owned(),
        word => word.to_lowercase(),
    });
    words.collect::<Vec<_>>().join("-")
}
