//! What a URL's main part and its query both need.

use percent_encoding::percent_decode_str;

use crate::error::{Code, Error, Result};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: Option<Vec<u8>>,
    /// The password again, when it stands alone before the `@` and so may be a user's name.
    pub lone_word: Option<String>,
}

pub fn secret(text: &str) -> Option<Vec<u8>> {
    (!text.is_empty()).then(|| percent_decode_str(text).collect())
}

pub fn decode(text: &str) -> Result<String> {
    percent_decode_str(text)
        .decode_utf8()
        .map(String::from)
        .map_err(|_| invalid("a percent-escape is not UTF-8"))
}

pub fn invalid(problem: &str) -> Error {
    Error::new(
        Code::InvalidUrl,
        format!("the Redis URL (url, QUEUE_ADAPTER_REDIS_URL) is not valid: {problem}"),
    )
}
