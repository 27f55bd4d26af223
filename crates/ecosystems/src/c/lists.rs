//! Moves what declares tests between two versions of a CMake file, and leaves what builds the product.

use std::{collections::BTreeSet, ops::Range};

use super::{has_test_name, syntax::CMake};
use crate::{
    ecosystem::Syntax,
    edit::{self, Edit},
    mask::mask,
};

/// Commands that say what a test's program is built from. An honest patch may have to add to them.
const INGREDIENTS: [&str; 5] = [
    "add_executable",
    "add_library",
    "target_sources",
    "target_link_libraries",
    "target_include_directories",
];

/// One command, or a whole loop, function or macro that declares tests.
struct Command<'a> {
    range: Range<usize>,
    name: String,
    arguments: Vec<&'a str>,
}

impl Command<'_> {
    fn subject(&self) -> &str {
        self.arguments.first().copied().unwrap_or_default()
    }

    fn key(&self) -> (&str, &str) {
        (&self.name, self.subject())
    }

    fn declares_tests(&self) -> bool {
        match self.name.as_str() {
            "set_property" => self.subject() == "TEST",
            "add_subdirectory" => is_test_path(&format!("{}/", self.subject().trim_matches('"'))),
            name => pattern!(r"(^|_)(unit_?|g)?test(s|ing)?($|_)").is_match(name),
        }
    }
}

/// `None` if the versions agree on their tests.
pub(super) fn graft(code: &str, tests: &str) -> Option<String> {
    let (our_text, their_text) = (uncommented(code), uncommented(tests));
    let (ours, theirs) = (commands(&our_text), commands(&their_text));
    let (our_targets, their_targets) = (test_targets(&ours), test_targets(&theirs));
    let is_for_tests = |command: &Command<'_>| {
        let is_in = [&our_targets, &their_targets].map(|targets| targets.contains(command.subject()));
        let is_ingredient = INGREDIENTS.contains(&command.name.as_str());
        command.declares_tests() || if is_ingredient { is_in[0] != is_in[1] } else { is_in[0] || is_in[1] }
    };
    let words = |text: &str, all: &[Command<'_>]| -> Vec<String> {
        let own = all.iter().filter(|command| is_for_tests(command));
        own.flat_map(|command| text[command.range.clone()].split_whitespace().map(str::to_owned)).collect()
    };
    let differs = words(&our_text, &ours) != words(&their_text, &theirs);
    let (replaced, product): (Vec<_>, Vec<_>) = ours.iter().partition(|command| is_for_tests(command));
    let mut edits = Vec::new();
    // Each of their commands goes just ahead of the next one that both versions have, and so stays in its block.
    let (mut waiting, mut passed) = (String::new(), 0);
    for command in &theirs {
        if is_for_tests(command) {
            waiting.extend(differs.then(|| format!("{}\n", &tests[command.range.clone()])));
        } else if let Some(at) = product[passed..].iter().position(|twin| twin.key() == command.key()) {
            let twin = product[passed + at];
            passed += at + 1;
            let text = std::mem::take(&mut waiting);
            edits.extend(
                (!text.is_empty()).then_some(Edit { range: twin.range.start..twin.range.start, text }),
            );
            edits.extend(with_test_files(twin, command));
        }
    }
    if differs {
        edits.extend(
            replaced.iter().map(|command| Edit { range: command.range.clone(), text: String::new() }),
        );
        edits.push(Edit { range: code.len()..code.len(), text: format!("\n{waiting}") });
    }
    edit::apply(code, edits)
}

/// Gives `ours` the test files that `theirs` lists, since only those are in the tree.
fn with_test_files(ours: &Command<'_>, theirs: &Command<'_>) -> Option<Edit> {
    let (listed, rest): (Vec<&str>, Vec<&str>) = ours.arguments.iter().partition(|word| is_test_source(word));
    let wanted: Vec<&str> = theirs.arguments.iter().copied().filter(|word| is_test_source(word)).collect();
    let text = format!("{}({})", ours.name, [rest, wanted.clone()].concat().join(" "));
    (listed != wanted).then(|| Edit { range: ours.range.clone(), text })
}

fn is_test_path(path: &str) -> bool {
    pattern!(r"(^|/)(tests?|testing|unit_tests|integration_tests)/").is_match(path)
}

fn is_test_source(word: &str) -> bool {
    let path = word.trim_matches('"');
    has_test_name(path) || is_test_path(path) && pattern!(r"\.(c|cc|cpp|cxx|h|hpp)$").is_match(path)
}

fn test_targets<'a>(commands: &'a [Command<'_>]) -> BTreeSet<&'a str> {
    let targets = commands.iter().filter(|command| INGREDIENTS[..2].contains(&command.name.as_str()));
    targets
        .filter(|target| target.arguments.iter().any(|word| is_test_source(word)))
        .map(Command::subject)
        .collect()
}

fn uncommented(text: &str) -> String {
    mask(text, |source, at, previous| CMake.span(source, at, previous)).uncommented
}

fn commands(text: &str) -> Vec<Command<'_>> {
    let code = mask(text, |source, at, previous| CMake.span(source, at, previous)).code;
    let (mut all, mut open, mut at) = (Vec::<Command<'_>>::new(), Vec::new(), 0);
    while let Some(opening) = pattern!(r"[A-Za-z_]\w*[ \t]*\(").find_at(&code, at) {
        let mut depth = 1_usize;
        let Some(length) = code[opening.end()..].bytes().position(|byte| {
            depth = depth + usize::from(byte == b'(') - usize::from(byte == b')');
            depth == 0
        }) else {
            break;
        };
        at = opening.end() + length + 1;
        let words = pattern!(r#"(?:"(?s:\\.|[^"\\])*"|\S)+"#).find_iter(&text[opening.end()..at - 1]);
        let name = opening.as_str().trim_end_matches(['(', ' ', '\t']).to_ascii_lowercase();
        let opened =
            matches!(name.as_str(), "endforeach" | "endfunction" | "endmacro").then(|| open.pop()).flatten();
        open.extend(matches!(name.as_str(), "foreach" | "function" | "macro").then_some(all.len()));
        all.push(Command {
            range: opening.start()..at,
            name,
            arguments: words.map(|word| word.as_str()).collect(),
        });
        if let Some(first) = opened.filter(|&first| all[first..].iter().any(Command::declares_tests)) {
            let range = all[first].range.start..at;
            all.truncate(first);
            all.push(Command { range, name: "add_test".into(), arguments: Vec::new() });
        }
    }
    all
}
