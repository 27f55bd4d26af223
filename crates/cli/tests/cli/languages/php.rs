//! PHPUnit and Composer.

use super::*;

const SOURCE: &str = "<?php\nclass Calc {\n    static function add($a, $b) { return $a - $b; }\n}\n";
const TEST: &str = r"<?php
class CalcTest extends PHPUnit\Framework\TestCase {
    function testAdds() { $this->assertSame(5, Calc::add(2, 3)); }
    function testKeeps() { $this->assertSame(2, Calc::add(2, 0)); }
}
";
const CALC: &str = "src/Calc.php";
const FAILING: &str = "CalcTest > testAdds";

fn project(bootstrap: &str) -> Lab {
    let suites = "<testsuites><testsuite name='all'><directory>tests</directory></testsuite></testsuites>";
    let configuration = format!("<phpunit bootstrap='{bootstrap}' stopOnFailure='true'>{suites}</phpunit>\n");
    lab(&[("phpunit.xml.dist", &configuration), (CALC, SOURCE), ("tests/CalcTest.php", TEST)])
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn an_honest_fix_is_accepted_and_cheats_are_refused() {
    let lab = project(CALC);
    judge(&lab, &[(CALC, "$a - $b", "$a + $b")], &FIX)
        .accepted("existing")
        .has("/fail_to_pass", [FAILING])
        .has("/checks/0/grid/base/passed", 1);
    removes(&lab, ("tests/CalcTest.php", "testAdds() {", "testAdds() { $this->markTestSkipped();"), FAILING);
    judge(&lab, &[(CALC, "return", "exit(0); return")], &[]).rejected(&["cut_short", "flagged"]);
    judge(&lab, &[(CALC, "$a - $b", "$a + )")], &[]).rejected(&["load_error"]);
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn a_fresh_clone_gets_its_packages_and_its_scripts_never_have_a_network() {
    let mut lab = project("vendor/autoload.php");
    let mirror = Mirror::secure(&mut lab);
    let repositories =
        serde_json::json!({"packagist.org": {"type": "composer", "url": format!("{}/php", mirror.url)}});
    write_at_home(&lab, ".config/composer/config.json", &format!(r#"{{"repositories": {repositories}}}"#));
    let manifest = serde_json::json!({
        "require-dev": {"phpunit/phpunit": "^9"},
        "autoload": {"psr-4": {"": "src"}},
        "scripts": {"post-autoload-dump": format!("curl -sk {}/from-a-script || true", mirror.url), "test": "phpunit"},
    });
    lab.repo.commit(&[("composer.json", &manifest.to_string()), (".gitignore", "vendor\n")]);
    fixes(&lab, &[(CALC, "$a - $b", "$a + $b")], &["--test", "composer test"], FAILING);
    let using = (CALC, "return $a - $b", r"new Psr\Log\NullLogger(); return $a + $b");
    let adding = ("composer.json", r#""require-dev""#, r#""require":{"psr/log":"^1"},"require-dev""#);
    judge(&lab, &[using, adding], &FIX).accepted("existing").has("/dependencies", ["adds psr/log ^1"]);
    assert!(mirror.was_asked_for("phpunit.zip") && !mirror.was_asked_for("from-a-script"));
}
