// The module for Jest's `--filter`, which narrows the files that Jest has found to those that are selected.
"use strict";

const { load } = require("./selection.cjs");

/** @param {string[]} files */
module.exports = (files) => {
  const selection = load();
  const kept = files.filter((file) => !selection || selection.hasFile(file));
  // Jest 30 takes paths, and earlier versions objects.
  const takesPaths = /** @type {any} */ (process)[Symbol.for("provost.jest")] >= 30;
  return { filtered: takesPaths ? kept : kept.map((test) => ({ test })) };
};
