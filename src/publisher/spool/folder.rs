//! The folder of kept flushes, one file each. A file appears whole or not at all, so processes share the folder
//! without a lock, and may be killed at any instant.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::flush::{SpooledFlush, fingerprint, now_ms};
use crate::model::random_token;
use crate::runtime;

const MAX_PUBLISHES: usize = 100_000;
const MAX_BYTES: usize = 128 << 20;
const DRAFT: &str = "draft";
/// An older draft was left by a process that died while writing, before its publishes had resolved.
const MAX_DRAFT_AGE: Duration = Duration::from_secs(3600);

/// A file's name. It sorts in sending order, and says enough that a listing opens no file.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    /// The channel's fingerprint.
    pub channel: String,
    place: u64,
    token: String,
    count: u32,
    bytes: u32,
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let [channel, place, token, count, bytes, "json"] = *text.split('.').collect::<Vec<_>>() else {
            return None;
        };
        let (place, count, bytes) = (place.parse().ok()?, count.parse().ok()?, bytes.parse().ok()?);
        Some(Self { channel: channel.to_owned(), place, token: token.to_owned(), count, bytes })
    }

    fn text(&self) -> String {
        format!("{}.{}.{}.{}.{}.json", self.channel, self.place, self.token, self.count, self.bytes)
    }
}

/// The totals are kept beside the names, since every publish of an outage asks for them.
#[derive(Default)]
struct Listing {
    names: BTreeSet<Name>,
    count: usize,
    bytes: usize,
}

impl Listing {
    fn insert(&mut self, name: Name) {
        let (count, bytes) = (name.count as usize, name.bytes as usize);
        if self.names.insert(name) {
            (self.count, self.bytes) = (self.count + count, self.bytes + bytes);
        }
    }

    fn remove(&mut self, name: &Name) {
        if self.names.remove(name) {
            (self.count, self.bytes) = (self.count - name.count as usize, self.bytes - name.bytes as usize);
        }
    }

    /// It goes behind the others of its channel, even when the clock has gone back.
    fn name_for(&self, flush: &SpooledFlush) -> io::Result<Name> {
        let (count, bytes) = (flush.count(), flush.bytes());
        if self.count > 0 && (self.count + count > MAX_PUBLISHES || self.bytes + bytes > MAX_BYTES) {
            let text = "it is full, and takes at most 100,000 publishes and 128 MiB";
            return Err(io::Error::new(ErrorKind::StorageFull, text));
        }
        let channel = fingerprint(&flush.channel);
        let end = Name { channel: channel.clone(), place: u64::MAX, ..Name::default() };
        let last = self.names.range(..end).next_back().filter(|last| last.channel == channel);
        let place = last.map_or(0, |last| last.place + 1).max(now_ms());
        Ok(Name { channel, place, token: flush.token.clone(), count: count as u32, bytes: bytes as u32 })
    }
}

pub struct Folder {
    pub path: PathBuf,
    /// Changed only on the file thread, in step with the files.
    listing: Mutex<Listing>,
}

impl Folder {
    pub fn new(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { path, listing: Mutex::default() })
    }

    pub fn file(&self, name: &Name) -> PathBuf {
        self.path.join(name.text())
    }

    pub fn first(&self, channel: &str) -> Option<Name> {
        let start = Name { channel: channel.to_owned(), ..Name::default() };
        self.listing.lock().names.range(start..).next().filter(|name| name.channel == channel).cloned()
    }

    pub fn channels(&self) -> BTreeSet<String> {
        let mut channels = BTreeSet::new();
        for name in &self.listing.lock().names {
            if channels.last() != Some(&name.channel) {
                channels.insert(name.channel.clone());
            }
        }
        channels
    }

    pub fn publishes(&self) -> usize {
        self.listing.lock().count
    }

    /// Learns what other processes have added and removed.
    pub async fn refresh(self: &Arc<Self>) -> io::Result<()> {
        self.on_file_thread(|folder| {
            // A listing can miss a file that is added meanwhile, yet show a later one. The second listing has
            // all that came before any file of the first.
            let first = list(&folder.path)?;
            let mut second = if first.is_empty() { BTreeSet::new() } else { list(&folder.path)? };
            second.retain(|name| first.range(name..).next().is_some_and(|seen| seen.channel == name.channel));
            // Either may miss a file that is being replaced.
            let mut listing = Listing::default();
            first.into_iter().chain(second).for_each(|name| listing.insert(name));
            let _outdated = mem::replace(&mut *folder.listing.lock(), listing);
            Ok(())
        })
        .await
    }

    /// Fails with `StorageFull` at the bound.
    pub async fn add(self: &Arc<Self>, flush: SpooledFlush) -> io::Result<()> {
        self.on_file_thread(move |folder| {
            let name = folder.listing.lock().name_for(&flush)?;
            folder.write(&name, &flush)?;
            folder.listing.lock().insert(name);
            Ok(())
        })
        .await
    }

    /// None when another process has removed it.
    pub async fn read(self: &Arc<Self>, name: &Name) -> io::Result<Option<SpooledFlush>> {
        let file = self.file(name);
        self.on_file_thread(|_| {
            let parse = |text: Vec<u8>| serde_json::from_slice(&text);
            let flush = unless_missing(fs::read(file))?.map(parse).transpose();
            flush.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
        })
        .await
    }

    pub async fn replace(self: &Arc<Self>, name: &Name, flush: SpooledFlush) -> io::Result<()> {
        let name = name.clone();
        self.on_file_thread(move |folder| folder.write(&name, &flush)).await
    }

    pub async fn remove(self: &Arc<Self>, name: &Name) -> io::Result<()> {
        self.take_out(name, fs::remove_file).await
    }

    /// Renames it to `….damaged`, which nothing reads.
    pub async fn set_aside(self: &Arc<Self>, name: &Name) -> io::Result<()> {
        self.take_out(name, |file| fs::rename(&file, file.with_extension("damaged"))).await
    }

    async fn take_out(self: &Arc<Self>, name: &Name, act: fn(PathBuf) -> io::Result<()>) -> io::Result<()> {
        let name = name.clone();
        self.on_file_thread(move |folder| {
            unless_missing(act(folder.file(&name)))?;
            folder.listing.lock().remove(&name);
            Ok(())
        })
        .await
    }

    fn write(&self, name: &Name, flush: &SpooledFlush) -> io::Result<()> {
        fs::create_dir_all(&self.path)?;
        let draft = self.path.join(random_token()).with_extension(DRAFT);
        let write = || {
            let mut file = File::create_new(&draft)?;
            file.write_all(&serde_json::to_vec(flush)?)?;
            file.sync_all()?;
            fs::rename(&draft, self.file(name))
        };
        write().inspect_err(|_| _ = fs::remove_file(&draft))?;
        // Not every file system can sync a folder.
        _ = File::open(&self.path).and_then(|folder| folder.sync_all());
        Ok(())
    }

    async fn on_file_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let folder = self.clone();
        runtime::on_file_thread(move || work(&folder)).await
    }
}

/// It also removes old drafts.
fn list(path: &Path) -> io::Result<BTreeSet<Name>> {
    let mut names = BTreeSet::new();
    for entry in unless_missing(fs::read_dir(path))?.into_iter().flatten() {
        let entry = entry?;
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if let Some(name) = entry.file_name().to_str().and_then(Name::parse) {
            names.insert(name);
        } else if entry.path().extension() == Some(DRAFT.as_ref()) && age() > Some(MAX_DRAFT_AGE) {
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(names)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
