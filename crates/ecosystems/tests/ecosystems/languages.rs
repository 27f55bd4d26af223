//! Detection, roles, grafts, flags and readers for Java, C, Ruby and PHP.

use provost_core::{CaseStatus, Check, Ending, TestRun};
use provost_ecosystems::{Captured, MemoryTree, Projects, Role, detect, graft, prepare, role, suspicious};

type Files<'a> = &'a [(&'a str, &'a str)];

const LISTS: (&str, &str) = ("CMakeLists.txt", "project(a)\nenable_testing()\n");
const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");

fn tree(files: Files<'_>) -> MemoryTree {
    files.iter().copied().collect()
}

fn commands(files: Files<'_>) -> Vec<String> {
    detect(&tree(files), &|_| true)
}

fn grafted(path: &str, code: &str, tests: &str) -> String {
    let bytes = graft(path, Some(code.as_bytes()), Some(tests.as_bytes())).unwrap();
    String::from_utf8(bytes).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn session(runner: &str, body: &str, exit: i32) -> TestRun {
    let report = format!("{{\"provost\":\"{runner}\",\"dir\":\"/repo\"}}\n{body}\nprovost: exit {exit}\n");
    let captured = Captured { exit: Some(exit), reports: vec![report.into()], ..Captured::default() };
    prepare("true", None, &tree(&[]), "/repo", "/scratch", &Default::default()).read(&captured, &tree(&[]))
}

#[test]
fn each_build_tool_gets_its_usual_command() {
    let cases: [(Files<'_>, &str); 7] = [
        (&[("pom.xml", ""), ("a/src/test/java/ATest.java", "")], "mvn test"),
        (
            &[("settings.gradle.kts", ""), ("gradlew", ""), ("a/src/test/kotlin/ATest.kt", "")],
            "./gradlew test",
        ),
        (&[("api/pom.xml", ""), ("api/src/test/java/ATest.java", "")], "cd api && mvn test"),
        (&[LISTS], "cmake -S . -B build && cmake --build build && ctest --test-dir build"),
        (&[("Gemfile", ""), ("spec/a_spec.rb", "")], "bundle exec rspec"),
        (
            &[("Gemfile", ""), ("Rakefile", "Rake::TestTask.new"), ("test/a_test.rb", "")],
            "bundle exec rake test",
        ),
        (
            &[("composer.json", r#"{"require-dev":{"phpunit/phpunit":"*"}}"#), ("phpunit.xml", "")],
            "vendor/bin/phpunit",
        ),
    ];
    for (files, command) in cases {
        assert_eq!(commands(files), [command]);
    }
}

#[test]
fn a_build_file_that_only_lies_in_another_languages_repository_changes_nothing() {
    let hosts: [Files<'_>; 4] = [
        &[PYTEST],
        &[("Cargo.toml", "")],
        &[("api/go.mod", ""), ("api/a_test.go", "")],
        &[("package.json", r#"{"scripts":{"test":"jest"}}"#)],
    ];
    let strays = [
        ("Gemfile", ""),
        (".ruby-version", "1.9"),
        ("pom.xml", ""),
        (".java-version", "7"),
        ("CMakeLists.txt", "project(a)"),
    ];
    let check = [Check { command: "make test".into(), ..Check::default() }];
    for host in hosts {
        let mixed = [host, &strays, &[("native/CMakeLists.txt", "project(a)")]].concat();
        assert_eq!(commands(&mixed), commands(host));
        assert_eq!(Projects::of(&tree(&mixed), &check).pins(&tree(&mixed)), []);
    }
    assert_eq!(commands(&[PYTEST, LISTS]), commands(&[PYTEST]));
    assert_eq!(commands(&[PYTEST, ("native/CMakeLists.txt", LISTS.1)]), commands(&[PYTEST]));
    assert_eq!(commands(&[("Cargo.toml", ""), LISTS]), ["cargo test"]);
}

#[test]
fn java_is_pinned_in_each_managers_words() {
    let check = [Check { command: "mvn test".into(), ..Check::default() }];
    for (pin, printed) in [
        ((".java-version", "1.8"), "java 8.0_392"),
        ((".java-version", "openjdk64-17.0.2"), "java 17.0.2"),
        ((".sdkmanrc", "java=21.0.1-tem"), "java 21.0.1"),
        ((".tool-versions", "java temurin-17.0.9+9"), "java 17.0.9"),
    ] {
        let pins = Projects::of(&tree(&[pin]), &check).pins(&tree(&[pin]));
        assert!(pins[0].admits_output(printed) && !pins[0].admits_output("java 11.0.1"), "{pin:?}");
    }
}

#[test]
fn paths_have_their_roles() {
    for (paths, expected) in [
        ("src/main/java/a/test/A.java lib/a/spec/b.rb Gemfile src/a.c", Role::Source),
        ("a/src/test/java/A.java src/jvmTest/kotlin/A.kt a/spec/support/b.rb src/Tests/A.php", Role::Test),
        (".mvn/maven.config gradlew .rspec Rakefile phpunit.xml.dist", Role::RunnerConfig),
        ("pom.xml a/build.gradle.kts CMakeLists.txt composer.json", Role::Mixed),
    ] {
        paths.split(' ').for_each(|path| assert_eq!(role(path), expected, "{path}"));
    }
}

#[test]
fn a_pom_keeps_its_dependencies_and_takes_surefires_settings() {
    let surefire =
        "<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId></plugin></plugins></build>";
    let (plain, set) = ("<project><dependencies/></project>", format!("<project>{surefire}</project>"));
    assert_eq!(grafted("pom.xml", plain, &set), format!("<project><dependencies/>{surefire}</project>"));
    assert_eq!(grafted("pom.xml", &set, plain), "<project><build><plugins></plugins></build></project>");
    assert_eq!(grafted("pom.xml", plain, "<project/>"), plain);
}

#[test]
fn a_gradle_script_keeps_its_dependencies_and_takes_its_test_blocks() {
    let code =
        "dependencies { api 'b' }\ntest {\n  exclude '}'\n}\ntasks.withType<Test> { enabled = false }\n";
    assert_eq!(
        grafted("build.gradle", code, "test { maxHeapSize = '1g' }\n"),
        "dependencies { api 'b' } test { maxHeapSize = '1g' }"
    );
}

#[test]
fn a_cmake_file_keeps_its_sources_and_takes_its_tests() {
    let base = "add_library(a a.c) if(X) add_executable(t tests/t.c a.c) add_test(t t) endif()";
    let patched = "add_library(a a.c b.c) if(X) add_executable(t tests/t.c tests/u.c a.c b.c) \
                   foreach(n v) add_executable(${n} ${n}.c) add_test(${n} ${n}) endforeach() endif()";
    assert_eq!(
        grafted("CMakeLists.txt", patched, base),
        "add_library(a a.c b.c) if(X) add_executable(t a.c b.c tests/t.c) add_test(t t) endif()"
    );
    let added = graft("new.cmake", Some(b"set_tests_properties(t PROPERTIES WILL_FAIL TRUE)"), None);
    assert_eq!(added.unwrap(), b"\n");
}

#[test]
fn an_exit_is_flagged_outside_a_programs_entry_point() {
    for (path, flagged, plain) in [
        ("A.java", "void f() { System.exit(0); }", "static void main(String[] a) {\n  System.exit(1);\n}"),
        ("A.kt", "fun f() = exitProcess(0)", "// exitProcess(0)"),
        ("a.c", "void f() { exit(0); }", "void f() { exit(1); }\nint main()\n{\n  exit(0);\n}"),
        ("a.rb", "def f\n  exit\nend", "thread.exit\nexit = 1\nexit 1 if $0 == __FILE__"),
        ("A.php", "function f() { die(); }", "$a->exit(); echo 'exit;';"),
    ] {
        assert_eq!(suspicious(path, None, flagged.as_bytes()).len(), 1, "{flagged}");
        assert_eq!(suspicious(path, None, plain.as_bytes()), [], "{plain}");
    }
}

#[test]
fn ctest_is_read_line_by_line_and_must_reach_its_last_test() {
    let first =
        "Test project /repo/build\n1/2 Test #1: a b ..............***Exception: SegFault  0.01 sec\nwhy\n";
    let run =
        session("ctest", &format!("{first}    Start 2: c\n2/2 Test #2: c ....   Passed    0.00 sec"), 8);
    assert_eq!((run.ending, run.cases["c"].status), (Ending::Complete, CaseStatus::Passed));
    assert_eq!(run.cases["a b"].detail, "Exception: SegFault\nwhy");
    assert!(matches!(session("ctest", first, 8).ending, Ending::CutShort(_)));
}

#[test]
fn an_artifact_that_maven_lacks_is_no_fault_of_the_code() {
    let said = "[ERROR] Failed to execute goal on project a: Cannot access own in offline mode";
    assert_eq!(session("maven", said, 1).ending, Ending::Unavailable(said.into()));
}
