const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./memo.js");

test("a success is kept", async () => {
  let calls = 0;
  const get = lib.once(async () => ++calls);
  assert.deepEqual([await get(), await get()], [1, 1]);
});
