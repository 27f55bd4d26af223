// Says which tests a run was asked for, if it was not asked for all.
"use strict";

const fs = require("fs");
const path = require("path");

const SCRATCH = path.dirname(__dirname);
const FILE = path.join(SCRATCH, "focus/selection.json");
// V8 refuses a regular expression that is too large, and Linux an argument of over 128 KiB.
const MAX_PATTERN_CHARS = 100000;

/** @param {string} text */
function escape(text) {
  // An id spells out half of a surrogate pair.
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\\\\(ud[89a-f][0-9a-f]{2})/g, "(?:$&|\\$1)");
}

/** @param {string} file */
function isFile(file) {
  try {
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

class Selection {
  /** @param {{root: string, files: string[], tests: string[]}} given */
  constructor({ root, files, tests }) {
    this.root = root;
    /** The files that were selected whole. Like all paths here, they are absolute. */
    this.whole = new Set(files.filter(isFile).flatMap((file) => [file, fs.realpathSync(file)]));
    /** @type {Map<string, Set<string>>} The titles that were selected in each other file, joined as ids join them. */
    this.titles = new Map();
    for (const id of tests) {
      const parts = id.split(" > ");
      const fileOf = (/** @type {number} */ count) => path.resolve(root, parts.slice(0, count).join(" > "));
      const count = parts.findIndex((_, at) => this.titles.has(fileOf(at + 1)) || isFile(fileOf(at + 1))) + 1;
      if (count && !this.whole.has(fileOf(count))) {
        this.titles.set(
          fileOf(count),
          (this.titles.get(fileOf(count)) || new Set()).add(parts.slice(count).join(" > ")),
        );
      }
    }
  }

  files() {
    return [...this.whole, ...this.titles.keys()];
  }

  /** @param {string} file */
  hasFile(file) {
    return this.whole.has(file) || this.titles.has(file);
  }

  /**
   * A test's titles as its id has them, without the folders that differ from one run to the next.
   * @param {string[]} titles
   */
  name(titles) {
    const text = titles.filter(Boolean).join(" > ").split(SCRATCH).join("<scratch>");
    return text.split(`file://${this.root}/`).join("").split(`${this.root}/`).join("");
  }

  /**
   * A pattern for each of `names`, in which titles may be joined by spaces. Undefined if it would be too large.
   * @param {string[]} names
   */
  pattern(names) {
    const exact = [...new Set(names)].map((name) => name.split(" > ").map(escape).join("(?: > |\\s+)"));
    const pattern = `^\\s*(?:${exact.join("|")})\\s*$|${escape(`${this.root}/`)}|${escape(SCRATCH)}`;
    return Buffer.byteLength(pattern) > MAX_PATTERN_CHARS ? undefined : pattern.split("\0").join("\\x00");
  }

  /** A pattern for the full names of all the selected tests, or undefined if some file is to be run whole. */
  namePattern() {
    const runsWhole = [...this.whole].some((file) => /\.([cm]?[jt]sx?|coffee|vue|svelte)$/.test(file));
    return runsWhole ? undefined : this.pattern([...this.titles.values()].flatMap((names) => [...names]));
  }
}

function isSelecting() {
  return fs.existsSync(FILE);
}

/** @returns {Selection | undefined} */
function load() {
  return isSelecting() ? new Selection(JSON.parse(fs.readFileSync(FILE, "utf8"))) : undefined;
}

module.exports = { Selection, isFile, isSelecting, load };
