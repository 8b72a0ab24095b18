//! Giving an account's home the user's own settings, as links, so that an edit reaches them all.

use std::{fs, io::ErrorKind, os::unix::fs::symlink, path::Path};

use muster_shared::{Context, Result};

/// Links each of `names` that exists in `own` into `home`, unless `home` has one of its own.
pub fn link(
    own: &Path,
    home: &Path,
    names: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    for name in names {
        let (target, link) = (own.join(&name), home.join(&name));
        if link.is_symlink() && !link.exists() {
            fs::remove_file(&link).attempting(format_args!("remove {}", link.display()))?;
        }
        if target.exists() {
            match symlink(&target, &link) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => made.attempting(format_args!("link {}", link.display()))?,
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_follow_the_users_files_and_never_replace_the_accounts_own() {
        let (own, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (own, home) = (own.path(), home.path());
        for name in ["shared", "overridden", "deleted", "secret"] {
            fs::write(own.join(name), "user's").unwrap();
        }
        fs::write(home.join("overridden"), "account's").unwrap();
        let names = ["shared", "overridden", "deleted", "absent"];
        link(own, home, names).unwrap();
        fs::write(own.join("shared"), "edited").unwrap();
        fs::remove_file(own.join("deleted")).unwrap();
        link(own, home, names).unwrap();
        assert_eq!(fs::read_dir(home).unwrap().count(), 2);
        assert_eq!(fs::read_to_string(home.join("shared")).unwrap(), "edited");
        assert_eq!(fs::read_to_string(home.join("overridden")).unwrap(), "account's");
    }
}
