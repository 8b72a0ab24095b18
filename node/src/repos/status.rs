//! Reads a worktree's uncommitted files and its contents, writing nothing and taking no lock.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsStr,
    fs::{self, File, Metadata},
    io::Read,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use gix::{
    ObjectId, Repository,
    bstr::{BStr, BString},
    filter::plumbing::pipeline::convert::ToGitOutcome,
    index::entry::Mode,
    objs::{Kind, compute_hash, compute_stream_hash},
    status::{Item, UntrackedFiles, index_worktree::iter::Summary, tree_index::TrackRenames},
};
use muster_shared::{Code, Context, Failure, Result, Timestamp};

use super::{Contents, Digest};

/// With more uncommitted files than this, the worktree counts as unreadable.
const MOST_CHANGES: usize = 100_000;
/// A file this fresh could change again without its times changing.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

pub(super) struct Status {
    /// Paths that are staged, edited or untracked.
    pub uncommitted: BTreeSet<BString>,
    /// The latest edit among them.
    pub edited: Timestamp,
    pub contents: Arc<Contents>,
}

/// Changes whenever the file does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), size: file.len(), changed: (file.ctime(), file.ctime_nsec()) }
    }

    fn is_settled(self) -> bool {
        in_seconds(self.changed.0).age(Timestamp::now()) > CLOCK_GRAIN
    }
}

/// Remembers the hashes of uncommitted files, so that each is read once per edit.
#[derive(Default)]
pub(super) struct StatusReader {
    blobs: HashMap<BString, (Stamp, ObjectId)>,
}

impl StatusReader {
    pub fn read(&mut self, root: &Path) -> Result<Status> {
        let reading = format!("read the worktree at {}", root.display());
        let repo = gix::open(root).attempting(&reading)?;
        let (mut filters, index) = repo.filter_pipeline(None).attempting(&reading)?;
        if index.is_sparse() {
            return Err(Failure::new(
                Code::Invalid,
                format!("{} has a sparse index", root.display()),
            )
            .hint("run `git sparse-checkout reapply --no-sparse-index` there"));
        }
        let Changes { uncommitted, unstaged } = changes(&repo, &index).attempting(&reading)?;
        if uncommitted.len() > MOST_CHANGES {
            let message = format!("{} has over {MOST_CHANGES} uncommitted files", root.display());
            return Err(
                Failure::new(Code::TooLarge, message).hint("add what is generated to .gitignore")
            );
        }
        let trusts_modes = repo.config_snapshot().boolean("core.fileMode").unwrap_or(true);
        let known = std::mem::take(&mut self.blobs);
        let mut digest_on_disk = |name: &BStr| -> Option<Digest> {
            let path = root.join(as_path(name));
            let file = path.symlink_metadata().ok()?;
            let staged_mode = index.entry_by_path(name).map(|entry| entry.mode);
            let mode = match file.file_type() {
                kind if kind.is_dir() => return nested_repository(name, &path, staged_mode),
                kind if kind.is_symlink() => Mode::SYMLINK,
                kind if !kind.is_file() => return None,
                _ if !trusts_modes => staged_mode.unwrap_or(Mode::FILE),
                _ if file.mode() & 0o100 != 0 => Mode::FILE_EXECUTABLE,
                _ => Mode::FILE,
            };
            let stamp = Stamp::of(&file);
            let settled = stamp.is_settled();
            let remembered = known.get(name).filter(|known| known.0 == stamp).map(|known| known.1);
            let Some(blob) =
                remembered.or_else(|| blob_id(&mut filters, &index, name, &path, &file))
            else {
                // Unreadable, or changing under us: its stamp still tells its versions apart.
                return Some(Digest::of_file(name, mode.bits(), format!("{stamp:?}").as_bytes()));
            };
            self.blobs.extend(settled.then(|| (name.to_owned(), (stamp, blob))));
            Some(Digest::of_file(name, mode.bits(), blob.as_bytes()))
        };

        let as_staged = index.entries().iter().filter_map(|entry| {
            let name = entry.path(&index);
            let unchanged = !unstaged.contains_key(name);
            unchanged.then(|| Digest::of_file(name, entry.mode.bits(), entry.id.as_bytes()))
        });
        let mut contents = Contents { tracked: as_staged.sum(), ..Contents::default() };
        for (name, change) in unstaged.iter().filter(|(_, change)| **change != Summary::Removed) {
            let Some(digest) = digest_on_disk(name.as_ref()) else { continue };
            if *change == Summary::Added {
                contents.untracked.insert(name.escape_ascii().to_string(), digest);
            } else {
                contents.tracked = contents.tracked + digest;
            }
        }
        contents.all = contents.tracked + contents.untracked.values().copied().sum();
        let edited = uncommitted.iter().filter_map(|name| edited(&root.join(as_path(name)))).max();
        Ok(Status { uncommitted, edited: edited.unwrap_or_default(), contents: Arc::new(contents) })
    }
}

#[derive(Default)]
struct Changes {
    uncommitted: BTreeSet<BString>,
    /// How files differ from the index. `Added` means untracked.
    unstaged: BTreeMap<BString, Summary>,
}

fn changes(
    repo: &Repository,
    index: &gix::worktree::IndexPersistedOrInMemory,
) -> gix::Result<Changes> {
    let walk = repo.dirwalk_options()?;
    let status = repo
        .status(gix::progress::Discard)?
        .index(index.clone())
        // `status.showUntrackedFiles = no` has turned the walk off by now.
        .index_worktree_options_mut(|options| options.dirwalk_options = Some(walk))
        .untracked_files(UntrackedFiles::Files)
        .tree_index_track_renames(TrackRenames::Disabled);
    let mut changes = Changes::default();
    for item in status.into_iter(None)? {
        let item = item?;
        if let Item::IndexWorktree(change) = &item {
            let Some(summary) = change.summary() else { continue };
            // A file replaced by a repository is reported as both removed and added.
            let slot = changes.unstaged.entry(item.location().to_owned()).or_insert(summary);
            if *slot == Summary::Removed {
                *slot = summary;
            }
        }
        changes.uncommitted.insert(item.location().to_owned());
        if changes.uncommitted.len() > MOST_CHANGES {
            break;
        }
    }
    Ok(changes)
}

/// The id that `git add` would give the file.
fn blob_id(
    filters: &mut gix::filter::Pipeline<'_>,
    index: &gix::index::State,
    name: &BStr,
    path: &Path,
    file: &Metadata,
) -> Option<ObjectId> {
    let hash = index.object_hash();
    let of_bytes = |bytes: &[u8]| compute_hash(hash, Kind::Blob, bytes).ok();
    if file.is_symlink() {
        return of_bytes(fs::read_link(path).ok()?.as_os_str().as_bytes());
    }
    match filters.convert_to_git(File::open(path).ok()?, as_path(name), index).ok()? {
        ToGitOutcome::Buffer(bytes) => of_bytes(bytes),
        ToGitOutcome::Process(mut filtered) => {
            let mut bytes = Vec::new();
            filtered.read_to_end(&mut bytes).ok()?;
            of_bytes(&bytes)
        }
        ToGitOutcome::Unchanged(mut stream) => {
            let (progress, stop) = (&mut gix::progress::Discard, &AtomicBool::new(false));
            compute_stream_hash(hash, Kind::Blob, &mut stream, file.len(), progress, stop).ok()
        }
    }
}

/// Its commit, as git would record it, and for a submodule any edits inside it too.
fn nested_repository(name: &BStr, path: &Path, staged_mode: Option<Mode>) -> Option<Digest> {
    let head = gix::open(path).ok()?.head_id().ok()?.detach();
    let mut version = head.as_bytes().to_vec();
    if staged_mode == Some(Mode::COMMIT) {
        let inside = StatusReader::default().read(path).ok()?;
        if !inside.uncommitted.is_empty() {
            version.extend(inside.contents.all.to_string().bytes());
        }
    }
    Some(Digest::of_file(name, Mode::COMMIT.bits(), &version))
}

/// For a deleted file, when its folder last changed.
fn edited(path: &Path) -> Option<Timestamp> {
    let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok())?;
    Some(in_seconds(nearest.mtime()))
}

fn in_seconds(since_epoch: i64) -> Timestamp {
    Timestamp(u64::try_from(since_epoch).unwrap_or(0).saturating_mul(1000))
}

fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::repos::scratch::Scratch;

    const FILES: [&str; 9] =
        ["a", "-b", "d", "d/e", "d/f g", "q\"\n'", "crlf.txt", "x.tmp", "ignored/y"];

    fn disturb(repo: &Scratch, random: &mut fastrand::Rng) {
        let name = random.choice(FILES).unwrap();
        let path = repo.path.join(name);
        // Many of these do not apply to the state they meet, and then change nothing.
        match random.u8(..12) {
            0..5 => {
                let _ = fs::create_dir_all(path.parent().unwrap());
                let _ = fs::write(path, random.choice(["one\r\n", "two\r\n", "one\n"]).unwrap());
            }
            5 => drop(fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))),
            6 => drop(fs::set_permissions(path, fs::Permissions::from_mode(0o755))),
            7 => drop(symlink("a", path)),
            8 => drop(repo.try_git(&["add", "--", name])),
            9 => drop(repo.try_git(&["add", "--intent-to-add", "--", name])),
            10 => drop(repo.try_git(&["rm", "--cached", "--", name])),
            _ => drop(repo.try_git(&["commit", "-m", "step"])),
        }
    }

    #[test]
    fn status_equals_gits_and_a_commit_keeps_the_digest_over_random_edits() {
        for seed in 0..6 {
            let mut random = fastrand::Rng::with_seed(seed);
            let repo = Scratch::new();
            repo.git(&["config", "status.showUntrackedFiles", "no"]);
            repo.write(".gitattributes", "*.txt text\n");
            let mut reader = StatusReader::default();
            let mut digests_by_tree = BTreeMap::new();
            for round in 0..8 {
                (0..random.u8(1..12)).for_each(|_| disturb(&repo, &mut random));
                let status = reader.read(&repo.path).unwrap();
                let listed = repo.git(&["status", "--porcelain", "-z", "-uall", "--no-renames"]);
                let expected = listed.split_terminator('\0').map(|line| BString::from(&line[3..]));
                assert_eq!(status.uncommitted, expected.collect(), "seed {seed}, round {round}");

                repo.commit();
                let committed = reader.read(&repo.path).unwrap();
                assert_eq!(committed.contents.all, status.contents.all, "seed {seed}, {round}");
                let tree = repo.git(&["rev-parse", "HEAD^{tree}"]);
                digests_by_tree.insert(tree, status.contents.all.to_string());
            }
            let distinct: BTreeSet<_> = digests_by_tree.values().collect();
            assert_eq!(distinct.len(), digests_by_tree.len(), "seed {seed}");
        }
    }

    #[test]
    fn an_edit_inside_a_submodule_changes_the_digest() {
        let (repo, library) = (Scratch::new(), Scratch::new());
        let source = library.path.to_str().unwrap();
        repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", source, "library"]);
        repo.commit();
        let digests = ["", "one", "two", ""].map(|text| {
            repo.write("library/.gitignore", &format!("ignored/\n*.tmp\n{text}"));
            StatusReader::default().read(&repo.path).unwrap().contents.all
        });
        assert!(digests[0] != digests[1] && digests[1] != digests[2] && digests[0] == digests[3]);
    }
}
