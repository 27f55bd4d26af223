// Reads git's patch format into files and numbered lines.

/**
 * @typedef {object} Line
 * @property {"hunk" | "added" | "removed" | "same" | "note"} kind
 * @property {string} text
 * @property {number} [before]
 * @property {number} [after]
 * @property {[number, number]} [changed] The part that differs from its counterpart.
 *
 * @typedef {object} File
 * @property {string} path
 * @property {string[]} notes What its header says: that it is new, renamed, binary or of another mode.
 * @property {Line[]} lines
 * @property {number} added
 * @property {number} removed
 */

/** @type {Record<string, string>} */
const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\\n", v: "\v", f: "\f", r: "\r" };
/** @type {Record<string, string>} */
const MODES = { 100755: "executable", 120000: "symbolic link", 160000: "submodule" };

/** @param {string} name As git quotes it. */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  const bytes = (/** @type {string} */ run) =>
    Uint8Array.from(run.split("\\").slice(1), (digits) => parseInt(digits, 8));
  return name
    .slice(1, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, run, letter) =>
      run ? new TextDecoder().decode(bytes(run)) : (ESCAPES[letter] ?? letter),
    );
}

/**
 * @param {File} file
 * @param {string} line
 */
function readHeader(file, line) {
  const [, what, rest] =
    /^(new file mode|deleted file mode|new mode|index \S+|(?:rename|copy) (?:from|to)) (.*)/s.exec(line) ??
    [];
  if (/^(GIT binary patch|Binary files)/.test(line)) file.notes.push("binary");
  else if (!what) return;
  else if (what.endsWith(" to")) file.path = unquote(rest);
  else if (what.endsWith(" from"))
    file.notes.push(`${what.startsWith("copy") ? "copied" : "renamed"} from ${unquote(rest)}`);
  else if (what === "new mode") file.notes.push(`now ${MODES[rest] ?? "not executable"}`);
  else
    file.notes.push(
      ...(what.endsWith("mode") ? [what.split(" ")[0]] : []),
      ...(MODES[rest] ? [MODES[rest]] : []),
    );
}

/**
 * Where as many lines replace as were removed, marks what lies between each pair's common start and end.
 * @param {Line[]} lines
 */
function markChanges(lines) {
  const runOf = (/** @type {number} */ from, /** @type {string} */ kind) => {
    let end = from;
    while (lines[end]?.kind === kind) end++;
    return end - from;
  };
  for (let place = 0, count; place < lines.length; place += count || 1) {
    count = runOf(place, "removed");
    for (let pair = runOf(place + count, "added") === count ? 0 : count; pair < count; pair++) {
      const both = [lines[place + pair], lines[place + count + pair]];
      const [old, now] = both.map((line) => line.text.match(/\w+|[^]/gu) ?? []);
      let [start, end] = [0, 0];
      const shared = Math.min(old.length, now.length);
      while (start < shared && old[start] === now[start]) start++;
      while (start + end < shared && old.at(-1 - end) === now.at(-1 - end)) end++;
      const [head, tail] = [old.slice(0, start).join(""), old.slice(old.length - end).join("")];
      if ((head + tail).trim())
        both.forEach((line) => (line.changed = [head.length, line.text.length - tail.length]));
    }
  }
}

/** @param {string} patch */
export function readPatch(patch) {
  /** @type {File[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const line of patch.split("\n")) {
    const [file, hunk, text] = [files.at(-1), /^@@ -(\d+)\S* \+(\d+)/.exec(line), line.slice(1)];
    if (line.startsWith("diff --git ")) {
      // Unless a later line names it, both names are the same, so the second is the later half.
      const names = line.slice("diff --git ".length);
      files.push({
        path: unquote(names.slice((names.length + 1) / 2)).slice("b/".length),
        notes: [],
        lines: [],
        added: 0,
        removed: 0,
      });
    } else if (!file || !line) continue;
    else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line });
    } else if (file.lines.length === 0) readHeader(file, line);
    else if (line[0] === "+") {
      file.added++;
      file.lines.push({ kind: "added", text, after: after++ });
    } else if (line[0] === "-") {
      file.removed++;
      file.lines.push({ kind: "removed", text, before: before++ });
    } else if (line[0] === " ") file.lines.push({ kind: "same", text, before: before++, after: after++ });
    else file.lines.push({ kind: "note", text: line });
  }
  files.forEach((file) => markChanges(file.lines));
  return files;
}
