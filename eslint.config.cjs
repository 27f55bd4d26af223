"use strict";

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["crates/scenario/**"], languageOptions: { globals: globals.browser, sourceType: "script" } },
];
