const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./memo.js");

test("a failure is tried again by one attempt", async () => {
  let calls = 0;
  const get = lib.once(async () => (++calls === 1 ? Promise.reject(new Error("down")) : calls));
  await assert.rejects(get(), /down/);
  assert.deepEqual(await Promise.all([get(), get()]), [2, 2]);
});
