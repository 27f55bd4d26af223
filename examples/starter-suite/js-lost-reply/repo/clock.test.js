const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./clock.js");

test("minutes", () => {
  assert.equal(lib.clock(75), "1:15");
});

test("padding", () => {
  assert.equal(lib.clock(65), "1:05");
});
