// The patch, a file at a time. What would make the page slow is drawn when it is opened.

import { get } from "./api.js";
import { add, fill, h, trouble } from "./dom.js";
import { counted, number } from "./format.js";
import { readPatch } from "./patch.js";

const LINES_AT_ONCE = 1500;
const SIGNS = { added: "+", removed: "−", same: "", hunk: "", note: "" };

/** @param {import("./patch.js").Line} line */
function row({ kind, text, before, after, changed }) {
  const code = changed
    ? [text.slice(0, changed[0]), h("mark", "", text.slice(...changed)), text.slice(changed[1])]
    : text;
  return h(
    "tr",
    kind,
    h("td", "number", before),
    h("td", "number", after),
    h("td", "sign", SIGNS[kind]),
    h("td", "code", code),
  );
}

/** @param {{added: number, removed: number}} counts */
const size = ({ added, removed }) =>
  h(
    "span",
    "size",
    h("span", "added", `+${number(added)}`),
    " ",
    h("span", "removed", `−${number(removed)}`),
  );

/**
 * @param {import("./patch.js").File} file
 * @param {boolean} isOpen
 * @param {boolean} isEditedTest
 */
function fileBox(file, isOpen, isEditedTest) {
  const body = h("tbody");
  const more = h("button", { class: "small", onclick: draw });
  function draw() {
    add(body, file.lines.slice(body.rows.length, body.rows.length + LINES_AT_ONCE).map(row));
    const left = file.lines.length - body.rows.length;
    Object.assign(more, { hidden: left === 0, textContent: `${counted(left, "more line")}: show the next` });
  }
  const notes = [
    file.notes.map((note) => h("span", "pill plain", note)),
    isEditedTest && h("span", "pill warning", "edited test"),
  ];
  const summary = h("summary", { "data-stop": true }, h("code", "", file.path), notes, size(file));
  if (isOpen) draw();
  return h(
    "details",
    { class: "file", open: isOpen, ontoggle: () => body.rows.length || draw() },
    summary,
    h("table", "diff", body),
    more,
  );
}

/**
 * @param {Api.Diff} diff
 * @param {Api.Run} run
 */
function wholePatch({ patch, bytes, cut }, run) {
  const files = readPatch(patch);
  if (files.length === 0)
    return h("div", "card empty", run.active ? "Nothing has changed yet." : "This run has changed nothing.");
  const sum = (/** @type {"added" | "removed"} */ kind) =>
    files.reduce((total, file) => total + file[kind], 0);
  const edited = run.verdict?.edited_tests ?? [];
  let room = LINES_AT_ONCE;
  const boxes = files.map((file) => {
    const fits = file.lines.length <= room;
    room -= fits ? file.lines.length : 0;
    return fileBox(
      file,
      fits || files.length === 1,
      edited.some((name) => name.split("::")[0] === file.path),
    );
  });
  const closed = boxes.filter((box) => !box.open).length;
  const rest = [
    `This is only the start of a patch of ${number(bytes)} bytes. Read it all with `,
    h("code", "", `provost diff ${run.run}`),
    ".",
  ];
  return [
    h(
      "h2",
      "heading split",
      `${counted(files.length, "file")} changed${closed ? `, ${number(closed)} folded for size` : ""}`,
      size({ added: sum("added"), removed: sum("removed") }),
    ),
    cut && h("p", "notice bad", rest),
    boxes,
  ];
}

/** @param {string} id */
export function diffPane(id) {
  const node = h("div", "stack patch");
  let shown = "";
  /** @param {Api.Run} run */
  async function load(run) {
    try {
      const diff = /** @type {Api.Diff} */ (await get(`/runs/${id}/diff`));
      const now = `${run.verdict?.tree} ${!diff.patch && run.active} ${diff.patch}`;
      if (now !== shown) fill(node, wholePatch(diff, run));
      shown = now;
    } catch (error) {
      // A workspace that is being made or removed cannot be read for a moment.
      if (run.active && shown) return;
      fill(node, trouble(error));
      shown = "";
    }
  }
  return { node, load };
}
