//! The script in a prompt, and which part of it the next response acts out.

use std::time::Duration;

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Call(Call),
    Say(String),
    Long(usize),
    Slow(Duration),
    Hold(String),
    Limit(u64),
    Error(u16),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Call {
    /// The agent's own shell tool; `ask` makes an agent with a sandbox ask to leave it.
    Shell {
        command: String,
        ask: bool,
    },
    Tool {
        name: String,
        input: Value,
    },
}

/// The steps in `text`. A directive starts a line or follows ` ;; `; other text is ignored.
pub(super) fn parse(text: &str) -> Result<Vec<Step>, String> {
    let pieces = text.split(['\r', '\n']).flat_map(|line| line.split(" ;; "));
    let directives = pieces.filter_map(|piece| piece.trim().split_once(':'));
    directives.filter_map(|(verb, rest)| step(verb, rest.trim()).transpose()).collect()
}

fn step(verb: &str, argument: &str) -> Result<Option<Step>, String> {
    let bad = || format!("cannot read the directive `{verb}: {argument}`");
    Ok(Some(match verb {
        "RUN" | "ASK" => Step::Call(Call::Shell { command: argument.into(), ask: verb == "ASK" }),
        "TOOL" => {
            let (name, input) = argument.split_once(' ').unwrap_or((argument, "{}"));
            Step::Call(Call::Tool {
                name: name.into(),
                input: serde_json::from_str(input).map_err(|_| bad())?,
            })
        }
        "SAY" => Step::Say(argument.into()),
        "LONG" => Step::Long(argument.parse::<u16>().map_err(|_| bad())?.into()),
        "SLOW" => Step::Slow(
            argument
                .parse()
                .ok()
                .and_then(|s| Duration::try_from_secs_f64(s).ok())
                .ok_or_else(bad)?,
        ),
        "HOLD" => Step::Hold(argument.into()),
        "LIMIT" => Step::Limit(argument.parse::<u32>().map_err(|_| bad())?.into()),
        "ERROR" => Step::Error(
            argument.parse().ok().filter(|status| (400..600).contains(status)).ok_or_else(bad)?,
        ),
        _ => return Ok(None),
    }))
}

/// A tool call ends a response, so the steps for the next one follow the last call that has its result.
pub(super) fn next_response(script: &[Step], tool_results: usize) -> &[Step] {
    script
        .split_inclusive(|step| matches!(step, Step::Call(_)))
        .nth(tool_results)
        .unwrap_or_default()
}

/// What a response says and does, in no vendor's terms.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Answer {
    /// Streamed one after another.
    pub pieces: Vec<String>,
    pub call: Option<Call>,
}

impl Answer {
    pub fn from_steps(steps: &[Step], tool_results: usize) -> Self {
        let mut answer = Self::default();
        for step in steps {
            match step {
                Step::Call(call) => answer.call = Some(call.clone()),
                Step::Say(text) if answer.pieces.is_empty() => answer.pieces.push(text.clone()),
                Step::Say(text) => answer.pieces.push(format!("\n{text}")),
                Step::Long(lines) => answer
                    .pieces
                    .extend((1..=*lines).map(|n| format!("\n- Long line {n} of {lines}"))),
                Step::Slow(_) | Step::Hold(_) | Step::Limit(_) | Step::Error(_) => {}
            }
        }
        if answer == Self::default() {
            answer.pieces.push(if tool_results == 0 { "ok" } else { "done" }.into());
        }
        answer
    }

    /// The answer to an agent's side request, such as for a session's title.
    pub fn title(as_json: bool) -> Self {
        let title = "Scripted session";
        Self {
            pieces: vec![if as_json {
                json!({ "title": title }).to_string()
            } else {
                title.into()
            }],
            call: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_result_moves_the_script_on() {
        let script =
            parse("Note: not a directive\nSAY: first ;; ASK: echo a:b\nRUN: true ;; SAY: last")
                .unwrap();
        let answer = |results| Answer::from_steps(next_response(&script, results), results);
        assert_eq!(answer(0).pieces, ["first"]);
        assert_eq!(answer(0).call, Some(Call::Shell { command: "echo a:b".into(), ask: true }));
        assert_eq!(answer(1).call, Some(Call::Shell { command: "true".into(), ask: false }));
        assert_eq!(answer(2), Answer { pieces: vec!["last".into()], call: None });
        assert_eq!(answer(3).pieces, ["done"]);
    }

    #[test]
    fn a_malformed_directive_is_named() {
        for directive in ["SLOW: soon", "SLOW: -1", "ERROR: 200", "TOOL: Agent {", "LONG: x"] {
            assert!(parse(directive).unwrap_err().contains(directive));
        }
    }
}
