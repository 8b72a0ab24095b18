//! Patterns: `*` stands for any text, `\*` for a star and `\\` for a backslash.

use crate::{state::Tool, text};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Byte(u8),
    /// `*`. In a path it stays within one name.
    Star,
    /// `**`.
    Deep,
}

#[derive(Clone)]
pub(super) struct Glob(Vec<Token>);

/// The pattern that matches only `text`.
pub(super) fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('*', r"\*")
}

impl Glob {
    /// The error completes the sentence "the pattern …".
    pub fn parse(pattern: &str) -> Result<Self, &'static str> {
        if pattern.trim().is_empty() {
            return Err("is empty");
        } else if pattern.len() > Tool::LONGEST_SUBJECT {
            return Err("is too long");
        } else if text::printable(pattern) != pattern {
            return Err("has a control character");
        }
        let (mut tokens, mut bytes) = (Vec::new(), pattern.bytes().peekable());
        while let Some(byte) = bytes.next() {
            tokens.push(match byte {
                b'*' if bytes.next_if_eq(&b'*').is_some() => Token::Deep,
                b'*' => Token::Star,
                b'\\' => {
                    let escaped = bytes.next_if(|next| matches!(next, b'*' | b'\\'));
                    Token::Byte(escaped.ok_or(r"has a \ that is not part of \* or \\")?)
                }
                byte => Token::Byte(byte),
            });
        }
        Ok(Self(tokens))
    }

    pub fn is_exact(&self) -> bool {
        self.0.iter().all(|token| matches!(token, Token::Byte(_)))
    }

    /// A text that it matches.
    pub fn example(&self) -> String {
        let byte = |token: &Token| if let Token::Byte(byte) = token { *byte } else { b'x' };
        String::from_utf8_lossy(&self.0.iter().map(byte).collect::<Vec<_>>()).into_owned()
    }

    /// The pattern for a text that holds a match between `before` and `after`.
    pub fn inside(&self, before: u8, after: u8) -> Self {
        let (before, after) =
            ([Token::Deep, Token::Byte(before)], [Token::Byte(after), Token::Deep]);
        Self([&before, &self.0[..], &after].concat())
    }

    pub fn matches(&self, text: &str) -> bool {
        self.run(text, false)
    }

    /// `*` does not cross a slash, and `**/` may stand for no folder at all.
    pub fn matches_path(&self, path: &str) -> bool {
        self.run(path, true)
    }

    /// Follows every way of matching at once, so that no pattern can take exponential time.
    fn run(&self, text: &str, is_path: bool) -> bool {
        let (tokens, text) = (&self.0, text.as_bytes());
        // Whether the tokens so far can match the text up to each length.
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        let mut rest = &tokens[..];
        while let [token, after @ ..] = rest {
            rest = after;
            match token {
                Token::Byte(byte) => {
                    for at in (0..text.len()).rev() {
                        reached[at + 1] = reached[at] && text[at] == *byte;
                    }
                    reached[0] = false;
                }
                Token::Deep if is_path && after.first() == Some(&Token::Byte(b'/')) => {
                    rest = &after[1..];
                    let first = reached.iter().position(|&reached| reached).unwrap_or(text.len());
                    (first..text.len()).for_each(|at| reached[at + 1] |= text[at] == b'/');
                }
                Token::Star | Token::Deep => {
                    let stops = is_path && *token == Token::Star;
                    for at in 0..text.len() {
                        reached[at + 1] |= reached[at] && !(stops && text[at] == b'/');
                    }
                }
            }
            if !reached.contains(&true) {
                return false;
            }
        }
        reached[text.len()]
    }
}
