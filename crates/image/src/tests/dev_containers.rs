//! Reading `devcontainer.json`, and running the script that comes of it.

use std::process::Command;

use provost_core::Problem;

use crate::DevContainer;

fn find(text: &str) -> Result<DevContainer, Problem> {
    DevContainer::find(&|path| (path == ".devcontainer.json").then(|| text.into()), "/src/app")
        .map(Option::unwrap)
}

#[test]
fn the_folders_file_comes_first_and_a_repository_may_have_none() {
    let found = DevContainer::find(&|_| Some("{}".into()), "/src").unwrap().unwrap();
    assert_eq!((found.path, found.image, found.setup), (".devcontainer/devcontainer.json", None, None));
    assert_eq!(DevContainer::find(&|_| None, "/src"), Ok(None));
}

#[test]
fn a_file_as_an_editor_saves_it_gives_its_image_variables_and_what_is_unsupported() {
    let text = r#"// A comment
    {
        "image": "registry.example/ci:${localEnv:TAG:1}", /* another */
        "features": {"./node": {}}, "mounts": [], "build": {"dockerfile": "Dockerfile"},
        "containerEnv": {"A": "${containerWorkspaceFolder}/lib", "B": "x${localEnv:HOME}", "C": 1, "PATH": "${PATH}:/x",},
    }"#;
    let found = find(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(found.image.unwrap(), "registry.example/ci:1");
    let env: Vec<_> = found.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(env, ["A=/src/app/lib", "B=x", "C=1"]);
    assert_eq!(found.unsupported, ["build", "features", "containerEnv.PATH"]);
}

#[test]
fn create_commands_run_in_order_each_by_itself_until_one_fails() {
    let found = find(
        r#"{
        "postCreateCommand": {"a": "echo ${X:-unset}", "b": ["false"], "c": "echo never", "d": ""},
        "updateContentCommand": ["echo", "it's $X", "${localWorkspaceFolderBasename}"],
        "onCreateCommand": "export X=1; echo \"${X}\" # done"
    }"#,
    );
    let mut bash = Command::new("bash");
    bash.env_clear().env("PATH", "/usr/bin:/bin").args(["-c", &found.unwrap().setup.unwrap()]);
    let ran = bash.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "1\nit's $X app\nunset\n");
    assert_eq!(ran.status.code(), Some(1));
}

#[test]
fn a_malformed_file_is_told_what_is_wrong() {
    let cases = [
        ("{\n\"image\": }", ".devcontainer.json, line 2"),
        ("", "must hold an object"),
        (r#"{"image": 1}"#, "`image` must be"),
        (r#"{"onCreateCommand": ["a", 1]}"#, "`onCreateCommand` must be"),
        (r#"{"containerEnv": ["A=1"]}"#, "`containerEnv` must be"),
    ];
    for (text, words) in cases {
        let problem = find(text).unwrap_err();
        assert!(problem.message.contains(words), "{problem}");
    }
}
