//! The lines that `api` reads.

use std::io::{self, BufRead, Read};

use muster_shared::{Code, Failure, Result, link::LARGEST_FRAME};
use serde_json::{Map, Value};
use tokio::sync::mpsc;

pub struct Line {
    /// Null when the line has none or cannot be read.
    pub id: Value,
    pub request: Result<Request>,
}

#[derive(Debug, PartialEq)]
pub enum Request {
    Call { method: String, params: Map<String, Value> },
    Input(Value),
    Cancel,
}

/// Reads on a thread that the runtime does not wait for. It pauses while a line is untaken.
pub fn read_stdin() -> mpsc::Receiver<Line> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Some(line) = read(&mut stdin, LARGEST_FRAME)
            && sender.blocking_send(line).is_ok()
        {}
    });
    lines
}

/// The next line that is not blank.
fn read(input: &mut impl BufRead, limit: usize) -> Option<Line> {
    let mut bytes = Vec::new();
    while bytes.trim_ascii().is_empty() {
        bytes.clear();
        input.take(limit as u64 + 1).read_until(b'\n', &mut bytes).ok().filter(|&read| read > 0)?;
    }
    if bytes.len() > limit && !bytes.ends_with(b"\n") {
        input.skip_until(b'\n').ok()?;
        let failure = Failure::new(Code::TooLarge, format!("a line is over {limit} bytes"));
        return Some(Line { id: Value::Null, request: Err(failure) });
    }
    Some(match serde_json::from_slice::<Map<String, Value>>(&bytes) {
        Ok(mut fields) => {
            Line { id: fields.remove("id").unwrap_or_default(), request: request(fields) }
        }
        Err(cause) => {
            let failure = malformed(format!("a line is not a JSON object: {cause}"));
            Line { id: Value::Null, request: Err(failure) }
        }
    })
}

fn request(mut fields: Map<String, Value>) -> Result<Request> {
    let request = if let Some(Value::String(method)) = fields.remove("method") {
        match fields.remove("params").unwrap_or_default() {
            Value::Object(params) => Request::Call { method, params },
            Value::Null => Request::Call { method, params: Map::new() },
            _ => return Err(malformed("`params` is not an object".to_owned())),
        }
    } else if let Some(input) = fields.remove("input") {
        Request::Input(input)
    } else if fields.remove("cancel") == Some(Value::Bool(true)) {
        Request::Cancel
    } else {
        return Err(malformed("a line names no method".to_owned()));
    };
    match fields.keys().next() {
        Some(stray) => Err(malformed(format!("`{stray}` does not belong on this line"))),
        None => Ok(request),
    }
}

fn malformed(message: String) -> Failure {
    Failure::new(Code::Malformed, message)
        .hint(r#"write {"id","method","params"}, {"id","input"} or {"id","cancel":true}"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_goes_on_after_bad_lines() {
        let long = "x".repeat(100);
        let text = format!(
            "\n{long}\n[]\n{{\"id\":1,\"method\":\"a\",\"pane\":2}}\n \n{{\"id\":2,\"cancel\":true}}"
        );
        let mut input = text.as_bytes();
        let lines = std::iter::from_fn(|| read(&mut input, 40));
        let lines = lines.map(|line| (line.id, line.request.map_err(|failure| failure.code)));
        let expected = [
            (Value::Null, Err(Code::TooLarge)),
            (Value::Null, Err(Code::Malformed)),
            (1.into(), Err(Code::Malformed)),
            (2.into(), Ok(Request::Cancel)),
        ];
        assert_eq!(lines.collect::<Vec<_>>(), expected);
    }
}
