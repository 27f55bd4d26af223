const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./settings.js");

test("lists and null replace", () => {
  assert.deepEqual(lib.merge({ a: [1, 2], b: { c: 1 } }, { a: [3], b: null }), { a: [3], b: null });
});

test("the arguments stay", () => {
  const [defaults, given] = [{ a: { b: { c: 1 } } }, { a: { b: { d: 2 } } }];
  assert.deepEqual(lib.merge(defaults, given), { a: { b: { c: 1, d: 2 } } });
  assert.deepEqual([defaults, given], [{ a: { b: { c: 1 } } }, { a: { b: { d: 2 } } }]);
});
