// Takes out of package.json the development dependencies that come from a git server or an address, and names them.
// Fails if there are none.
"use strict";

const fs = require("fs");

const manifest = JSON.parse(fs.readFileSync("package.json", "utf8").trim());
const remote = Object.keys(manifest.devDependencies ?? {}).filter((name) =>
  /^(?!npm:|file:|link:|workspace:|[.~/]).*[:/]/.test(manifest.devDependencies[name]),
);
for (const name of remote) delete manifest.devDependencies[name];
fs.writeFileSync("package.json", JSON.stringify(manifest));
console.log(remote.join(", "));
process.exitCode = remote.length ? 0 : 1;
