// Plans the breakpoints of one script.
"use strict";

const { isCode, ownPoints, probesOf } = require("./probes.cjs");
const sourceMap = require("./source-map.cjs");
const { LOADED, Statements } = require("./statements.cjs");

/** @typedef {{lineNumber: number, columnNumber: number}} Location */

/**
 * @typedef {object} Breakpoint
 * @property {Location} [location] absent for the lines that run as soon as the script is loaded
 * @property {Record<string, number[]>} lines for each file, those that have run once it is hit
 * @property {Breakpoint[]} inner those of the function that begins here
 */

/**
 * @param {import("inspector").Debugger.ScriptParsedEventDataType} event
 * @param {string} code
 * @param {(Location & {type?: string})[]} locations where V8 can pause
 * @param {import("./origins.cjs").Origin[]} origins
 * @param {import("./watched.cjs").Watched} watched is told which lines have something to run
 * @returns {Breakpoint[]}
 */
function plan({ startLine, startColumn, isModule }, code, locations, origins, watched) {
  const starts = sourceMap.lineStarts(code);
  /** @type {Map<number, import("./statements.cjs").Stop & {location: Location}>} */
  const stops = new Map();
  for (const { lineNumber, columnNumber, type } of locations) {
    const offset = starts[lineNumber - startLine] + columnNumber - (lineNumber === startLine ? startColumn : 0);
    if (!stops.has(offset))
      stops.set(offset, { offset, isReturn: type === "return", location: { lineNumber, columnNumber } });
  }
  const statements = new Statements(code, Boolean(isModule), [...stops.values()]);
  /** @type {Map<number, Breakpoint>} */
  const all = new Map();
  const at = (/** @type {number} */ offset) => {
    const breakpoint = all.get(offset) || {
      location: offset === LOADED ? undefined : stops.get(offset)?.location,
      lines: {},
      inner: [],
    };
    all.set(offset, breakpoint);
    return breakpoint;
  };
  /** @type {Set<Breakpoint>} */
  const nested = new Set();
  for (const origin of origins) {
    const { file } = origin;
    const texts = file.text.split("\n");
    const points =
      "map" in origin
        ? sourceMap.points(origin.map, origin.index, code)
        : ownPoints(statements, file.text, origin.shift);
    // A bundler leaves out code that nothing uses, so a line that it has nothing of may still be one to run.
    const isBundle = "map" in origin && origin.map.sources.length > 1;
    const runnable = file.lines.filter((line) => {
      const probes = probesOf(statements, code, points, line, texts[line - 1] || "");
      for (const probe of probes) {
        const breakpoint = at(probe.at);
        breakpoint.lines[file.path] = [...new Set(breakpoint.lines[file.path]).add(line)];
        if (probe.entry === undefined || probe.entry === probe.at || nested.has(breakpoint)) continue;
        at(probe.entry).inner.push(breakpoint);
        nested.add(breakpoint);
      }
      return probes.length || (isBundle && !points.has(line) && isCode(file.path, texts[line - 1] || ""));
    });
    watched.add({ file: file.path, not_run: runnable });
  }
  return [...all.values()].filter((breakpoint) => !nested.has(breakpoint));
}

module.exports = { plan };
