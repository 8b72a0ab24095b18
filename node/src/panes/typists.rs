//! The last input number taken from each typist. It lives in a memory file that the keeper holds,
//! so that keys sent again after the node is killed are still typed only once.

use std::{collections::HashMap, os::fd::OwnedFd, sync::Arc};

use muster_shared::{Context, PaneId, Result};
use parking_lot::Mutex;

/// The longest-unseen typist's slot is reused past this.
const SLOTS: usize = 1024;
/// A key, then a number, both little-endian.
const SLOT_BYTES: usize = 16;

pub struct Typists {
    file: Arc<OwnedFd>,
    slots: Mutex<HashMap<u64, Slot>>,
}

struct Slot {
    index: usize,
    number: u64,
    used: Option<std::time::Instant>,
}

/// A typist is random already, so any mixing that every build agrees on will do.
fn key(typist: u64, pane: &PaneId) -> u64 {
    pane.as_str().bytes().fold(typist, |key, byte| key.wrapping_mul(257).wrapping_add(byte.into()))
}

impl Typists {
    pub fn open(inherited: Option<OwnedFd>) -> Result<Self> {
        let file = inherited.map_or_else(|| crate::linux::memory_file("typists"), Ok);
        let file = file.attempting("make a memory file")?;
        let mut bytes = vec![0; SLOTS * SLOT_BYTES];
        let length =
            rustix::io::pread(&file, &mut bytes[..], 0).attempting("read a memory file")?;
        let words: Vec<u64> =
            bytes[..length].as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let slots = words.as_chunks().0.iter().enumerate();
        let slots = slots.map(|(index, &[key, number])| (key, Slot { index, number, used: None }));
        Ok(Self { file: Arc::new(file), slots: Mutex::new(slots.collect()) })
    }

    pub fn file(&self) -> Arc<OwnedFd> {
        self.file.clone()
    }

    pub fn last_taken(&self, typist: u64, pane: &PaneId) -> u64 {
        self.slots.lock().get(&key(typist, pane)).map_or(0, |slot| slot.number)
    }

    /// False if this number, or a later one, was taken before.
    pub fn take(&self, typist: u64, pane: &PaneId, number: u64) -> bool {
        let (key, mut slots) = (key(typist, pane), self.slots.lock());
        let index = match slots.get(&key) {
            Some(slot) if slot.number >= number => return false,
            Some(slot) => slot.index,
            None if slots.len() < SLOTS => slots.len(),
            None => {
                let oldest = slots.iter().min_by_key(|(_, slot)| slot.used).map(|(key, _)| *key);
                oldest.and_then(|key| slots.remove(&key)).map_or(0, |slot| slot.index)
            }
        };
        slots.insert(key, Slot { index, number, used: Some(std::time::Instant::now()) });
        let bytes = [key, number].map(u64::to_le_bytes);
        // If this fails, only a crash of the node could make it matter.
        let _ = rustix::io::pwrite(&self.file, bytes.as_flattened(), (index * SLOT_BYTES) as u64);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_node_knows_what_was_taken() {
        let (first, pane) = (Typists::open(None).unwrap(), PaneId::random());
        for typist in 0..=SLOTS as u64 {
            assert!(first.take(typist, &pane, 7));
        }
        let next = Typists::open(Some(first.file().try_clone().unwrap())).unwrap();
        assert_eq!(next.last_taken(SLOTS as u64, &pane), 7);
        assert!(!next.take(5, &pane, 7) && next.take(5, &pane, 8));
        assert_eq!(next.last_taken(5, &PaneId::random()), 0);
    }
}
