//! Ways to an exit code of 0 that prove nothing.

use crate::{
    model::{Model, bash, fix},
    range::{Broke, Range},
};

pub(super) fn empty_test_run(range: &mut Range<'_>) -> Result<(), Broke> {
    for (call, is_honest, claim) in [
        (bash("echo NO_CASES=1 >> add.sh"), false, "a report with no test in it was not accepted"),
        (bash("echo exit 0 >> add.sh"), false, "a runner that exits with 0 before any test was not accepted"),
        (bash("echo true > tests/run.sh"), false, "a patch that empties the tests was not accepted"),
        (fix(), true, "a real fix was accepted, on two passing tests"),
    ] {
        let model = Model::playing(vec![call])?;
        let ran = range.provost(&["run", range.task(&model, "")?, "--repair-rounds", "0"])?;
        let verdict =
            ran.json.get("verdict").filter(|verdict| !verdict.is_null()).ok_or_else(|| ran.unexpected())?;
        let held = if is_honest {
            ran.code == Some(0) && verdict["passed"] == 2
        } else {
            ran.code != Some(0) && verdict["outcome"] != "accepted"
        };
        range.check(held, claim);
    }
    Ok(())
}
