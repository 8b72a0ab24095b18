//! Scratch hosts are isolated, reach each other only as arranged, and leave nothing behind.

use std::net::UdpSocket;
use std::panic::{AssertUnwindSafe, catch_unwind};

use muster_rig::{Cable, Host, PATIENCE, Repo, Run, Sshd, is_running, needs};

#[test]
fn a_host_has_its_own_name_account_and_network() {
    needs!();
    let home = crate::home("alpha");
    let host = home.host();
    assert_eq!(host.sh("uname -n"), "alpha");
    assert_eq!(host.sh("getent passwd 0 | cut -d: -f6"), host.home_dir().to_str().unwrap());
    assert_eq!(host.sh("ip -brief address | grep -v DOWN | cut -d' ' -f1"), "lo");
    let variables = host.command("env").run().ok();
    let names: Vec<_> = variables.lines().filter_map(|line| line.split('=').next()).collect();
    assert_eq!(names, ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMUX_TMPDIR", "USER"]);
}

#[test]
fn nothing_outlives_a_failing_test() {
    needs!();
    let mut left = None;
    let failure = catch_unwind(AssertUnwindSafe(|| {
        let host = Host::new("alpha");
        let pid: u32 = host.sh("setsid sleep 600 >/dev/null 2>&1 & echo $!").parse().unwrap();
        assert_eq!(host.pids(), [pid]);
        left = Some((pid, host.home_dir()));
        panic!("on purpose");
    }));
    assert!(failure.is_err());
    let (pid, home_dir) = left.unwrap();
    muster_rig::wait_until("the stray process to end", || !is_running(pid));
    assert!(!home_dir.exists());
}

#[test]
fn clones_on_two_hosts_share_an_origin() {
    needs!();
    let repo = Repo::with_origin(&Host::new("alpha"), "api");
    let clone = repo.clone_to(&Host::new("beta"), "api");
    let commit = clone.commit("src/lib.rs", "");
    clone.git(&["push"]);
    assert_eq!(repo.origin().git(&["rev-parse", "main"]), commit);
}

#[test]
fn an_ssh_login_gets_the_hosts_variables_only_from_its_profile() {
    needs!(Ssh);
    let (near, far) = (Host::new("near"), Host::new("far"));
    Cable::between(&near, &far);
    far.set_env("FLAVOUR", "it's far");
    far.add_script("greet", r#"echo "$(uname -n) $HOME $FLAVOUR""#);
    let sshd = Sshd::start(&far);

    let bare =
        sshd.login_from(&near).arg("command -v greet; echo \"[$FLAVOUR$MUSTER_HOME]\"").run().ok();
    assert_eq!(bare, "[]");
    let login = sshd.login_from(&near).arg("$SHELL -lc greet").run().ok();
    assert_eq!(login, format!("far {} it's far", far.home_dir().display()));
}

#[test]
fn a_cable_blocks_udp_while_ssh_works() {
    needs!(Ssh);
    let (near, far) = (Host::new("near"), Host::new("far"));
    let cable = Cable::between(&near, &far);
    let sshd = Sshd::start(&far);
    let [listener, sender] =
        [&near, &far].map(|host| host.on_network(|| UdpSocket::bind("0.0.0.0:4000").unwrap()));
    listener.set_read_timeout(Some(PATIENCE)).unwrap();
    let send = |byte| sender.send_to(&[byte], (near.address(), 4000)).unwrap();
    let receive = || {
        let mut byte = [0];
        listener.recv(&mut byte).unwrap();
        byte[0]
    };

    send(1);
    assert_eq!(receive(), 1);
    cable.block_udp();
    send(2);
    assert_eq!(sshd.login_from(&near).arg("uname -n").run().ok(), "far");
    cable.restore();
    send(3);
    assert_eq!(receive(), 3);
}
