//! Reads a folder's pin for one language, from the language's own files or from a version manager's.

use crate::{
    ecosystem::Ecosystem,
    pins::Pin,
    tree::{self, Tree, join},
};

pub(crate) const TOOL_VERSIONS: &str = ".tool-versions";
pub(crate) const MISE_FILES: [&str; 5] =
    ["mise.toml", ".mise.toml", "mise/config.toml", ".config/mise.toml", ".config/mise/config.toml"];

pub(crate) fn is_shared_pin_file(path: &str) -> bool {
    [TOOL_VERSIONS].iter().chain(&MISE_FILES).any(|name| path == *name || path.ends_with(&format!("/{name}")))
}

/// The pin that the files of `folder` hold for `ecosystem`. Its own files go before those of a version manager.
pub(crate) fn find_pin(ecosystem: &dyn Ecosystem, tree: &dyn Tree, folder: &str) -> Option<Pin> {
    let names = ecosystem.names();
    let own = names.pin_files.iter().map(|name| join(folder, name)).filter(|file| tree::has(tree, file));
    let shared =
        MISE_FILES.iter().chain([&TOOL_VERSIONS]).map(|name| join(folder, name)).filter_map(|file| {
            let mut pin =
                ecosystem.pin(&file, &shared_pin(&file, &tree::text(tree, &file), names.tool_names)?);
            pin.remedy = if file.ends_with(TOOL_VERSIONS) { "asdf install" } else { "mise install" }.into();
            Some(pin)
        });
    own.filter_map(|file| ecosystem.read_pin(&file, &tree::text(tree, &file))).chain(shared).next()
}

/// The version of the first of `tools` in asdf's or mise's file.
pub(crate) fn shared_pin(file: &str, text: &str, tools: &[&str]) -> Option<String> {
    if file.ends_with(TOOL_VERSIONS) {
        let mut lines = text.split(['\r', '\n']).map(str::split_whitespace);
        let found =
            lines.find_map(|mut words| words.next().filter(|tool| tools.contains(tool)).and(words.next()));
        return found.map(str::to_owned);
    }
    let settings: serde_json::Value = toml::from_str(text).ok()?;
    let tool = tools.iter().find_map(|tool| settings["tools"].get(tool))?;
    let first = tool.get(0).unwrap_or(tool);
    Some(first.get("version").unwrap_or(first).as_str()?.trim_start_matches("prefix:").into())
}
