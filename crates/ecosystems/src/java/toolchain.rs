//! The JDK, Maven and Gradle, with their caches and without their logins.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::{HOME, Mount};

use super::{Java, NAME, settings};
use crate::{
    managers::managed_program,
    pins::{Version, version_of},
    toolchains::{
        Cache, CacheUse, Search, Toolchains,
        mirrors::{last, settings_in},
        names_in,
    },
};

/// Maven otherwise disowns a cached artifact whose repository it no longer knows by the same name.
const MAVEN_OPTIONS: &str = "-Daether.enhancedLocalRepository.trackingFilename=_provost.repositories";
/// A cached configuration would leave out the reporter, and a daemon would outlive its command.
const GRADLE_PROPERTIES: &str = "org.gradle.daemon=false\norg.gradle.configuration-cache=false\n";

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    if !found.is_image {
        let Some(jdk) = jdk(found, search) else { return };
        // Conda's JDK uses the libraries of the environment around it.
        found.mount(jdk.ancestors().take(3).find(|above| above.join("conda-meta").is_dir()).unwrap_or(&jdk));
        found.add_bin_dir(&jdk.join("bin"));
        found.env.insert("JAVA_HOME".into(), jdk.to_string_lossy().into_owned());
        found.witnesses.push((NAME, jdk.join("bin/java")));
    }
    // An installation's own settings can hold logins, so only its programs are mounted.
    let maven = adopt(found, search, "mvn", &["bin", "boot", "lib", "conf/logging"]);
    adopt(found, search, "gradle", &["bin", "lib"]);
    use_maven_home(found, search, maven);
    use_gradle_home(found, search.dir("GRADLE_USER_HOME", ".gradle").filter(|home| home.is_dir()));
}

/// The folder of the JDK that the repository pins, or else of the user's usual one.
fn jdk(found: &mut Toolchains, search: &Search<'_>) -> Option<PathBuf> {
    let home_of = |java: PathBuf| Some(java.canonicalize().ok()?.ancestors().nth(2)?.to_owned());
    let named = search.host.dir("JAVA_HOME").and_then(|home| home_of(home.join("bin/java")));
    let usual = named.or_else(|| home_of(search.program("java")?));
    let pin = found.pin(NAME).cloned();
    let fits =
        |jdk: &PathBuf| pin.as_ref().zip(version_at(jdk)).is_some_and(|(pin, version)| pin.admits(&version));
    let roots = [
        search.dir("SDKMAN_DIR", ".sdkman").map(|dir| dir.join("candidates/java")),
        search.dir("JENV_ROOT", ".jenv").map(|dir| dir.join("versions")),
        search.host.home().map(|home| home.join(".jdks")),
        Some("/usr/lib/jvm".into()),
    ];
    let mut installed = (roots.iter().flatten()).flat_map(|root| {
        names_in(root).into_iter().filter_map(|name| home_of(root.join(name).join("bin/java")))
    });
    let pinned = (usual.clone().filter(fits))
        .or_else(|| home_of(managed_program(&Java, "java", &roots, search, found)?))
        .or_else(|| installed.find(fits));
    // A link or a script that only stands for Java has no JDK around it.
    pinned.or(usual).filter(|jdk| jdk.join("release").is_file() || jdk.join("lib/rt.jar").is_file())
}

fn version_at(jdk: &Path) -> Option<Version> {
    let version = last(&settings_in([jdk.join("release")]), "JAVA_VERSION")?;
    version_of(version.strip_prefix("1.").unwrap_or(&version))
}

/// Mounts `parts` of the installation of `program`, and returns its folder.
fn adopt(found: &mut Toolchains, search: &Search<'_>, program: &str, parts: &[&str]) -> Option<PathBuf> {
    let real = search.program(program)?.canonicalize().ok()?;
    let (bin, home) = (real.parent()?, real.ancestors().nth(2)?);
    if names_in(&home.join("lib"))
        .iter()
        .any(|name| name.starts_with("maven-core") || name.starts_with("gradle-"))
    {
        parts.iter().for_each(|part| found.mount(&home.join(part)));
        found.add_bin_dir(bin);
    } else {
        found.adopt(&real);
    }
    found.witnesses.push((NAME, real.clone()));
    Some(home.into())
}

fn use_maven_home(found: &mut Toolchains, search: &Search<'_>, installation: Option<PathBuf>) {
    let Some(home) = search.host.home() else { return };
    let files = [Some(home.join(".m2/settings.xml")), installation.map(|dir| dir.join("conf/settings.xml"))];
    let texts: Vec<String> =
        files.iter().flatten().filter_map(|file| fs::read_to_string(file).ok()).collect();
    let repository = settings::local_repository(&texts, &home).unwrap_or_else(|| home.join(".m2/repository"));
    found.files.push((format!("{HOME}/.m2/settings.xml"), settings::for_sandbox(&texts, &repository)));
    found.env.insert("MAVEN_OPTS".into(), MAVEN_OPTIONS.into());
    // The wrapper keeps there the versions of Maven that it has downloaded.
    found.env.insert("MAVEN_USER_HOME".into(), home.join(".m2").to_string_lossy().into_owned());
    for dir in [repository, home.join(".m2/wrapper")] {
        found.caches.push(Cache { dir, language: NAME, usage: CacheUse::Installed });
    }
}

/// A home that the user lacks could not be made inside a folder that the sandbox only reads.
fn use_gradle_home(found: &mut Toolchains, users: Option<PathBuf>) {
    let home = users.clone().unwrap_or_else(|| Path::new(HOME).join(".gradle"));
    let path = |name: &str| home.join(name).to_string_lossy().into_owned();
    found.env.insert("GRADLE_USER_HOME".into(), home.to_string_lossy().into_owned());
    found.files.push((path("gradle.properties"), GRADLE_PROPERTIES.into()));
    found.files.push((path("init.d/provost.gradle"), include_str!("../../assets/java/init.gradle").into()));
    let Some(home) = users else { return };
    found.mounts.push(Mount::Empty { to: home.clone() });
    // The rest of its caches holds what was built, and the results of tests.
    for dir in ["caches/modules-2", "wrapper/dists", "jdks"].map(|name| home.join(name)) {
        found.caches.push(Cache { dir, language: NAME, usage: CacheUse::Installed });
    }
}
