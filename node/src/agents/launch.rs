//! From an agent's name to the command that starts it.

use std::path::Path;

use muster_shared::{
    Code, Failure, Result,
    config::{
        Catalogue, Manifest,
        manifest::{CONVERSATION, MODEL, PROMPT},
    },
    text,
};

use super::adapters::{self, Adapter};
use crate::paths;

pub(super) struct Launcher {
    name: String,
    adapter: Option<&'static dyn Adapter>,
    manifest: Manifest,
}

/// What one launch is given.
#[derive(Clone, Copy, Default)]
pub(super) struct Order<'a> {
    pub prompt: Option<&'a str>,
    pub model: Option<&'a str>,
    /// The conversation to carry on with.
    pub resume: Option<&'a str>,
    /// A person has declared the project trusted.
    pub trusted: bool,
}

pub(super) struct Start {
    pub command: Vec<String>,
    pub first_prompt: FirstPrompt,
}

#[derive(Debug, PartialEq)]
pub(super) enum FirstPrompt {
    /// There is none, or the agent has no way to take it.
    None,
    InCommand,
    /// It goes through the inbox, once the agent is ready.
    Typed,
}

impl Launcher {
    pub fn find(manifests: &Catalogue, name: &str) -> Result<Self> {
        let manifest =
            manifests.get(name).ok_or_else(|| unknown_agent(manifests, name))?.clone()?;
        Ok(Self { name: name.to_owned(), adapter: adapters::find(name), manifest })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn install_command(&self) -> Result<&str> {
        self.manifest.install.as_deref().ok_or_else(|| {
            Failure::new(Code::Invalid, format!("{} has no install command", self.name))
                .hint(format!("add `install` to agents/{}.toml", self.name))
        })
    }

    /// Without a folder, a program named by a relative path gets the benefit of the doubt.
    pub fn check_installed(&self, cwd: Option<&Path>) -> Result<()> {
        let (name, program) = (&self.name, self.manifest.program());
        if (paths::depends_on_folder(program) && cwd.is_none())
            || paths::find_program(program, cwd.unwrap_or(Path::new("/"))).is_some()
        {
            return Ok(());
        }
        let hint = match self.manifest.install {
            Some(_) if !program.contains('/') => {
                format!("install it with `muster agent install {name} -m MACHINE`")
            }
            _ => format!("install it, or correct agents.{name}.command in config.toml"),
        };
        let message = format!("{} is not installed on this machine", text::one_line(program, 200));
        Err(Failure::new(Code::NotFound, message).hint(hint))
    }

    pub fn start(&self, order: Order) -> Result<Start> {
        let mut template = self.template(order.resume)?.to_vec();
        let has_placeholder = template.iter().any(|word| word.contains(PROMPT));
        // A command that hides the program, in a script say, has arguments we know nothing about.
        let program = template.iter().position(|word| Path::new(word).ends_with(&self.name));
        let trust_flag = self.adapter.and_then(|adapter| adapter.trust_flag());
        let may_meet_dialog = trust_flag.is_some() && !(order.trusted && program.is_some());
        let first_prompt = match order.prompt {
            Some(_) if has_placeholder && !may_meet_dialog => FirstPrompt::InCommand,
            Some(_) if self.adapter.is_some() || self.manifest.finds_input_box() => {
                FirstPrompt::Typed
            }
            Some(_) if order.resume.is_some() => {
                let message = format!("{} cannot be given a prompt as it resumes", self.name);
                return Err(Failure::new(Code::Invalid, message).hint("type it in the pane"));
            }
            _ => FirstPrompt::None,
        };
        let mut prompt =
            order.prompt.filter(|_| first_prompt == FirstPrompt::InCommand).map(str::to_owned);
        if let Some((adapter, program)) = self.adapter.zip(program) {
            let given = template[program..].to_vec();
            let has = |word: &str| given.iter().any(|given| given == word);
            if prompt.is_some() && template.last().is_some_and(|last| last == PROMPT) {
                prompt = prompt.map(|prompt| adapter.prompt_argument(&prompt));
                if !has("--") {
                    template.insert(template.len() - 1, "--".to_owned());
                }
            }
            let mut added = adapter.wiring();
            if added.first().is_some_and(|flag| has(flag)) {
                added.clear();
            }
            added.extend(trust_flag.filter(|flag| order.trusted && !has(flag)).map(str::to_owned));
            if !template.iter().any(|word| word.contains(MODEL)) {
                added.push(format!("--model={MODEL}"));
            }
            template.splice(program + 1..program + 1, added);
        }
        let values =
            [(PROMPT, prompt.as_deref()), (MODEL, order.model), (CONVERSATION, order.resume)];
        Ok(Start { command: filled(&template, &values), first_prompt })
    }

    fn template(&self, resume: Option<&str>) -> Result<&[String]> {
        let (template, key) = match resume {
            None => (&self.manifest.command, "command"),
            Some(id) if id.starts_with('-') || id.is_empty() => {
                let message = format!("\"{}\" is not a conversation's id", text::one_line(id, 64));
                return Err(
                    Failure::new(Code::Invalid, message).hint("see `muster agent list --json`")
                );
            }
            Some(_) => (&self.manifest.resume, "resume"),
        };
        template.as_ref().map(|template| template.words()).ok_or_else(|| {
            Failure::new(Code::Invalid, format!("{}'s manifest has no `{key}`", self.name))
                .hint(format!("add it to agents/{}.toml", self.name))
        })
    }
}

/// A word whose value is absent is left out. So is the flag before a lone `{model}`.
fn filled(template: &[String], values: &[(&str, Option<&str>)]) -> Vec<String> {
    let mut command: Vec<String> = Vec::new();
    for word in template {
        match fill(word, values) {
            Some(word) => command.push(word),
            None if word == MODEL => _ = command.pop_if(|flag| flag.starts_with('-')),
            None => {}
        }
    }
    command
}

/// What is filled in is not searched again.
fn fill(word: &str, values: &[(&str, Option<&str>)]) -> Option<String> {
    let Some(((placeholder, value), others)) = values.split_first() else {
        return Some(word.to_owned());
    };
    let parts: Vec<_> =
        word.split(placeholder).map(|part| fill(part, others)).collect::<Option<_>>()?;
    Some(parts.join(if parts.len() > 1 { (*value)? } else { "" }))
}

fn unknown_agent(manifests: &Catalogue, name: &str) -> Failure {
    let known: Vec<&str> = manifests.keys().map(String::as_str).collect();
    let hint = match text::nearest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use one of {}, or add it under [agents] in config.toml", known.join(", ")),
    };
    let message = format!("there is no agent called \"{}\"", text::one_line(name, 64));
    Failure::new(Code::NotFound, message).hint(hint)
}

#[cfg(test)]
mod tests {
    use muster_shared::{Home, config::LiveConfig};

    use super::*;

    /// With an empty `command`, the built-in one stands.
    fn start(name: &str, command: &[&str], order: Order) -> Start {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        if !command.is_empty() {
            let toml = format!("agents.{name}.command = {command:?}");
            std::fs::write(home.config_file(), toml).unwrap();
        }
        let manifests = LiveConfig::new(&home).manifests().unwrap();
        Launcher::find(&manifests, name).unwrap().start(order).unwrap()
    }

    fn saying(prompt: &str) -> Order<'_> {
        Order { prompt: Some(prompt), ..Order::default() }
    }

    #[test]
    fn values_fill_single_arguments_and_absent_ones_drop_theirs() {
        let own = ["mine", "-m", "{model}", "say {prompt}"];
        assert_eq!(start("mine", &own, Order::default()).command, ["mine"]);
        let order = Order { model: Some("{prompt}"), ..saying("a {model}\n'b'") };
        assert_eq!(
            start("mine", &own, order).command,
            ["mine", "-m", "{prompt}", "say a {model}\n'b'"]
        );
    }

    #[test]
    fn a_built_in_agent_keeps_its_wiring_under_another_command() {
        let order = Order { model: Some("m"), ..saying("-x") };
        assert_eq!(
            start("codex", &["nice", "/opt/codex", "--search", "{prompt}"], order).command,
            ["nice", "/opt/codex", "--no-daemon", "--model=m", "--search", "--", "-x"]
        );
        let wired = start("codex", &["codex", "--no-daemon", "--", "{prompt}"], saying("hi"));
        assert_eq!(wired.command, ["codex", "--no-daemon", "--", "hi"]);
        assert_eq!(start("codex", &["run.sh", "{prompt}"], saying("hi")).command, ["run.sh", "hi"]);
    }

    #[test]
    fn a_prompt_that_would_run_twice_or_never_is_typed() {
        let trusted = start("gemini", &[], Order { trusted: true, ..saying("hi") });
        assert_eq!(trusted.command, ["gemini", "--skip-trust", "--prompt-interactive=hi"]);
        for (name, resume, command) in [
            ("gemini", None, &["gemini"][..]),
            ("opencode", Some("ses_1"), &["opencode", "--session=ses_1"]),
            ("aider", None, &["aider"]),
        ] {
            let typed = start(name, &[], Order { resume, ..saying("hi") });
            assert_eq!(typed.command, command);
            assert_eq!(typed.first_prompt, FirstPrompt::Typed);
        }
    }
}
