const assert = require("node:assert/strict");
const { test } = require("node:test");
const lib = require("./markup.js");

test("quotes", () => {
  assert.equal(lib.escape('"&&"'), "&quot;&amp;&amp;&quot;");
});
