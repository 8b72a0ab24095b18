//! What an agent has under way: tools, subagents, background jobs and requests for leave.

use muster_shared::{
    state::{Agent, Subagent, Tool},
    text::one_line,
};

/// In each list the oldest entry gives way past this.
const MOST: usize = 32;
const LONGEST_TEXT: usize = 200;

#[derive(Clone, PartialEq)]
pub(super) struct Request {
    pub tool: Tool,
    pub subagent: Option<String>,
}

#[derive(Default)]
pub(super) struct Work {
    tools: Vec<(String, Tool)>,
    subagents: Vec<Subagent>,
    /// The task of the subagent that is about to start.
    delegated: Option<String>,
    jobs: Vec<String>,
    requests: Vec<Request>,
}

fn push<T>(list: &mut Vec<T>, item: T) {
    if list.len() == MOST {
        list.remove(0);
    }
    list.push(item);
}

impl Work {
    /// What the record from before a restart still tells.
    pub fn of(agent: &Agent) -> Self {
        let subagent = agent.subagents.iter().find(|it| it.waiting).map(|it| it.id.clone());
        let tool = agent.question.as_ref().and_then(|question| question.tool.clone());
        Self {
            subagents: agent.subagents.clone(),
            requests: tool.map(|tool| Request { tool, subagent }).into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn exactly(tools: Vec<Tool>, subagents: Vec<Subagent>, request: Option<Tool>) -> Self {
        let mut work = Self::default();
        tools.into_iter().enumerate().for_each(|(id, tool)| work.start_tool(id.to_string(), tool));
        subagents.iter().for_each(|it| work.start_subagent(&it.id, &it.task));
        let subagent = subagents.into_iter().find(|it| it.waiting).map(|it| it.id);
        work.requests.extend(request.map(|tool| Request { tool, subagent }));
        work
    }

    pub fn start_tool(&mut self, id: String, tool: Tool) {
        self.tools.retain(|(other, _)| *other != id);
        push(&mut self.tools, (id, tool));
    }

    pub fn end_tool(&mut self, id: &str) {
        for (_, tool) in self.tools.extract_if(.., |(other, _)| other == id) {
            self.requests.retain(|request| request.tool != tool);
        }
    }

    /// An interrupted tool says nothing, so the end of the turn speaks for it.
    pub fn end_turn(&mut self) {
        self.tools.clear();
        self.requests.retain(|request| request.subagent.is_some());
    }

    pub fn delegate(&mut self, task: &str) {
        self.delegated = Some(one_line(task, LONGEST_TEXT));
    }

    pub fn start_subagent(&mut self, id: &str, task: &str) {
        let id = one_line(id, LONGEST_TEXT);
        if self.subagents.iter().all(|known| known.id != id) {
            let task = self
                .delegated
                .take()
                .filter(|_| task.is_empty())
                .unwrap_or_else(|| one_line(task, LONGEST_TEXT));
            push(&mut self.subagents, Subagent { id, task, waiting: false });
        }
    }

    pub fn start_job(&mut self, id: &str) {
        self.jobs.retain(|other| other != id);
        push(&mut self.jobs, id.to_owned());
    }

    /// Ends a subagent or a job.
    pub fn end_part(&mut self, id: &str) {
        self.subagents.retain(|other| other.id != id);
        self.jobs.retain(|other| other != id);
        self.requests.retain(|request| request.subagent.as_deref() != Some(id));
    }

    pub fn subagents(&self) -> usize {
        self.subagents.len()
    }

    pub fn forget_subagents(&mut self) {
        self.subagents.clear();
    }

    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    pub fn request(&mut self, request: Request) {
        push(&mut self.requests, request);
    }

    pub fn requests(&self) -> &[Request] {
        &self.requests
    }

    pub fn settle(&mut self, request: &Request) {
        if let Some(index) = self.requests.iter().position(|other| other == request) {
            self.requests.remove(index);
        }
    }

    /// A tool that still waits for leave is not running.
    pub fn show(&self, agent: &mut Agent, asked: Option<&Request>) {
        let running = self.tools.iter().map(|(_, tool)| tool);
        agent.tools = running
            .filter(|tool| self.requests.iter().all(|request| request.tool != **tool))
            .map(|tool| Tool {
                name: one_line(&tool.name, LONGEST_TEXT),
                subject: one_line(&tool.subject, LONGEST_TEXT),
            })
            .collect();
        let asker = asked.and_then(|request| request.subagent.as_ref());
        let subagent = |it: &Subagent| Subagent { waiting: asker == Some(&it.id), ..it.clone() };
        agent.subagents = self.subagents.iter().map(subagent).collect();
    }
}
