// A small line chart, whose values can be read off by pointer or with the arrow keys.

import { fill, h, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [320, 160, 50, 8, 14, 24];

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {Child} headline
 * @property {number[]} xs In rising order.
 * @property {{name: string, values: number[]}[]} series
 * @property {(x: number) => string} sayX
 * @property {(y: number) => string} sayY
 * @property {number} [limit] Drawn as a line, if the values come near enough for both to be seen.
 * @property {number} [top] The greatest value that there could be.
 * @property {boolean} [isDiscrete]
 */

/** @param {number} value Rounded up, so that its half is a round number too. */
function roundUp(value) {
  const scale = 10 ** Math.floor(Math.log10(value));
  return scale * ([2, 4, 6, 8, 10].find((step) => step * scale >= value) ?? 10);
}

/** @param {Chart} chart */
export function chart({ title, headline, xs, series, sayX, sayY, limit, top, isDiscrete }) {
  const most = Math.max(...series.flatMap(({ values }) => values));
  const near = limit !== undefined && limit <= 4 * most ? limit : undefined;
  const [high, first, last] = [top ?? roundUp(Math.max(most, near ?? 0) || 1), xs[0], xs.at(-1) ?? 0];
  const x = (/** @type {number} */ value) =>
    LEFT + (WIDTH - LEFT - RIGHT) * (last > first ? (value - first) / (last - first) : 0.5);
  const y = (/** @type {number} */ value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - value / high);
  const across = (/** @type {string} */ kind, /** @type {number} */ value) =>
    svg("path", { class: kind, d: `M${LEFT} ${y(value)}H${WIDTH - RIGHT}` });
  const lines = series.map(({ values }, place) => {
    const d = `M${values.map((value, index) => `${x(xs[index])} ${y(value)}`).join("L")}`;
    const marks = isDiscrete
      ? values.map((value, index) => svg("circle", { cx: x(xs[index]), cy: y(value), r: 3.5 }))
      : series.length === 1 && svg("path", { class: "area", d: `${d}V${y(0)}H${x(first)}Z` });
    return svg("g", `series-${place}`, marks, svg("path", { class: "line", d }));
  });

  const [cursor, readout] = [
    svg("path", "cursor"),
    h("p", { class: "readout faint", "aria-live": "polite" }),
  ];
  const legend = () =>
    series.length > 1 && series.map(({ name }, place) => h("span", `legend series-${place}`, name));
  let at = xs.length - 1;
  /** @param {number} index */
  function point(index) {
    at = Math.max(0, Math.min(xs.length - 1, index));
    cursor.setAttribute("d", `M${x(xs[at])} ${TOP}V${y(0)}`);
    fill(
      readout,
      `At ${sayX(xs[at])}: `,
      series.map(({ name, values }) => `${name} ${sayY(values[at])}`.trim()).join(", "),
    );
  }
  function rest() {
    cursor.removeAttribute("d");
    fill(readout, legend());
  }
  const ticks =
    last > first
      ? isDiscrete
        ? xs.filter((_, index) => index % Math.ceil(xs.length / 10) === 0)
        : [first, (first + last) / 2, last]
      : [first];
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": title,
      tabindex: 0,
      onpointerleave: rest,
      onblur: rest,
    },
    [0, high / 2, high].map((value) => [
      across("rule", value),
      svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, sayY(value)),
    ]),
    ticks.map((value) =>
      svg(
        "text",
        { x: x(value), y: HEIGHT - 6, "text-anchor": value === last && last > first ? "end" : "middle" },
        sayX(value),
      ),
    ),
    near !== undefined && [
      across("limit", near),
      svg("text", { class: "limit", x: LEFT + 4, y: y(near) - 4 }, "limit"),
    ],
    lines,
    cursor,
  );
  plot.addEventListener("pointermove", (event) => {
    const wanted =
      ((event.clientX - plot.getBoundingClientRect().left) * WIDTH) / plot.getBoundingClientRect().width;
    const distances = xs.map((value) => Math.abs(x(value) - wanted));
    point(distances.lastIndexOf(Math.min(...distances)));
  });
  plot.addEventListener(
    "keydown",
    ({ key }) => (key === "ArrowLeft" || key === "ArrowRight") && point(at + (key === "ArrowLeft" ? -1 : 1)),
  );
  rest();
  return h("section", "card chart", h("h2", "", title), headline, plot, readout);
}
