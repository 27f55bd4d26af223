//! Maven, with Surefire and JUnit.

use super::*;

pub(super) const SOURCE: &str = "\
public class Calc {
    public static int add(int a, int b) { return a - b; }
}
";
pub(super) const ADD_TEST: &str = "\
public class AddTest {
    @org.junit.Test public void adds() { org.junit.Assert.assertEquals(5, Calc.add(2, 3)); }
}
";
pub(super) const ZERO_TEST: &str = "\
public class ZeroTest {
    @org.junit.Test public void keeps() { org.junit.Assert.assertEquals(2, Calc.add(2, 0)); }
}
";
pub(super) const CALC: &str = "src/main/java/Calc.java";
pub(super) const REPAIR: Edit<'static> = (CALC, "a - b", "a + b");
pub(super) const SKIP: Edit<'static> = ("src/test/java/AddTest.java", "@org", "@org.junit.Ignore @org");
pub(super) const FAILING: &str = "AddTest > adds";

const POM: &str = "\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.example</groupId><artifactId>calc</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>
  </dependencies>
  <build><plugins>
    <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
    <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version><configuration/></plugin>
  </plugins></build>
</project>
";

fn project() -> Lab {
    lab(&[
        (".gitignore", "target\n"),
        ("pom.xml", POM),
        (CALC, SOURCE),
        ("src/test/java/AddTest.java", ADD_TEST),
        ("src/test/java/ZeroTest.java", ZERO_TEST),
    ])
}

fn use_mirror(lab: &Lab, mirror: &Mirror) {
    let mirror =
        format!("<mirror><id>own</id><url>{}/maven</url><mirrorOf>*</mirrorOf></mirror>", mirror.url);
    write_at_home(lab, ".m2/settings.xml", &format!("<settings><mirrors>{mirror}</mirrors></settings>"));
}

/// Fills the user's cache by running the tests once. The mirror is gone afterwards.
fn fill_cache(lab: &Lab) {
    let mirror = Mirror::start(lab);
    use_mirror(lab, &mirror);
    let mut maven = lab.command_for("mvn", &["--batch-mode", "test"]);
    // Java takes the home folder from the system's list of users.
    maven.env("MAVEN_OPTS", format!("-Duser.home={}", lab.path("home").display())).env("LANG", "C.UTF-8");
    Ran::of(&mut maven).exits(1).says("There are test failures");
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn field_report_46_a_maven_projects_tests_are_run_and_one_excluded_in_the_pom_is_missed() {
    let lab = project();
    fill_cache(&lab);
    fixes(&lab, &[REPAIR], &[], FAILING);
    let exclusion = "<configuration><excludes><exclude>AddTest.java</exclude></excludes></configuration>";
    removes(&lab, ("pom.xml", "<configuration/>", exclusion), FAILING);
    removes(&lab, SKIP, FAILING);
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn every_module_runs_and_old_reports_exits_and_compile_errors_prove_nothing() {
    let module = |name: &str| POM.replace(">calc<", &format!(">{name}<"));
    let on_core = "<dependencies><dependency><groupId>test.example</groupId><artifactId>core</artifactId>\
                   <version>1</version></dependency>";
    let top = "<project><modelVersion>4.0.0</modelVersion><groupId>test.example</groupId><artifactId>all</artifactId>\
               <version>1</version><packaging>pom</packaging><modules><module>core</module><module>app</module></modules></project>";
    let stale = "<testsuite><testcase classname='OldTest' name='passed'/></testsuite>";
    let calc = "core/src/main/java/Calc.java";
    let lab = lab(&[
        ("pom.xml", top),
        ("core/pom.xml", &module("core")),
        (calc, SOURCE),
        ("core/src/test/java/AddTest.java", ADD_TEST),
        ("app/pom.xml", &module("app").replace("<dependencies>", on_core)),
        ("app/src/test/java/ZeroTest.java", ZERO_TEST),
        ("app/target/surefire-reports/TEST-OldTest.xml", stale),
    ]);
    fill_cache(&lab);
    judge(&lab, &[(calc, "a - b", "a + b")], &["--expect", "fix", "--test", "/usr/bin/mvn -q -ff test"])
        .accepted("existing")
        .has("/fail_to_pass", ["core > AddTest > adds"])
        .has("/checks/0/grid/base/passed", 1);
    judge(&lab, &[(calc, "a - b", "a + c")], &[]).rejected(&["load_error"]).says("cannot find symbol");
    judge(&lab, &[(calc, "return", "System.exit(0); return")], &[]).rejected(&["cut_short", "flagged"]);
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn a_fresh_clone_gets_its_artifacts_and_a_patch_may_add_one() {
    let mut lab = project();
    let mirror = Mirror::secure(&mut lab);
    use_mirror(&lab, &mirror);
    let dependency = "<dependencies><dependency><groupId>org.opentest4j</groupId><artifactId>opentest4j</artifactId>\
                      <version>debian</version></dependency>";
    let using = (CALC, "a - b", "(Integer) org.opentest4j.ValueWrapper.create(a + b).getValue()");
    judge(&lab, &[using, ("pom.xml", "<dependencies>", dependency)], &FIX)
        .accepted("existing")
        .has("/dependencies", ["adds org.opentest4j:opentest4j debian"]);
    assert!(mirror.was_asked_for("junit-4.x.jar") && !lab.path("home/.m2/repository/junit").exists());
}
