// Leaves out the linters of a package's test script when only some tests are to run. The whole suite's run has them.
"use strict";

const { isSelecting } = require("./selection.cjs");

const LINTER = /\/node_modules\/(@biomejs\/biome|eslint|jshint|knip|oxlint|prettier|(semi)?standard|tsd|tslint|xo)\//;
const LAUNCHER = /\/(npm|pnpm|yarn|corepack|npm-run-all2?|concurrently|cross-env|c8|nyc)\/(bin|dist|src)\//;

/**
 * Ends this process if it is a linter that no test has started.
 * @param {string} script the real path of its main script
 */
function skipLinter(script) {
  if (!isSelecting() || process.env.PROVOST_IN_TESTS || LAUNCHER.test(script)) return;
  const checksTypes = script.endsWith("/typescript/bin/tsc") && process.argv.includes("--noEmit");
  if (process.env.npm_lifecycle_script && (LINTER.test(script) || checksTypes)) process.exit(0);
  process.env.PROVOST_IN_TESTS = "1";
}

module.exports = { skipLinter };
