const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./pages.js");

test("no items", () => {
  assert.deepEqual(lib.page([], 2, 1), { pages: 1, items: [] });
});
