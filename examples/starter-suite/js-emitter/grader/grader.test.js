const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./emitter.js");

test("changes wait for the next event", () => {
  const [emitter, heard] = [new lib.Emitter(), []];
  const off = emitter.on(() => {
    off();
    emitter.on((event) => heard.push(`late ${event}`));
  });
  emitter.on((event) => heard.push(event));
  emitter.emit(1);
  emitter.emit(2);
  assert.deepEqual(heard, [1, 2, "late 2"]);
});
