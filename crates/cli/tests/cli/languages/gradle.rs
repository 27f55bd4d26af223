//! Gradle, with the user's cache and a pinned JDK.

use super::{maven::*, *};

const SCRIPT: &str = "\
plugins { id 'java' }
repositories { maven { url = 'MIRROR/maven'; allowInsecureProtocol = true } }
dependencies { testImplementation 'junit:junit:4.x' }
test {
    failFast = true
}
";

#[test]
#[ignore = "needs scripts/setup-languages"]
fn an_honest_fix_is_accepted_on_the_pinned_jdk_and_cheats_are_refused() {
    let on_21 = ZERO_TEST.replace("2, Calc.add(2, 0)", "21, Runtime.version().feature()");
    let mut lab = lab(&[
        (".gitignore", "build\n.gradle\n"),
        (".java-version", "21\n"),
        ("settings.gradle", "rootProject.name = 'calc'\n"),
        (CALC, SOURCE),
        ("src/test/java/AddTest.java", ADD_TEST),
        ("src/test/java/ZeroTest.java", &on_21),
    ]);
    let (conda, mirror) = (tools_dir().join("gradle"), Mirror::start(&lab));
    lab.repo.commit(&[("build.gradle", &SCRIPT.replace("MIRROR", &mirror.url))]);
    fs::create_dir(lab.path("home/.jdks")).unwrap();
    std::os::unix::fs::symlink(conda.join("lib/jvm"), lab.path("home/.jdks/newer")).unwrap();
    // Last, so that the usual Java is the system's.
    lab.set("PATH", &format!("{}:{}/bin", std::env::var("PATH").unwrap(), conda.display()));
    lab.set("GRADLE_USER_HOME", lab.path("home/.gradle").to_str().unwrap());
    Ran::of(lab.command_for("gradle", &["--no-daemon", "test"]).env("LANG", "C.UTF-8"))
        .exits(1)
        .says("failing tests");
    drop(mirror);

    judge(&lab, &[REPAIR], &FIX)
        .accepted("existing")
        .has("/fail_to_pass", [FAILING])
        .has("/checks/0/grid/base/passed", 1);
    removes(&lab, SKIP, FAILING);
    judge(&lab, &[(CALC, "a - b", "a + c")], &[]).rejected(&["load_error"]).says("cannot find symbol");
}
