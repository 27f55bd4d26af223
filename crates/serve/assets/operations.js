// What a run did outside its sandbox, and the children that it started.

import { post } from "./api.js";
import { confirm, mayDecide } from "./decisions.js";
import { card, h } from "./dom.js";
import { capital, pill, words } from "./format.js";

/** @param {string} resource A service's own word, so only a web address becomes a link. */
function made(resource) {
  const isWeb = /^https?:\/\//.test(resource);
  return h(
    "p",
    "",
    isWeb
      ? h("a", { href: resource, target: "_blank", rel: "noreferrer" }, resource)
      : h("code", "", resource),
  );
}

/**
 * @param {Api.Run} run
 * @param {import("./decisions.js").Act} act
 */
export function operations(run, act) {
  /** @param {Api.Operation} operation */
  function item({ id, kind, state, resource, destination, account, undoes, undone, duplicates }) {
    const undo = () => act(() => post(`/operations/${id}/undo`));
    const question = `Provost takes back the ${words(kind)} at ${resource ?? destination}, and whatever depends on it.`;
    const button = h(
      "button",
      { class: "small", "aria-label": `Undo ${id}`, onclick: () => confirm("Undo it", question, undo) },
      "Undo…",
    );
    return h(
      "li",
      "",
      h(
        "p",
        "split",
        h("strong", "", undoes ? `Undo of ${undoes}` : capital(words(kind))),
        pill(undone ? "undone" : state),
      ),
      h("p", "faint", destination),
      [resource, ...duplicates].map((one) => one && made(one)),
      state !== "confirmed" && account && h("p", "faint prose", account),
      h("p", "split", h("code", "faint", id), mayDecide() && run.undoable.includes(id) && button),
    );
  }
  return run.operations.length > 0 && card("Outside the sandbox", h("ul", "items", run.operations.map(item)));
}

/** @param {Api.Run} run */
export function children(run) {
  const items = run.children.map(({ run, status, goal }) =>
    h(
      "li",
      "",
      h("p", "split", h("a", { href: `/runs/${run}` }, h("code", "", run)), pill(status)),
      h("p", "prose", goal),
    ),
  );
  return items.length > 0 && card("Children", h("ul", "items", items));
}
