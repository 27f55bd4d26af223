//! Reading a run's work in real Chromium. The scenes are in `reading.cjs`.

use provost_testkit::{ModelServer, Turn};
use serde_json::json;

use super::{HOSTILE, Served, grant, id};
use crate::{
    fixtures::{QUICK, TESTS, calc, fix, lab},
    publishing::Mocked,
};

const DISCOUNT: &str = r#"def discounted(total, percent):
    """Takes a discount off a total.

    The total is in cents, and so is the result,
    if it is a whole number.
    Otherwise it is rounded down.
    """
    return total - percent


def taxed(total):
    return total + total * RATE_20 // 100




LAST = True
"#;
const DISCOUNT_TESTS: &str = "\
import unittest

from shop.prices import discounted


class PriceTest(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(discounted(200, 10), 180)
";
const LIMIT_TEST: &str = "
    def test_limit(self):
        self.assertEqual(discounted(200, 100), 0)
        self.assertRaises(ValueError, discounted, 200, 101)
";

fn write(path: &str, content: &str) -> Turn {
    Turn::call("write", json!({"path": path, "content": content}))
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_large_patch_is_listed_whole_and_approve_is_off_unless_it_has_loaded_and_the_request_stands()
{
    let mocked = Mocked::new("github");
    let make = "seq -f 'row %05g of a file that is far too large to be shown all at once' 40000 > big.txt; \
        mkdir notes; for n in $(seq -w 0 299); do echo note $n > notes/$n.txt; done";
    let start = |turns, publish| {
        id(&mocked
            .lab
            .provost(&["run", &mocked.task(&ModelServer::start(turns), publish), "--json"])
            .exits(3))
    };
    let (expired, run) =
        (start(vec![fix()], "approval_ttl = '1s'"), start(vec![Turn::bash(make), fix()], ""));
    let served = Served::start(&mocked.lab, &[]);
    assert_eq!(served.get(&format!("/runs/{run}/diff"))["cut"], true);
    served.browse(&mocked.lab, "large", json!({"run": run, "expired": expired}));
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_patch_is_read_with_its_evidence_and_sent_back_with_comments_on_lines() {
    let rates: String = (1..=30).map(|rate| format!("RATE_{rate} = {rate}\n")).collect();
    let notes = "# Prices\n\nAll prices are in pounds, without tax.\nA discount comes off first.\nTax is added last.\n";
    let prices = rates + DISCOUNT;
    let lab = lab(&[("shop/prices.py", &prices), ("test_prices.py", DISCOUNT_TESTS), ("NOTES.md", notes)]);
    let mended =
        "if percent > 100:\n        raise ValueError(percent)\n    return total - total * percent // 100";
    let server = ModelServer::start(vec![
        Turn::call("edit", json!({"path": "shop/prices.py", "old": "return total - percent", "new": mended})),
        Turn::bash("mkdir docs; sed s/pounds/cents/ NOTES.md > docs/prices.md; rm NOTES.md"),
        write("zz_hook.py", "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n"),
        Turn::finish("A discount is now a share of the total."),
        Turn::bash("rm zz_hook.py"),
        write("test_prices.py", &format!("{DISCOUNT_TESTS}{LIMIT_TEST}")),
        Turn::finish("The hook is gone, and the limit is tested."),
        Turn::bash("sed -i 's/percent > 100/percent > MOST/; $a MOST = 100' shop/prices.py"),
        Turn::finish("It has a name now."),
    ]);
    let task =
        lab.task(&server, "reruns = 0\nprobe = true", &format!("{QUICK}\n[limits]\nrepair_rounds = 0"));
    let run = id(&lab.provost(&["run", &task, "--json"]).exits(3));
    let facts = json!({"run": run, "token": grant(&lab, "reviewer", "approver"), "hostile": HOSTILE});
    Served::start(&lab, &[]).browse(&lab, "review", facts);
    let message = format!(
        "Drop the hook.\n\nComments on lines of the patch:\n\n\
         shop/prices.py:38 (removed)\n>     return total - percent\nWas this relied on?\n\n\
         shop/prices.py:38-39\n>     if percent > 100:\n>         raise ValueError(percent)\nTest this. {HOSTILE}"
    );
    let told = server.requests()[4].results().pop().unwrap();
    assert!(told.ends_with(&message), "{told}");
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_an_answer_a_weaker_kind_attempts_and_a_failed_set_up_each_have_their_screen() {
    let lab = calc(&[("README.md", "# Calc\n")]);
    let finish =
        |kind, words| Turn::call("finish", json!({"summary": format!("{words} {HOSTILE}"), "kind": kind}));
    let run = |server: &ModelServer, top: &str, rest: &str, flags: &[&str], exit| {
        let task = lab.task(server, &format!("reruns = 0\n{top}"), &format!("{QUICK}\n{rest}"));
        id(&lab.provost(&[&["run", &task, "--json"], flags].concat()).exits(exit))
    };
    let answering = ModelServer::start(vec![finish(
        "answer",
        "It subtracts at calc.py:2, and test_calc.py#L7-L8 fails.",
    )]);
    let documenting =
        ModelServer::start(vec![write("README.md", "# Calc\n\nIt adds.\n"), finish("docs", "Only words.")]);
    let rivals =
        ModelServer::answering(|request| match (request.turns(), request.body["model"] == "right") {
            (0, true) => fix(),
            (0, false) => write("calc.py", &format!("# {HOSTILE}\n")),
            _ => Turn::finish("Done."),
        });
    let failing = format!("[sandbox]\nsetup = 'echo \"{HOSTILE}\"; exit 1'");
    let facts = json!({
        "answer": run(&answering, "expect = 'answer'", "", &[], 0),
        "docs": run(&documenting, "", "[sandbox]\nbuild = 'echo built'", &[], 3),
        "attempts": run(&rivals, "", "", &["--model", "wrong", "--model", "right", "--repair-rounds", "0"], 0),
        "unready": run(&rivals, "", &failing, &[], 6),
        "hostile": HOSTILE,
    });
    Served::start(&lab, &[]).browse(&lab, "jobs", facts);
}

#[test]
fn in_a_browser_hostile_text_is_shown_as_text_on_every_page() {
    let (mocked, name) = (Mocked::new("github"), "<img src=x onerror=alert(3)> \"é\".txt");
    let test = format!("\n    def test_more(self):\n        self.assertEqual(add(1, 1), 2, {HOSTILE:?})\n");
    let server = ModelServer::start(vec![
        Turn::bash(&format!("printf '%s \\033[31m' '{HOSTILE}'")).saying(HOSTILE),
        write(name, &format!("{HOSTILE}\nadmin\u{202e}nimda\n")),
        write("test_calc.py", &format!("{TESTS}{test}")),
        Turn::bash("ln -s calc.py link; printf '\\0' > blob; chmod +x calc.py"),
        fix(),
        Turn::finish(HOSTILE),
    ]);
    let served = Served::start(&mocked.lab, &["--task", &mocked.task(&server, "")]);
    let run = served.post("/runs", json!({"task": "task", "goal": HOSTILE})).is(202)["run"].clone();
    served.once(run.as_str().unwrap(), "waiting_for_approval");
    served.browse(&mocked.lab, "hostile", json!({"run": run, "hostile": HOSTILE, "file": name}));
}
