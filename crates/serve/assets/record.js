// Opens records of the journal: what each says, and its signed line.

import { get } from "./api.js";
import { dialog, facts, fill, h, output, trouble } from "./dom.js";
import { capital, duration } from "./format.js";

/** @param {string} id `RUN-SEQ` */
async function record(id) {
  const [run, seq] = id.split("-");
  const found = /** @type {Api.Stored} */ (await get(`/runs/${run}/events/${seq}`));
  return h(
    "section",
    "stack record",
    h(
      "h3",
      "split",
      h("span", "", capital(found.title), " ", found.subject && h("code", "", found.subject)),
      h("code", "faint", id),
    ),
    facts([
      ["Event", h("code", "", found.action)],
      [
        "When",
        new Date(found.at).toLocaleString() +
          (found.millis === null ? "" : `, after ${duration(found.millis / 1000)}`),
      ],
      ["For", found.user],
    ]),
    found.text && output(found.text),
    found.cut &&
      h("p", "faint", "That is only its start. ", h("code", "", `provost log ${run} --full`), " has it all."),
    h(
      "details",
      "",
      h("summary", "", "The signed line"),
      output(JSON.stringify(JSON.parse(found.line), null, 2)),
    ),
  );
}

/**
 * @param {string} title
 * @param {string[]} ids
 * @param {Child} preface
 */
export async function openRecords(title, ids, preface = null) {
  const body = h("div", "stack");
  dialog(title, preface, body).classList.add("wide");
  fill(body, await Promise.all(ids.map((id) => record(id).catch(trouble))));
}
