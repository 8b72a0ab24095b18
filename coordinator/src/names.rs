//! Names that a peer wishes for.

use muster_shared::{Result, text};

/// Leaves room for a suffix within the longest name.
const LONGEST_STEM: usize = 56;

/// `wish`, or if that is taken, `wish-2`, `wish-3` and so on.
pub fn free(kind: &str, wish: &str, is_taken: impl Fn(&str) -> bool) -> Result<String> {
    text::check_name(kind, wish)?;
    let stem: String = wish.chars().take(LONGEST_STEM).collect();
    let (mut name, mut number) = (wish.to_owned(), 1);
    while is_taken(&name) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    Ok(name)
}
