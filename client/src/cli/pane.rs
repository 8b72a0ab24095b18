//! `pane …`: terminals on any machine.

use clap::Subcommand;
use muster_shared::{
    PaneId,
    methods::{
        PaneClose, PaneCreate, PaneList, PaneMonitor, PaneRead, PaneRename, PaneResize, PaneRow,
        PaneSearch, PaneSendKeys, PaneSendText,
    },
    screen::{Key, Match, Size},
    state::Alert,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    table::{ATTENTION, BAD, Cell, GOOD, QUIET, Row, cell, styled},
};

#[derive(Subcommand)]
pub enum Command {
    /// Start a shell or a command in a new pane, and print its id
    New {
        /// Where it starts [default: this folder, or home on another machine]
        #[arg(long, value_name = "DIR")]
        cwd: Option<String>,
        /// A name that other commands take in place of the id
        #[arg(long)]
        name: Option<String>,
        /// Its size until someone types in it
        #[arg(long, value_name = "COLSxROWS")]
        size: Option<Size>,
        /// Keep the pane after its program exits
        #[arg(long)]
        keep: bool,
        /// The program and its arguments [default: your shell]
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// List panes
    List,
    /// Print a pane's screen as plain text
    Read {
        /// Its id or name
        pane: String,
        /// Put the history before the screen
        #[arg(long)]
        history: bool,
    },
    /// Type text into a pane, whatever it is showing
    Send {
        /// Its id or name
        pane: String,
        /// Typed as it is
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Press Enter after it
        #[arg(long)]
        enter: bool,
    },
    /// Press keys in a pane
    Keys {
        /// Its id or name
        pane: String,
        /// Such as enter, ctrl+c or shift+enter
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<Key>,
    },
    /// Show one pane, full screen
    Attach {
        /// Its id or name
        pane: String,
    },
    /// End a pane and every process in it
    Close {
        /// Its id or name
        pane: String,
    },
    /// Name a pane
    Rename {
        /// Its id or name
        pane: String,
        /// The new name
        name: String,
    },
    /// Set a pane's size
    Resize {
        /// Its id or name
        pane: String,
        /// Such as 120x40
        #[arg(value_name = "COLSxROWS")]
        size: Size,
    },
    /// Raise an alert when a pane that nobody has on screen prints or goes quiet
    Watch {
        /// Its id or name
        pane: String,
        /// Only when it goes quiet after printing
        #[arg(long)]
        silence: bool,
        /// Only when it prints
        #[arg(long)]
        activity: bool,
        /// Turn those alerts off
        #[arg(long)]
        off: bool,
    },
    /// Find text in a pane's history and on its screen
    Search {
        /// Its id or name
        pane: String,
        /// In lower case it matches either case
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::New { cwd, name, size, keep, command } => {
                let cwd = cli.working_folder(cwd).await?;
                let request = PaneCreate { command, cwd, name, size, keep };
                return show_new(cli, &cli.call(cli.machine(), &request).await?);
            }
            Self::List => {
                let panes = cli.call(cli.machine(), &PaneList {}).await?;
                return cli.show_rows(&panes, "No panes. Start one with `muster pane new`.");
            }
            Self::Read { pane, history } => {
                let text = cli.call(cli.pane(pane), &PaneRead { history }).await?;
                return cli.show(json!({ "text": text }), &text);
            }
            Self::Search { pane, text } => {
                let matches = cli.call(cli.pane(pane), &PaneSearch { query: text }).await?;
                return cli.show_rows(&matches, "No matches.");
            }
            Self::Attach { pane } => return super::open_tui(cli, Some(pane), true).await,
            Self::Send { pane, text, enter } => {
                cli.call(cli.pane(pane), &PaneSendText { text, enter }).await?;
            }
            Self::Watch { pane, silence, activity, off } => {
                let switch = |named: bool| (named || !(silence || activity)).then_some(!off);
                let request = PaneMonitor { silence: switch(silence), activity: switch(activity) };
                cli.call(cli.pane(pane), &request).await?;
            }
            Self::Keys { pane, keys } => cli.call(cli.pane(pane), &PaneSendKeys { keys }).await?,
            Self::Close { pane } => cli.call(cli.pane(pane), &PaneClose {}).await?,
            Self::Rename { pane, name } => cli.call(cli.pane(pane), &PaneRename { name }).await?,
            Self::Resize { pane, size } => cli.call(cli.pane(pane), &PaneResize { size }).await?,
        }
        cli.done()
    }
}

/// Pane lists call the id `id`, and agent lists call it `pane`.
pub fn show_new(cli: &Invocation, pane: &PaneId) -> Outcome {
    cli.show(json!({ "id": pane, "pane": pane }), pane)
}

impl Row for PaneRow {
    const HEADINGS: &[&str] = &["ID", "MACHINE", "NAME", "STATE", "PID", "COMMAND"];

    fn json(&self) -> Value {
        let pane = &self.pane;
        json!({
            "id": self.id,
            "machine": self.machine,
            "name": pane.name,
            "pid": pane.pid,
            "running": pane.exit.is_none(),
            "exit_code": pane.exit.and_then(|exit| exit.code),
            "kind": pane.kind,
            "title": pane.title,
            "command": pane.command,
            "cwd": pane.cwd,
            "size": pane.size,
            "watch": pane.monitor,
            "alert": pane.alert,
            "project": self.project,
            "branch": pane.branch.as_ref().map(|branch| &branch.name),
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let pane = &self.pane;
        let state = match pane.exit.map(|exit| exit.code) {
            None => match pane.alert {
                None => styled("running", GOOD),
                Some(Alert::Silence) => styled("went quiet", ATTENTION),
                Some(Alert::Activity) => styled("new output", ATTENTION),
            },
            Some(None | Some(0)) => styled("exited", QUIET),
            Some(Some(code)) => styled(format_args!("exited {code}"), BAD),
        };
        let name = cell(pane.name.as_ref().unwrap_or(&pane.title));
        vec![cell(&self.id), cell(&self.machine), name, state, cell(pane.pid), cell(&pane.command)]
    }
}

impl Row for Match {
    const HEADINGS: &[&str] = &["ROW", "TEXT"];

    fn json(&self) -> Value {
        json!({ "row": self.row, "column": self.columns.start, "text": self.text })
    }

    fn cells(&self) -> Vec<Cell> {
        vec![styled(self.row.0, QUIET), cell(&self.text)]
    }
}
