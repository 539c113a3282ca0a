//! Finds the features that a Redis-compatible server does not have. A feature counts as missing only when the server
//! says so, and not when a permission is refused, memory is full or the server is down.

use super::reply::{self, Items};
use super::{Link, command, slot_of};

/// It changes nothing, whatever the key holds.
const TRIAL: &str = r#"local missing = {}
if not pcall(function() cjson.encode(1) end) then missing[#missing + 1] = "Lua's cjson" end
if not pcall(function() cmsgpack.pack(1) end) then missing[#missing + 1] = "Lua's cmsgpack" end
local refusal = string.lower(redis.pcall('XINFO', 'GROUPS', KEYS[1]).err or '')
if string.find(refusal, 'not allowed from script') or string.find(refusal, 'unknown .*command') then
  missing[#missing + 1] = 'XINFO inside a script'
end
return missing"#;

impl Link {
    /// The names of what scripts need, and the server does not have.
    pub async fn missing_script_features(&self, key: &str) -> Vec<String> {
        match self.send(slot_of(key), &command!("EVAL", TRIAL, 1, key)).await.and_then(Items::of) {
            Ok(names) => names.flat_map(reply::text).collect(),
            Err(fault) if fault.is_unknown_command() => vec!["EVAL".to_owned()],
            Err(_) => Vec::new(),
        }
    }

    pub async fn is_wait_missing(&self) -> bool {
        self.send(0, &command!("WAIT", 0, 1)).await.is_err_and(|fault| fault.is_unknown_command())
    }
}
