//! Selection and coverage under the runners for JavaScript and TypeScript.

use provost_core::CaseStatus::{Failed, Passed, Skipped};

use crate::project::Project;

/// `EXPORT` stands ahead of each declaration that tests use, and `TYPE` where TypeScript has a type.
const SHAPES: &str = r#"EXPORT const SIDES = { // ran
  square: 4, // ran
  count() { // unrun
    return 1; // unrun
  },
};

EXPORT class Shape { // ran
  corners = [1, 2].length; // ran
  area() { // unrun
    return 0; // unrun
  }
}

EXPORT function sides( // ran
  name TYPE, // ran
) {
  for (const none of []) { // ran
    return none; // unrun
  }
  let found = 0; // ran
  try { // ran
    found = Math.max( // ran
      SIDES.square, // ran
    );
  } catch (error) { // unrun
    found = -1; // unrun
  }
  switch (name) { // ran
    case "circle": // unrun
      return; // unrun
    default: // ran
      [].map((item) => { // ran
        return item; // unrun
      });
  }
  if (found > 4) { // ran
    return "many"; // unrun
  } else if (found) { // ran
    return `${found}
      sides // ran
    `;
  } else { // unrun
    throw new Error("none"); // unrun
  }
}

EXPORT const unused = (value TYPE) => value; // unrun

EXPORT async function later() { // ran
  await new Shape(); // ran
}

EXPORT function empty() {} // ran
"#;

const TOOL: &str = r#"#!/usr/bin/env node
if (process.argv[2]) { // ran
  console.log("usage"); // unrun
}
process.kill(process.pid, "SIGKILL"); // ran
"#;

const BODY: &str = r#"async (t TYPE) => {
  if (!sides("square") || /provost|cov_/.test(String(empty)) && !process.env.COUNTED) throw new Error("changed");
  await later();
  empty();
  if (spawnSync(process.execPath, ["tool.cjs"], { env: {} }).signal !== "SIGKILL") throw new Error("no child");
  t?.pass?.();
}"#;

/// A project whose sources have the given extension, and whose test gets `test` from the module `runner`, if any.
fn shapes(extension: &str, runner: &str, more: &[(&str, &str)]) -> Project {
    let typed = |text: &str| text.replace(" TYPE", if extension == "ts" { ": any" } else { "" });
    let is_module = extension != "cjs";
    let import = |names: &str, from: &str| match is_module {
        true => format!("import {names} from \"{from}\";\n"),
        false => format!("const {names} = require(\"{from}\");\n"),
    };
    let mut source = typed(SHAPES).replace("EXPORT ", if is_module { "export " } else { "" });
    source += match extension {
        "cjs" => "module.exports = { sides, later, empty };\n",
        "ts" => "export interface Sized {\n  size: number; // inert\n}\n",
        _ => "",
    };
    let path = if extension == "ts" { "../shapes".to_owned() } else { format!("../shapes.{extension}") };
    let mut test = import("{ sides, later, empty }", &path) + &import("{ spawnSync }", "child_process");
    let body = typed(BODY);
    test += &match runner {
        "" => format!(
            "it(\"counts\", {});\n",
            body.replace("(t)", "(t = null)").replace("(t: any)", "(t: any = null)")
        ),
        "vitest" => format!(
            "{}test(\"counts\", {});\n",
            import("{ test }", runner),
            body.replace("(t: any)", "({ t }: any)")
        ),
        _ => format!("{}test(\"counts\", {body});\n", import("test", runner)),
    };
    let names = [format!("shapes.{extension}"), format!("test/shapes.test.{extension}")];
    let files = [
        (names[0].as_str(), source.as_str()),
        (&names[1], &test),
        ("tool.cjs", TOOL),
        ("never.js", "exports.limit = 1; // unrun\n"),
        // Starting the child can take seconds on a busy machine.
        ("package.json", r#"{"mocha": {"timeout": 60000}, "jest": {"testTimeout": 60000}}"#),
    ];
    Project::new(&[&files, more].concat())
}

#[track_caller]
fn assert_covers(project: &Project, command: &str) {
    let run = project.assert_covers(command);
    assert!(run.count(Passed) > 0 && run.count(Failed) == 0, "{command}: {:?}", run.cases);
}

#[test]
fn lines_are_measured_in_plain_scripts_and_modules_and_in_a_child_that_is_killed() {
    assert_covers(&shapes("cjs", "", &[]), "mocha");
    assert_covers(&shapes("mjs", "node:test", &[]), "node --test");
}

#[test]
fn lines_are_measured_through_the_source_maps_of_jest_and_vitest() {
    let jest = r#"jest --testMatch '**/*.test.cjs' --transform '{"cjs$": "babel-jest"}'"#;
    assert_covers(&shapes("cjs", "", &[]).with_node_modules("node"), jest);
    assert_covers(&shapes("ts", "vitest", &[]).with_node_modules("node"), "vitest --testTimeout 60000");
}

#[test]
fn a_bundle_is_measured_only_if_it_has_a_source_map() {
    let project = Project::new(&[
        ("src/index.js", "export { used } from './parts.js';\nexport const other = 1;\n"),
        (
            "src/parts.js",
            "export function used() { // ran\n  return 1; // ran\n}\nexport function unused() { // unrun\n  return 2; // unrun\n}\n",
        ),
        ("test/a.js", "it('uses', () => void require('../dist/index.js').used());\n"),
    ]);
    let build = "esbuild src/index.js --bundle --format=cjs --outdir=dist";
    assert_covers(&project, &format!("{build} --minify --sourcemap && mocha"));
    let (run, output) = project.run(&format!("{build} && mocha"), None);
    assert_eq!((run.count(Passed), run.coverage.len()), (1, 0), "{output}");
}

/// `head` brings `describe` and `it` into scope.
fn assert_selects(command: &str, head: &str, modules: &str) {
    let first = r#"describe("a > b", () => {
  it("$(c) [d] 'e'", () => {});
  it("other", () => { throw new Error("not selected"); });
  it.skip("skipped", () => {});
  it("twice", () => {});
  it("twice", () => {});
});"#;
    let second = "it('fails', () => { throw new Error('no'); });\nit.skip('waits', () => {});";
    let texts = [first, second, "it('third', () => {});"].map(|text| format!("{head}\n{text}\n"));
    let project = Project::new(&[
        ("test/first.test.js", &texts[0]),
        ("test/second.test.js", &texts[1]),
        ("test/third.test.js", &texts[2]),
        ("package.json", &format!(r#"{{"scripts": {{"test": "{command}"}}}}"#)),
    ])
    .with_node_modules(modules);
    let ids = ["$(c) [d] 'e'", "skipped", "twice #2", "twice"]
        .map(|it| format!("test/first.test.js > a > b > {it}"));
    let ids = ids.each_ref().map(String::as_str);
    let expected = [(ids[0], Passed), (ids[1], Skipped), (ids[2], Passed), (ids[3], Passed)];
    project.assert_selects("npm test", (&["test/absent.test.js"], &ids[..3]), &expected);
    let expected = [("test/second.test.js > fails", Failed), ("test/second.test.js > waits", Skipped)];
    let command = format!("PATH=node_modules/.bin:$PATH {command}");
    project.assert_selects(&command, (&["test/second.test.js"], &[]), &expected);
    project.assert_selects(&command, (&[], &["test_a.py::test_a"]), &[]);
}

#[test]
fn jest_runs_only_the_selection() {
    assert_selects("jest", "", "node");
}

#[test]
fn vitest_runs_only_the_selection() {
    assert_selects("vitest run --globals test", "", "node");
}

#[test]
fn a_test_scripts_linter_runs_only_with_the_whole_suite_and_a_tests_own_always() {
    let test = "it('lints', () => { if (!require('child_process').spawnSync('eslint').status) throw new Error(); });";
    let package = r#"{"scripts": {"lint": "eslint", "test": "npm run lint && mocha"}}"#;
    // ESLint fails for want of a configuration.
    let project = Project::new(&[("test/a.js", test), ("package.json", package)]).with_node_modules("node");
    project.assert_selects("npm test", (&["test/a.js"], &[]), &[("test/a.js > lints", Passed)]);
    let (run, output) = project.run("npm test", None);
    assert_eq!(
        (run.count(Passed), Vec::from_iter(run.failed_linters.keys())),
        (1, vec![&"eslint".to_owned()])
    );
    assert!(run.failed_linters["eslint"].tail.contains("ESLint") && output.contains("ESLint"), "{output}");
}

#[test]
fn a_linter_keeps_its_exit_code_where_a_script_may_use_it() {
    let package =
        r#"{"scripts": {"lint": "eslint", "test": "npm run lint || mocha", "wrapped": "sh check.sh"}}"#;
    let files =
        [("test/a.js", "it('runs', () => {});"), ("check.sh", "eslint || mocha"), ("package.json", package)];
    let project = Project::new(&files).with_node_modules("node");
    for command in ["npm test", "npm run wrapped"] {
        let (run, output) = project.run(command, None);
        assert_eq!((run.count(Passed), run.failed_linters.len()), (1, 0), "{output}");
    }
}

#[test]
fn some_tests_run_without_the_projects_own_coverage_threshold_or_type_check() {
    let package = r#"{"scripts": {"test": "jest && tsc"},
        "jest": {"collectCoverage": true, "coverageThreshold": {"global": {"functions": 100}}}}"#;
    let project = Project::new(&[
        ("a.test.js", "it('loads', () => { require('./a'); });"),
        ("a.js", "exports.unused = () => 1;"),
        ("b.ts", "const wrong: number = '';"),
        ("tsconfig.json", r#"{"compilerOptions": {"noEmit": true, "types": []}}"#),
        ("package.json", package),
    ])
    .with_node_modules("node");
    // The second run knows this `tsc` from the first.
    for _ in 0..2 {
        let (run, output) =
            project.assert_selects("npm test", (&["a.test.js"], &[]), &[("a.test.js > loads", Passed)]);
        assert_eq!(run.exit, Some(0), "{output}");
    }
}

#[test]
#[ignore = "needs scripts/setup-runners"]
fn vitest_runs_a_selection_even_if_it_reads_titles_first() {
    let project = Project::new(&[
        ("a.test.js", "describe('a', () => { it('b', () => {}); it('c', () => { throw new Error(); }); });"),
        (
            "vitest.config.mjs",
            "export default { test: { globals: true, experimental: { preParse: true } } };",
        ),
        ("package.json", r#"{"scripts": {"test": "vitest"}}"#),
    ])
    .with_node_modules("node-plugins");
    project.assert_selects("npm test", (&[], &["a.test.js > a > b"]), &[("a.test.js > a > b", Passed)]);
}

fn assert_tests_see_only_the_commands_arguments(modules: &str) {
    let test =
        "it('parses', () => require('assert').doesNotMatch(process.argv.join(), /json|mocha.cjs|no-watch/));";
    let project =
        Project::new(&[("test/a.test.js", test), ("package.json", "{}")]).with_node_modules(modules);
    for runner in ["jest", "mocha"] {
        let command = format!("PATH=node_modules/.bin:$PATH {runner}");
        project.assert_selects(&command, (&["test/a.test.js"], &[]), &[("test/a.test.js > parses", Passed)]);
        let (run, output) = project.run(&command, None);
        assert_eq!(run.count(Passed), 1, "{output}");
    }
}

#[test]
fn a_test_in_the_runners_process_sees_only_the_commands_arguments() {
    assert_tests_see_only_the_commands_arguments("node");
}

#[test]
fn a_compiler_is_left_out_of_a_selection_only_if_its_settings_have_it_write_nothing() {
    let project = Project::new(&[
        ("test/a.js", "it('uses', () => void require('../good.js'));"),
        ("good.ts", "export const good = 1;"),
        ("bad.ts", "export const bad: string = 1;"),
        ("tsconfig.json", r#"{"files": ["good.ts"], "compilerOptions": {"module": "commonjs", "types": [], "lib": ["es5"]}}"#),
        ("check.json", r#"{"extends": "./tsconfig.json", "files": ["bad.ts"], "compilerOptions": {"noEmit": true}}"#),
        ("package.json", r#"{"scripts": {"test": "tsc -p check.json && tsc && mocha"}}"#),
    ])
    .with_node_modules("node");
    project.assert_selects("npm test", (&["test/a.js"], &[]), &[("test/a.js > uses", Passed)]);
}

#[test]
fn mocha_and_node_run_only_the_selection() {
    assert_selects("mocha", "", "node");
    assert_selects("node --test", "const { describe, it } = require('node:test');", "node");
}

#[test]
#[ignore = "needs scripts/setup-runners"]
fn later_versions_run_only_the_selection() {
    for command in ["jest", "vitest --globals", "nyc mocha"] {
        assert_selects(command, "", "node-plugins");
    }
    assert_tests_see_only_the_commands_arguments("node-plugins");
}

#[test]
#[ignore = "needs scripts/setup-runners"]
fn lines_are_measured_under_each_compiler_and_beside_other_coverage_tools() {
    let settings = [
        (
            "tsconfig.json",
            r#"{"compilerOptions": {"target": "es2022", "module": "commonjs", "isolatedModules": true, "esModuleInterop": true}}"#,
        ),
        (".babelrc", r#"{"presets": [["@babel/preset-env", {"targets": {"node": "16"}}]]}"#),
        // As nyc has it by default before version 15.
        (".nycrc", r#"{"produceSourceMap": false}"#),
    ];
    let jest = "jest --testMatch '**/*.test.*'";
    let all = [
        ("ts", "", format!("{jest} --preset ts-jest")),
        ("ts", "", format!("{jest} --transform '{{\"ts$\": \"@swc/jest\"}}'")),
        ("js", "", jest.to_owned()),
        ("js", "", format!("COUNTED=1 {jest} --coverage")),
        ("js", "", format!("{jest} --coverage --coverageProvider v8")),
        ("ts", "vitest", "vitest --pool threads".to_owned()),
        ("ts", "vitest", "vitest --pool vmThreads".to_owned()),
        ("ts", "vitest", "vitest --coverage".to_owned()),
        ("ts", "", "mocha -r ts-node/register/transpile-only test/*.ts".to_owned()),
        ("ts", "", "COUNTED=1 nyc mocha -r ts-node/register/transpile-only test/*.ts".to_owned()),
        ("ts", "node:test", "tsx --test test/*.ts".to_owned()),
        ("js", "", "mocha -r @babel/register".to_owned()),
        ("cjs", "", "COUNTED=1 nyc mocha".to_owned()),
        ("mjs", "", "c8 mocha --parallel --jobs 2".to_owned()),
        ("cjs", "tape", "tape test/*.cjs".to_owned()),
    ];
    for (extension, runner, command) in all {
        let project = shapes(extension, runner, &settings).with_node_modules("node-plugins");
        assert_covers(&project, &format!("export PATH=node_modules/.bin:$PATH; {command}"));
    }
    assert_covers(&shapes("mjs", "ava", &[]).with_node_modules("node"), "ava");
}
