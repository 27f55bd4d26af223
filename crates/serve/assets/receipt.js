// Whether a run's signed record holds, and how someone else can see that for themselves.

import { get, post } from "./api.js";
import { attempt, bullets, card, facts, fill, h, output, table } from "./dom.js";
import { capital, counted, number, pill, when, words } from "./format.js";

/** A longer record is checked only when that is asked for. */
const CHECKED_UNASKED = 2000;

/** @param {Api.Checked} checked */
function findings({
  outcome,
  flaw,
  records,
  artifacts,
  redacted,
  collected,
  effects,
  warnings,
  cannot_know,
}) {
  const sound = `${counted(records, "record")} and ${counted(artifacts, "artifact")} agree with their signatures, their links and each other.`;
  const gone =
    redacted.length + collected > 0 &&
    `${number(redacted.length)} redacted and ${number(collected)} collected, on record.`;
  const rows = effects.map(({ operation, kind, state, rule, approved_by }) => [
    h("code", "", operation),
    words(kind),
    pill(state),
    rule,
    approved_by ?? "nobody had to",
  ]);
  return [
    card(
      ["The whole record", pill(outcome)],
      flaw
        ? h("p", "notice bad", `${flaw.record ?? flaw.file}: ${flaw.message}`)
        : h("p", "", sound, " ", gone),
      warnings.map((warning) => h("p", "notice warning", capital(warning))),
      rows.length > 0 && table(["Effect", "Kind", "State", "Rule", "Approved by"], rows),
    ),
    cannot_know.length > 0 && card("What a check cannot know", bullets(cannot_know.map(capital))),
  ];
}

/** @param {Api.Run} first */
export async function receiptTab(first) {
  const [id, whole, end] = [first.run, h("div", "stack"), h("div", "stack")];
  const check = () =>
    attempt(whole, async () => fill(whole, findings(await post(`/runs/${id}/receipt/check`))));
  let shown = -1;
  /** @param {Api.Run} run */
  async function update(run) {
    if (run.events === shown) return;
    const { records, head, at, public_key, collected } = /** @type {Api.Receipt} */ (
      await get(`/runs/${id}/receipt`)
    );
    const isUnasked = records <= CHECKED_UNASKED && !run.active;
    const button = h("div", "", h("button", { id: "check", onclick: check }, "Check every record"));
    fill(
      whole,
      card(
        ["The whole record", pill(isUnasked ? "checking" : "not_checked")],
        h("p", "faint", "The check exports the run, and reads the bundle as a stranger would."),
        button,
      ),
    );
    fill(
      end,
      card(
        "Its end",
        facts([
          ["Records", [number(records), at && [", the last ", when(at)], ". That one's signature holds."]],
          ["Head", h("code", "", head)],
          ["Key", h("code", "", public_key)],
          ["Content", collected && "Collected. Only the records remain."],
        ]),
      ),
      card(
        "Check it without trusting this server",
        output(`provost receipt export ${id} --out ${id}\nprovost receipt check ${id} --key ${public_key}`),
        h("p", "faint", "Get the key from the signer by another way."),
      ),
    );
    shown = run.events;
    if (isUnasked) check();
  }
  await update(first);
  return { node: h("div", "stack", whole, end), update };
}
