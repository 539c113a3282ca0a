//! To sort a channel's groups by backlog takes a look at each. So the order of very many is used again for a moment,
//! by the next pages and by whoever polls.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::context::tasks::Tasks;

const MANY: usize = 2000;
const LIFE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Rankings(Arc<Mutex<HashMap<String, Arc<[String]>>>>);

impl Rankings {
    pub fn get(&self, channel: &str) -> Option<Arc<[String]>> {
        self.0.lock().get(channel).cloned()
    }

    pub fn offer(&self, channel: &str, groups: &Arc<[String]>, tasks: &Tasks) {
        if groups.len() > MANY && self.0.lock().insert(channel.to_owned(), groups.clone()).is_none() {
            let (all, channel) = (self.0.clone(), channel.to_owned());
            tasks.spawn(async move {
                tokio::time::sleep(LIFE).await;
                all.lock().remove(&channel);
            });
        }
    }
}
