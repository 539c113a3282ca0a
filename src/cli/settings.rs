//! `configure`: reads and prints settings as `name=value`, with a dot between the parts of a nested name.

use serde_json::{Map, Value};

use super::arguments::Configure;
use super::{Cli, Exit};
use crate::admin;
use crate::error::{Error, Result};
use crate::model::check_group;
use crate::text::shorten;

impl Cli {
    pub(super) async fn configure(&self, arguments: &Configure) -> Result<Exit> {
        let channel = self.context().channel(&arguments.channel)?;
        let (store, group) =
            (self.context().store(&channel), arguments.group.as_deref().map(check_group).transpose()?);
        let settings = match arguments.changes.as_slice() {
            [] => admin::settings(store, group.as_deref()).await?,
            words => self.operator(&arguments.channel)?.configure(parse(words)?, group.as_deref()).await?,
        };
        self.output.show(&settings, || {
            if settings.is_empty() { vec!["No settings.".to_owned()] } else { lines("", &settings) }
        });
        Ok(Exit::Done)
    }
}

fn parse(words: &[String]) -> Result<Value> {
    if let [only] = words
        && only.trim_start().starts_with('{')
    {
        return serde_json::from_str(only)
            .map_err(|error| Error::argument(format!("the settings are not JSON: {error}")));
    }
    let mut changes = Map::new();
    for word in words {
        let wrong = |problem| Error::argument(format!("{:?} {problem}", shorten(word, 60)));
        let (name, text) =
            word.split_once('=').ok_or_else(|| wrong("is not name=value, as in maxLen=500"))?;
        let value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        insert(&mut changes, name, value).ok_or_else(|| wrong("gives a setting for the second time"))?;
    }
    Ok(changes.into())
}

/// None when the name is taken.
fn insert(settings: &mut Map<String, Value>, name: &str, value: Value) -> Option<()> {
    const MAX_PARTS: usize = 3;
    let mut parts = name.splitn(MAX_PARTS, '.');
    let (mut settings, mut last) = (settings, parts.next()?);
    for part in parts {
        settings = settings.entry(last).or_insert_with(|| Map::new().into()).as_object_mut()?;
        last = part;
    }
    settings.insert(last.to_owned(), value).is_none().then_some(())
}

fn lines(start: &str, settings: &Map<String, Value>) -> Vec<String> {
    let lines_of = |(name, value): (&String, &Value)| match value {
        Value::Object(inner) => lines(&format!("{start}{name}."), inner),
        Value::String(word) => vec![format!("{start}{name}={word}")],
        value => vec![format!("{start}{name}={value}")],
    };
    settings.iter().flat_map(lines_of).collect()
}
