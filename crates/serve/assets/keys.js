// Keys that move about. None decides anything: a decision is always Enter on its own button.

import { dialog, h } from "./dom.js";

const KEYS = [
  ["j k", "The next or previous run, file, step or node"],
  ["1 2 3 4 5", "A run's tabs"],
  ["a d", "Go to Approve, or to Deny"],
  ["u", "Back to the runs"],
  ["/", "Search them"],
  ["n", "Start one"],
  ["?", "This list"],
];

export const keyList = () =>
  h(
    "dl",
    "facts",
    KEYS.map(([keys, does]) => [
      h(
        "dt",
        "",
        keys.split(" ").map((key) => h("kbd", "", key)),
      ),
      h("dd", "", does),
    ]),
  );

/** @param {number} by */
function step(by) {
  const stops = [...document.querySelectorAll("[data-stop]")].filter((stop) => stop.checkVisibility());
  const here = stops.findIndex((stop) => stop.contains(document.activeElement));
  const next = stops[here < 0 ? 0 : here + by];
  if (next instanceof HTMLElement) next.focus();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (isTyping || event.metaKey || event.ctrlKey || event.altKey) return;
  const target =
    event.key === "u"
      ? document.getElementById("to-runs")
      : document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else if (event.key === "?") dialog("Keys", keyList());
  else if (!(target instanceof HTMLElement)) return;
  else if (target instanceof HTMLAnchorElement || event.key === "n") target.click();
  else target.focus();
  event.preventDefault();
}
