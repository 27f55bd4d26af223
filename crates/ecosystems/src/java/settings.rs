//! The part of Maven's settings that says where artifacts come from. Servers, proxies and properties can hold logins, and
//! stay out.

use std::path::{Path, PathBuf};

use super::xml::Element;
use crate::toolchains::mirrors::without_logins;

/// The local repository that the first of `files` to name one names.
pub(super) fn local_repository(files: &[String], home: &Path) -> Option<PathBuf> {
    let named = files.iter().filter_map(|text| Some(Element::parse(text)?.value("localRepository")));
    let mut paths = named.map(|path| PathBuf::from(path.replace("${user.home}", &home.to_string_lossy())));
    paths.find(|path| path.is_absolute())
}

/// Settings with the mirrors and the active profiles' repositories of `files`, which are texts.
pub(super) fn for_sandbox(files: &[String], repository: &Path) -> String {
    let roots: Vec<_> = files.iter().filter_map(|text| Element::parse(text)).collect();
    let all = |path| roots.iter().flat_map(move |root| root.all(path));
    let mirrors: String =
        all("mirrors/mirror").filter(|it| it.value("blocked") != "true").map(source).collect();
    let is_active = |profile: &&Element<'_>| {
        let listed = format!(">{}<", profile.value("id"));
        all("activeProfiles/activeProfile").any(|active| active.whole().contains(&listed))
            || profile.all("activation").iter().any(|it| it.value("activeByDefault") == "true")
    };
    let sources = |path| -> String {
        all("profiles/profile").filter(is_active).flat_map(|it| it.all(path)).map(source).collect()
    };
    format!(
        "<settings><localRepository>{}</localRepository><mirrors>{mirrors}</mirrors><profiles><profile><id>user</id>\
         <repositories>{}</repositories><pluginRepositories>{}</pluginRepositories></profile></profiles>\
         <activeProfiles><activeProfile>user</activeProfile></activeProfiles></settings>\n",
        quick_xml::escape::escape(repository.to_string_lossy()),
        sources("repositories/repository"),
        sources("pluginRepositories/pluginRepository"),
    )
}

/// A mirror or a repository, with only its name, its address and what it stands for.
fn source(element: &Element<'_>) -> String {
    let parts = ["id", "url", "mirrorOf"].into_iter().filter(|name| !element.value(name).is_empty());
    let parts: Vec<_> =
        parts.map(|name| format!("<{name}>{}</{name}>", without_logins(element.value(name)))).collect();
    format!("<{0}>{1}</{0}>", element.name, parts.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_and_active_repositories_are_kept_and_logins_are_not() {
        let own = "<settings><servers><server><password>dummy</password></server></servers>\
            <mirrors><!-- <mirror><url>http://dummy.test</url></mirror> -->\
            <mirror><id>a</id><url>https://me:dummy@a.test/m</url><mirrorOf>*</mirrorOf></mirror></mirrors><profiles>\
            <profile><id>on</id><properties><key>dummy</key></properties>\
            <repositories><repository><id>b</id><url>https://b.test</url></repository></repositories></profile>\
            <profile><id>off</id><repositories><repository><url>https://dummy.test</url></repository></repositories></profile>\
            </profiles><activeProfiles><activeProfile>on</activeProfile></activeProfiles></settings>";
        let kept = for_sandbox(&[own.into()], Path::new("/cache"));
        assert!(
            kept.contains("https://a.test/m") && kept.contains("https://b.test") && !kept.contains("dummy"),
            "{kept}"
        );
    }
}
