// The watched files, and the record of their lines that all of a run's processes add to.
"use strict";

// Bound here because tests replace such functions with mocks.
const { closeSync, existsSync, fstatSync, openSync, readSync, writeSync } = require("fs");
const path = require("path");
const { parse, stringify } = JSON;

const SCRATCH = path.dirname(__dirname);
const LISTING = `${SCRATCH}/focus/javascript.watched`;

/**
 * @param {number} descriptor
 * @param {number} start
 */
function readFrom(descriptor, start) {
  const bytes = Buffer.alloc(fstatSync(descriptor).size - start);
  return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, start));
}

/** @param {string} file */
function read(file) {
  const descriptor = openSync(file, "r");
  try {
    return readFrom(descriptor, 0)
      .toString()
      .replace(/^\uFEFF/, "");
  } finally {
    closeSync(descriptor);
  }
}

/**
 * @typedef {object} File
 * @property {string} path
 * @property {string} text
 * @property {number[]} lines the watched ones
 * @property {Set<number>} run
 * @property {Set<number>} [runnable] undefined until some process has loaded the file
 */

/**
 * @typedef {object} Entry
 * @property {string} [file]
 * @property {number[]} [run]
 * @property {number[]} [not_run]
 * @property {boolean} [doubtful] the file may have run where it could not be seen
 * @property {"source" | "built"} [saw] a script of the project ran, which was one of its files or was built from unknown ones
 */

class Watched {
  constructor() {
    const [repository, ...fields] = read(LISTING).split("\0");
    this.repository = repository;
    /** @type {Map<string, File>} */
    this.files = new Map();
    for (let at = 0; at + 1 < fields.length; at += 2) {
      const file = { path: fields[at], lines: fields[at + 1].split(" ").map(Number), run: new Set() };
      try {
        this.files.set(file.path, { ...file, text: read(file.path) });
      } catch {
        // A file that is not in this tree cannot run.
      }
    }
    this.record = openSync(`${SCRATCH}/coverage/javascript`, "a+");
    this.position = 0;
    /** @type {Set<string>} */
    this.known = new Set();
    this.catchUp();
  }

  /** Learns what has been recorded since the last call. */
  catchUp() {
    const added = readFrom(this.record, this.position);
    const length = added.lastIndexOf("\n") + 1;
    this.position += length;
    for (const line of added.toString("utf8", 0, length).split("\n")) {
      if (!line.startsWith("{")) continue;
      this.known.add(line);
      /** @type {Entry} */
      const entry = parse(line);
      const file = this.files.get(entry.file || "");
      if (file && entry.not_run) file.runnable = new Set([...(file.runnable || []), ...entry.not_run]);
      for (const number of entry.run || []) file?.run.add(number);
    }
  }

  /** @param {Entry} entry */
  add(entry) {
    const line = stringify(entry);
    if (this.known.has(line)) return;
    writeSync(this.record, `${line}\n`);
    this.catchUp();
  }

  /**
   * Keeps `value` for the run's other processes.
   * @param {string} name of the file to keep it in
   * @param {string} key
   * @param {unknown} value
   */
  keep(name, key, value) {
    const descriptor = openSync(`${SCRATCH}/focus/kept-${name}`, "a");
    writeSync(descriptor, `${stringify(key)}${stringify(value)}\n`);
    closeSync(descriptor);
  }

  /**
   * @param {string} name
   * @param {string} key
   * @returns {any} undefined if no process has kept a value yet
   */
  recall(name, key) {
    const [file, start] = [`${SCRATCH}/focus/kept-${name}`, stringify(key)];
    const line =
      existsSync(file) &&
      read(file)
        .split("\n")
        .slice(0, -1)
        .find((it) => it.startsWith(start));
    return line ? parse(line.slice(start.length)) : undefined;
  }

  /** Whether every watched line that can run has run. */
  isSettled() {
    return [...this.files.values()].every(({ run, runnable }) => runnable && run.size >= runnable.size);
  }
}

module.exports = { SCRATCH, Watched, read };
