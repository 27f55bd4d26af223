const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./clock.js");

test("hours", () => {
  assert.deepEqual([3599, 3600, 90061].map(lib.clock), ["59:59", "1:00:00", "25:01:01"]);
});
