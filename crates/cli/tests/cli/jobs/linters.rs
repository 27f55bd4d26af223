//! The repository's own linters, which a worker's patch must not make worse. Ruff is real.

use provost_testkit::Turn;

use super::{edit, work};
use crate::fixtures::{BROKEN, calc, fix};

const RUFF: (&str, &str) = ("pyproject.toml", "[tool.ruff.lint]\nselect = ['F']\n");

#[test]
fn a_new_complaint_goes_back_to_the_worker_whether_or_not_the_base_has_some() {
    for old in ["", "import json\n"] {
        let lab = calc(&[RUFF, ("other.py", old)]);
        let careless = Turn::bash("sed -i 's/a - b/a + b/; 1i import os' calc.py");
        let (ran, server) =
            work(&lab, "", vec![careless, Turn::finish("Done."), edit("calc.py", "import os\n", "")]);
        assert_eq!(ran.exits(0).json()["usage"]["repair_rounds"], 1);
        let requests = server.requests();
        assert!(requests[0].user_texts()[0].contains("`ruff check"));
        let feedback = &requests[2].results()[1];
        assert!(feedback.contains("`os` imported but unused") && !feedback.contains("json"), "{feedback}");
    }
}

#[test]
#[ignore = "in the slow suite"]
fn linters_judge_only_a_workers_patch_and_share_the_baseline_of_verify() {
    let lab = calc(&[RUFF]);
    lab.repo.write("calc.py", format!("import os\n{}", BROKEN.replace("a - b", "a + b")));
    lab.provost(&["verify", "--test", "python3 -m unittest"]).exits(0);
    let verdict = work(&lab, "", vec![fix()]).0.exits(0).says("(cached)").json()["verdict"].take();
    assert_eq!(
        (&verdict["checks"][1]["kind"], &verdict["checks"][1]["outcome"]),
        (&"command".into(), &"accepted".into())
    );
    work(&lab, "lint = false", vec![Turn::bash("sed -i 's/a - b/a + b/; 1i import os' calc.py")]).0.exits(0);
}
