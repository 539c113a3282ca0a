//! What JavaScript needs to know of the publish options.

use napi_derive::napi;

use crate::model::{self, OptionKind, OptionsOf};

#[napi(object, object_from_js = false)]
pub struct PublishOption {
    pub name: &'static str,
    pub kind: OptionKind,
}

#[napi(catch_unwind)]
pub fn publish_options(of: OptionsOf) -> Vec<PublishOption> {
    of.list().map(|option| PublishOption { name: option.name, kind: option.kind }).collect()
}

/// For a key that the host's interface stores as data: a warning, if its author probably expected it to act.
#[napi(catch_unwind)]
pub fn inert_option(name: String) -> Option<String> {
    model::inert_option(&name)
}
