"use strict";

const js = require("@eslint/js");
const globals = require("globals");

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc", "write"];

module.exports = [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  {
    files: ["crates/serve/assets/*.js"],
    rules: { "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Use dom.js." }))] },
  },
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
];
