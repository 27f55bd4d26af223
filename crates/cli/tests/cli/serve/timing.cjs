// For the benchmark: the milliseconds from following a link until its page is laid out. timing.cjs LINK RUN ROUNDS
"use strict";

const { launch } = require("./chromium.cjs");

const [link, run, rounds] = process.argv.slice(2);
const tabs = ["timeline", "budget", "graph", "receipt"].map((tab) => [tab, `/runs/${run}/${tab}`]);
const pages = [["review", `/runs/${run}`], ...tabs, ["evals", "/evals"], ["runs", "/"]];

/** @type {(path: string) => Promise<number>} */
const visit = (path) =>
  new Promise((done, fail) => {
    const [main, since] = [/** @type {HTMLElement} */ (document.querySelector("main")), performance.now()];
    const watcher = new MutationObserver(() => {
      watcher.disconnect();
      if (main.offsetHeight > 0 && !main.querySelector("[role=alert]")) done(performance.now() - since);
      else fail(new Error(main.innerText));
    });
    watcher.observe(main, { childList: true });
    history.pushState(null, "", path);
    dispatchEvent(new PopStateEvent("popstate"));
  });

async function main() {
  const browser = await launch();
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.goto(link);
    await page.locator(".row").first().waitFor();
    const times = pages.map(([name]) => ({ name, all: /** @type {number[]} */ ([]) }));
    for (let round = 0; round < Number(rounds); round++) {
      for (const [place, [, path]] of pages.entries()) {
        await page.waitForTimeout(200);
        times[place].all.push(await page.evaluate(visit, path));
      }
    }
    console.log(JSON.stringify(times.map(({ name, all }) => [name, all])));
  } finally {
    await browser.close();
  }
}

main();
