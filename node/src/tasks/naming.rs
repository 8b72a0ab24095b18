//! Names for a task's branch and worktree.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use muster_shared::{Code, Failure, Result, text};

const LONGEST_SLUG: usize = 40;
/// Leaves room in a file name for a suffix.
const LONGEST_BRANCH: usize = 200;

/// `project/slug`, numbered if that is among `taken` or `is_free` refuses it.
pub(super) fn new_branch(
    project: &str,
    prompt: &str,
    taken: &BTreeSet<String>,
    is_free: impl Fn(&str) -> bool,
) -> String {
    let keeps_name = !project.contains('/') && project.len() <= LONGEST_SLUG;
    let project = match check_branch(project) {
        Ok(()) if keeps_name => project.to_owned(),
        _ => slug(project, "project"),
    };
    // Git cannot hold both a branch `a` and a branch `a/b`.
    let separator = if taken.contains(&project) { '-' } else { '/' };
    first_numbered(&format!("{project}{separator}{}", slug(prompt, "task")), |name| {
        let inside = format!("{name}/");
        !taken.iter().any(|other| other == name || other.starts_with(&inside)) && is_free(name)
    })
}

/// `<repository>.worktrees/<branch>`.
pub(super) fn worktree(root: &Path, branch: &str) -> PathBuf {
    root.with_added_extension("worktrees").join(branch.replace('/', "-"))
}

pub(super) fn first_numbered(name: &str, is_free: impl Fn(&str) -> bool) -> String {
    let numbered = (2u32..).map(|number| format!("{name}-{number}"));
    std::iter::once(name.to_owned()).chain(numbered).find(|name| is_free(name)).unwrap_or_default()
}

pub(super) fn check_branch(name: &str) -> Result<()> {
    let full_name = format!("refs/heads/{name}");
    let is_ref = gix::validate::reference::branch_name(full_name.as_str().into());
    let is_plain = name != "@" && !name.starts_with('-');
    let shown = text::one_line(name, LONGEST_BRANCH);
    if is_ref.is_ok() && is_plain && shown == name && name.len() <= LONGEST_BRANCH {
        return Ok(());
    }
    Err(Failure::new(Code::Invalid, format!("\"{shown}\" cannot be a branch's name"))
        .hint("use letters, digits, dashes and slashes, starting with a letter or digit"))
}

/// The first words of `text` that fit, in lower case.
fn slug(text: &str, fallback: &str) -> String {
    let text = text.to_lowercase().replace(['\'', '’'], "");
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or(fallback);
    let mut slug = first[..first.floor_char_boundary(LONGEST_SLUG)].to_owned();
    for word in words {
        if slug.len() + 1 + word.len() > LONGEST_SLUG {
            break;
        }
        slug.extend(["-", word]);
    }
    slug
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(project: &str, prompt: &str, taken: &[&str]) -> String {
        new_branch(project, prompt, &taken.iter().map(ToString::to_string).collect(), |_| true)
    }

    #[test]
    fn a_branch_is_named_after_its_prompt_and_never_a_taken_name() {
        assert_eq!(named("app", "--Don't \"fix\"\nthis!", &[]), "app/dont-fix-this");
        assert_eq!(named("My App", "?!", &[]), "my-app/task");
        assert_eq!(named("app", "Fix", &["app/fix", "app/fix-2/old"]), "app/fix-3");
        assert_eq!(named("main", "Fix", &["main"]), "main-fix");
        assert_eq!(worktree("/a/b.js".as_ref(), "c/d"), Path::new("/a/b.js.worktrees/c-d"));
    }

    #[test]
    fn names_that_git_would_misread_are_refused() {
        let long = "a".repeat(300);
        for bad in ["", "-f", "@", "HEAD", "a..b", "a b", "a/", "a.lock", "@{-1}", "a\n", &long] {
            assert!(check_branch(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn any_project_and_prompt_give_a_valid_branch() {
        let pieces =
            [".", "..", "/", "-", "@", "{", ".lock", "refs", "a", "İ", "日本語", "\n", " "];
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |most| -> String {
            (0..random.usize(..most)).map(|_| random.choice(pieces).unwrap()).collect()
        };
        for _ in 0..2000 {
            let branch = named(&text(4), &text(60), &[]);
            assert_eq!(check_branch(&branch), Ok(()));
        }
    }
}
