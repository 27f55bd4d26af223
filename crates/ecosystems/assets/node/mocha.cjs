// Reports every Mocha case beside whichever reporter is in use, and keeps Mocha from bailing.
"use strict";

const fs = require("fs");
const path = require("path");
const { load } = require("./selection.cjs");
const { claim, explain, writer } = require("./session.cjs");

/**
 * @typedef {object} Runnable
 * @property {string} type
 * @property {string} title
 * @property {string} [file]
 * @property {string} [body]
 * @property {Runnable} [parent]
 * @property {() => string[]} [titlePath]
 */

/**
 * @param {Runnable | undefined} test
 * @returns {string[]}
 */
function titles(test) {
  if (!test) return [];
  return test.titlePath ? test.titlePath() : [...titles(test.parent), test.title].filter(Boolean);
}

/**
 * @param {any} Mocha
 * @param {import("./session.cjs").Writer} write
 */
function observeLoading(Mocha, write) {
  for (const method of ["loadFiles", "loadFilesAsync"].filter((name) => Mocha.prototype[name])) {
    const load = Mocha.prototype[method];
    Mocha.prototype[method] = function (/** @type {unknown[]} */ ...args) {
      let file = "";
      this.suite.on("pre-require", (/** @type {unknown} */ _, /** @type {string} */ next) => (file = next));
      // Mocha gives up at the first file that does not load.
      const fail = (/** @type {unknown} */ error) => {
        write({ event: "load_error", file, detail: explain(error) });
        write({ event: "end" });
        throw error;
      };
      try {
        const loaded = load.apply(this, args);
        return loaded instanceof Promise ? loaded.catch(fail) : loaded;
      } catch (error) {
        return fail(error);
      }
    };
  }
}

/**
 * Takes the tests that were not selected out of the `root` suite.
 * Every file has been loaded, since any of them may set up hooks or globals for the others.
 * @param {any} root
 * @param {import("./selection.cjs").Selection} selection
 */
function prune(root, selection) {
  const suites = [root];
  for (const suite of suites) suites.push(...suite.suites);
  const fileOf = (/** @type {Runnable} */ test) => path.resolve(test.file || test.parent?.file || "");
  const missing = new Map([...selection.titles].map(([file, names]) => [file, new Set(names)]));
  for (const test of suites.flatMap((suite) => suite.tests))
    missing.get(fileOf(test))?.delete(selection.name(titles(test)));
  // A test that a hook adds is not there yet, so its file is run whole.
  const incomplete = [...missing].filter(([, names]) => [...names].some((name) => !/ #\d+$/.test(name)));
  const whole = new Set([...selection.whole, ...incomplete.map(([file]) => file)]);
  const isSelected = (/** @type {Runnable} */ test) =>
    whole.has(fileOf(test)) || selection.titles.get(fileOf(test))?.has(selection.name(titles(test)));
  for (const suite of suites) suite.tests = suite.tests.filter(isSelected);
}

/**
 * @param {any} Mocha
 * @param {import("./session.cjs").Writer} write
 */
function observeRunner(Mocha, write) {
  const selection = load();
  /** @type {unknown} */
  let outermost;
  /** @type {Map<string | undefined, number>} */
  const bodies = new Map();
  /** @type {Set<Runnable>} */
  const reported = new Set();
  const { emit } = Mocha.Runner.prototype;
  Mocha.Runner.prototype.emit = function (/** @type {string} */ type, /** @type {any[]} */ ...args) {
    if (type === "start" && !outermost) {
      outermost = this;
      if (selection) prune(this.suite, selection);
    }
    const [test, error] = args;
    const status = { pass: "passed", fail: "failed", pending: "skipped" }[type];
    if (this === outermost && type === "end") {
      if (this._abort) write({ event: "stopped", detail: "mocha abandoned the run after an uncaught error" });
      write({ event: "end" });
    } else if (this === outermost && (status || type === "test")) {
      const place = { file: test.file || test.parent?.file, name: titles(test) };
      const detail = type === "fail" ? explain(error) : "";
      if (type === "test") {
        write({ event: "start", ...place });
      } else if (test.type !== "test") {
        // A hook that fails keeps the rest of its suite from running.
        if (type === "fail") write({ event: "load_error", ...place, detail });
      } else if (reported.has(test)) {
        // A test can still fail after it has passed, as when it calls `done` twice.
        if (type === "fail") write({ event: "late_failure", ...place, detail });
      } else {
        reported.add(test);
        if (!bodies.has(test.body)) bodies.set(test.body, bodies.size);
        write({ event: "case", ...place, status, detail, site: test.body ? String(bodies.get(test.body)) : undefined });
      }
    }
    return emit.call(this, type, ...args);
  };

  const { run } = Mocha.prototype;
  const { bail } = Mocha.Suite.prototype;
  // Once the run has started, a Mocha that bails is the tests' own.
  Mocha.Suite.prototype.bail = function (/** @type {unknown[]} */ ...args) {
    return bail.apply(this, args.length && !outermost ? [false] : args);
  };
  Mocha.prototype.run = function (/** @type {unknown[]} */ ...args) {
    if (!outermost) this.options.bail = false;
    if (!outermost && selection && this.options.parallel) {
      this.files = this.files.filter((/** @type {string} */ file) => selection.hasFile(path.resolve(file)));
    }
    return run.apply(this, args);
  };
}

// Workers of a parallel run load this file too, after the report has been claimed.
if (process.env.PROVOST_REPORTS) {
  const write = writer(claim("mocha"));
  const exported = require(fs.realpathSync(process.argv[1]).replace(/\/(bin|lib\/cli)\/[^/]+$/, ""));
  const Mocha = exported.default || exported;
  observeLoading(Mocha, write);
  observeRunner(Mocha, write);
  // Mocha has read the arguments that brought this file in, and a test that parses them must not meet them.
  const at = process.argv.indexOf(__filename);
  if (at > 0) process.argv.splice(at - 1, 2);
  if (process.argv.includes("--no-watch")) process.argv.splice(process.argv.lastIndexOf("--no-watch"), 1);
}
