// Handles the linters of a package's test script. They are left out when only some tests are to run. With the whole
// suite, one that fails is recorded and the script goes on to its tests.
"use strict";

const fs = require("fs");
const path = require("path");
const { isSelecting } = require("./selection.cjs");

const PACKAGE = /.*\/node_modules\/(?:@biomejs\/)?([^/]+)\//;
const LAUNCHER = /\/(npm|pnpm|yarn|corepack|npm-run-all2?|concurrently|cross-env|c8|nyc)\/(bin|dist|src)\//;
const RECORDS = path.join(__dirname, "../linters");

/**
 * A file name that stands for `parts`.
 * @param {unknown[]} parts
 */
function nameFor(...parts) {
  return require("crypto").createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

/**
 * Whether this `tsc` writes no files, by its arguments or its project's settings.
 * @param {string} script
 */
function onlyChecksTypes(script) {
  const library = path.join(script, "../../lib/typescript.js");
  if (process.argv.includes("--noEmit") || !fs.existsSync(library)) return process.argv.includes("--noEmit");
  const ts = require(library);
  const { options, fileNames, errors } = ts.parseCommandLine(process.argv.slice(2));
  const project = options.project || ".";
  const file = ts.sys.directoryExists(project) ? path.join(project, "tsconfig.json") : project;
  if (errors.length || fileNames.length || options.build) return false;
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic() {} };
  return Boolean(ts.getParsedCommandLineOfConfigFile?.(file, options, host)?.options.noEmit);
}

/**
 * Loading TypeScript takes longer than many a test, so a sandbox remembers each `tsc` that only checks types.
 * @param {string} script
 */
function isKnownToOnlyCheckTypes(script) {
  const mark = path.join(__dirname, "../..", `tsc-${nameFor(process.cwd(), process.argv)}`);
  if (!fs.existsSync(mark) && onlyChecksTypes(script)) fs.writeFileSync(mark, "");
  return fs.existsSync(mark);
}

/**
 * Whether the script that is running names `linter`, and is one in which a failure would only end the test command.
 * @param {string} linter
 */
function isChained(linter) {
  const { npm_lifecycle_event: event, npm_lifecycle_script: own, PROVOST_NPX_SCRIPT: outer } = process.env;
  const [running, listing] = [(event === "npx" ? outer : own) || "", path.join(RECORDS, "scripts.json")];
  /** @type {string[]} */
  const scripts = fs.existsSync(listing) ? JSON.parse(fs.readFileSync(listing, "utf8")) : [];
  // Within quotes is another shell's script, which may make use of the failure.
  const words = (/** @type {string} */ script) => script.replace(/'[^']*'|"[^"]*"/g, "").split(/[\s/]/);
  return scripts.some((script) => running.startsWith(script) && words(script).includes(linter));
}

/**
 * Runs this process's program in a child, records it if it fails, and ends as if it had not.
 * @param {string} linter
 */
function runAndRecord(linter) {
  const started = path.join(RECORDS, nameFor(linter, process.cwd(), process.argv.slice(2)));
  const isLate = Boolean(process.env.PROVOST_LINTS_LATE);
  if (isLate && fs.existsSync(started)) process.exit(0);
  fs.writeFileSync(started, "");
  const log = path.join(RECORDS, `${Date.now()}-${process.pid}`);
  const file = fs.openSync(log, "a");
  const args = [...process.execArgv, ...process.argv.slice(1)];
  const { status } = require("child_process").spawnSync(process.execPath, args, { stdio: ["inherit", file, file] });
  const output = fs.readFileSync(log, "utf8");
  // Out of its turn, a linter may crash for want of a step before it, and a crash on the base would excuse any complaint.
  // JSHint and TSLint exit with 2 for findings.
  const isVoid = isLate && Number(status) > 1 && !["jshint", "tslint"].includes(linter);
  if (status && !isVoid) fs.writeFileSync(`${log}.failed`, `provost: failed linter ${linter} ${status}\n${output}`);
  process.stdout.write(output);
  // A linter that was killed has not had its say.
  process.exit(status === null ? 1 : 0);
}

/**
 * Takes this process over if it is a linter that a package's script has started, and no test.
 * @param {string} script the real path of its main script
 */
function handleLinter(script) {
  // npx puts its own command in the place of the package's script.
  if (script.endsWith("/npx-cli.js")) process.env.PROVOST_NPX_SCRIPT = process.env.npm_lifecycle_script || "";
  if (process.env.PROVOST_IN_TESTS || LAUNCHER.test(script)) return;
  process.env.PROVOST_IN_TESTS = "1";
  if (!process.env.npm_lifecycle_script) return;
  const names = fs.readFileSync(path.join(__dirname, "linters.txt"), "utf8").trim().split("\n");
  const linter = names.find((name) => name === script.match(PACKAGE)?.[1]);
  if (!isSelecting()) {
    if (linter && isChained(linter)) runAndRecord(linter);
  } else if (linter || (script.endsWith("/typescript/bin/tsc") && isKnownToOnlyCheckTypes(script))) {
    process.exit(0);
  }
}

module.exports = { handleLinter };
