// A run's steps as they happen. A step's decision, attempt and observation make one row.

import { get } from "./api.js";
import { attempt, fill, h } from "./dom.js";
import { capital, clock, counted, duration } from "./format.js";
import { openRecords } from "./record.js";

const PAGE = 150;
/** A page that follows a run for hours lets go of the oldest. */
const MAX_FOLLOWED = 3000;
const PREVIEW_LINES = 3;
const NEAR_THE_END_PX = 120;

/** @param {Api.Event[]} events */
function steps(events) {
  /** @type {Api.Event[][]} */
  const all = [];
  for (const event of events) {
    const last = all.at(-1);
    if (last && event.op !== null && last[0].op === event.op) last.push(event);
    else all.push([event]);
  }
  return all;
}

/** @param {Api.Event} event */
function preview({ text, cut }) {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.slice(0, PREVIEW_LINES).join("\n") + (cut || lines.length > PREVIEW_LINES ? " …" : "");
}

/**
 * @param {string} run
 * @param {Api.Event[]} step
 */
function row(run, step) {
  const [first, end] = [step[0], step.find((event) => event.millis !== null)];
  const [text, tone] = [first.op === null ? preview(first) : end && preview(end), end?.tone ?? first.tone];
  const records = step
    .filter((event) => event.action !== "provost.attempt" || !end)
    .map(({ seq }) => `${run}-${seq}`);
  const outcome =
    end &&
    end !== first &&
    end.title !== "done" &&
    h("span", tone === "plain" ? "faint" : `pill ${tone}`, end.title);
  const line = h(
    "button",
    {
      id: `event-${first.seq}`,
      "data-stop": true,
      onclick: () => openRecords(capital(first.title), records),
    },
    h("strong", "", first.title),
    first.subject && h("code", "", first.subject),
    outcome,
    h("span", "taken faint", !!end?.millis && duration(end.millis / 1000)),
  );
  // A verification's output starts with the base's failures, which would read as the patch's.
  const isMisleading = first.topic === "check" && first.op !== null;
  const said = text && !isMisleading && h(first.topic === "tool" ? "pre" : "p", "said", text);
  const isOpen = step.length > 1 && !end;
  return h(
    "li",
    `step ${first.topic} ${tone}${isOpen ? " open" : ""}`,
    h("span", "clock faint", clock(first.at)),
    h("div", "", line, said),
  );
}

/** @param {Api.Run} run */
export async function timelineTab(run) {
  const [list, earlier] = [h("ol", "card timeline"), h("div", "more")];
  /** @type {Map<string, HTMLElement>} */
  let rows = new Map();
  let { events } = /** @type {Api.Events} */ (await get(`/runs/${run.run}/events?limit=${PAGE}`));

  function draw() {
    const [known, all] = [rows, steps(events)];
    const key = (/** @type {Api.Event[]} */ step) => `${step[0].seq}+${step.length}`;
    // A step whose decision is on the page before would have no name.
    const whole = all.filter(
      (step, place) => place > 0 || step[0].op === null || step[0].action === "provost.decision",
    );
    rows = new Map(whole.map((step) => [key(step), known.get(key(step)) ?? row(run.run, step)]));
    // Rows that stay are not touched, so that a selection in one survives.
    known.forEach((node, name) => rows.has(name) || node.remove());
    [...rows.values()].forEach(
      (node, place) => list.children[place] === node || list.insertBefore(node, list.children[place] ?? null),
    );
    const before = events[0]?.seq ?? 0;
    fill(
      earlier,
      before > 0 &&
        h(
          "button",
          { id: "earlier", class: "small", onclick: () => attempt(earlier, loadEarlier) },
          `Show some of the ${counted(before, "earlier event")}`,
        ),
    );
  }

  async function loadEarlier() {
    const from = Math.max(0, events[0].seq - PAGE);
    const page = /** @type {Api.Events} */ (
      await get(`/runs/${run.run}/events?from=${from}&limit=${events[0].seq - from}`)
    );
    events = [...page.events, ...events];
    draw();
  }

  /** @param {Api.Run} now */
  async function update(now) {
    list.classList.toggle("live", now.active);
    const next = (events.at(-1)?.seq ?? -1) + 1;
    if (now.events <= next) return;
    const isFarBehind = now.events - next > 3 * PAGE;
    const page = /** @type {Api.Events} */ (
      await get(`/runs/${run.run}/events?${isFarBehind ? `limit=${PAGE}` : `from=${next}&limit=${3 * PAGE}`}`)
    );
    const isAtTheEnd = () => document.documentElement.scrollHeight - innerHeight - scrollY < NEAR_THE_END_PX;
    const follows = isAtTheEnd();
    events = isFarBehind ? page.events : [...events, ...page.events].slice(follows ? -MAX_FOLLOWED : 0);
    draw();
    if (follows && now.active) list.scrollIntoView({ block: "end" });
  }

  /** @type {HTMLInputElement} */
  const routine = h("input", {
    type: "checkbox",
    onchange: () => list.classList.toggle("everything", routine.checked),
  });
  list.classList.toggle("live", run.active);
  draw();
  return {
    node: h(
      "div",
      "stack",
      h("div", "split", earlier, h("label", "choice faint", routine, "Show bookkeeping")),
      list,
    ),
    update,
  };
}
