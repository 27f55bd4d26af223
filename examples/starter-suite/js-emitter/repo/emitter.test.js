const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./emitter.js");

test("a listener hears", () => {
  const [emitter, heard] = [new lib.Emitter(), []];
  emitter.on((event) => heard.push(event));
  emitter.emit(1);
  assert.deepEqual(heard, [1]);
});
