// Talks to the server. The token is kept for this origin alone, and is never a cookie.

const TOKEN = "provost-token";
const RECONNECT_MS = 2000;
const LEAST_PAUSE_MS = 200;

/** Says `change` when some run has changed or may have, and `connection` when the stream comes or goes. */
export const news = new EventTarget();

/** @type {Api.Session} */
export let session = { name: "", role: "viewer", repo: "", tasks: [] };

/** @param {string | null} token */
export const keepToken = (token) =>
  token ? localStorage.setItem(TOKEN, token) : localStorage.removeItem(TOKEN);

/**
 * Throws the server's own account of a refusal.
 * @param {string} path
 * @param {RequestInit} options
 */
export async function call(path, options = {}) {
  const token = encodeURIComponent(localStorage.getItem(TOKEN) ?? "");
  const headers = { authorization: `Bearer ${token}`, ...options.headers };
  const answer = await fetch(`/api${path}`, { ...options, headers }).catch(() => {
    throw {
      code: "unreachable",
      message: "the server does not answer",
      hint: "is `provost serve` still running?",
    };
  });
  if (answer.ok) return answer;
  const other = { error: { code: "unreachable", message: `the answer was ${answer.status}`, hint: "" } };
  throw (await answer.json().catch(() => other)).error;
}

/** @param {string} path */
export const get = async (path) => (await call(path)).json();

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  return (await call(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export async function signIn() {
  session = await get("/session");
}

/** @param {number} ms */
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/**
 * Calls `refresh` after each change that `concerns` it, never twice at once, and the less often the slower it is.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} refresh
 * @param {(run: Api.Summary) => boolean} concerns
 * @returns {() => void} Asks for a refresh now.
 */
export function follow(signal, refresh, concerns = () => true) {
  let [isDue, isBusy] = [false, false];
  async function ask() {
    isDue = true;
    if (isBusy) return;
    for (isBusy = true; isDue && !signal.aborted; ) {
      const since = performance.now();
      isDue = false;
      // What is shown stays, and the next change or connection tries again.
      await refresh().catch(console.warn);
      await pause(Math.max(LEAST_PAUSE_MS, 3 * (performance.now() - since)));
    }
    isBusy = false;
  }
  /** @param {Event} event */
  const hear = (event) => {
    const run = /** @type {CustomEvent<Api.Summary | null>} */ (event).detail;
    if (!run || concerns(run)) ask();
  };
  news.addEventListener("change", hear, { signal });
  return ask;
}

/** @param {AbortSignal} signal */
async function readStream(signal) {
  const { body } = await call("/stream", { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  news.dispatchEvent(new CustomEvent("connection", { detail: true }));
  for (let part, rest = ""; (part = await reader?.read()) && !part.done; ) {
    const messages = (rest + part.value).split("\n\n");
    rest = messages.pop() ?? "";
    for (const [, name, data] of messages.map(
      (message) => /^event: (\w+)\ndata: ([^]*)$/.exec(message) ?? [],
    )) {
      if (name)
        news.dispatchEvent(new CustomEvent("change", { detail: name === "run" ? JSON.parse(data) : null }));
    }
  }
}

/** A browser has only six connections to a server, so a tab that is out of sight gives up its own. */
export async function listen() {
  let stream = new AbortController();
  document.addEventListener("visibilitychange", () => document.hidden && stream.abort());
  for (;;) {
    while (document.hidden)
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    stream = new AbortController();
    const error = await readStream(stream.signal).catch((/** @type {Partial<Api.Problem>} */ error) => error);
    if (error?.code === "no_token") return location.reload();
    if (stream.signal.aborted) continue;
    news.dispatchEvent(new CustomEvent("connection", { detail: false }));
    await pause(RECONNECT_MS);
  }
}
