//! Hearing of edits to `config.toml` and to the manifests beside it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode::NonRecursive, Watcher};
use tokio::sync::Notify;

use super::catalogue;
use crate::{Context, Home, Result};

/// An editor may empty a file before it writes it.
const WRITING: Duration = Duration::from_millis(50);

pub struct Edits {
    watcher: RecommendedWatcher,
    manifests: PathBuf,
    edited: Arc<Notify>,
}

impl Edits {
    pub fn watch(home: &Home) -> Result<Self> {
        let (file, edited) = (home.config_file(), Arc::new(Notify::new()));
        let manifests = catalogue::folder(&file);
        let files = [file.canonicalize().unwrap_or_else(|_| file.clone()), file];
        let on_event = {
            let (files, manifests, edited) = (files.clone(), manifests.clone(), edited.clone());
            move |event: notify::Result<notify::Event>| {
                let is_ours = |path: &PathBuf| {
                    path.starts_with(&manifests)
                        || files.iter().any(|file| file.file_name() == path.file_name())
                };
                if event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(is_ours)) {
                    edited.notify_one();
                }
            }
        };
        // Reads are left out, or reading the files after each event would cause the next.
        let kinds = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher =
            RecommendedWatcher::new(on_event, kinds).attempting("watch the config")?;
        // Its folder, since editors replace the file.
        for folder in files.iter().filter_map(|file| file.parent()) {
            watcher.watch(folder, NonRecursive).attempting("watch the config")?;
        }
        let mut edits = Self { watcher, manifests, edited };
        edits.watch_manifests();
        Ok(edits)
    }

    pub async fn next(&mut self) {
        self.edited.notified().await;
        tokio::time::sleep(WRITING).await;
        self.watch_manifests();
    }

    fn watch_manifests(&mut self) {
        // Until the folder exists this fails, and its parent's watch tells when it does.
        let _ = self.watcher.watch(&self.manifests, NonRecursive);
    }
}
