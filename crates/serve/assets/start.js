// The form that starts a run.

import { post, session } from "./api.js";
import { attempt, dialog, go, h } from "./dom.js";

export function askToStart() {
  const goal = h("textarea", { rows: 4, autofocus: true, placeholder: "LRUCache evicts the newest entry" });
  const named = session.tasks.map((name) => h("option", { value: name }, name));
  const task = h("select", "", named, h("option", "", `None: work in ${session.repo}`));
  const usd = h("input", { type: "number", min: 0.01, step: "any", placeholder: "As in the settings" });
  const publish = h("input", { type: "checkbox" });
  async function start() {
    const { run } = await post("/runs", {
      goal: goal.value.trim() || null,
      task: session.tasks[task.selectedIndex] ?? null,
      publish: publish.checked,
      limits: { usd: usd.value ? usd.valueAsNumber : null },
    });
    go(`/runs/${run}/timeline`);
  }
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(form, start);
  };
  const form = h(
    "form",
    { class: "stack", onsubmit },
    h("label", "", "Goal", goal),
    named.length > 0
      ? h("label", "", "Task file", task)
      : h("p", "faint", "It works on a copy of ", h("code", "", session.repo), "."),
    h("label", "", "Most dollars to spend", usd),
    h("label", "choice", publish, "Open a pull request, once that is approved"),
    h("div", "buttons", h("button", "primary", "Start")),
  );
  dialog("New run", form);
}
