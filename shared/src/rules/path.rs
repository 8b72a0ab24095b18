//! Patterns against paths and addresses.

use std::path::{Component, Path, PathBuf};

use super::{Request, glob::Glob};

pub(super) fn check(glob: &Glob) -> Result<(), &'static str> {
    let example = glob.example();
    if example.starts_with('~') {
        Err("starts with ~, which is another folder on each machine: write the path out")
    } else if example.split('/').any(|name| matches!(name, "." | "..")) {
        Err("has a . or .. in it: write the path without")
    } else if example.ends_with('/') || example.contains("//") {
        Err("names no file: write FOLDER/** for everything in a folder")
    } else {
        Ok(())
    }
}

/// The path must match both as it is written and where it leads.
pub(super) fn allows(glob: &Glob, request: &Request) -> bool {
    let written = request.folder.join(&request.tool.subject);
    !request.tool.subject.starts_with('~')
        && !written.components().any(|name| name == Component::ParentDir)
        && matches(glob, request, &tidied(&written))
        && request.real_path.is_some_and(|real| matches(glob, request, real))
}

/// A relative pattern is also tried below every folder, so `.env` denies any file of that name.
pub(super) fn denies(glob: &Glob, request: &Request) -> bool {
    let written = tidied(&request.folder.join(&request.tool.subject));
    request.real_path.into_iter().chain([written.as_path()]).any(|path| {
        let path = path.to_string_lossy();
        let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
        glob.matches_path(&path) || tails.any(|tail| glob.matches_path(tail))
    })
}

/// Read as a path, so that a `*` in the host cannot run on into the rest.
pub(super) fn allows_address(glob: &Glob, address: &str) -> bool {
    let lower = address.to_ascii_lowercase();
    let host = address.split('/').nth(2).unwrap_or(address);
    let misleads = host.contains(['@', '?', '#'])
        || address.contains(|c: char| c == '\\' || c.is_whitespace())
        || lower.replace("%2e", ".").split(['/', '?', '#']).any(|name| name == "..");
    glob.matches_path(address) && (glob.is_exact() || !misleads)
}

fn matches(glob: &Glob, request: &Request, path: &Path) -> bool {
    let is_absolute = glob.example().starts_with('/');
    let path = if is_absolute { Some(path) } else { path.strip_prefix(request.folder).ok() };
    path.and_then(Path::to_str).is_some_and(|path| glob.matches_path(path))
}

fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for name in path.components() {
        match name {
            Component::ParentDir => _ = tidy.pop(),
            name => tidy.push(name),
        }
    }
    tidy
}
