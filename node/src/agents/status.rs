//! OSC 7501, through which a program says what it is doing.

use data_encoding::BASE64_NOPAD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Idle,
    Working,
    /// It wants leave to do something.
    Permission,
    /// It wants any other answer.
    Question,
    SignIn,
    Done,
    Error,
    /// Withdraws the report with this id, or with no id, all of them.
    Clear,
    /// A state from a newer version of the protocol.
    Unfamiliar,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Status {
    pub phase: Phase,
    /// Set for a part of the program, such as a subagent or a start-up dialog.
    pub id: Option<String>,
    /// Its `msg`, else its `title`.
    pub message: Option<String>,
}

impl Status {
    /// `None` for the probe, and for anything else that names no state.
    pub fn parse(payload: &str) -> Option<Self> {
        let field = |name: &str| {
            payload.split(':').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        let phase = match (field("state")?, field("kind")) {
            ("idle", _) => Phase::Idle,
            ("working", _) => Phase::Working,
            ("blocked", Some("permission")) => Phase::Permission,
            ("blocked", Some("auth")) => Phase::SignIn,
            ("blocked", _) => Phase::Question,
            ("done", _) => Phase::Done,
            ("error", _) => Phase::Error,
            ("clear", _) => Phase::Clear,
            _ => Phase::Unfamiliar,
        };
        let message = field("msg")
            .or(field("title"))
            .and_then(|text| BASE64_NOPAD.decode(text.trim_end_matches('=').as_bytes()).ok())
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .filter(|text| !text.trim().is_empty());
        Some(Self { phase, id: field("id").map(str::to_owned), message })
    }

    pub fn asks(&self) -> bool {
        matches!(self.phase, Phase::Permission | Phase::Question)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_knows_and_skips_the_rest() {
        let status = Status::parse("state=blocked:new=1:kind=permission:id=a/b:msg=aGk=").unwrap();
        assert_eq!(status.phase, Phase::Permission);
        assert_eq!((status.id.as_deref(), status.message.as_deref()), (Some("a/b"), Some("hi")));
        assert_eq!(Status::parse("state=error:msg=!!").unwrap().message, None);
        assert_eq!(Status::parse("state=dreaming").unwrap().phase, Phase::Unfamiliar);
        for ignored in ["?", "", "state", "msg=aGk="] {
            assert_eq!(Status::parse(ignored), None, "{ignored:?}");
        }
    }
}
