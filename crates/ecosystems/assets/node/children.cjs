// Carries coverage into a Node that a test starts, whatever environment the test gives it.
"use strict";

const childProcess = require("child_process");

const NODE = /(^|[\s/"'])(node|tsx|ts-node|npx)(["'\s]|$)|\.[cm]?[jt]s(["'\s]|$)/;
// Node's permission model would refuse to load a file of ours.
const CONFINED = /--(experimental-)?permission\b/;

/**
 * @param {string | undefined} options the value of NODE_OPTIONS
 * @param {string} file
 */
function withPreload(options, file) {
  const option = `--require "${file}"`;
  return options?.includes(option) ? options : [option, options].filter(Boolean).join(" ");
}

/** @param {string} file the module that each child is to load */
function reachChildren(file) {
  /**
   * @param {unknown[]} words the command
   * @param {string | undefined} options
   */
  const optionsFor = (words, options) => {
    const command = words.join(" ");
    if (CONFINED.test(command)) return options?.replace(`--require "${file}"`, "");
    return NODE.test(command) ? withPreload(options, file) : options;
  };

  const prototype = /** @type {any} */ (childProcess.ChildProcess.prototype);
  const { spawn } = prototype;
  prototype.spawn = function (/** @type {{args?: string[], envPairs?: string[]}} */ child) {
    const pair = child?.envPairs?.find((it) => it.startsWith("NODE_OPTIONS="));
    const options = child?.envPairs && optionsFor(child.args || [], pair?.slice("NODE_OPTIONS=".length));
    if (options !== undefined)
      child.envPairs = [...(child.envPairs || []).filter((it) => it !== pair), `NODE_OPTIONS=${options}`];
    return spawn.call(this, child);
  };

  const exported = /** @type {any} */ (childProcess);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    exported[name] = new Proxy(exported[name], {
      apply(run, self, args) {
        const at = Array.isArray(args[1]) || (args.length > 2 && !args[1]) ? 2 : 1;
        const env = args[at]?.env || process.env;
        const options = optionsFor(args.slice(0, at).flat(), env.NODE_OPTIONS);
        if (options !== env.NODE_OPTIONS) args[at] = { ...args[at], env: { ...env, NODE_OPTIONS: options } };
        return Reflect.apply(run, self, args);
      },
    });
  }
}

module.exports = { reachChildren, withPreload };
