//! The environment that a pane's program starts with.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::Path,
};

use muster_shared::{
    Home, PaneId, Result,
    daemon::program,
    home::{PANE_VARIABLE, SOCKET_VARIABLE, create_private_folder, replace_symlink},
};

/// What describes the terminal or agent that the node was started from. `*` ends a prefix.
const OUTER_MARKERS: &[&str] = &[
    "ALACRITTY_*",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_*",
    "CLAUDE_CODE_SSE_PORT",
    "CODEX_SANDBOX*",
    "CODEX_THREAD_ID",
    "COLUMNS",
    "GEMINI_CLI",
    "GHOSTTY_*",
    "GPG_TTY",
    "ITERM_*",
    "KITTY_*",
    "KONSOLE_*",
    "LC_TERMINAL*",
    "LINES",
    "MUSTER_NODE_*",
    "MUSTER_STATUS_LINE",
    "MUSTER_TOKEN",
    "OPENCODE",
    "SSH_TTY",
    "STY",
    "TERMCAP",
    "TERM_SESSION_ID",
    "TMUX",
    "TMUX_PANE",
    "VSCODE_*",
    "VTE_VERSION",
    "WEZTERM_*",
    "WINDOWID",
    "WT_SESSION",
    "ZELLIJ*",
];

/// Puts `muster` in a folder for the panes' PATH.
pub fn prepare(home: &Home) -> Result<()> {
    create_private_folder(&home.run("bin"))?;
    replace_symlink(program()?, &home.run("bin/muster"))?;
    home.follow_ssh_agent()
}

fn is_outer_marker(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    OUTER_MARKERS.iter().any(|marker| {
        marker.strip_suffix('*').map_or(name == *marker, |prefix| name.starts_with(prefix))
    })
}

pub fn for_pane(
    home: &Home,
    id: &PaneId,
    cwd: &Path,
    unset: &[&str],
    extra: Vec<(String, String)>,
) -> BTreeMap<OsString, OsString> {
    let mut variables: BTreeMap<_, _> =
        env::vars_os().filter(|(name, _)| !is_outer_marker(name)).collect();
    variables.retain(|name, _| !unset.iter().any(|unset| name == unset));
    let mut set =
        |name: &str, value: &dyn AsRef<OsStr>| variables.insert(name.into(), value.into());
    set("TERM", &"xterm-256color");
    set("COLORTERM", &"truecolor");
    set("TERM_PROGRAM", &"muster");
    set("TERM_PROGRAM_VERSION", &muster_shared::VERSION);
    set("PWD", &cwd);
    set(PANE_VARIABLE, &id.as_str());
    set(SOCKET_VARIABLE, &home.node_socket());
    let mut path = home.run("bin").into_os_string();
    path.extend([":".into(), crate::paths::search_path()]);
    set("PATH", &path);
    if let Some(agent) = home.ssh_agent() {
        set("SSH_AUTH_SOCK", &agent);
    }
    variables.extend(extra.into_iter().map(|(name, value)| (name.into(), value.into())));
    variables
}
