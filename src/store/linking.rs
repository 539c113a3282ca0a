//! Joins a script to the library. Redis makes every function of a script anew on each call, which for a small
//! request costs more than its commands. So a script gets only the definitions that it reaches.
//!
//! `Moves.enqueue` becomes the local `Moves_enqueue`, which costs no table. Each library file stands in a `do … end`
//! block, so that what it declares as `local` is private to it.

use std::collections::HashSet;

/// The name that stands before what the file shares, such as `Moves`, and the file's text.
pub type Module<'a> = (&'a str, &'a str);

/// The locals of `prelude` are visible to all. A module may use those before it.
///
/// A line that starts with `---` divides the script. What only a later part reaches stands before that part, so a
/// script that returns early does not pay for it.
pub fn link(prelude: &str, modules: &[Module], script: &str) -> String {
    let flatten = |text: &str| {
        let text = text.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with("--"));
        let text = Vec::from_iter(text).join("\n");
        modules.iter().fold(text, |text, (name, _)| text.replace(&format!("{name}."), &format!("{name}_")))
    };
    let mut prelude = definitions_in(&flatten(prelude));
    let mut files = Vec::from_iter(modules.iter().map(|(_, text)| definitions_in(&flatten(text))));
    let mut parts = Vec::new();
    for part in script.replace("\n---", "\0--").split('\0').map(flatten) {
        let mut used = HashSet::from_iter(names_in(&part).map(str::to_owned));
        let mut pieces = Vec::from_iter(files.iter_mut().rev().map(|file| block_of(file, &mut used)));
        let from_prelude = take_reached(&mut prelude, &mut used, true);
        pieces.extend(from_prelude.into_iter().rev().map(|definition| definition.code.clone()));
        parts.extend(pieces.into_iter().rev().chain([part]).filter(|piece| !piece.is_empty()));
    }
    parts.join("\n")
}

struct Definition {
    code: String,
    names: Vec<String>,
    is_local: bool,
    is_linked: bool,
}

/// A definition starts at the margin, and goes on with indented lines and a last `end`.
fn definitions_in(code: &str) -> Vec<Definition> {
    let lines = Vec::from_iter(code.lines());
    let read = |lines: &[&str]| {
        let code = lines.join("\n");
        let head = code.split(['=', '(']).next().unwrap_or_default();
        let names = names_in(head).filter(|name| !matches!(*name, "local" | "function")).map(str::to_owned);
        Definition { names: names.collect(), is_local: head.starts_with("local "), is_linked: false, code }
    };
    lines.chunk_by(|_, line| line.starts_with(' ') || *line == "end").map(read).collect()
}

/// The definitions that `used` reaches and that are not linked yet, in their order. Adds the names that they use.
fn take_reached<'a>(
    file: &'a mut [Definition],
    used: &mut HashSet<String>,
    shares_locals: bool,
) -> Vec<&'a Definition> {
    let (mut reached, mut used_here) = (Vec::new(), HashSet::new());
    for definition in file.iter_mut().rev() {
        let is_private = definition.is_local && !shares_locals;
        if !definition.names.iter().any(|name| if is_private { &used_here } else { &*used }.contains(name)) {
            continue;
        }
        debug_assert!(!(is_private && definition.is_linked), "two parts need {:?}", definition.names);
        if !definition.is_linked {
            definition.is_linked = true;
            used_here.extend(names_in(&definition.code).map(str::to_owned));
            used.extend(names_in(&definition.code).map(str::to_owned));
            reached.insert(0, &*definition);
        }
    }
    reached
}

fn block_of(file: &mut [Definition], used: &mut HashSet<String>) -> String {
    let reached = take_reached(file, used, false);
    if reached.is_empty() {
        return String::new();
    }
    let shared = reached.iter().filter(|each| !each.is_local).flat_map(|each| &each.names);
    let shared = Vec::from_iter(shared.map(String::as_str)).join(", ");
    let code = Vec::from_iter(reached.iter().map(|each| each.code.as_str())).join("\n");
    format!("local {shared}\ndo\n{code}\nend")
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The words of the code, with any fields: `keys.stream` is one word. Strings are left out.
pub fn words_in(code: &str) -> impl Iterator<Item = &str> {
    let outside_strings = code.lines().flat_map(|line| line.split('\'').step_by(2));
    outside_strings
        .flat_map(|code| code.split(".."))
        .flat_map(|code| code.split(|each| !is_in_name(each) && each != '.'))
}

fn names_in(code: &str) -> impl Iterator<Item = &str> {
    words_in(code).filter_map(|word| word.split('.').next()).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRELUDE: &str = "local LIMIT, OTHER = 1, 2\nlocal unused = 3";
    const INNER: Module = (
        "Inner",
        "local count = 0\nlocal out = 1\n\n-- Not Inner.idle.\nfunction Inner.run()\n  return count\nend\n\
         function Inner.idle()\n  return out, unused\nend",
    );
    const OUTER: Module = ("Outer", "function Outer.run(out)\n  Inner.run(LIMIT, a.unused, 'unused')\nend");
    const LINKED_INNER: &str =
        "local Inner_run\ndo\nlocal count = 0\nfunction Inner_run()\n  return count\nend\nend";
    const LINKED_OUTER: &str =
        "local Outer_run\ndo\nfunction Outer_run(out)\n  Inner_run(LIMIT, a.unused, 'unused')\nend\nend";

    #[test]
    fn a_script_gets_what_it_reaches_and_nothing_else() {
        assert_eq!(
            link(PRELUDE, &[INNER, OUTER], "-- unused\nreturn Outer.run()"),
            ["local LIMIT, OTHER = 1, 2", LINKED_INNER, LINKED_OUTER, "return Outer_run()"].join("\n")
        );
    }

    #[test]
    fn what_only_a_later_part_reaches_stands_before_that_part() {
        assert_eq!(
            link(PRELUDE, &[INNER, OUTER], "Inner.run()\n--- later\nOuter.run()"),
            [LINKED_INNER, "Inner_run()", "local LIMIT, OTHER = 1, 2", LINKED_OUTER, "Outer_run()"]
                .join("\n")
        );
    }
}
