// What Provost asks of a page. A query changes nothing but the scroll position, and throws its complaint.
/* exported queries */

/** @type {(text: string | null) => string} */
const plain = (text) => (text ?? "").replace(/\s+/g, " ").replace(/[\s*:]+$/, "").trim();

/** @type {(element: Element) => boolean} */
const isVisible = (element) =>
  element.checkVisibility({ opacityProperty: true, visibilityProperty: true }) &&
  element.getBoundingClientRect().width > 0;

/**
 * The visible control that has this label or text, or else that this selector matches.
 * @type {(target: string) => HTMLElement}
 */
const locate = (target) => {
  const labels = [...document.querySelectorAll("label")].filter((label) => plain(label.innerText) === target);
  const controls = [...document.querySelectorAll("a, button, input, select, textarea, summary, [role]")];
  const named = controls.filter((control) => {
    const value = control instanceof HTMLInputElement && /submit|button/.test(control.type) ? control.value : null;
    return [control.getAttribute("aria-label"), control.textContent, value].some((name) => plain(name) === target);
  });
  /** @type {(Element | null)[]} */
  const candidates = [...labels.map((label) => label.control), ...named];
  try {
    candidates.push(...document.querySelectorAll(target));
  } catch {
    // It is no selector.
  }
  const found = candidates.find((element) => element && isVisible(element));
  if (!(found instanceof HTMLElement)) throw new Error(`nothing visible is called ${JSON.stringify(target)}`);
  return found;
};

/** @type {(holds: boolean, complaint: string) => void} */
const insist = (holds, complaint) => {
  if (!holds) throw new Error(complaint);
};

const shownText = () => document.body.innerText.replace(/\s+/g, " ");

const queries = {
  /** Gives the status with which the page was served. */
  loaded: () => {
    insist(document.readyState === "complete", "the page did not finish loading");
    const [served] = performance.getEntriesByType("navigation");
    return served instanceof PerformanceNavigationTiming ? served.responseStatus : 0;
  },

  /**
   * Gives the kind of a control that can be worked.
   * @type {(target: string) => string}
   */
  usable: (target) => {
    const element = locate(target);
    insist(!element.matches(":disabled, [aria-disabled=true]"), `${JSON.stringify(target)} is disabled`);
    if (element instanceof HTMLSelectElement) return "select";
    if (!element.matches(":read-write")) return "fixed";
    return element.matches("[type=date]") ? "date" : element.matches("[type^=date], [type=time], [type=month], [type=week]") ? "other" : "text";
  },

  /**
   * How many places further down a list the option is.
   * @type {(choice: [string, string]) => number}
   */
  distance: ([target, text]) => {
    const list = /** @type {HTMLSelectElement} */ (locate(target));
    const wanted = [...list.options].find((option) => !option.disabled && (plain(option.label) === text || option.value === text));
    if (!wanted) throw new Error(`${JSON.stringify(target)} has no option ${JSON.stringify(text)}`);
    return wanted.index - list.selectedIndex;
  },

  /** @type {(target: string) => string} */
  value: (target) => /** @type {HTMLInputElement} */ (locate(target)).value,

  /** @type {(width: number) => void} */
  fits: (width) => {
    const needed = document.documentElement.scrollWidth;
    insist(needed <= width + 1, `the page is ${needed} pixels wide, on a screen of ${width}`);
  },

  /** @type {(text: string) => void} */
  see: (text) =>
    insist(shownText().includes(text), `${JSON.stringify(text)} is not visible; the page says: ${shownText().slice(0, 300)}`),

  /** @type {(text: string) => void} */
  miss: (text) => insist(!shownText().includes(text), `${JSON.stringify(text)} is visible`),

  /** @type {(target: string) => void} */
  invalid: (target) =>
    insist(locate(target).matches(":user-invalid, [aria-invalid=true]"), `${JSON.stringify(target)} is not marked as invalid`),

  /** @type {(target: string) => {x: number, y: number}} */
  centre: (target) => {
    const element = locate(target);
    element.scrollIntoView({ block: "center", behavior: "instant" });
    const box = element.getBoundingClientRect();
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    insist(element.contains(document.elementFromPoint(x, y)), `${JSON.stringify(target)} is covered or off the screen`);
    return { x, y };
  },

  /** @type {(target: string) => boolean} */
  focused: (target) => locate(target) === document.activeElement,

  /** @type {(target: string) => boolean} */
  toggles: (target) => locate(target).matches("[type=checkbox], [type=radio], [role=checkbox], [role=switch]"),

  /**
   * All by which an element and its parent could show the focus.
   * @type {(target: string) => string}
   */
  looks: (target) =>
    [locate(target), locate(target).parentElement ?? document.body]
      .map((element) => getComputedStyle(element))
      .map((style) => [style.outlineStyle === "none" || style.outline, style.boxShadow, style.border, style.background, style.color, style.textDecoration])
      .join(),
};
