//! A shell on a scratch host, to try Muster with the real agents and no account or network.

use std::path::PathBuf;
use std::process::ExitCode;

use muster_rig::{Host, Need, Repo};

fn main() -> ExitCode {
    let Some(binary) =
        std::env::args_os().nth(1).and_then(|path| PathBuf::from(path).canonicalize().ok())
    else {
        eprintln!("usage: playground PATH_TO_MUSTER");
        return ExitCode::from(2);
    };
    if let Some(missing) = [Need::Namespaces, Need::Agents].into_iter().find_map(Need::missing) {
        eprintln!("the playground needs {missing}");
        return ExitCode::FAILURE;
    }
    let host = Host::new("playground");
    host.link_program("muster", binary);
    host.subscribe_claude();
    let repo = Repo::with_origin(&host, "api");
    host.agents().trust(repo.path());

    println!(
        "`muster` and the four agents are on the PATH. Try the prompt: ASK: touch x ;; SAY: made it"
    );
    println!(
        "Leaving this shell ends everything started in it and removes {}.",
        host.home_dir().display()
    );
    let terminal =
        ["TERM", "COLORTERM"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    host.command("bash").current_dir(repo.path()).envs(terminal).status().expect("run bash");
    ExitCode::SUCCESS
}
