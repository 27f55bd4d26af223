// Loaded into every Node process that the command starts. Instruments those that are test runners.
"use strict";

const fs = require("fs");
const path = require("path");
const { handleLinter } = require("./linters.cjs");
const narrow = require("./narrow.cjs");
const { claim, startCoverage, without, writer } = require("./session.cjs");

const MAX_SCRIPT_BYTES = 1 << 20;
// The last version of Jest that react-scripts came with.
const REACT_SCRIPTS_JEST = 27;
const WRAPPER = /\/\.node-spawn-wrap-/;
const SWITCH_VALUE = /^(\d+|true|false)$/;

/**
 * Sets this process's arguments, with `added` ahead of any `--`.
 * @param {string[]} args
 * @param {string[]} added
 */
function setArguments(args, added) {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  process.argv.splice(2, Infinity, ...args.slice(0, end), ...added, ...args.slice(end));
}

/**
 * @param {string} folder a package's
 * @returns {string}
 */
function versionOf(folder) {
  return JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8")).version;
}

/** @param {string} folder a package's */
function majorVersion(folder) {
  return parseInt(versionOf(folder), 10);
}

/**
 * Starts a report whose body is the JSON file that the runner writes as it ends.
 * @param {string} runner
 * @param {string} [chosen] where the command already sends that file
 * @returns {string} the file
 */
function claimWithFile(runner, chosen) {
  const report = claim(runner);
  const file = chosen ? path.resolve(chosen) : `${report}.json`;
  const { appendFileSync, existsSync, readFileSync } = fs;
  if (existsSync(file)) fs.unlinkSync(file);
  process.on("exit", () => existsSync(file) && appendFileSync(report, readFileSync(file)));
  return file;
}

/**
 * Tests that run in Jest's own process may parse its arguments. So the command's own are put back when Jest makes a
 * context for tests, by which time it has read ours.
 * @param {string[]} given
 */
function restoreArgumentsForTests(given) {
  const vm = /** @type {any} */ (require("vm"));
  const { createContext } = vm;
  vm.createContext = (/** @type {unknown[]} */ ...args) => {
    setArguments(given, []);
    return createContext(...args);
  };
}

/** @param {number} version */
function jest(version) {
  const given = process.argv.slice(2);
  if (given.some((arg) => /^--(listTests|showConfig|version|help|clearCache|init)$/.test(arg))) return;
  const unwanted = /^(-b|-u|--(no-)?(bail|ci|json|watch|watchAll|watch-all|updateSnapshot|update-snapshot))(=|$)/;
  const output = /^--output(File|-file)(=|$)/;
  const at = given.findIndex((arg) => output.test(arg));
  const file = claimWithFile("jest", at < 0 ? undefined : given[at].replace(output, "") || given[at + 1]);
  const added = ["--ci", "--bail=0", "--watchAll=false", "--testLocationInResults", "--json", `--outputFile=${file}`];
  setArguments(without(without(given, unwanted, SWITCH_VALUE), output, /./), [
    ...added,
    ...narrow.jest(given, version),
  ]);
  restoreArgumentsForTests(given);
}

/** @param {string} folder */
function vitest(folder) {
  const given = process.argv.slice(2);
  if (/^(bench|list|init|-v|--version|-h|--help)$/.test(given[0])) return;
  if (/^(watch|dev)$/.test(given[0])) given[0] = "run";
  let args = without(given, /^(-w|-u|--(bail|watch|run|update|ui|includeTaskLocation))(=|$)/, SWITCH_VALUE);
  const added = ["--run", "--bail=0"];
  if (process.env.PROVOST_OPERATOR_REPORT) {
    // A reporter named here would replace the configured one, which writes the operator's report.
    fs.unlinkSync(claim("vitest"));
  } else {
    args = without(args, /^--(reporter|outputFile(\.\w+)?)(=|$)/, /./);
    added.push("--reporter=default", "--reporter=json", `--outputFile.json=${claimWithFile("vitest")}`);
    if (majorVersion(folder) >= 3) added.push("--includeTaskLocation");
  }
  const narrowed = narrow.vitest(args);
  // Vitest can skip files by reading their titles, and then finds none that a whole title's pattern matches.
  if (narrowed !== args && versionOf(folder).localeCompare("4.1", "en", { numeric: true }) >= 0) {
    added.push("--experimental.preParse=false");
  }
  setArguments(narrowed, added);
}

/** @param {string} folder */
function mocha(folder) {
  const plugin = path.join(__dirname, "mocha.cjs");
  if (process.argv.some((arg) => arg.endsWith(plugin))) return;
  // The command's own `--require` comes ahead of the plugin, and may load watched files.
  startCoverage();
  const args = without(process.argv.slice(2), /^(-w|--watch)$/);
  setArguments(args, ["--require", plugin, ...(majorVersion(folder) >= 6 ? ["--no-watch"] : [])]);
}

/** AVA takes no reporter of ours, so it is asked for TAP, and what it prints is copied to the report. */
function ava() {
  const given = process.argv.slice(2);
  if (given.some((arg) => /^(debug|reset-cache|-h|--help|--version)$/.test(arg))) return;
  const unwanted = /^(-[tuvw]|--(no-)?(tap|verbose|watch|fail-fast|update-snapshots))(=|$)/;
  setArguments(without(given, unwanted, SWITCH_VALUE), ["--tap", "--no-fail-fast"]);
  const file = fs.openSync(claim("ava"), "a");
  const stdout = /** @type {any} */ (process.stdout);
  const { write } = stdout;
  stdout.write = (/** @type {string} */ text, /** @type {unknown[]} */ ...rest) => {
    fs.writeSync(file, text);
    return write.call(stdout, text, ...rest);
  };
  process.on("exit", (code) => fs.writeSync(file, `\nprovost: exit ${code}\n`));
}

/** Node has read its own options by now, so it is started again with the reporter among them. */
function nodeTest() {
  const options = without(process.execArgv, /^--watch$/);
  const count = (/** @type {RegExp} */ option) => options.filter((arg) => option.test(arg)).length;
  const inherited = (process.env.NODE_OPTIONS || "").split(" ");
  const reporter = /^--test-reporter(=|$)/;
  const destination = /^--test-reporter-destination(=|$)/;
  if (!count(reporter) && !inherited.some((arg) => reporter.test(arg))) options.push("--test-reporter=spec");
  if (!count(destination) && !inherited.some((arg) => destination.test(arg))) {
    options.push("--test-reporter-destination=stdout");
  }
  const plugin = path.join(__dirname, "node-test.cjs");
  options.unshift(`--require=${plugin}`, ...narrow.nodeTest(options));
  options.push(`--test-reporter=${plugin}`, "--test-reporter-destination=stderr");
  const report = claim("node");
  const env = { ...process.env, PROVOST_NODE_REPORT: report };
  const paths = process.argv.slice(1);
  const args = [
    ...options,
    ...(options.includes("--test") && !paths.some((arg) => arg[0] === "-") ? narrow.nodeTestFiles(paths) : paths),
  ];
  const { status, signal } = require("child_process").spawnSync(process.execPath, args, { env, stdio: "inherit" });
  if (signal) writer(report)({ event: "stopped", detail: `node was ended by ${signal}` });
  process.exit(status === null ? 1 : status);
}

/**
 * Whether this is a test file that is run as a plain script.
 * @param {string} script
 */
function usesNodeTest(script) {
  if (script.includes("/node_modules/") || fs.statSync(script).size > MAX_SCRIPT_BYTES) return false;
  const imports = fs.readFileSync(script, "utf8").match(/^(?!\s*(\/\/|\*)).*(from|require\()\s*["']node:test["'].*$/gm);
  // A script that calls `run` chooses its own reporters.
  return imports !== null && !imports.some((line) => /\brun\b/.test(line));
}

/**
 * Whether this is tape, or a test file for it that is run as a plain script. Their results are read from the output.
 * @param {string} script
 */
function usesTape(script) {
  if (script.includes("/node_modules/")) return script.endsWith("/tape/bin/tape");
  return (
    fs.statSync(script).size <= MAX_SCRIPT_BYTES &&
    /(from|require\()\s*["']tape["']/.test(fs.readFileSync(script, "utf8"))
  );
}

/** Yarn puts a `node` of its own ahead of the shim that restores a replaced NODE_OPTIONS. */
function keepShimsFirst() {
  const prototype = /** @type {any} */ (require("child_process").ChildProcess.prototype);
  const { spawn } = prototype;
  const shims = `PATH=${process.env.PROVOST_ADDED_PATH}:`;
  prototype.spawn = function (/** @type {{envPairs?: string[]}} */ options) {
    if (options.envPairs) options.envPairs = options.envPairs.map((pair) => pair.replace(/^PATH=/, () => shims));
    return spawn.call(this, options);
  };
}

/** Before version 15, nyc starts a wrapper in each program's place, which then runs the program in the same process. */
function lookAgainWhenUnwrapped() {
  const modules = /** @type {any} */ (require("module"));
  const { runMain } = modules;
  modules.runMain = (/** @type {unknown[]} */ ...given) => {
    if (!WRAPPER.test(process.argv[1] || "")) main();
    return runMain(...given);
  };
}

/**
 * Lines can be found in what nyc has rewritten only by a source map, which it makes by default since version 15.
 * @param {string} folder
 */
function nyc(folder) {
  if (majorVersion(folder) >= 10) process.argv.splice(2, 0, "--produce-source-map=true");
}

function main() {
  const entry = process.argv[1] || "";
  const script = fs.existsSync(entry) && fs.statSync(entry).isFile() ? fs.realpathSync(entry) : "";
  handleLinter(script);
  const hasReporters = process.allowedNodeEnvironmentFlags.has("--test-reporter");
  if (process.execArgv.includes("--test")) {
    if (hasReporters) nodeTest();
  } else if (WRAPPER.test(entry)) lookAgainWhenUnwrapped();
  else if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) jest(majorVersion(path.join(script, "../..")));
  else if (script.endsWith("/react-scripts/scripts/test.js")) jest(REACT_SCRIPTS_JEST);
  else if (script.endsWith("/vitest/vitest.mjs")) vitest(path.dirname(script));
  else if (/\/mocha\/bin\/_?mocha(\.js)?$/.test(script)) mocha(path.join(script, "../.."));
  else if (/\/ava\/(entrypoints\/)?cli\.m?js$/.test(script)) ava();
  else if (script.endsWith("/nyc/bin/nyc.js")) nyc(path.join(script, "../.."));
  else if (/\/yarn[^/]*\.c?js$/.test(script)) keepShimsFirst();
  else if (script && hasReporters && !process.env.NODE_TEST_CONTEXT && usesNodeTest(script)) nodeTest();
  else if (script && usesTape(script)) startCoverage();
}

if (process.env.PROVOST_REPORTS && require("worker_threads").isMainThread) main();
