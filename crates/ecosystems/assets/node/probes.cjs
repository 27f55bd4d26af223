// Chooses the breakpoints that stand for each watched line of a file, in a script that was made from that file.
"use strict";

const { lineStarts } = require("./source-map.cjs");
const { search } = require("./statements.cjs");

// What closes an earlier line's code, and then the words that begin the line's own.
const START =
  /^([\s)\]},;]*)((?:(?:export|default|public|private|protected|static|override|readonly|abstract|async|const|let|var|function\*?)\s+)*)/;
const WORD = /[\w$]+|\S/y;

/** @typedef {import("./statements.cjs").Statements} Statements */
/** @typedef {import("./statements.cjs").Probe} Probe */
/** @typedef {import("./source-map.cjs").Points} Points */

/**
 * @param {string} text
 * @param {number} offset
 */
function wordAt(text, offset) {
  WORD.lastIndex = offset;
  return WORD.exec(text)?.[0];
}

/**
 * The points of a script that holds `text` as it is, from the offset `shift`.
 * @param {Statements} statements
 * @param {string} text
 * @param {number} shift
 * @returns {Points}
 */
function ownPoints(statements, text, shift) {
  /** @type {Points} */
  const found = new Map();
  const starts = [0, ...Array.from(text.matchAll(/\n/g), (end) => (end.index || 0) + 1)];
  for (const { start, end } of statements.tokens) {
    if (start < shift || start >= shift + text.length || start === end) continue;
    const line = search(starts, (offset) => offset > start - shift);
    if (!found.has(line)) found.set(line, []);
    found.get(line)?.push({ column: start - shift - starts[line - 1], offset: start });
  }
  return found;
}

/**
 * The point of the template or string in whose middle `line` lies, if it does.
 * @param {Statements} statements
 * @param {string} code
 * @param {Points} points
 * @param {number} line
 */
function enclosingText(statements, code, points, line) {
  let above = line - 1;
  while (above > 0 && !points.has(above)) above--;
  return (points.get(above) || []).filter(({ offset }) => {
    const text = statements
      .around(offset)
      .reverse()
      .find((node) => /^(Template)?Literal$/.test(node.type));
    return text && lineStarts(code.slice(offset, text.end).replace(/\\n/g, "\n")).length > line - above;
  });
}

/**
 * The probes of which any one shows that a line ran. A line with nothing to run has none.
 * @param {Statements} statements
 * @param {string} code the script
 * @param {Points} points
 * @param {number} line
 * @param {string} text the line in the source
 * @returns {Probe[]}
 */
function probesOf(statements, code, points, line, text) {
  const [start, closing] = START.exec(text) || ["", ""];
  const all = points.get(line) || enclosingText(statements, code, points, line);
  const own = all.filter(({ column }) => column >= closing.length);
  const last = Math.max(
    start.length,
    own.reduce((least, { column }) => Math.min(least, column), Infinity),
  );
  const leading = own.length && points.has(line) ? own.filter(({ column }) => column <= last) : all;
  const probesAt = (/** @type {typeof all} */ chosen) => chosen.flatMap(({ offset }) => statements.probe(offset) || []);
  // A compiler gives the code that it adds, such as an export, the place of some code nearby.
  const isOwn = (/** @type {typeof all[0]} */ { column, offset }) => wordAt(text, column) === wordAt(code, offset);
  const probes = probesAt(leading);
  const choices = [probes.filter((probe) => probe.isHeader), probesAt(leading.filter(isOwn))];
  return choices.find((choice) => choice.length) || probes;
}

/**
 * Whether a line is plainly code, and no part of a type.
 * @param {string} file
 * @param {string} text
 */
function isCode(file, text) {
  const statement =
    /^\s*(export\s+(default\s+)?)?(async|await|const|let|var|function|class|return|throw|if|for|while)\s/;
  return /\.[cm]?jsx?$/.test(file) || statement.test(text);
}

module.exports = { isCode, ownPoints, probesOf };
