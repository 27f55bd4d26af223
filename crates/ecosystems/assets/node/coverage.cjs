// Notes which watched lines run in this thread, by setting a breakpoint on each and removing it when it is hit.
// No code is changed, other code keeps its speed, and a process that is killed loses nothing.
"use strict";

const { reachChildren } = require("./children.cjs");
const { Origins } = require("./origins.cjs");
const { plan } = require("./plan.cjs");
const sourceMap = require("./source-map.cjs");
const { Watched } = require("./watched.cjs");

// A function with more breakpoints than this gets them only once it is called.
const MAX_EAGER_BREAKPOINTS = 2;
const LOCATIONS_PER_ANSWER = 1000;

/** @typedef {import("./plan.cjs").Breakpoint} Breakpoint */

class Recorder {
  /** @param {Watched} watched */
  constructor(watched) {
    this.watched = watched;
    this.origins = new Origins(watched);
    this.session = new (require("inspector").Session)();
    /** @type {Map<string, Breakpoint[]>} */
    this.plans = new Map();
    /** @type {Map<string, {scriptId: string, breakpoint: Breakpoint}>} */
    this.set = new Map();
    this.isOn = false;
  }

  /**
   * A session on its own thread is answered at once.
   * @param {string} method
   * @param {object} [params]
   * @returns {any}
   */
  post(method, params) {
    /** @type {[Error | null, unknown]} */
    let [error, answer] = [null, undefined];
    this.session.post(`Debugger.${method}`, params, (...given) => ([error, answer] = given));
    if (error) throw error;
    return answer;
  }

  start() {
    this.session.connect();
    this.session.on("Debugger.scriptParsed", ({ params }) => this.guarded(() => this.parsed(params)));
    this.session.on("Debugger.paused", ({ params }) => {
      this.guarded(() => params.hitBreakpoints?.forEach((id) => this.hit(id)));
      this.guarded(() => this.post("resume"));
    });
    this.post("enable", { maxScriptsCacheSize: 0 });
    this.isOn = true;
  }

  /**
   * Nothing that goes wrong here may reach the tests.
   * @param {() => void} step
   */
  guarded(step) {
    try {
      step();
    } catch {
      try {
        for (const file of this.watched.files.keys()) this.watched.add({ file, doubtful: true });
      } catch {
        // The tests have closed the record, or put a mock in the place of the file system.
      }
    }
  }

  /** @param {import("inspector").Debugger.ScriptParsedEventDataType} event */
  parsed(event) {
    const { scriptId, url } = event;
    if (!url || url.startsWith("node:")) return;
    /** @type {string | undefined} */
    let text;
    const code = () => (text = text ?? String(this.post("getScriptSource", { scriptId }).scriptSource));
    const script = { path: sourceMap.toPath(url), length: event.length || 0, mapUrl: event.sourceMapURL || "", code };
    if (!this.origins.matters(script)) return;
    this.watched.catchUp();
    if (this.stopIfSettled()) return;
    for (const breakpoint of this.plan(event, script)) {
      if (breakpoint.location) this.arm(scriptId, breakpoint);
      else this.record(breakpoint);
    }
  }

  stopIfSettled() {
    const isSettled = this.watched.isSettled();
    if (isSettled && this.isOn) {
      this.isOn = false;
      // V8 is still in the middle of telling of a script or a pause.
      Promise.resolve().then(() => this.session.disconnect());
    }
    return isSettled;
  }

  /**
   * The places at which V8 can pause in a script.
   * @param {import("inspector").Debugger.ScriptParsedEventDataType} event
   */
  locations({ scriptId, startLine }) {
    const found = [];
    // V8 gives only so many at a time.
    for (let start = { scriptId, lineNumber: Math.max(startLine, 0), columnNumber: 0 }; ;) {
      const { locations } = this.post("getPossibleBreakpoints", { start });
      found.push(...locations);
      if (locations.length < LOCATIONS_PER_ANSWER) return found;
      start = locations[locations.length - 1];
    }
  }

  /**
   * A runner may load a script again for each test file, in this process or another, so a plan is made once and kept.
   * @param {import("inspector").Debugger.ScriptParsedEventDataType} event
   * @param {import("./origins.cjs").Script} script
   * @returns {Breakpoint[]}
   */
  plan(event, script) {
    const key = `${event.hash}-${event.startLine}-${event.startColumn}-${script.path}`;
    let found = this.plans.get(key) || this.watched.recall(event.hash, key);
    if (!found) {
      const origins = this.origins.of(script);
      found = origins.length ? plan(event, script.code(), this.locations(event), origins, this.watched) : [];
      if (origins.length || script.mapUrl) this.watched.keep(event.hash, key, found);
    }
    this.plans.set(key, found);
    return found;
  }

  /**
   * @param {string} scriptId
   * @param {Breakpoint} breakpoint
   */
  arm(scriptId, breakpoint) {
    const inner = breakpoint.inner.filter((each) => this.pending(each).length);
    const isEager = inner.length <= MAX_EAGER_BREAKPOINTS;
    if (isEager) for (const each of inner) this.arm(scriptId, each);
    if (isEager && !this.pending(breakpoint).length) return;
    const { breakpointId } = this.post("setBreakpoint", { location: { scriptId, ...breakpoint.location } });
    this.set.set(breakpointId, { scriptId, breakpoint: isEager ? { ...breakpoint, inner: [] } : breakpoint });
  }

  /** @param {string} breakpointId */
  hit(breakpointId) {
    const { scriptId, breakpoint } = this.set.get(breakpointId) || {};
    if (!scriptId || !breakpoint) return;
    this.set.delete(breakpointId);
    this.post("removeBreakpoint", { breakpointId });
    this.record(breakpoint);
    if (!this.stopIfSettled()) for (const each of breakpoint.inner) this.arm(scriptId, each);
  }

  /** @param {Breakpoint} breakpoint */
  pending({ lines }) {
    return Object.entries(lines).filter(([file, numbers]) =>
      numbers.some((line) => !this.watched.files.get(file)?.run.has(line)),
    );
  }

  /** @param {Breakpoint} breakpoint */
  record(breakpoint) {
    for (const [file, run] of this.pending(breakpoint)) this.watched.add({ file, run });
  }
}

// The process of `node --test` runs no tests itself, and has no debugger.
const startsFiles = process.execArgv.includes("--test") && !process.execArgv.some((arg) => /isolation=none/.test(arg));

try {
  const watched = new Watched();
  reachChildren(__filename);
  const recorder = new Recorder(watched);
  if (!startsFiles && !watched.isSettled()) recorder.guarded(() => recorder.start());
} catch {
  // A process that may not read the scratch folder runs as usual.
}
