//! What describes an agent: how to start, install and check it, and how to read its screen.

use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;

use super::KeyName;

pub const PROMPT: &str = "{prompt}";
pub const MODEL: &str = "{model}";
pub const CONVERSATION: &str = "{id}";

/// Patterns run at each look at a screen, so none may be large.
const LARGEST_PATTERN: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    pub command: Option<Template>,
    /// Like `command`, for carrying on with the conversation `{id}`.
    pub resume: Option<Template>,
    /// What must be installed, where that is not the first word of `command`.
    pub program: Option<String>,
    /// A shell command.
    pub install: Option<String>,
    /// The arguments that make the program print its version.
    pub version: Vec<String>,
    pub credentials: Credentials,
    pub keys: Keys,
    pub rules: Vec<Rule>,
}

impl Manifest {
    pub fn program(&self) -> &str {
        let launched = self.command.as_ref().and_then(|command| command.words().first());
        self.program.as_ref().or(launched).map_or("", String::as_str)
    }

    /// Whether the rules can tell when a message may be typed.
    pub fn finds_input_box(&self) -> bool {
        self.rules.iter().any(|rule| rule.state == RuleState::Idle)
    }
}

/// A command whose placeholders are filled in, and never seen by a shell.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Template(Vec<String>);

impl Template {
    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl TryFrom<Vec<String>> for Template {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        let is_filled = |word: &str| [PROMPT, MODEL, CONVERSATION].iter().any(|p| word.contains(p));
        match words.first() {
            Some(program) if !program.is_empty() && !is_filled(program) => Ok(Self(words)),
            _ => Err(r#"a command starts with a program, like ["my-agent", "{prompt}"]"#),
        }
    }
}

/// The agent counts as signed in if any of these is there. None is ever read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Credentials {
    pub variables: Vec<String>,
    /// From the home folder.
    pub files: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    pub allow: Vec<KeyName>,
    pub deny: Vec<KeyName>,
    pub interrupt: Vec<KeyName>,
}

/// Strongest first, so that a dialog is never taken for the input box that shows beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleState {
    Waiting,
    LoggedOut,
    Working,
    Limited,
    Failed,
    Interrupted,
    /// The input box is up and empty.
    Idle,
    /// The input box holds text.
    Draft,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WrittenRule")]
pub struct Rule {
    pub state: RuleState,
    pub title: Option<Pattern>,
    pub screen: Option<Pattern>,
    pub unless: Option<Pattern>,
    /// How many rows `screen` and `unless` see, up from the last that is not blank.
    pub rows: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    state: RuleState,
    title: Option<Pattern>,
    screen: Option<Pattern>,
    unless: Option<Pattern>,
    rows: Option<std::num::NonZeroU8>,
}

impl TryFrom<WrittenRule> for Rule {
    type Error = &'static str;

    fn try_from(written: WrittenRule) -> Result<Self, Self::Error> {
        let WrittenRule { state, title, screen, unless, rows } = written;
        if title.is_none() && screen.is_none() {
            return Err("a rule needs `title` or `screen`");
        }
        Ok(Self { state, title, screen, unless, rows: rows.map_or(12, |rows| rows.get().into()) })
    }
}

/// A regular expression in which `^` and `$` match at each row's ends.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl Pattern {
    /// The group called `text` if there is one, else the whole match.
    pub fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        let groups = self.0.captures(text)?;
        groups.name("text").or(groups.get(0)).map(|found| found.as_str())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let built = RegexBuilder::new(&source).multi_line(true).size_limit(LARGEST_PATTERN).build();
        match built {
            Ok(regex) if regex.is_match("") => Err("the pattern matches an empty screen".into()),
            Ok(regex) => Ok(Self(regex)),
            Err(cause) => Err(format!("the pattern is not valid: {cause}")),
        }
    }
}
