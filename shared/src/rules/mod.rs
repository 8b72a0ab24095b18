//! Permission rules: which questions are answered without a person. An allow is read narrowly and
//! a deny widely, so a doubt never ends in an approval.

mod glob;
mod path;
mod shell;
#[cfg(test)]
mod tests;

use std::{fmt, path::Path};

use glob::Glob;
use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{
    Code, Failure, ProjectId, Result, RuleId, Timestamp,
    methods::RuleAdd,
    state::{Pane, Question, Tool, named},
    text,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Rule {
    pub id: RuleId,
    pub verdict: Verdict,
    /// A family, such as `shell` or `edit`, or one tool's own name.
    pub tool: String,
    pub pattern: String,
    pub project: Option<ProjectId>,
    pub agent: Option<String>,
    /// It is logged and answers nothing.
    pub dry_run: bool,
    pub added_by: Option<String>,
    pub added: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    #[default]
    Deny,
}

named!(Verdict);

/// What an agent wants leave for, and where.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub agent: &'a str,
    pub project: Option<&'a ProjectId>,
    pub tool: &'a Tool,
    /// Where the agent started. Relative paths and patterns start here.
    pub folder: &'a Path,
    /// For a tool that takes a path: where that leads once links are followed, if known.
    pub real_path: Option<&'a Path>,
}

/// The same job goes by another name in each agent.
const FAMILIES: [(&str, Subject, &[&str]); 4] = [
    ("shell", Subject::Command, &["bash", "run_shell_command", "exec_command"]),
    ("edit", Subject::Path, &["write", "multiedit", "notebookedit", "write_file", "replace"]),
    ("read", Subject::Path, &["read_file"]),
    ("fetch", Subject::Address, &["webfetch", "web_fetch"]),
];

/// What a tool acts on, which decides how a pattern is read.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Command,
    Path,
    Address,
    Other,
}

fn family(tool: &str) -> Option<(&'static str, Subject)> {
    let is = |name: &&str| name.eq_ignore_ascii_case(tool);
    let found = FAMILIES.iter().find(|(family, _, members)| is(family) || members.iter().any(is));
    found.map(|&(family, subject, _)| (family, subject))
}

fn subject_of(tool: &str) -> Subject {
    family(tool).map_or(Subject::Other, |(_, subject)| subject)
}

pub fn takes_a_path(tool: &Tool) -> bool {
    subject_of(&tool.name) == Subject::Path
}

/// The first matching deny, else allow, among the dry runs or among the rest.
pub fn matching<'a>(rules: &'a [Rule], request: &Request, dry_run: bool) -> Option<&'a Rule> {
    let matching = rules.iter().filter(|rule| rule.dry_run == dry_run && rule.covers(request));
    matching.min_by_key(|rule| rule.verdict == Verdict::Allow)
}

impl Rule {
    fn covers(&self, request: &Request) -> bool {
        let Request { agent, project, tool, .. } = *request;
        let is_its_tool = self.tool.eq_ignore_ascii_case(&tool.name)
            || family(&tool.name)
                .is_some_and(|(own, _)| family(&self.tool).is_some_and(|(named, _)| named == own));
        let applies = is_its_tool
            && self.agent.as_ref().is_none_or(|only| only == agent)
            && self.project.as_ref().is_none_or(|only| Some(only) == project);
        let Some(Ok(glob)) = applies.then(|| Glob::parse(&self.pattern)) else { return false };
        let text = tool.subject.as_str();
        match (subject_of(&tool.name), self.verdict) {
            (Subject::Command, Verdict::Allow) => shell::allows(&glob, text),
            (Subject::Command, Verdict::Deny) => shell::denies(&glob, text),
            (Subject::Path, Verdict::Allow) => path::allows(&glob, request),
            (Subject::Path, Verdict::Deny) => path::denies(&glob, request),
            (Subject::Address, Verdict::Allow) => path::allows_address(&glob, text),
            // Nothing says that this is not a command or a path, so it gets a command's care.
            (Subject::Other, Verdict::Allow) => shell::allows(&glob, text),
            (Subject::Address | Subject::Other, Verdict::Deny) => glob.matches(text),
        }
    }
}

impl RuleAdd {
    /// Refuses a rule that could not do what it seems to.
    pub fn check(&self) -> Result<()> {
        text::check_name("tool", &self.tool)?;
        self.agent.as_ref().map(|agent| text::check_name("agent", agent)).transpose()?;
        if self.tool.contains(['*', ' ']) {
            return Err(Failure::new(Code::Invalid, "a rule is for one tool, or one family")
                .hint("name shell, edit, read, fetch, or a tool as its agent calls it"));
        }
        let checked = Glob::parse(&self.pattern).and_then(|glob| {
            match (subject_of(&self.tool), self.verdict) {
                (Subject::Command, Verdict::Allow) => shell::check_allow(&glob),
                (Subject::Path, _) => path::check(&glob),
                _ => Ok(()),
            }
        });
        checked.map_err(|cause| {
            let shown = text::one_line(&self.pattern, 80);
            Failure::new(Code::Invalid, format!("the pattern \"{shown}\" {cause}"))
                .hint("`muster rule add --help` explains patterns")
        })
    }

    /// The narrowest rule that gives `verdict` to this question again.
    pub fn for_question(pane: &Pane, question: &Question, verdict: Verdict) -> Result<Self> {
        let tool = question.tool.as_ref().filter(|tool| !tool.subject.is_empty());
        let tool = tool.ok_or_else(|| {
            Failure::new(Code::Invalid, "the agent has not said exactly what this would run")
                .hint("answer this one by itself; `muster rule add` writes a rule by hand")
        })?;
        if verdict == Verdict::Allow && family(&tool.name).is_none() {
            let message = format!("a rule would see only one of {}'s inputs", tool.name);
            return Err(Failure::new(Code::Invalid, message)
                .hint("answer this one by itself; `muster rule add` writes a rule by hand"));
        }
        let within = Path::new(&tool.subject).strip_prefix(&pane.cwd).ok();
        // Relative, it holds in each of a project's worktrees.
        let within = within.filter(|_| takes_a_path(tool) && pane.branch.is_some());
        let rule = Self {
            verdict,
            tool: family(&tool.name).map_or(tool.name.as_str(), |(family, _)| family).to_owned(),
            pattern: glob::escape(within.and_then(Path::to_str).unwrap_or(&tool.subject)),
            project: pane.branch.as_ref().map(|branch| branch.project.to_string()),
            agent: pane.agent.as_ref().map(|agent| agent.name.clone()),
            dry_run: false,
        };
        rule.check().map(|()| rule)
    }
}

/// Such as "allow shell `cargo test*` for claude in api".
impl fmt::Display for RuleAdd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verdict, tool, pattern, .. } = self;
        let agent = self.agent.as_deref().unwrap_or("every agent");
        let project = self.project.as_deref().unwrap_or("every folder");
        write!(formatter, "{verdict} {tool} `{pattern}` for {agent} in {project}")
    }
}
