//! `config get` and `config set`.

use clap::Subcommand;
use muster_shared::{
    Context, Result, config,
    methods::{ConfigGet, ConfigSet},
    rpc::Target,
};
use serde_json::Value;

use super::{Invocation, Outcome};

#[derive(Subcommand)]
pub enum Command {
    /// Print the value in effect
    Get {
        /// Dotted, such as verify.timeout
        key: String,
    },
    /// Change a setting; it takes effect without a restart
    Set {
        /// Dotted, such as verify.timeout
        key: String,
        /// A TOML value, or plain text
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::Get { key } => {
                let value: Value = if is_local(cli, &key)? {
                    config::get(cli.home(), &key)?
                } else {
                    let json = cli.call(Target::Fleet, &ConfigGet { key }).await?;
                    serde_json::from_str(&json).attempting("read the coordinator's answer")?
                };
                let plain = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                cli.show(value, plain + "\n")
            }
            Self::Set { key, value } => {
                if is_local(cli, &key)? {
                    config::set(cli.home(), &key, &value)?;
                } else {
                    cli.call(Target::Fleet, &ConfigSet { key, value }).await?;
                }
                cli.done()
            }
        }
    }
}

/// `ui` is each client's own. The rest is the coordinator's, whose file may be this home's.
fn is_local(cli: &Invocation, key: &str) -> Result<bool> {
    Ok(key.split('.').next() == Some("ui") || !cli.session.is_remote()?)
}
