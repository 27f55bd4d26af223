const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./query.js");

test("signs", () => {
  assert.deepEqual(lib.parse("a=x+y%2B&b=c=d&e"), { a: "x y+", b: "c=d", e: "" });
});

test("nothing", () => {
  assert.deepEqual(lib.parse(""), {});
});
