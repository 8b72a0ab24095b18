//! `invite`, `join` and `leave`.

use std::{
    fs,
    io::{self, BufRead, ErrorKind, IsTerminal, Read},
    time::Duration,
};

use clap::{Args, Subcommand};
use muster_shared::{
    Code, Context, Failure, Result,
    identity::{Membership, Token},
    methods::{InviteCreate, Invitee},
    rpc::{Hello, Party, Role, Target},
};
use serde_json::json;

use super::{
    Invocation, Outcome,
    arguments::{duration, ssh_target},
};

const LONGEST_TOKEN: u64 = 64 << 10;

#[derive(Args)]
pub struct Invite {
    #[command(subcommand)]
    invitee: Who,
    /// How long the token is good for, such as 10m or 7d [default: 1h]
    #[arg(long, global = true, value_name = "TIME", value_parser = duration)]
    expires: Option<Duration>,
}

#[derive(Subcommand)]
enum Who {
    /// A token for `muster node --join TOKEN`
    Node,
    /// A token for `muster join TOKEN`
    User {
        /// The person's name
        #[arg(long)]
        name: Option<String>,
        /// viewer, operator or admin
        #[arg(long, default_value = "operator")]
        role: Role,
    },
}

impl Invite {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let invitee = match self.invitee {
            Who::Node => Invitee::Node,
            Who::User { name, role } => Invitee::User { name, role },
        };
        let lifetime_secs = self.expires.map(|lifetime| lifetime.as_secs_f64().ceil() as u64);
        let token = cli.call(Target::Fleet, &InviteCreate { invitee, lifetime_secs }).await?;
        cli.show(json!({ "token": token }), &token)
    }
}

#[derive(Args)]
pub struct Join {
    /// From `muster invite user`; - reads it from stdin
    token: String,
    /// The coordinator's host, for when UDP does not get through
    #[arg(long, value_name = "ssh://HOST")]
    via: Option<String>,
    /// Passed to ssh
    #[arg(last = true, requires = "via")]
    ssh_options: Vec<String>,
}

impl Join {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let token = read_token(&self.token)?.for_party(Party::Client)?;
        let mut membership = Membership::from_token(&token);
        membership.via = self.via.map(|via| ssh_target(&via, self.ssh_options)).transpose()?;
        if membership.addresses.is_empty() && membership.via.is_none() {
            return Err(Failure::new(Code::Offline, "this token's coordinator has no open port")
                .hint("add --via ssh://HOST, or invite again after `muster up --listen` there"));
        }
        let link = membership.dial(&Membership::identity(cli.home(), Party::Client)?).await?;
        let hello = Hello { secret: Some(token.secret), ..Hello::new(Party::Client) };
        let greeted = hello.say(link.clone()).await;
        link.hang_up().await;
        let name = greeted?.1.name;
        membership.save(cli.home(), Party::Client)?;
        cli.show(json!({ "name": name }), format_args!("Joined as {name}."))
    }
}

/// The token given, or for `-`, the one on stdin.
pub fn read_token(given: &str) -> Result<Token> {
    if given != "-" {
        return given.parse();
    }
    let mut token = String::new();
    let mut input = io::stdin().lock().take(LONGEST_TOKEN);
    let read = if io::stdin().is_terminal() {
        input.read_line(&mut token)
    } else {
        input.read_to_string(&mut token)
    };
    read.attempting("read a token from stdin")?;
    token.parse()
}

pub fn leave(cli: &Invocation) -> Outcome {
    let path = Membership::path(cli.home(), Party::Client);
    match fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Failure::new(Code::NotFound, "this client has not joined a coordinator")
                .hint("`muster status` shows what it talks to"))
        }
        removed => {
            removed.attempting(format_args!("remove {}", path.display()))?;
            cli.done()
        }
    }
}
