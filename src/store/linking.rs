//! Joins a script to the library. Redis makes every function of a script anew on each call, which for a small
//! request costs more than its commands. So a script gets only the functions and variables that it can reach.

/// A line that starts with `---` divides the body. What only a later part reaches stands before that part, so a script
/// that returns early does not pay for it.
pub fn link(library: &[&str], body: &str) -> String {
    let mut unplaced = definitions_in(library);
    let mut code = vec![];
    for part in body.split("\n---").enumerate().map(|(at, part)| code_of(part).skip(at.min(1))) {
        let mut kept = Vec::from_iter(part);
        for definition in unplaced.iter_mut().rev() {
            let head = definition.first().and_then(|line| line.split(['=', '(']).next()).unwrap_or_default();
            let mut defined = words_of(head).filter(|word| !matches!(*word, "" | "local" | "function"));
            if defined.any(|name| kept.iter().any(|line| names(line, name))) {
                kept.splice(..0, definition.drain(..));
            }
        }
        code.extend(kept);
    }
    code.join("\n")
}

/// Each starts and ends at the margin, and Lua lets only what follows it call it.
fn definitions_in<'a>(library: &[&'a str]) -> Vec<Vec<&'a str>> {
    let lines = Vec::from_iter(library.iter().flat_map(|file| code_of(file)));
    lines.chunk_by(|_, line| line.starts_with(' ') || *line == "end").map(<[_]>::to_vec).collect()
}

fn code_of(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with("--"))
}

/// Not as a field's name, or as a text.
pub fn names(code: &str, name: &str) -> bool {
    code.match_indices(name).any(|(at, _)| {
        let (before, after) =
            (code.get(..at).unwrap_or_default(), code.get(at + name.len()..).unwrap_or_default());
        !before.ends_with(|last| is_in_word(last) || last == '.' || last == '\'')
            && !after.starts_with(is_in_word)
    })
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn words_of(line: &str) -> impl Iterator<Item = &str> {
    line.split(|each| !is_in_word(each))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_gets_what_it_reaches_and_no_other_function() {
        let inner = "local function inner()\n  if true then\n  end\nend";
        let only_for_unused = "local UNUSED = 1\nlocal function out()\n  return UNUSED\nend";
        let unused = "-- It is no inner one.\nlocal function unused()\n  out()\n\n  inner()\nend";
        let outer = "local LIMIT, OTHER = 1, 2\nlocal function outer()\n  inner(LIMIT, a.out, 'out')\nend";
        assert_eq!(
            link(&[inner, only_for_unused, unused, outer], "-- unused\nreturn outer()"),
            [inner, outer, "return outer()"].join("\n")
        );
        assert_eq!(
            link(&[inner, outer], "inner()\n--- later\nouter()"),
            [inner, "inner()", outer, "outer()"].join("\n")
        );
    }
}
