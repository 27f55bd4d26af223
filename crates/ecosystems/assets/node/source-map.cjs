// Reads a script's source map, to learn which of the script's code came from each line of a source.
"use strict";

const path = require("path");
const { fileURLToPath } = require("url");

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
// Runners put a function around the code on its first line, and leave the map as it was.
const WRAPPER =
  /^(\(\{"Object\.<anonymous>":function\([^)]*\)\{|'use strict';async \([^)]*\)=>\{\{|\(function \(exports, require[^)]*\) \{ )/;
const MAX_INDENT_CHARS = 200;
const { parse } = JSON;

/**
 * @typedef {object} SourceMap
 * @property {string[]} sources absolute paths
 * @property {(string | null | undefined)[]} contents
 * @property {string} mappings
 */

/** @typedef {Map<number, {column: number, offset: number}[]>} Points For each line of a source, where its columns went. */

/** @param {string} url */
function toPath(url) {
  return url.startsWith("file://") ? fileURLToPath(url.replace(/[?#].*/, "")) : url.replace(/\?[^/]*$/, "");
}

/**
 * @param {string} script the path of the script
 * @param {string} url what the script says of its map
 * @param {(file: string) => string} read
 * @returns {SourceMap | undefined}
 */
function load(script, url, read) {
  try {
    const isInline = url.startsWith("data:");
    const file = isInline ? script : path.resolve(path.dirname(script), toPath(url));
    const data = url.slice(url.indexOf(",") + 1);
    const inline = () =>
      /^[^,]*;base64,/.test(url) ? Buffer.from(data, "base64").toString() : decodeURIComponent(data);
    const { sources, sourceRoot, sourcesContent, mappings } = parse(isInline ? inline() : read(file));
    const folder = path.resolve(path.dirname(file), toPath(sourceRoot || ""));
    const paths = sources.map((/** @type {string | null} */ source) => path.resolve(folder, toPath(source || "")));
    return mappings ? { sources: paths, contents: sourcesContent || [], mappings } : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The offset at which each line of `code` begins.
 * @param {string} code
 */
function lineStarts(code) {
  return [0, ...Array.from(code.matchAll(/\r\n|[\n\r\u2028\u2029]/g), (end) => (end.index || 0) + end[0].length)];
}

/** @param {string} segment */
function numbers(segment) {
  const found = [];
  for (let at = 0, value = 0, shift = 0; at < segment.length; at++) {
    const digit = DIGITS.indexOf(segment[at]);
    value += (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      found.push(value & 1 ? -(value >>> 1) : value >>> 1);
      value = shift = 0;
    }
  }
  return found;
}

/**
 * @param {SourceMap} map
 * @param {number} wanted the index of a source
 * @param {string} code the script
 * @returns {Points}
 */
function points(map, wanted, code) {
  /** @type {Points} */
  const found = new Map();
  const starts = lineStarts(code);
  starts[0] = WRAPPER.exec(code)?.[0].length || 0;
  let [source, line, column] = [0, 1, 0];
  map.mappings.split(";").forEach((segments, generated) => {
    let offset = starts[generated];
    for (const steps of segments.split(",").filter(Boolean).map(numbers)) {
      offset += steps[0];
      if (steps.length < 4) continue;
      [source, line, column] = [source + steps[1], line + steps[2], column + steps[3]];
      if (source !== wanted) continue;
      if (!found.has(line)) found.set(line, []);
      found
        .get(line)
        ?.push({ column, offset: offset + Math.max(code.substr(offset, MAX_INDENT_CHARS).search(/[^ \t]/), 0) });
    }
  });
  return found;
}

module.exports = { lineStarts, load, points, toPath };
