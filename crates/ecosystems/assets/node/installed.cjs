// Looks at what is installed in node_modules, without loading any of it.
//   missing FOLDERS LOCK  names the dependencies that are absent or at another version, and fails if there are any
//   scripted              names the packages that have an install script
"use strict";

const fs = require("fs");
const path = require("path");

/**
 * @param {string} file
 * @returns {any} its JSON, or nothing if it cannot be read
 */
function read(file) {
  try {
    return JSON.parse(fs.readFileSync(file, "utf8").trim());
  } catch {
    return undefined;
  }
}

/**
 * The folder of the package `name`, as code in `folder` would find it.
 * @param {string} folder
 * @param {string} name
 * @returns {string | undefined}
 */
function locate(folder, name) {
  const here = path.join(folder, "node_modules", name);
  if (fs.existsSync(here)) return here;
  return folder === "/" ? undefined : locate(path.dirname(folder), name);
}

/**
 * Whether `version` is in the series that a plain range names. Any other range is taken to be met.
 * @param {string} version
 * @param {string} range
 */
function fits(version, range) {
  const major = /^[~^]?(\d+)(\.\w+)*$/.exec(range);
  return !major || parseInt(version, 10) === Number(major[1]);
}

/**
 * @param {string[]} folders from the root
 * @param {string} lockFile
 */
function missing(folders, lockFile) {
  const locked = read(lockFile)?.packages ?? {};
  const absent = folders.flatMap((relative) => {
    const folder = path.join(process.env.ROOT ?? "", relative);
    const manifest = read(path.join(folder, "package.json")) ?? {};
    const wanted = Object.entries({ ...manifest.dependencies, ...manifest.devDependencies });
    return wanted.filter(([name, range]) => {
      const place = locate(folder, name);
      if (!place) return !manifest.optionalDependencies?.[name];
      const version = read(path.join(place, "package.json"))?.version;
      const pinned = locked[path.relative(".", place)]?.version;
      return version && (pinned ? version !== pinned : !fits(version, range));
    });
  });
  if (absent.length) console.log(`missing or at another version: ${absent.map(([name]) => name).join(", ")}`);
  process.exitCode = absent.length ? 1 : 0;
}

/**
 * @param {string} modules a node_modules folder, or a scope in one
 * @returns {string[]}
 */
function scripted(modules) {
  const entries = fs.existsSync(modules) ? fs.readdirSync(modules, { withFileTypes: true }) : [];
  return entries.flatMap((entry) => {
    const folder = path.join(modules, entry.name);
    if (!entry.isDirectory()) return [];
    if (entry.name.startsWith("@") || entry.name === ".pnpm") return scripted(folder);
    const { name, scripts = {} } = read(path.join(folder, "package.json")) ?? {};
    const builds = scripts.preinstall || scripts.install || scripts.postinstall || fs.existsSync(`${folder}/binding.gyp`);
    return [...(builds ? [name] : []), ...scripted(path.join(folder, "node_modules"))];
  });
}

const [step, folders = "", lockFile = ""] = process.argv.slice(2);
if (step === "missing") missing(folders.split("\n"), lockFile);
else console.log([...new Set(scripted("node_modules"))].join("\n"));
