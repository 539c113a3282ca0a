//! Keeps users' text as text in logs and terminals.

/// Spells out the characters that could start a line, steer a terminal or reorder what is shown.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_steering(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn is_steering(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `limit` characters, and an ellipsis when some were left out.
pub fn shorten(text: &str, limit: usize) -> String {
    let mut characters = text.chars();
    let mut short: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        short.push('…');
    }
    short
}

/// An error's message without its stack.
pub fn first_line(text: &str) -> String {
    shorten(text.lines().next().unwrap_or_default(), 200)
}

/// The message in a line that starts a cause, as `js/queue/values/thrown.ts` labels them.
pub fn cause_in(line: &str) -> Option<&str> {
    ["Caused by: ", "Inner error: "].iter().find_map(|label| line.strip_prefix(label))
}

/// An error's message and that of its last cause.
pub fn gist(error: &str) -> String {
    match error.lines().skip(1).filter_map(cause_in).filter(|cause| !cause.starts_with('…')).last() {
        Some(cause) => format!("{}; caused by {}", first_line(error), first_line(cause)),
        None => first_line(error),
    }
}

/// The one of `known` that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let rated = known.into_iter().map(|known| (strsim::jaro_winkler(&known.to_lowercase(), &name), known));
    rated.filter(|(likeness, _)| *likeness > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

/// "1 message", "2 messages".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with("sh") => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// Yes or no, as people write it in a variable or a URL.
pub fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}
