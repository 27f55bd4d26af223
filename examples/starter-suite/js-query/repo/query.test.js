const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./query.js");

test("plain pairs", () => {
  assert.deepEqual(lib.parse("a=1&b=2"), { a: "1", b: "2" });
});

test("escapes", () => {
  assert.deepEqual(lib.parse("a=x%20y"), { a: "x y" });
});
