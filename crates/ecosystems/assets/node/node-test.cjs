// Reports every node:test case. Also loaded into each test file's process, to notice an early exit.
"use strict";

const path = require("path");
const { nodeTestNeeds } = require("./narrow.cjs");
const { explain, writer } = require("./session.cjs");

const MAX_STDERR_CHARS = 4000;

const report = process.env.PROVOST_NODE_REPORT;
const write = report ? writer(report) : () => {};
const startsFiles = process.execArgv.includes("--test") && !process.execArgv.some((arg) => /isolation=none/.test(arg));

if (report && !startsFiles && require("worker_threads").isMainThread) {
  // Node counts this as a file with no tests.
  if (process.env.NODE_TEST_CONTEXT && !nodeTestNeeds(process.argv[1])) process.exit(0);

  // From here on, any process that starts is the tests' own.
  delete process.env.PROVOST_NODE_REPORT;
  const ours = process.execArgv.findIndex((arg) => arg === `--test-reporter=${__filename}`);
  if (ours >= 0) process.execArgv.splice(ours, 2);

  // Node counts a file that exits with 0 as passing, however many of its tests are left.
  const { exit } = process;
  const file = process.argv[1];
  process.exit = function (code) {
    const caller = String(new Error().stack).split("\n")[2] || "";
    if (!caller.includes("node:internal/test_runner")) {
      write({ event: "stopped", detail: `${file} called process.exit(${code === undefined ? "" : code})` });
    }
    return exit.call(process, code);
  };
}

/**
 * @typedef {object} Test
 * @property {string} name
 * @property {number} nesting
 * @property {string} [file]
 * @property {number} [line]
 * @property {number} [column]
 * @property {string | boolean} [skip]
 * @property {string | boolean} [todo]
 * @property {string | boolean} [expectFailure]
 * @property {string} [message]
 * @property {{type?: string, error?: {cause?: unknown, failureType?: string}}} [details]
 */

/**
 * @param {Test} test
 * @param {boolean} passed
 * @returns {{status: string, detail: string}}
 */
function outcome(test, passed) {
  const error = test.details?.error;
  const detail = error ? explain(error.cause ?? error) : "";
  const marked = (/** @type {unknown} */ mark) => mark !== undefined && mark !== false;
  const reason = (/** @type {unknown} */ mark) => (typeof mark === "string" ? mark : "");
  if (marked(test.todo)) return passed ? { status: "skipped", detail: reason(test.todo) || "todo" } : { status: "known_failure", detail };
  if (!passed) return { status: "failed", detail };
  if (marked(test.skip)) return { status: "skipped", detail: reason(test.skip) };
  return { status: marked(test.expectFailure) ? "known_failure" : "passed", detail: "" };
}

/**
 * @param {AsyncIterable<{type: string, data: Test}>} events
 * @returns {AsyncGenerator<string>}
 */
module.exports = async function* (events) {
  /** @type {Test[]} */
  const open = [];
  /** @type {Map<string, string>} */
  const stderr = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      const file = path.resolve(data.file || "");
      stderr.set(file, ((stderr.get(file) || "") + data.message).slice(-MAX_STDERR_CHARS));
    } else if (type === "test:plan" && data.nesting === 0) {
      // The last event that is sure to arrive when Node is told to force its exit.
      write({ event: "end" });
    } else if (type === "test:start") {
      open.splice(data.nesting, Infinity, data);
    } else if (type === "test:pass" || type === "test:fail") {
      const passed = type === "test:pass";
      const chain = [...open.slice(0, data.nesting), data];
      const file = chain[0].file || process.argv[1];
      const name = chain.map((test) => test.name);
      const { status, detail } = outcome(data, passed);
      if (data.nesting === 0 && path.resolve(data.name) === path.resolve(file || "")) {
        const printed = stderr.get(path.resolve(file));
        if (!passed) write({ event: "load_error", file, detail: printed ? explain(printed) : detail });
      } else if (data.details?.type !== "suite" || status === "skipped") {
        write({ event: "case", file, name, status, detail, site: `${data.line}:${data.column}` });
      } else if (status === "failed" && data.details.error?.failureType !== "subtestsFailed") {
        write({ event: "load_error", file, name, detail });
      }
    }
  }
  write({ event: "end" });
  yield "";
};
