const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./settings.js");

test("flat", () => {
  assert.deepEqual(lib.merge({ a: 1, b: 2 }, { b: 3 }), { a: 1, b: 3 });
});

test("nested", () => {
  assert.deepEqual(lib.merge({ a: { b: 1 } }, { a: { c: 2 } }), { a: { b: 1, c: 2 } });
});
