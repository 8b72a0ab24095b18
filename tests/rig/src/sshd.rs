//! A real OpenSSH server on a scratch host, with throwaway keys.

use std::process::Command;

use crate::host::{USER, next_number};
use crate::{Daemon, Host};

/// Listens on port 22 until dropped. A login gets the host's scratch `$HOME` and sshd's bare environment; the host's
/// variables and `~/tools` come only from `~/.profile`.
pub struct Sshd {
    host: Host,
    client_config: String,
    _daemon: Daemon,
}

impl Sshd {
    pub fn start(host: &Host) -> Self {
        let folder = format!(".sshd{}", next_number());
        host.sh(&format!(
            "mkdir -p /run/sshd {folder} && cd {folder}
             ssh-keygen -q -t ed25519 -N '' -f host_key
             ssh-keygen -q -t ed25519 -N '' -f user_key
             echo \"* $(cat host_key.pub)\" >known_hosts"
        ));
        let keys = host.path(&folder).display().to_string();
        let server_config = format!(
            "ListenAddress 0.0.0.0:22\nHostKey {keys}/host_key\nAuthorizedKeysFile {keys}/user_key.pub\n\
             AuthenticationMethods publickey\nPermitRootLogin yes\nStrictModes no\nPidFile none\n\
             Subsystem sftp internal-sftp\n"
        );
        let client_config = format!(
            "User {USER}\nIdentityFile {keys}/user_key\nIdentitiesOnly yes\nUserKnownHostsFile {keys}/known_hosts\n\
             StrictHostKeyChecking yes\nUpdateHostKeys no\nBatchMode yes\n"
        );
        let server_config = host.write(format!("{folder}/sshd_config"), server_config);
        let client_config =
            host.write(format!("{folder}/ssh_config"), client_config).display().to_string();
        // sshd insists on being started by its absolute path.
        let daemon = host.spawn(
            host.command(host.sh("command -v sshd")).args(["-D", "-e", "-f"]).arg(server_config),
        );
        daemon.wait_for_log("Server listening");
        Self { host: host.clone(), client_config, _daemon: daemon }
    }

    /// `ssh://dev@ADDRESS`, for a host with a [`Cable`](crate::Cable) to this one.
    pub fn url(&self) -> String {
        format!("ssh://{USER}@{}", self.host.address())
    }

    /// The ssh config file that logs in here and knows this server's key: `ssh -F CONFIG`.
    pub fn config(&self) -> &str {
        &self.client_config
    }

    /// `ssh` from another host to this one; add the remote command.
    pub fn login_from(&self, client: &Host) -> Command {
        let mut command = client.command("ssh");
        command.args(["-F", self.config(), &self.url()]);
        command
    }
}
