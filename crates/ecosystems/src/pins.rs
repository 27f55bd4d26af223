//! The versions of toolchains that a repository asks for.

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
    /// `install` is the command that installs a toolchain, with `VERSION` for its version.
    pub(crate) fn new(
        language: &'static str,
        version_command: &'static str,
        install: &str,
        file: &str,
        text: &str,
    ) -> Self {
        let wanted = match version_of(text) {
            Some(version) => Wanted::Series(version),
            None if FLOATING.contains(&text) => Wanted::Any,
            None => Wanted::Named,
        };
        Self {
            language,
            file: file.into(),
            text: text.into(),
            is_binding: wanted != Wanted::Any,
            wanted,
            version_command,
            remedy: install.replace("VERSION", &provost_core::shell_word(text)),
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

/// The first word of a file that holds only a version and comments.
pub(crate) fn first_word(text: &str) -> Option<&str> {
    text.split(['\r', '\n']).find_map(|line| line.split('#').next()?.split_whitespace().next())
}
