//! Finds a package's test script, or the runner that it depends on.

use crate::tree::{self, MAX_SAMPLES, Tree, has, own_files};

pub(super) fn test_command(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Option<String> {
    let package: serde_json::Value =
        serde_json::from_str(&tree::text(tree, "package.json")).unwrap_or_default();
    let script = package["scripts"]["test"].as_str().unwrap_or_default();
    if !script.trim().is_empty() && !script.contains("no test specified") {
        let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")];
        let manager = locks.iter().find(|(lock, manager)| has(tree, lock) && installed(manager));
        return Some(format!("{} test", manager.map_or("npm", |(_, manager)| manager)));
    }
    let looks_like_test =
        pattern!(r"((^|/)(tests?|__tests__)/.*|[._-](test|spec)|(^|/)test(-[^/]*)?)\.[cm]?[jt]sx?$");
    let tests: Vec<_> = own_files(tree).filter(|path| looks_like_test.is_match(path)).collect();
    let depends = |runner: &&str| {
        ["devDependencies", "dependencies"].iter().any(|kind| package[kind][runner].is_string())
    };
    if let Some(runner) = ["vitest", "jest", "mocha"].into_iter().find(depends) {
        return (!tests.is_empty()).then(|| format!("node_modules/.bin/{runner}"));
    }
    let built_in = tests.iter().take(MAX_SAMPLES).any(|path| tree::text(tree, path).contains("node:test"));
    built_in.then(|| "node --test".to_owned())
}
