//! `apply` merges as git does, and changes all of a patch's files or none.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    thread,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use provost_testkit::{Dice, Lab, ModelServer, Ran, Repo, Turn, wait_until};
use provost_workspace::{Checkout, Host, Patch};

use crate::fixtures::{BROKEN, QUICK, calc, finish, fix, play, signal};

/// Each file and link under `dir` with its mode and content, and each folder. `.git` is left out.
fn files_in(dir: &Path) -> BTreeMap<String, (u32, Vec<u8>)> {
    let (mut all, mut unseen) = (BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(folder) = unseen.pop() {
        for entry in fs::read_dir(folder).unwrap().flatten().filter(|entry| entry.file_name() != ".git") {
            let (path, found) = (entry.path(), entry.metadata().unwrap());
            let content = match fs::read_link(&path) {
                Ok(target) => target.to_str().unwrap().into(),
                Err(_) => fs::read(&path).unwrap_or_default(),
            };
            let name = path.strip_prefix(dir).unwrap().to_string_lossy().into_owned();
            all.insert(name, (found.permissions().mode(), content));
            unseen.extend(found.is_dir().then_some(path));
        }
    }
    all
}

fn set_mode(lab: &Lab, path: &str, mode: u32) {
    fs::set_permissions(lab.repo.root().join(path), fs::Permissions::from_mode(mode)).unwrap();
}

fn mode_of(lab: &Lab, path: &str) -> u32 {
    lab.repo.root().join(path).metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
fn field_report_27_a_hunk_never_lands_on_lines_that_only_look_alike() {
    let body = "    a = 1\n    b = 2\n    c = 3\n    total = a - b\n    d = 4\n    e = 5\n    return total\n";
    let twins = format!("def first():\n{body}\n\ndef second():\n{body}");
    let lab = calc(&[("twins.py", &twins)]);
    play(&lab, vec![Turn::bash("sed -i '15s/a - b/a + b/' twins.py")], "").0.exits(0);
    let above = "# a line\n".repeat(10);
    lab.repo.commit(&[("twins.py", &format!("{above}{twins}"))]);
    lab.provost(&["apply"]).exits(0);
    let fixed = body.replace("a - b", "a + b");
    assert_eq!(lab.repo.read("twins.py"), format!("{above}def first():\n{body}\n\ndef second():\n{fixed}"));
    assert_eq!(lab.repo.git(&["diff", "--cached", "--name-only"]), "");
    lab.provost(&["apply"]).exits(0).says("Already applied");
}

#[test]
fn a_conflict_changes_nothing_and_a_moved_file_is_followed() {
    let lab = calc(&[]);
    play(&lab, vec![Turn::bash("echo new > notes.txt")], "").0.exits(0);
    lab.repo.commit(&[("calc.py", &BROKEN.replace("a - b", "a * b"))]);
    let before = files_in(lab.repo.root());
    let refused =
        lab.provost(&["apply"]).exits(1).says("conflicts with what the checkout now has in calc.py");
    assert_eq!(files_in(lab.repo.root()), before);
    assert!(refused.to_string().contains("apply --3way"));

    lab.repo.git(&["reset", "-q", "--hard", "HEAD~"]);
    lab.repo.git(&["mv", "calc.py", "sums.py"]);
    lab.repo.commit(&[]);
    lab.provost(&["apply"]).exits(0);
    assert!(lab.repo.read("sums.py").contains("a + b") && !lab.repo.root().join("calc.py").exists());
}

#[test]
fn a_conflict_between_a_file_and_a_folder_names_the_path_as_the_user_knows_it() {
    let lab = calc(&[]);
    play(&lab, vec![Turn::bash("echo new > notes")], "").0.exits(0);
    lab.repo.commit(&[("notes/monday", "mine\n")]);
    lab.provost(&["apply"]).exits(1).says("now has in notes; nothing was changed");
}

#[test]
fn what_git_does_not_show_as_edited_is_not_overwritten_either() {
    let lab = calc(&[("local.ini", "a\n"), ("old/file", "x\n")]);
    let work =
        "echo b > local.ini; echo new > notes.txt; mkdir docs; echo d > docs/a; rm -r old; echo f > old";
    play(&lab, vec![Turn::bash(work)], "").0.exits(0);
    lab.repo.write(".git/info/exclude", "notes.txt\ndocs\n*.log\n");
    lab.repo.git(&["update-index", "--assume-unchanged", "local.ini"]);
    for mine in ["local.ini", "notes.txt", "old/mine.log"] {
        lab.repo.write(mine, "mine\n");
    }
    fs::create_dir(lab.path("elsewhere")).unwrap();
    symlink(lab.path("elsewhere"), lab.repo.root().join("docs")).unwrap();
    let before = files_in(lab.repo.root());
    lab.provost(&["apply"]).exits(1).says("local edits to docs, local.ini, notes.txt").says("old/mine.log");
    assert_eq!((files_in(lab.repo.root()), files_in(&lab.path("elsewhere")).len()), (before, 0));
}

#[test]
fn an_ignored_file_in_the_way_is_not_called_an_edit() {
    let lab = calc(&[("old/file", "x\n")]);
    play(&lab, vec![Turn::bash("rm -r old; echo f > old")], "").0.exits(0);
    lab.repo.write("old/file.pyc", "compiled");
    lab.provost(&["apply"]).exits(1).says("ignored or generated files: old/file.pyc").says("move or delete");
}

#[test]
fn modes_and_line_endings_stay_as_the_user_had_them() {
    let lab = calc(&[("run.sh", "true\n"), ("tool", "#!/bin/sh\n"), ("dos.txt", "one\n")]);
    let work = "chmod +x run.sh; chmod -x tool; echo two >> dos.txt; printf 'caf\\351\\n' > latin.txt";
    play(&lab, vec![Turn::bash(work)], "").0.exits(0);
    lab.repo.git(&["config", "core.autocrlf", "true"]);
    lab.repo.write("dos.txt", "one\r\n");
    for (path, mode) in [("calc.py", 0o600), ("run.sh", 0o640), ("tool", 0o750)] {
        set_mode(&lab, path, mode);
    }
    lab.provost(&["apply"]).exits(0);
    assert_eq!(["calc.py", "run.sh", "tool"].map(|path| mode_of(&lab, path)), [0o600, 0o750, 0o640]);
    assert_eq!(lab.repo.read("dos.txt"), "one\r\ntwo\r\n");

    let (json, exact) =
        (lab.provost(&["diff", "--json"]).json(), lab.command(&["diff"]).output().unwrap().stdout);
    assert!(json["patch"].is_null() && exact.windows(5).any(|bytes| bytes == b"+caf\xe9"));
    assert_eq!(BASE64_STANDARD.decode(json["patch_base64"].as_str().unwrap()).unwrap(), exact);
}

#[test]
fn a_patch_is_applied_from_the_record_once_its_store_is_gone() {
    let lab = calc(&[]);
    let run = play(&lab, vec![], "").0.exits(0).json()["run"].as_str().unwrap().to_owned();
    fs::remove_dir_all(lab.path("state/runs").join(run)).unwrap();
    lab.repo.commit(&[("calc.py", &format!("# Sums.\n\n\n{BROKEN}"))]);
    lab.provost(&["diff"]).exits(0).says("+    return a + b");
    lab.provost(&["apply"]).exits(0);
    assert_eq!(lab.repo.read("calc.py"), format!("# Sums.\n\n\n{}", BROKEN.replace("a - b", "a + b")));
}

/// A finished run whose patch edits, removes and adds 1,500 files, and turns a file and a folder into each other.
fn large_patch() -> Lab {
    let files: Vec<_> = (0..1200).map(|n| (format!("data/{}/{n}.txt", n / 50), format!("{n}\n"))).collect();
    let mut files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    files.extend([("was-file", "f\n"), ("was-folder/inner/file", "g\n")]);
    let lab = calc(&files);
    let work = "rm -r data/2? was-*; for f in data/*/*; do echo more >> $f; done; mkdir -p new/deep was-file; \
                for n in $(seq 300); do echo new $n > new/deep/$n; done; echo h > was-file/a; echo i > was-folder";
    play(&lab, vec![Turn::bash(work)], "").0.exits(0);
    lab
}

/// Stops `apply` with `name` this many times, half of them while it is moving files. Returns how many were undone.
fn interrupt(lab: &Lab, name: &str, times: usize) -> usize {
    let reset = || {
        lab.repo.git(&["checkout", "-q", "-f"]);
        lab.repo.git(&["clean", "-qfd"]);
        set_mode(lab, "calc.py", 0o600);
    };
    // A kill at the very end may leave folders that the patch emptied.
    let files = || {
        files_in(lab.repo.root())
            .into_iter()
            .filter(|(_, (mode, _))| mode & 0o040000 == 0)
            .collect::<Vec<_>>()
    };
    reset();
    let (old, began) = (files(), std::time::Instant::now());
    lab.provost(&["apply"]).exits(0);
    let (takes, new) = (began.elapsed(), files());
    assert_eq!(mode_of(lab, "calc.py"), 0o600);
    reset();
    let (mut dice, mut undone) = (Dice::seeded(28), 0);
    for number in 0..times {
        let mut provost = lab.spawn(&["apply"]);
        if number % 2 == 0 {
            let plan = lab.repo.root().join(".git/provost-apply/plan");
            while !plan.exists() && provost.try_wait().unwrap().is_none() {
                thread::yield_now();
            }
            thread::sleep(Duration::from_micros(dice.below(20_000) as u64));
        } else {
            thread::sleep(takes * dice.below(1000) as u32 / 1000);
        }
        if provost.try_wait().unwrap().is_none() {
            signal(&provost, name);
        }
        finish(provost);
        wait_until("its git has ended too", || {
            !crate::fixtures::is_running(&format!(".*{}.*", lab.path("").display()))
        });
        let next = Ran::of(lab.command(&["list"]).current_dir(lab.path("home"))).exits(0);
        undone += usize::from(next.to_string().contains("has been undone"));
        let now = files();
        assert!(now == old || now == new, "stop {number} left a mixture");
        assert!(!lab.repo.root().join(".git/provost-apply").exists());
        if now == new {
            reset();
        }
    }
    undone
}

#[test]
fn field_report_28_an_interrupted_apply_leaves_the_old_tree_or_the_new() {
    let lab = large_patch();
    assert!(
        interrupt(&lab, "-KILL", 8) + interrupt(&lab, "-INT", 4) > 0,
        "no stop came while files were moved"
    );
}

#[test]
#[ignore = "in the slow suite"]
#[allow(clippy::print_stdout, reason = "it is the figure that the suite reports")]
fn two_hundred_kills_during_apply_leave_the_old_tree_or_the_new() {
    let undone = interrupt(&large_patch(), "-KILL", 200);
    println!("{undone} of 200 kills came while files were being moved, and were undone");
    assert!(undone > 0);
}

#[test]
fn on_a_full_disk_apply_changes_nothing() {
    let lab = calc(&[]);
    play(&lab, vec![Turn::bash("for n in 1 2 3 4; do seq 100000 > big$n; done")], "").0.exits(0);
    let (root, copy) = (lab.repo.root().to_str().unwrap(), lab.path("copy"));
    let copy = copy.to_str().unwrap();
    let script =
        "cp -a \"$1/.\" . && \"$2\" apply; git status --short --ignored; ls .git | grep provost; echo end";
    let mut args = vec!["--dev-bind", "/", "/", "--size", "1500000", "--tmpfs", root, "--chdir", root];
    args.extend(["sh", "-c", script, "sh", copy, env!("CARGO_BIN_EXE_provost")]);
    Ran::of(&mut lab.command_for("cp", &["-a", root, copy])).exits(0);
    let output = lab.command_for("bwrap", &args).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "end\n");
    Ran::from(output).says("your files are as they were").says("unable to write");
}

/// Makes a few random edits, renames, removals and additions, to files whose lines look much alike.
fn shuffle(repo: &Repo, dice: &mut Dice) {
    let line = |dice: &mut Dice| format!("line {}", dice.below(4));
    for _ in 0..1 + dice.below(3) {
        let listed = repo.git(&["ls-files"]);
        let all: Vec<&str> = listed.lines().collect();
        let path = all[dice.below(all.len())];
        let fresh = format!("{}{}", ["", "a/", "b/", "c/d/"][dice.below(4)], ["c", "x", "y"][dice.below(3)]);
        let is_free =
            !all.iter().any(|it| Path::new(it).starts_with(&fresh) || Path::new(&fresh).starts_with(it));
        match dice.below(12) {
            0 if all.len() > 2 => drop(repo.git(&["rm", "-qf", path])),
            1 if is_free => {
                repo.write(&fresh, repo.read(path));
                repo.git(&["rm", "-qf", path]);
            }
            2 if is_free => repo.write(&fresh, line(dice) + "\n"),
            3 => fs::set_permissions(repo.root().join(path), fs::Permissions::from_mode(0o755)).unwrap(),
            4 if repo.root().join("a").is_dir() && !repo.root().join("e").exists() => {
                drop(repo.git(&["mv", "a", "e"]))
            }
            _ => {
                let mut lines: Vec<String> = repo.read(path).lines().map(Into::into).collect();
                let from = dice.below(lines.len() + 1);
                let to = lines.len().min(from + dice.below(3));
                lines.splice(from..to, (0..dice.below(11)).map(|_| line(dice)).collect::<Vec<_>>());
                repo.write(path, lines.join("\n") + "\n");
            }
        }
        repo.git(&["add", "-A"]);
    }
    repo.commit(&[]);
}

#[test]
#[ignore = "in the slow suite"]
fn random_patches_on_randomly_moved_checkouts_agree_with_git_merge_or_change_nothing() {
    let text = |name: &str| format!("{name}\n").repeat(8) + &"line 0\nline 1\nline 2\nline 3\n".repeat(8);
    let files = ["one", "a/two", "a/three", "b/four"].map(|name| (name, text(name)));
    let lab = crate::fixtures::lab(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    let (repo, none) = (&lab.repo, lab.path("none"));
    let host = Host::new([("PATH".into(), std::env::var_os("PATH").unwrap())]);
    let (checkout, first) =
        (Checkout::discover(repo.root(), &host).unwrap(), repo.git(&["rev-parse", "HEAD"]));
    let (base, mut merged) = (checkout.resolve("HEAD").unwrap().tree, 0);
    for seed in 0..120 {
        let mut dice = Dice::seeded(seed);
        let [theirs, ours] = [(); 2].map(|()| {
            repo.git(&["reset", "-q", "--hard", &first]);
            shuffle(repo, &mut dice);
            checkout.resolve("HEAD").unwrap()
        });
        if theirs.tree == base {
            continue;
        }
        let text = repo.git(&["diff", "--binary", "--no-renames", &first, theirs.commit.as_str()]) + "\n";
        let before = files_in(repo.root());
        let applied = Patch { run_dir: &none, base: &base, tree: &theirs.tree, text: text.as_bytes() }
            .apply_to(&checkout);
        let after = files_in(repo.root());
        repo.git(&["add", "-A"]);
        repo.git(&["reset", "-q", "--hard", ours.commit.as_str()]);
        let merge =
            ["-c", "user.name=T", "-c", "user.email=t@localhost", "merge", "-q", theirs.commit.as_str()];
        let git_merges = lab.command_for("git", &merge).output().unwrap().status.success();
        assert_eq!(applied.is_ok(), git_merges, "seed {seed}: {applied:?}");
        assert!(after == if git_merges { files_in(repo.root()) } else { before }, "seed {seed}");
        merged += usize::from(git_merges);
    }
    assert!((40..115).contains(&merged), "{merged} of the cases merged, so one side is hardly tested");
}

#[test]
fn a_patch_is_committed_on_a_new_branch_without_the_uncommitted_files_that_its_run_started_from() {
    let lab = calc(&[]);
    lab.repo.write("private.txt", "not for git");
    let server = ModelServer::start(vec![fix()]);
    lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--include-uncommitted"]).exits(0);
    let state = || {
        [&["status", "--porcelain", "--branch"][..], &["rev-parse", "HEAD"]].map(|args| lab.repo.git(args))
    };
    let before = state();

    let done = lab.provost(&["apply", "--branch", "fix/é", "--json"]).exits(0).json();
    assert_eq!(
        (done["commit"].as_str(), done["same_tree"].as_bool()),
        (Some(&*lab.repo.git(&["rev-parse", "fix/é"])), Some(false))
    );
    assert_eq!(
        lab.repo.git(&["log", "--format=%P %s", "--name-only", "HEAD..fix/é"]),
        format!("{} Make the tests pass\n\ncalc.py", before[1])
    );
    lab.provost(&["apply", "--branch", "fix/é"])
        .exits(0)
        .says("Already applied")
        .says("not the tree that was verified");
    lab.repo.git(&["branch", "taken"]);
    lab.provost(&["apply", "--branch", "taken"]).exits(1).says("already exists");
    lab.provost(&["apply", "--branch", "two words"]).exits(2).says("cannot be the name of a branch");
    assert_eq!(state(), before);

    // The branch needs nothing of the run's own store.
    std::fs::remove_dir_all(lab.path("state")).unwrap();
    lab.repo.git(&["fsck", "--full"]);
    assert!(lab.repo.git(&["show", "fix/é:calc.py"]).contains("a + b"));
}
