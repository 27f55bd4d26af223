// Works out which watched files a script was made from.
"use strict";

const path = require("path");
const sourceMap = require("./source-map.cjs");
const { SCRATCH, read } = require("./watched.cjs");

const BUILT = /(^|\/)(dist|build|out)\/|\.(min|bundle|umd)\.[cm]?js$/;
const FOREIGN = /(^|\/)(node_modules\/|\.yarn\/|\.pnp\.)/;
// The most that a runner adds around a file that it does not compile.
const MAX_WRAPPER_CHARS = 500;
// A built script that has this share of a file's words may hold that file's code.
const LIKENESS = 0.6;

/** @typedef {import("./watched.cjs").File} File */
/** @typedef {{file: File, shift: number} | {file: File, map: import("./source-map.cjs").SourceMap, index: number}} Origin */
/** @typedef {{path: string, length: number, mapUrl: string, code: () => string}} Script */

/** @param {string} file */
function stem(file) {
  return path.basename(file).replace(/\.\w+$/, "");
}

/** @param {string} text */
function words(text) {
  return new Set(text.replace(/\/\*[^]*?\*\/|^\s*\/\/.*/gm, "").match(/\w{4,}/g));
}

/**
 * Where `code` holds `text` as it is, or with its types blanked as Node blanks them. NaN if it does not.
 * @param {string} code
 * @param {string} text
 */
function shiftOf(code, text) {
  const firstLine = /^(#!.*)?/.exec(text)?.[0].length || 0;
  const found = code.indexOf(text.slice(firstLine));
  if (found >= 0) return found - firstLine;
  for (let at = firstLine; at < text.length; at++) {
    if (code[at] !== text[at] && !/^[\s;()]$/.test(code[at])) return NaN;
  }
  return 0;
}

class Origins {
  /** @param {import("./watched.cjs").Watched} watched */
  constructor(watched) {
    this.watched = watched;
    this.files = [...watched.files.values()];
    this.names = new Set(this.files.map((file) => path.basename(file.path)));
    /** @type {Set<string> | undefined} */
    this.tracked = undefined;
  }

  /**
   * Whether `file` is of the project, and if so whether a build made it.
   * @param {string} file
   * @returns {"source" | "built" | undefined}
   */
  kind(file) {
    const inside = file.slice(this.watched.repository.length);
    if (!file.startsWith(this.watched.repository) || FOREIGN.test(inside)) return undefined;
    this.tracked = this.tracked || new Set(read(`${SCRATCH}/focus/javascript.tracked`).split("\0"));
    return this.tracked.has(file) && !BUILT.test(inside) ? "source" : "built";
  }

  /**
   * Records that a script ran whose own sources are not known.
   * @param {Script} script
   */
  doubt(script) {
    this.watched.add({ saw: "built" });
    const present = words(script.code());
    for (const file of this.files.filter((it) => it.path !== script.path)) {
      const own = [...words(file.text)];
      const isAlike = own.filter((word) => present.has(word)).length >= own.length * LIKENESS;
      if (isAlike || stem(file.path) === stem(script.path)) this.watched.add({ file: file.path, doubtful: true });
    }
  }

  /**
   * Whether a dependency's script, or one outside the repository, could be a copy of a watched file.
   * @param {Script} script
   * @param {File} file
   */
  mayCopy(script, file) {
    const added = script.length - file.text.length;
    return added >= 0 && added <= MAX_WRAPPER_CHARS && path.basename(file.path) === path.basename(script.path);
  }

  /**
   * A quick test, which most scripts fail.
   * @param {Script} script
   */
  matters(script) {
    if (!FOREIGN.test(script.path.replace(this.watched.repository, ""))) return path.isAbsolute(script.path);
    return this.names.has(path.basename(script.path)) && this.files.some((file) => this.mayCopy(script, file));
  }

  /**
   * @param {Script} script
   * @returns {Origin[]}
   */
  of(script) {
    const kind = this.kind(script.path);
    const own = this.watched.files.get(script.path);
    if (kind === "source" && !/\.config\./.test(script.path)) this.watched.add({ saw: kind });
    /** @type {Origin[]} */
    const found = [];
    for (const file of own ? [own] : this.files.filter((it) => kind !== "source" && this.mayCopy(script, it))) {
      const shift = shiftOf(script.code(), file.text);
      if (!Number.isNaN(shift)) found.push({ file, shift });
    }
    // A file that a runner compiles has a map, but only to itself.
    const isItsOwnSource = kind === "source" && !own && script.mapUrl.startsWith("data:");
    const map = script.mapUrl && !isItsOwnSource ? sourceMap.load(script.path, script.mapUrl, read) : undefined;
    map?.sources.forEach((source, index) => {
      const content = map.contents[index]?.replace(/^\uFEFF/, "");
      const isNamesake = (/** @type {File} */ it) =>
        path.basename(it.path) === path.basename(source) && it.text === content;
      const copied = this.kind(source) === "source" ? undefined : this.files.find(isNamesake);
      const file = this.watched.files.get(source) || copied;
      // A build of an earlier version runs none of the watched lines.
      const isCurrent = file && (file === own || !content || content === file.text);
      if (isCurrent && !found.some((origin) => origin.file === file)) found.push({ file, map, index });
      if (!file && kind && this.kind(source) === "built" && /\.[cm]?js$/.test(source)) this.doubt(script);
      if (kind === "built" && !/\.config\./.test(script.path) && this.kind(source) === "source")
        this.watched.add({ saw: "source" });
    });
    if (own && !found.some((origin) => origin.file === own)) this.watched.add({ file: own.path, doubtful: true });
    const isCompiled = (/** @type {File} */ file) =>
      stem(file.path) === stem(script.path) && /\.[cm]?tsx?$/.test(file.path);
    const mayBeBuilt =
      kind === "built" || (kind === "source" && /\.[cm]?js$/.test(script.path) && this.files.some(isCompiled));
    if (mayBeBuilt && !map && !found.length) this.doubt(script);
    return found;
  }
}

module.exports = { Origins };
