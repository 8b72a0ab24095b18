//! Patterns against shell commands.

use super::glob::Glob;

/// A pattern with a wildcard covers only a plain command. One without covers just what it spells.
pub(super) fn allows(glob: &Glob, command: &str) -> bool {
    glob.matches(command) && (glob.is_exact() || is_plain(command))
}

pub(super) fn check_allow(glob: &Glob) -> Result<(), &'static str> {
    if allows(glob, &glob.example()) {
        return Ok(());
    }
    Err("could never match: with a *, an allow covers only one plain command, without ; & | < > \
         $ ` ( ) { }, a line break, an open quote, a .. or a NAME=value before it")
}

/// Wherever the words stand: in a list, a substitution or a quoted script, after `sudo` or a path,
/// with further arguments or none.
pub(super) fn denies(glob: &Glob, command: &str) -> bool {
    let unquoted = command.replace("\\\n", "").replace(['\'', '"', '\\'], "");
    let is_in = |text: &str| {
        // A lone program counts as one with no arguments, so `rm *` catches `xargs rm`.
        let words = format!(" {}  ", text.split_whitespace().collect::<Vec<_>>().join(" "));
        [b' ', b'/'].iter().any(|&before| glob.inside(before, b' ').matches(&words))
    };
    let mut parts = unquoted.split([';', '&', '|', '<', '>', '(', ')', '{', '}', '`', '$', '\n']);
    glob.matches(command) || is_in(command) || is_in(&unquoted) || parts.any(is_in)
}

/// One program with literal arguments, none of which climbs out of a folder.
fn is_plain(command: &str) -> bool {
    let Some(words) = literal_words(command) else { return false };
    let climbs = |word: &String| {
        let mut names = word.split(['/', '=', ':', ',']);
        names.any(|name| {
            // An option may run straight into its value, and a shell's own `.*` can match `..`.
            let value =
                name.strip_prefix('-').map(|option| option.trim_start_matches(|c| c != '.'));
            let name = value.unwrap_or(name);
            name == ".." || [".*", ".?", ".[", "..*"].iter().any(|start| name.starts_with(start))
        })
    };
    words.first().is_none_or(|program| !program.contains('=')) && !words.iter().any(climbs)
}

/// `None` if a shell would do more with the text than split it and remove its quotes.
fn literal_words(command: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = command.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (_, control) if control.is_control() => return None,
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => word.push(character),
            (_, '$' | '`' | '!') => return None,
            (_, '\\') => word.push(characters.next().filter(|next| !next.is_control())?),
            (Some(_), _) => word.push(character),
            (None, '\'' | '"') => quote = Some(character),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '{' | '}' | '#') => return None,
            (None, ' ') => words.extend((!word.is_empty()).then(|| std::mem::take(&mut word))),
            (None, _) => word.push(character),
        }
    }
    words.push(word);
    quote.is_none().then_some(words)
}
