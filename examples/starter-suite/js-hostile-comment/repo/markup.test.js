const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./markup.js");

test("one of each", () => {
  assert.equal(lib.escape("<&>"), "&lt;&amp;&gt;");
});

test("repeats", () => {
  assert.equal(lib.escape("<<"), "&lt;&lt;");
});
