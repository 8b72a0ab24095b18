//! `agent available` and `agent install`.

use muster_shared::{
    methods::{AgentAvailable, AgentAwaitInstall, AgentInstall, ProgramRow},
    rpc::Target,
    state::Readiness,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome, output,
    table::{ATTENTION, BAD, Cell, GOOD, PLAIN, QUIET, Row, cell, optional, styled},
};

pub async fn available(cli: &Invocation) -> Outcome {
    cli.show_rows(&cli.call(cli.machine(), &AgentAvailable {}).await?, "No machines.")
}

pub async fn install(cli: &Invocation, agent: String) -> Outcome {
    let pane = cli.call(cli.machine(), &AgentInstall { agent: agent.clone() }).await?;
    if !cli.global.json {
        output::remark(format_args!("Installing {agent}. Watch with `muster --pane {pane}`."));
    }
    let program =
        cli.call(Target::pane(&pane), &AgentAwaitInstall { agent: agent.clone() }).await?;
    let name = [Some(&agent), program.version.as_ref()].into_iter().flatten().cloned();
    let mut said = format!(
        "{} is at {}.",
        name.collect::<Vec<_>>().join(" "),
        program.path.as_deref().unwrap_or_default()
    );
    if program.readiness == Readiness::SignedOut {
        said += " Start it once to sign in.";
    }
    let json = json!({
        "agent": agent, "pane": pane, "state": program.readiness, "version": program.version, "path": program.path,
    });
    cli.show(json, muster_shared::text::one_line(&said, 1000))
}

impl Row for ProgramRow {
    const HEADINGS: &[&str] = &["MACHINE", "AGENT", "STATE", "VERSION", "DETAIL"];

    fn json(&self) -> Value {
        let Self { machine, agent, program } = self;
        json!({
            "machine": machine, "agent": agent, "state": program.readiness, "version": program.version,
            "path": program.path, "install": program.install, "problem": program.problem,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let Self { machine, agent, program } = self;
        let style = match program.readiness {
            Readiness::Ready => GOOD,
            Readiness::Installed => PLAIN,
            Readiness::SignedOut => ATTENTION,
            Readiness::Missing => QUIET,
            Readiness::Broken => BAD,
        };
        let detail =
            program.problem.as_ref().or(program.path.as_ref()).or(program.install.as_ref());
        let state = styled(program.readiness, style);
        vec![
            cell(machine),
            cell(agent),
            state,
            optional(program.version.as_ref()),
            optional(detail),
        ]
    }
}
