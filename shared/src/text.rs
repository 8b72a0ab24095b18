//! Keeps text from users, agents and repositories as text.

use crate::{Code, Failure, Result};

const LONGEST_NAME: usize = 64;

/// Control characters, and the marks that reorder the text around them.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line of at most `limit` characters, safe to print on a terminal.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || is_unsafe(c)).filter(|w| !w.is_empty());
    let mut spaced = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = spaced.by_ref().take(limit).collect();
    if spaced.next().is_some() && line.pop().is_some() {
        line.push('…');
    }
    line
}

/// `text` with its line breaks and tabs but no other control character.
pub fn printable(text: &str) -> String {
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !is_unsafe(c)).collect()
}

/// Like [`printable`], but leaves a mark for each character taken out, for text to be approved.
pub fn marked(text: &str) -> String {
    let is_kept = |c| matches!(c, '\n' | '\t') || !is_unsafe(c);
    text.chars().map(|c| if is_kept(c) { c } else { char::REPLACEMENT_CHARACTER }).collect()
}

/// Refuses a name that could not be typed back or shown. `kind` is "pane", "machine" and so on.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    if !name.is_empty() && !name.starts_with('-') && one_line(name, LONGEST_NAME) == name {
        return Ok(());
    }
    let shown = one_line(name, LONGEST_NAME);
    Err(Failure::new(Code::Invalid, format!("\"{shown}\" cannot be a {kind}'s name")).hint(
        format!(
            "use 1 to {LONGEST_NAME} printable characters, with single spaces and no leading dash"
        ),
    ))
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|name| (strsim::jaro(typed, name), name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_flattens_and_cuts() {
        assert_eq!(one_line("  a\r\n\tb \x1b[2Jc\u{202e}", 20), "a b [2Jc");
        assert_eq!(one_line("abcdef", 6), "abcdef");
        assert_eq!(one_line("abcdéfg", 6), "abcdé…");
    }

    #[test]
    fn names_must_be_typeable() {
        assert!(check_name("pane", "dev server").is_ok());
        for bad in ["", "-x", " a", "a\nb", &"x".repeat(65)] {
            assert!(check_name("pane", bad).is_err(), "{bad:?}");
        }
    }
}
