//! From an agent's name to the command that starts it.

use std::path::Path;

use muster_shared::{Code, Failure, Result, config::Config, text};

use super::adapters::{self, Adapter};
use crate::paths;

const PROMPT: &str = "{prompt}";
const MODEL: &str = "{model}";

pub(super) struct Manifest {
    name: String,
    adapter: Option<&'static dyn Adapter>,
    template: Vec<String>,
}

impl Manifest {
    /// An empty name is the configured default.
    pub fn find(config: &Config, name: &str) -> Result<Self> {
        let name = if name.is_empty() { &config.tasks.agent } else { name };
        let adapter = adapters::find(name);
        let template = match (config.agents.get(name), adapter) {
            (Some(own), _) => own.command.clone(),
            (None, Some(_)) => vec![name.to_owned(), PROMPT.to_owned()],
            (None, None) => return Err(unknown_agent(config, name)),
        };
        if template.first().is_none_or(|program| program.contains(PROMPT)) {
            let message = format!("agents.{name}.command does not start with a program");
            return Err(Failure::new(Code::BadConfig, message)
                .hint(r#"write it like ["my-agent", "{prompt}"] in config.toml"#));
        }
        Ok(Self { name: name.to_owned(), adapter, template })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn takes_prompt(&self) -> bool {
        self.template.iter().any(|word| word.contains(PROMPT))
    }

    /// Without a folder, a program named by a relative path gets the benefit of the doubt.
    pub fn check_installed(&self, cwd: Option<&Path>) -> Result<()> {
        let program = &self.template[0];
        let depends_on_folder = program.contains('/') && !program.starts_with('/');
        if (depends_on_folder && cwd.is_none())
            || paths::find_program(program, cwd.unwrap_or(Path::new("/"))).is_some()
        {
            return Ok(());
        }
        let hint = match self.adapter.filter(|adapter| adapter.name() == program) {
            Some(adapter) => format!("install it with `{}`", adapter.install_command()),
            None => format!("install it, or correct agents.{}.command in config.toml", self.name),
        };
        let message = format!("{} is not installed on this machine", text::one_line(program, 200));
        Err(Failure::new(Code::NotFound, message).hint(hint))
    }

    pub fn command(&self, prompt: Option<&str>, model: Option<&str>) -> Vec<String> {
        let mut template = self.template.clone();
        let mut prompt = prompt.map(str::to_owned);
        // A command that hides the program, in a script say, has arguments we know nothing about.
        if let Some(adapter) = self.adapter
            && let Some(program) = template.iter().position(|w| Path::new(w).ends_with(&self.name))
        {
            let has = |word: &str| self.template[program..].iter().any(|given| given == word);
            if prompt.is_some() && template.last().is_some_and(|last| last == PROMPT) {
                prompt = prompt.map(|prompt| adapter.prompt_argument(&prompt));
                if !has("--") {
                    template.insert(template.len() - 1, "--".to_owned());
                }
            }
            let mut added = adapter.wiring();
            if has(&added[0]) {
                added.clear();
            }
            if !template.iter().any(|word| word.contains(MODEL)) {
                added.push(format!("--model={MODEL}"));
            }
            template.splice(program + 1..program + 1, added);
        }
        template.iter().filter_map(|word| fill(word, prompt.as_deref(), model)).collect()
    }
}

/// `None` if the word needs a value that is absent. What is filled in is not searched again.
fn fill(word: &str, prompt: Option<&str>, model: Option<&str>) -> Option<String> {
    let with_model = |part: &str| match part.contains(MODEL) {
        true => Some(part.replace(MODEL, model?)),
        false => Some(part.to_owned()),
    };
    let parts: Vec<String> = word.split(PROMPT).map(with_model).collect::<Option<_>>()?;
    Some(parts.join(if parts.len() > 1 { prompt? } else { "" }))
}

fn unknown_agent(config: &Config, name: &str) -> Failure {
    let built_in = adapters::ALL.iter().map(|adapter| adapter.name());
    let own = config.agents.keys().map(String::as_str).filter(|own| adapters::find(own).is_none());
    let known: Vec<&str> = built_in.chain(own).collect();
    let hint = match text::nearest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use one of {}, or add it under [agents] in config.toml", known.join(", ")),
    };
    let message = format!("there is no agent called \"{}\"", text::one_line(name, 64));
    Failure::new(Code::NotFound, message).hint(hint)
}

#[cfg(test)]
mod tests {
    use muster_shared::config::AgentManifest;

    use super::*;

    fn manifest(name: &str, command: &[&str]) -> Result<Manifest> {
        let command = command.iter().map(|&word| word.to_owned()).collect();
        let agents = [(name.to_owned(), AgentManifest { command })].into();
        Manifest::find(&Config { agents, ..Config::default() }, name)
    }

    #[test]
    fn values_fill_single_arguments_and_absent_ones_drop_theirs() {
        let own = manifest("mine", &["mine", "--model={model}", "say {prompt}"]).unwrap();
        assert_eq!(own.command(None, None), ["mine"]);
        assert_eq!(
            own.command(Some("a {model}\n'b'"), Some("{prompt}")),
            ["mine", "--model={prompt}", "say a {model}\n'b'"]
        );
    }

    #[test]
    fn a_built_in_agent_keeps_its_wiring_under_another_command() {
        let wrapped = manifest("codex", &["nice", "/opt/codex", "--search", "{prompt}"]).unwrap();
        assert_eq!(
            wrapped.command(Some("-x"), Some("m")),
            ["nice", "/opt/codex", "--no-daemon", "--model=m", "--search", "--", "-x"]
        );
        let wired = manifest("codex", &["codex", "--no-daemon", "--", "{prompt}"]).unwrap();
        assert_eq!(wired.command(Some("hi"), None), ["codex", "--no-daemon", "--", "hi"]);
        let hidden = manifest("codex", &["run.sh", "{prompt}"]).unwrap();
        assert_eq!(hidden.command(Some("hi"), None), ["run.sh", "hi"]);
    }

    #[test]
    fn a_prompt_is_never_the_program() {
        for command in [&[][..], &["{prompt}"]] {
            assert_eq!(manifest("mine", command).err().unwrap().code, Code::BadConfig);
        }
    }
}
