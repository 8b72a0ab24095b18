//! `account …`: the accounts that agents run on.

use std::io::{self, IsTerminal, Read, Write};

use clap::{Args, Subcommand};
use muster_shared::{
    Context, Result,
    methods::{
        AccountAdd, AccountGive, AccountList, AccountLogin, AccountRemove, AccountRevoke,
        AccountToken, PaneList,
    },
    rpc::Target,
    state::{AccountRef, AccountRow, TokenState},
};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome, output, pane,
    table::{ATTENTION, Cell, GOOD, Row, cell, optional, styled},
};

#[derive(Subcommand)]
pub enum Command {
    /// Add an account, with a home of its own on every machine
    Add(Named),
    /// Sign in on this machine, or on the one that -m names; it needs no browser there
    Login {
        /// claude, codex, gemini or opencode
        agent: String,
        /// The account [default: the agent's own home]
        name: Option<String>,
    },
    /// List accounts, and where each is signed in or has its token
    List,
    /// Forget an account and take its token back; its homes stay on disk
    Remove(Named),
    /// Hand a long-lived token to machines, and take it back
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Read the account's token from stdin or a hidden prompt, replacing any that it has
    Set {
        #[command(flatten)]
        account: Named,
        /// Machines to hand it to, besides those that hold it
        #[arg(long, value_delimiter = ',', value_name = "MACHINE,…")]
        to: Vec<String>,
    },
    /// Hand the account's token to more machines
    Give {
        #[command(flatten)]
        account: Named,
        /// The machines; one that is offline gets it when it returns
        #[arg(long, required = true, value_delimiter = ',', value_name = "MACHINE,…")]
        to: Vec<String>,
    },
    /// Take the account's token back
    Revoke {
        #[command(flatten)]
        account: Named,
        /// The machines [default: all, and the coordinator forgets it too]
        #[arg(long, value_delimiter = ',', value_name = "MACHINE,…")]
        from: Vec<String>,
    },
}

#[derive(Args)]
pub struct Named {
    /// claude, codex, gemini or opencode
    agent: String,
    /// The account's name, such as work
    name: String,
}

impl From<Named> for AccountRef {
    fn from(Named { agent, name }: Named) -> Self {
        Self { agent, name }
    }
}

impl Command {
    pub fn takes_a_machine(&self) -> bool {
        matches!(self, Self::Login { .. } | Self::List)
    }

    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::Add(named) => {
                let account = AccountRef::from(named);
                cli.call(Target::Fleet, &AccountAdd { account: account.clone() }).await?;
                output::remark(format_args!(
                    "Sign in with `muster account login {account} [-m MACHINE]`, \
                     or supply a token with `muster account token set {account} --to MACHINE`."
                ));
                cli.done()
            }
            Self::Login { agent, name } => {
                login(cli, AccountRef::new(&agent, name.as_deref())).await
            }
            Self::List => {
                let rows = cli.call(cli.machine(), &AccountList {}).await?;
                cli.show_rows(&rows, "No accounts. Add one with `muster account add AGENT NAME`.")
            }
            Self::Remove(named) => {
                let account = AccountRef::from(named);
                cli.confirm(&format!("remove the account {account}, and delete any token")).await?;
                warn_of_copies(&cli.call(Target::Fleet, &AccountRemove { account }).await?, &[]);
                cli.done()
            }
            Self::Token(command) => cli.show_rows(&command.run(cli).await?, ""),
        }
    }
}

impl TokenCommand {
    async fn run(self, cli: &Invocation) -> Result<Vec<AccountRow>> {
        match self {
            Self::Set { account, to: machines } => {
                let account = AccountRef::from(account);
                account.check()?;
                let token = Some(read_token(&account).await?);
                cli.call(Target::Fleet, &AccountGive { account, token, machines }).await
            }
            Self::Give { account, to: machines } => {
                let request = AccountGive { account: account.into(), token: None, machines };
                cli.call(Target::Fleet, &request).await
            }
            Self::Revoke { account, from } => {
                let request = AccountRevoke { account: account.into(), machines: from };
                let rows = cli.call(Target::Fleet, &request).await?;
                warn_of_copies(&rows, &request.machines);
                Ok(rows)
            }
        }
    }
}

/// Says where a token may live on after it has been taken back from `machines`, or from all.
fn warn_of_copies(rows: &[AccountRow], machines: &[String]) {
    for row in rows {
        let is_meant = |name: &&String| machines.is_empty() || machines.contains(name);
        let Some(machine) = row.machine.as_ref().filter(is_meant) else { continue };
        if row.token == Some(TokenState::Revoking) {
            output::remark(format_args!("{machine} deletes the token when it next connects."));
        }
        for pane in &row.panes {
            output::remark(format_args!(
                "{pane} on {machine} keeps what it was started with until it is closed."
            ));
        }
    }
}

async fn read_token(account: &AccountRef) -> Result<AccountToken> {
    let prompt = format!("Token for {account} (hidden): ");
    let read = tokio::task::spawn_blocking(move || {
        if io::stdin().is_terminal() {
            return read_unseen(&prompt);
        }
        // Enough for the coordinator to see that a token is too long.
        io::read_to_string(io::stdin().take(2 * AccountToken::LONGEST as u64))
    });
    let token = read.await.attempting("read the token")?.attempting("read the token")?;
    Ok(AccountToken(token.trim().to_owned()))
}

fn read_unseen(prompt: &str) -> io::Result<String> {
    let modes = tcgetattr(io::stdin())?;
    let mut unseen = modes.clone();
    unseen.local_modes = (modes.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(io::stdin(), OptionalActions::Flush, &unseen)?;
    let mut line = String::new();
    let read = write!(io::stderr(), "{prompt}").and_then(|()| io::stdin().read_line(&mut line));
    // Flushed, so that the rest of a paste does not reach the shell.
    tcsetattr(io::stdin(), OptionalActions::Flush, &modes)?;
    read.map(|_| line)
}

/// Without a terminal, it prints the pane's id for someone to attach to.
async fn login(cli: &Invocation, account: AccountRef) -> Outcome {
    let id = cli.call(cli.machine(), &AccountLogin { account: account.clone() }).await?;
    if cli.global.json || !output::can_ask() || !io::stdout().is_terminal() {
        return pane::show_new(cli, &id);
    }
    super::open_tui(cli, Some(id.to_string()), true).await?;
    if cli.call(Target::pane(&id), &PaneList {}).await.is_ok() {
        output::remark(format_args!("The sign-in is still open: `muster pane attach {id}`."));
    }
    let mut rows = cli.call(cli.machine(), &AccountList {}).await?;
    rows.retain(|row| row.account == account);
    cli.show_rows(&rows, "It is not signed in.")
}

impl Row for AccountRow {
    const HEADINGS: &[&str] = &["AGENT", "ACCOUNT", "MACHINE", "RUNNING", "TOKEN", "SIGNED IN"];

    fn json(&self) -> Value {
        json!({
            "agent": self.account.agent,
            "account": self.account.name,
            "machine": self.machine,
            "signed_in": self.signed_in,
            "identity": self.identity,
            "token": self.token,
            "panes": self.panes,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        vec![
            cell(&self.account.agent),
            cell(&self.account.name),
            optional(self.machine.as_ref()),
            optional(Some(self.panes.len()).filter(|count| *count > 0)),
            match self.token {
                None => cell(""),
                Some(token @ TokenState::Held) => styled(token, GOOD),
                Some(token) => styled(token, ATTENTION),
            },
            optional(self.signed_in.then(|| self.identity.as_deref().unwrap_or("yes"))),
        ]
    }
}
