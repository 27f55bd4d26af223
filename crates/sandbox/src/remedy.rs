//! Tells apart the reasons for which a sandbox cannot start, and gives the remedy for each.

use std::{fs, path::Path};

use provost_core::Problem;

const CODE: &str = "sandbox_unavailable";

pub(crate) fn not_installed() -> Problem {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default().to_lowercase();
    let family: String = release.lines().filter(|line| line.starts_with("id")).collect();
    let command = [
        ("fedora", "dnf install"),
        ("rhel", "dnf install"),
        ("arch", "pacman -S"),
        ("suse", "zypper install"),
        ("alpine", "apk add"),
    ]
    .into_iter()
    .find_map(|(name, command)| family.contains(name).then_some(command))
    .unwrap_or("apt-get install");
    let message = "bubblewrap (bwrap) is not on PATH, and Provost runs nothing without a sandbox";
    Problem::new(CODE, message, format!("install it with `sudo {command} bubblewrap`"))
}

/// `said` is what bubblewrap printed.
pub(crate) fn for_failure(said: &str) -> Problem {
    let message = format!("the sandbox could not start: {said}");
    if said.contains("No space left on device") && !said.contains("namespace") {
        return Problem::new("disk_full", message, "free some space and resume");
    }
    let setting = |name: &str| {
        fs::read_to_string(Path::new("/proc/sys").join(name)).ok().map(|value| value.trim().to_owned())
    };
    let in_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists());
    Problem::new(CODE, message, hint(said, &setting, in_container))
}

fn hint(said: &str, setting: &dyn Fn(&str) -> Option<String>, in_container: bool) -> &'static str {
    let is = |name: &str, value: &str| setting(name).as_deref() == Some(value);
    let about_namespaces =
        ["namespace", "uid map", "RTM_NEW", "Operation not permitted"].iter().any(|sign| said.contains(sign));
    if said.contains("Unknown option") {
        "upgrade bubblewrap to 0.5 or later"
    } else if !about_namespaces {
        "check that each path under `read` in [sandbox] exists, then run `provost doctor`"
    } else if is("user/max_user_namespaces", "0") {
        "user namespaces are switched off; allow them with `sudo sysctl user.max_user_namespaces=15000`"
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "user namespaces are for root only; allow them with `sudo sysctl kernel.unprivileged_userns_clone=1`"
    } else if in_container {
        "this container does not allow a sandbox inside it; start it with `--security-opt seccomp=unconfined \
         --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, or run Provost on the host"
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "AppArmor keeps user namespaces from bubblewrap; allow that one program with `echo 'abi <abi/4.0>, \
         profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && sudo \
         apparmor_parser -r /etc/apparmor.d/bwrap`"
    } else {
        "Provost needs unprivileged user namespaces, which a chroot or a seccomp filter can forbid; \
         `unshare --user true` must succeed"
    }
}

#[cfg(test)]
mod tests {
    use super::hint;

    #[test]
    fn each_cause_gets_its_own_remedy() {
        let said = "bwrap: No permissions to create new namespace";
        for (name, value, container, remedy) in [
            ("user/max_user_namespaces", "0", true, "max_user_namespaces=15000"),
            ("kernel/unprivileged_userns_clone", "0", false, "unprivileged_userns_clone=1"),
            ("kernel/apparmor_restrict_unprivileged_userns", "1", false, "apparmor_parser"),
            ("", "", true, "seccomp=unconfined"),
            ("", "", false, "unshare --user"),
        ] {
            let hint = hint(said, &|asked| (asked == name).then(|| value.to_owned()), container);
            assert!(hint.contains(remedy), "{name}: {hint}");
        }
    }
}
