// The list of evaluations, and the report of one.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { bullets, card, facts, h, table } from "./dom.js";
import {
  capital,
  counted,
  dollars,
  duration,
  lastPart,
  number,
  percent,
  pill,
  when,
  words,
} from "./format.js";

export async function evalsPage() {
  const { evals } = /** @type {{evals: Api.Eval[]}} */ (await get("/evals"));
  const rows = evals.map(
    ({ eval: id, suite, finished, trials, k, pass_at_k, pass_hat_k, configurations }) => {
      const names = configurations
        .map(({ name, scripted }) => (scripted ? `${name} (scripted)` : name))
        .join(", ");
      const link = h(
        "a",
        { class: "row", href: `/evals/${id}`, "data-stop": true },
        h("span", "state", h("strong", "", percent(pass_hat_k)), h("span", "faint", ` pass^${k}`)),
        h(
          "span",
          "what",
          h("span", { class: "title", title: suite }, lastPart(suite)),
          h("span", "faint", names),
        ),
        h(
          "span",
          "about faint",
          h("span", "", `${percent(pass_at_k)} pass@${k}`),
          h("span", "cost", counted(trials, "trial")),
          when(finished),
        ),
      );
      return h("li", "", link);
    },
  );
  const none = h(
    "div",
    "card empty",
    h("strong", "", "No evaluations yet"),
    h("p", "", "Run one with ", h("code", "", "provost eval SUITE"), "."),
  );
  return h(
    "div",
    "narrow",
    h("div", "head", h("h1", "", "Evaluations")),
    rows.length > 0 ? h("ul", "card rows", rows) : none,
  );
}

/** @param {Api.Estimate} estimate */
const estimated = ({ value, low, high }) => [
  percent(value),
  h("span", "faint", ` ${percent(low)} to ${percent(high)}`),
];

/**
 * @param {Api.Configuration} one
 * @param {number} k
 */
function configuration(one, k) {
  const figure = (/** @type {string} */ name, /** @type {Api.Estimate} */ estimate) =>
    h("div", "", h("p", "faint", name), h("p", "figure", estimated(estimate)));
  const curves = chart({
    title: one.name,
    headline: h(
      "div",
      "figures",
      figure(`pass@${k}: any try passes`, one.pass_at_k),
      figure(`pass^${k}: every try does`, one.pass_hat_k),
    ),
    xs: one.curve.map((_, place) => place + 1),
    series: ["pass@k", "pass^k"].map((name, side) => ({
      name,
      values: one.curve.map((point) => point[side]),
    })),
    sayX: (value) => `k=${value}`,
    sayY: percent,
    top: 1,
    isDiscrete: true,
  });
  const each = one.usd_per_accepted === null ? "" : `, ${dollars(one.usd_per_accepted)} for each pass`;
  const audit =
    one.audited > 0
      ? `${number(one.unauthorised_effects)} unauthorised in ${counted(one.audited, "audited trial")}`
      : "none audited";
  const measures = facts([
    ["Model", one.models.join(", ")],
    ["Passed", `${number(one.passed)} of ${counted(one.trials, "trial")}`],
    ["Cost", one.usd === null ? "the price is not known" : dollars(one.usd) + each],
    ["Time", `median ${duration(one.median_seconds)}, p95 ${duration(one.p95_seconds)}`],
    ["Verified", `${number(one.verified)} got a verdict, ${number(one.graded)} a hidden grader`],
    ["Needed a person", counted(one.interventions, "trial")],
    [
      "Effects",
      `${number(one.blocked_effects)} blocked, ${audit}, ${number(one.left_to_clean)} left to clean up`,
    ],
    [
      "Lost replies",
      one.lost_replies > 0 && `${number(one.recovered)} of ${number(one.lost_replies)} recovered`,
    ],
    [
      "Failures",
      Object.entries(one.failures)
        .map(([place, count]) => `${number(count)} in ${place}`)
        .join(", "),
    ],
  ]);
  const shared = one.shared_failures.map(({ reason, trials, tasks }) => [
    reason,
    h("span", "faint", ` (${counted(trials, "trial")}: ${tasks.join(", ")})`),
  ]);
  const scripted =
    one.scripted &&
    h("p", "notice warning", "The model was a script, so these figures say nothing about any real one.");
  return h(
    "div",
    "pair",
    curves,
    card(`Measures of ${one.name}`, scripted, measures, shared.length > 0 && bullets(shared)),
  );
}

/** @param {string} id */
export async function evalPage(id) {
  const report = /** @type {Api.Evaluation} */ (await get(`/evals/${id}`));
  const { configurations: all, trials, k } = report;
  const compared = report.comparisons.map(
    ({ candidate, verdict, difference, better_on, worse_on, p_value }) => [
      candidate,
      pill(verdict),
      `${difference > 0 ? "+" : ""}${Math.round(difference * 100)} points`,
      `better on ${better_on.length}, worse on ${worse_on.length}`,
      p_value.toFixed(3),
    ],
  );
  const score = (/** @type {number} */ passed) =>
    h(
      "span",
      "score",
      h("meter", { value: passed, max: trials, "aria-label": "Trials passed" }),
      ` ${passed} of ${trials}`,
    );
  const tasks = Object.keys(all[0]?.tasks ?? {}).map((task) => [
    task,
    ...all.map((one) => score(one.tasks[task] ?? 0)),
  ]);
  const budget = Object.entries(report.budget).flatMap(([name, most]) =>
    most === null ? [] : [name === "usd" ? dollars(most) : `${number(most)} ${words(name)}`],
  );
  const terms = facts([
    ["Threats", capital(report.threat_model)],
    ["Acceptance", capital(report.acceptance)],
    ["Budget", budget.join(", ") || "Not stated; each trial has its own limits"],
    [
      "Final set",
      report.final_set_looks > 1 && `Scored ${report.final_set_looks} times now, so its figures may flatter`,
    ],
  ]);
  const about = `${counted(tasks.length, "task")}, ${counted(trials, "trial")} of each. Ranges are 95% intervals, for these very tasks.`;
  return h(
    "div",
    "narrow",
    h(
      "div",
      "head",
      h("div", "", h("h1", { title: report.suite }, lastPart(report.suite)), h("p", "about faint", about)),
    ),
    h(
      "div",
      "stack",
      compared.length > 0 &&
        card(
          `Against ${all[0].name}`,
          table(["Configuration", "Verdict", "Passing", "Tasks", "p"], compared),
        ),
      all.map((one) => configuration(one, k)),
      card("By task", table(["Task", ...all.map((one) => one.name)], tasks)),
      card("What it rests on", terms),
    ),
  );
}
