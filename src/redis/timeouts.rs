//! How long a server may take.

use std::time::Duration;

/// Silence after which a connection is given up. `traffic` says what counts as silence.
pub const MAX_SILENCE: Duration = Duration::from_secs(6);
pub const DIAL_TIMEOUT: Duration = Duration::from_secs(3);
