//! The versions of toolchains that a repository asks for.

use crate::{
    ecosystem::Ecosystem,
    tree::{self, Tree, join},
};

pub(crate) const TOOL_VERSIONS: &str = ".tool-versions";
pub(crate) const MISE_FILES: [&str; 5] =
    ["mise.toml", ".mise.toml", "mise/config.toml", ".config/mise.toml", ".config/mise/config.toml"];
/// Words that stand for whichever version is at hand.
const FLOATING: [&str; 6] = ["", "current", "latest", "lts", "stable", "system"];

/// The first parts of a version, such as `[3, 11]`.
pub(crate) type Version = Vec<u64>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// An installation of exactly this name, such as `nightly`.
    Named,
    /// Any version that begins so.
    Series(Version),
    Range {
        least: Version,
        below: Option<Version>,
    },
    /// Any installation, though one of this name is preferred.
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    pub(crate) language: &'static str,
    /// The file that holds the pin.
    pub file: String,
    /// The version, as that file has it.
    pub text: String,
    pub(crate) wanted: Wanted,
    /// False if the pin only guides the choice among installed versions.
    pub is_binding: bool,
    /// A shell command that prints the version in use.
    pub version_command: &'static str,
    /// The command that installs the version.
    pub remedy: String,
}

impl Pin {
    pub(crate) fn new(ecosystem: &dyn Ecosystem, file: &str, text: &str) -> Self {
        let wanted = match version_of(text) {
            Some(version) => Wanted::Series(version),
            None if FLOATING.contains(&text) => Wanted::Any,
            None => Wanted::Named,
        };
        Self {
            language: ecosystem.name(),
            file: file.into(),
            text: text.into(),
            is_binding: wanted != Wanted::Any,
            wanted,
            version_command: ecosystem.version_command(),
            remedy: ecosystem.names().install_version.replace("VERSION", &provost_core::shell_word(text)),
        }
    }

    pub(crate) fn admits(&self, version: &[u64]) -> bool {
        match &self.wanted {
            Wanted::Named => false,
            Wanted::Series(series) => version.starts_with(series),
            Wanted::Range { least, below } => {
                version >= &least[..] && below.as_ref().is_none_or(|below| version < &below[..])
            }
            Wanted::Any => true,
        }
    }

    /// Whether the pin admits the version in what [`Self::version_command`] printed.
    pub fn admits_output(&self, printed: &str) -> bool {
        let number = pattern!(r"\d+(\.\d+)+").find(printed);
        number.and_then(|found| version_of(found.as_str())).is_some_and(|version| self.admits(&version))
    }
}

/// The version in the name of an installation or a pin, after a prefix that names no other implementation.
pub(crate) fn version_of(name: &str) -> Option<Version> {
    let found = pattern!(
        r"^(?:v|go|python|(?:cpython|ruby|php|node|openjdk|temurin|zulu|corretto)-)?(\d+(?:\.\d+)*)"
    )
    .captures(name)?;
    found[1].split('.').map(|part| part.parse().ok()).collect()
}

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
                Pin::new(ecosystem, &file, &shared_pin(&file, &tree::text(tree, &file), names.tool_names)?);
            pin.remedy = if file.ends_with(TOOL_VERSIONS) { "asdf install" } else { "mise install" }.into();
            Some(pin)
        });
    own.filter_map(|file| ecosystem.read_pin(&file, &tree::text(tree, &file))).chain(shared).next()
}

/// The version of the first of `tools` in asdf's or mise's file.
pub(crate) fn shared_pin(file: &str, text: &str, tools: &[&str]) -> Option<String> {
    if file.ends_with(TOOL_VERSIONS) {
        let mut lines = text.lines().map(str::split_whitespace);
        let found =
            lines.find_map(|mut words| words.next().filter(|tool| tools.contains(tool)).and(words.next()));
        return found.map(str::to_owned);
    }
    let settings: serde_json::Value = toml::from_str(text).ok()?;
    let tool = tools.iter().find_map(|tool| settings["tools"].get(tool))?;
    let first = tool.get(0).unwrap_or(tool);
    Some(first.get("version").unwrap_or(first).as_str()?.trim_start_matches("prefix:").into())
}

/// The first word of a file that holds only a version and comments.
pub(crate) fn first_word(text: &str) -> Option<&str> {
    text.lines().find_map(|line| line.split('#').next()?.split_whitespace().next())
}
