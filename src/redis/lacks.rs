//! What a compatible server may lack. A refused user, a full Redis or an outage proves no lack.

use super::reply::{self, Items};
use super::{Link, command, slot_of};

/// Whatever the key holds, it changes nothing.
const TRIAL: &str = r#"local lacks = {}
if not pcall(function() cjson.encode(1) end) then lacks[#lacks + 1] = "Lua's cjson" end
if not pcall(function() cmsgpack.pack(1) end) then lacks[#lacks + 1] = "Lua's cmsgpack" end
local refusal = string.lower(redis.pcall('XINFO', 'GROUPS', KEYS[1]).err or '')
if string.find(refusal, 'not allowed from script') or string.find(refusal, 'unknown .*command') then
  lacks[#lacks + 1] = 'XINFO inside a script'
end
return lacks"#;

impl Link {
    /// The names of what scripts need, and the server does not have.
    pub async fn lacks_for_scripts(&self, key: &str) -> Vec<String> {
        match self.send(slot_of(key), &command!("EVAL", TRIAL, 1, key)).await.and_then(Items::of) {
            Ok(names) => names.flat_map(reply::text).collect(),
            Err(fault) if fault.is_unknown_command() => vec!["EVAL".to_owned()],
            Err(_) => Vec::new(),
        }
    }

    pub async fn lacks_wait(&self) -> bool {
        self.send(0, &command!("WAIT", 0, 1)).await.is_err_and(|fault| fault.is_unknown_command())
    }
}
