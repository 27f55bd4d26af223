//! Plans the installation of a Gemfile's gems.

use super::{GEMFILE, NAME};
use crate::{
    install::{Install, place},
    tree::{self, Tree, extension, join, own_files},
};

pub(super) fn plan(tree: &dyn Tree, root: &str) -> Install {
    let mut install = Install {
        language: NAME,
        summary: format!("Ruby gems{}", place(root)),
        folder: root.into(),
        script: include_str!("../../assets/ruby/install.bash"),
        helpers: assets!["ruby/wanted.rb", "ruby/list_wanted.rb"].into(),
        env: vec![("BUNDLE_PATH", "$KEPT/gems".into())],
        ..Install::default()
    };
    let gemspecs = own_files(tree).filter(|path| extension(path) == "gemspec" && path.starts_with(root));
    let named = pattern!(
        r#"(?m)^\s*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w.-]+)["']((?:\s*,\s*["'][^"']*["'])*)"#
    );
    for path in gemspecs.chain([join(root, GEMFILE).as_str()]) {
        install.show(tree, path);
        for gem in named.captures_iter(&tree::text(tree, path)) {
            let versions = gem[2].replace(['"', '\''], "");
            install.packages.insert(gem[1].into(), versions.trim_start_matches([',', ' ']).into());
        }
    }
    // A Gemfile may read the pin.
    ["Gemfile.lock", ".ruby-version"].iter().for_each(|name| install.show(tree, &join(root, name)));
    install
}
