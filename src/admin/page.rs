//! How a part of a list is asked for, and how it is given.

use serde::Serialize;

use super::filter::Filter;

#[derive(Clone, Default)]
pub struct Page {
    pub after: Option<String>,
    pub limit: usize,
    pub content_bytes: u64,
    pub filter: Filter,
    /// A search ends after bounded work, however few it has found.
    pub is_slice: bool,
    /// To tell whether another page follows takes a further read. A slice always tells.
    pub wants_next: bool,
    /// For groups, which else come by backlog.
    pub is_by_name: bool,
}

impl Page {
    /// More than Redis lets a value have.
    pub const WHOLE: u64 = 1 << 40;
}

/// The answer to a `Page`. The API gives just the array.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Rows<Item> {
    pub items: Vec<Item>,
    /// The `after` of the next page, if there is one and the page has asked.
    #[serde(skip)]
    pub next: Option<String>,
}

/// The answer to a request that may take only so long, however much there is.
#[derive(Serialize)]
pub struct Slice<Item> {
    pub items: Vec<Item>,
    /// Where the next slice goes on; none at the end.
    pub next: Option<String>,
    pub scanned: usize,
}

impl<Item> Slice<Item> {
    pub fn map<Other>(self, change: impl FnMut(Item) -> Other) -> Slice<Other> {
        Slice { items: self.items.into_iter().map(change).collect(), next: self.next, scanned: self.scanned }
    }
}

impl<Item> From<Slice<Item>> for Rows<Item> {
    fn from(Slice { items, next, .. }: Slice<Item>) -> Self {
        Self { items, next }
    }
}
