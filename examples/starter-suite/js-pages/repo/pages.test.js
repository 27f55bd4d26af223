const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./pages.js");

test("full pages", () => {
  assert.deepEqual(lib.page([1, 2, 3, 4], 2, 2), { pages: 2, items: [3, 4] });
});

test("a short page", () => {
  assert.deepEqual(lib.page([1, 2, 3], 2, 2), { pages: 2, items: [3] });
});
