//! Where one install keeps its config, state, keys and sockets.

use std::{
    env, fs,
    io::{ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Code, Context, Failure, Result};

pub const HOME_VARIABLE: &str = "MUSTER_HOME";
/// In a pane: its id. For people and scripts; the node knows the pane from the connection.
pub const PANE_VARIABLE: &str = "MUSTER_PANE";
/// In a pane: its node's socket.
pub const SOCKET_VARIABLE: &str = "MUSTER_SOCKET";

#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    state: PathBuf,
}

impl Home {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self { config: folder.clone(), state: folder }
    }

    /// `MUSTER_HOME`, else the XDG folders.
    pub fn from_env() -> Result<Self> {
        if let Some(folder) = path_variable(HOME_VARIABLE) {
            return Ok(Self::at(path::absolute(folder).attempting("resolve MUSTER_HOME")?));
        }
        let xdg = |variable, default| {
            let base = path_variable(variable).filter(|path| path.is_absolute());
            base.or_else(|| Some(path_variable("HOME")?.join(default))).map(|b| b.join("muster"))
        };
        match (xdg("XDG_CONFIG_HOME", ".config"), xdg("XDG_STATE_HOME", ".local/state")) {
            (Some(config), Some(state)) => Ok(Self { config, state }),
            _ => Err(Failure::new(Code::Invalid, "HOME is not set")
                .hint("set HOME, or MUSTER_HOME to the folder that Muster should use")),
        }
    }

    /// Makes the folders, which only their owner may enter.
    pub fn create(&self) -> Result<()> {
        let inner = ["run", "data", "logs"].map(|name| self.state.join(name));
        for folder in inner.iter().chain([&self.config]) {
            create_private_folder(folder)?;
        }
        Ok(())
    }

    /// The folder that `MUSTER_HOME` names, when it is set.
    pub fn state_folder(&self) -> &Path {
        &self.state
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Keys, databases and whatever else must outlive a reboot.
    pub fn data(&self, name: &str) -> PathBuf {
        self.state.join("data").join(name)
    }

    /// Sockets and locks. Not under `/run/user`, which goes at the last logout.
    pub fn run(&self, name: &str) -> PathBuf {
        self.state.join("run").join(name)
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.state.join("logs").join(format!("{name}.log"))
    }

    /// Local links from this home's client and node.
    pub fn coordinator_socket(&self) -> PathBuf {
        self.run("coordinator.sock")
    }

    /// Tunnels from clients that came in through ssh.
    pub fn coordinator_tunnel_socket(&self) -> PathBuf {
        self.run("coordinator-tunnel.sock")
    }

    /// Local links from programs in panes, and from the owner.
    pub fn node_socket(&self) -> PathBuf {
        self.run("node.sock")
    }

    /// Tunnels that the coordinator opened through ssh.
    pub fn node_tunnel_socket(&self) -> PathBuf {
        self.run("node-tunnel.sock")
    }

    /// What daemons and panes have as `SSH_AUTH_SOCK`, once some login has had an agent.
    pub fn ssh_agent(&self) -> Option<PathBuf> {
        const LONGEST_PATH_FOR_SSH: usize = 103;
        let is_usable =
            |link: &PathBuf| link.is_symlink() && link.as_os_str().len() <= LONGEST_PATH_FOR_SSH;
        Some(self.ssh_agent_link()).filter(is_usable)
    }

    /// A symlink, so that it can follow each new login.
    fn ssh_agent_link(&self) -> PathBuf {
        self.run("ssh-agent")
    }

    /// Points [`Self::ssh_agent`] at this process's ssh agent, if it has a live one.
    pub fn follow_ssh_agent(&self) -> Result<()> {
        match path_variable("SSH_AUTH_SOCK").and_then(|agent| agent.canonicalize().ok()) {
            Some(agent) => replace_symlink(&agent, &self.ssh_agent_link()),
            None => Ok(()),
        }
    }

    /// Whether this process runs in a pane of this home's node.
    pub fn is_inside_pane(&self) -> bool {
        path_variable(SOCKET_VARIABLE) == Some(self.node_socket())
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn create_private_folder(folder: &Path) -> Result<()> {
    let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.attempting(format_args!("create {}", folder.display()))
}

/// Points `link` at `target` in one step, so that no user of the link finds it missing.
pub fn replace_symlink(target: &Path, link: &Path) -> Result<()> {
    let replace = || -> std::io::Result<()> {
        let make = |name: &Path| std::os::unix::fs::symlink(target, name);
        tempfile::Builder::new().make_in(link.parent().unwrap_or(link), make)?.persist(link)?;
        Ok(())
    };
    replace().attempting(format_args!("link {}", link.display()))
}

/// Replaces `path` in one step with a file that only its owner can read, flushed to disk.
pub fn write_durably(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().attempting(format_args!("write {}", path.display()))
}

/// A file's contents, or `None` if there is no such file.
pub fn read_if_present(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).attempting(format_args!("read {}", path.display())),
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parsed = read_if_present(path)?.map(|text| serde_json::from_str(&text)).transpose();
    parsed
        .attempting(format_args!("understand {}", path.display()))
        .map_err(|failure| failure.hint("restore the file, or move it away to start afresh"))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_durably(path, &serde_json::to_vec_pretty(value).attempting("encode JSON")?)
}
