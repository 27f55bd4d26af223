//! Tells apart the reasons for which a sandbox cannot start, and gives the narrowest remedy for each.
//!
//! It only reads. Whether to change a host's security settings is for its owner to decide.

use std::{fs, path::Path};

use provost_core::{ErrorCode, Problem};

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
    let sudo = if rustix::process::getuid().is_root() { "" } else { "sudo " };
    Problem::new(
        ErrorCode::SandboxUnavailable,
        message,
        format!("install it with `{sudo}{command} bubblewrap`"),
    )
}

/// `said` is what the program `bubblewrap` printed.
pub(crate) fn for_failure(said: &str, bubblewrap: &Path) -> Problem {
    let message = format!("the sandbox could not start: {said}");
    if said.contains("No space left on device") && !said.contains("namespace") {
        return Problem::new(ErrorCode::DiskFull, message, "free some space and resume");
    }
    let read = |path: &str| fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let bubblewrap = bubblewrap.canonicalize().unwrap_or_else(|_| bubblewrap.into());
    Problem::new(ErrorCode::SandboxUnavailable, message, hint(said, &bubblewrap, &Machine(&read)))
}

/// The files of a machine, by path.
struct Machine<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Machine<'_> {
    fn text(&self, path: &str) -> String {
        self.0(path).unwrap_or_default()
    }

    fn sysctl_is(&self, name: &str, value: &str) -> bool {
        self.text(&format!("/proc/sys/{name}")).trim() == value
    }

    fn is_podman(&self) -> bool {
        self.0("/run/.containerenv").is_some()
    }

    fn is_container(&self) -> bool {
        let is_kubernetes = self.mount_points().iter().any(|at| at.contains("/secrets/kubernetes.io"));
        self.is_podman() || self.0("/.dockerenv").is_some() || is_kubernetes
    }

    fn mount_points(&self) -> Vec<String> {
        self.text("/proc/self/mountinfo")
            .lines()
            .filter_map(|line| line.split(' ').nth(4))
            .map(Into::into)
            .collect()
    }

    fn has_seccomp(&self) -> bool {
        self.text("/proc/self/status").lines().any(|line| line.split_whitespace().eq(["Seccomp:", "2"]))
    }

    fn has_apparmor_profile(&self) -> bool {
        ["apparmor/current", "current"]
            .iter()
            .any(|name| self.text(&format!("/proc/self/attr/{name}")).contains("(enforce)"))
    }

    /// The kernel mounts no new `/proc` while a part of the old one is covered.
    fn has_masked_proc(&self) -> bool {
        self.mount_points()
            .iter()
            .any(|at| at.starts_with("/proc/") && !at.starts_with("/proc/sys/fs/binfmt_misc"))
    }

    /// The root of a chroot is not among the mounts, unless it is itself one.
    fn is_chroot(&self) -> bool {
        !self.mount_points().iter().any(|at| at == "/")
    }

    /// Each of a container's defaults that stands in the way, with the option that lifts it.
    fn container_obstacles(&self, said: &str) -> Vec<(&'static str, &'static str)> {
        // Bubblewrap meets them in this order, so those before the one that it names are already allowed.
        let reached = if said.contains("mount proc") { 2 } else { usize::from(!said.contains("namespace")) };
        let unmask = if self.is_podman() { "'unmask=/proc/*'" } else { "systempaths=unconfined" };
        let all = [
            (self.has_seccomp(), "its seccomp profile forbids user namespaces", "seccomp=unconfined"),
            (self.has_apparmor_profile(), "its AppArmor profile forbids mounts", "apparmor=unconfined"),
            (self.has_masked_proc(), "parts of its /proc are masked", unmask),
        ];
        let skipped = if said.contains("pivot_root") { 0 } else { reached };
        all.into_iter()
            .skip(skipped)
            .filter(|(holds, ..)| *holds)
            .map(|(_, cause, option)| (cause, option))
            .collect()
    }
}

fn hint(said: &str, bubblewrap: &Path, machine: &Machine<'_>) -> String {
    let signs = [
        "namespace",
        "uid map",
        "RTM_NEW",
        "Operation not permitted",
        "make / slave",
        "pivot_root",
        "mount proc",
    ];
    if said.contains("Unknown option") {
        return "this bubblewrap is too old; upgrade it to 0.5 or later".into();
    } else if !signs.iter().any(|sign| said.contains(sign)) {
        return "check that each path under `read` in [sandbox] exists, then run `provost doctor`".into();
    }
    let kinds = ["user", "mnt", "pid", "net", "ipc", "uts"];
    let obstacles = if machine.is_container() { machine.container_obstacles(said) } else { Vec::new() };
    let on_host = if machine.is_container() { " on the container's host" } else { "" };
    if let Some(kind) =
        kinds.iter().find(|kind| machine.sysctl_is(&format!("user/max_{kind}_namespaces"), "0"))
    {
        format!(
            "{kind} namespaces are switched off; allow them{on_host} with `sudo sysctl user.max_{kind}_namespaces=15000`"
        )
    } else if machine.sysctl_is("kernel/unprivileged_userns_clone", "0") {
        format!(
            "user namespaces are for root only; allow them{on_host} with `sudo sysctl kernel.unprivileged_userns_clone=1`"
        )
    } else if !obstacles.is_empty() {
        let (causes, options): (Vec<_>, Vec<_>) = obstacles.into_iter().unzip();
        format!(
            "this container allows no sandbox inside it: {}; start it with `--security-opt {}` (it needs no \
             capability and no --privileged), or run Provost on the host",
            causes.join(", and "),
            options.join(" --security-opt ")
        )
    } else if machine.is_chroot() {
        "the kernel gives no user namespace to a process in a chroot; run Provost outside it, or enter it with \
         `systemd-nspawn`"
            .into()
    } else if machine.sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        format!(
            "AppArmor keeps user namespaces from bubblewrap, as it does on Ubuntu 24.04; allow that one \
             program{on_host} with `echo 'abi <abi/4.0>, profile bwrap {} flags=(unconfined) {{ userns, }}' | sudo tee \
             /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`",
            bubblewrap.display()
        )
    } else if said.contains("mount proc") && machine.has_masked_proc() {
        "parts of /proc are masked, so a sandbox cannot have its own; in a systemd unit, remove \
         `ProtectKernelTunables`, `ProtectKernelLogs` and `ProtectHostname`"
            .into()
    } else if said.contains("ENOSPC") {
        "no more user namespaces may be made here; run Provost outside the sandbox that it is in, or raise \
         `user.max_user_namespaces`"
            .into()
    } else if machine.has_seccomp() {
        "a seccomp filter on Provost forbids namespaces or mounts; in a systemd unit, remove `RestrictNamespaces` \
         and allow `@mount` in `SystemCallFilter`"
            .into()
    } else {
        "Provost needs unprivileged user namespaces; `unshare --user --map-root-user --mount true` must succeed".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Files<'a> = &'a [(&'a str, &'a str)];

    const REFUSED: &str = "bwrap: No permissions to create new namespace";
    const DOCKER: (&str, &str) = ("/.dockerenv", "");
    const SECCOMP: (&str, &str) = ("/proc/self/status", "Name:\tprovost\nSeccomp:\t2\n");
    const APPARMOR: (&str, &str) = ("/proc/self/attr/current", "docker-default (enforce)\n");
    const MASKED: (&str, &str) = ("/proc/self/mountinfo", "1 0 0:1 / / rw\n2 1 0:2 /null /proc/kcore rw\n");

    fn hint_for(said: &str, files: Files<'_>) -> String {
        let plain = [("/proc/self/mountinfo", "1 0 0:1 / / rw\n")];
        let read =
            |path: &str| files.iter().chain(&plain).find(|file| file.0 == path).map(|file| file.1.to_owned());
        hint(said, Path::new("/opt/bwrap"), &Machine(&read))
    }

    #[test]
    fn each_cause_gets_its_own_remedy() {
        let ubuntu = ("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
        let cases: [(&str, Files<'_>, &str); 9] = [
            (REFUSED, &[("/proc/sys/user/max_user_namespaces", "0\n")], "user.max_user_namespaces=15000"),
            (REFUSED, &[("/proc/sys/user/max_net_namespaces", "0\n")], "user.max_net_namespaces=15000"),
            (
                REFUSED,
                &[("/proc/sys/kernel/unprivileged_userns_clone", "0\n")],
                "unprivileged_userns_clone=1",
            ),
            ("bwrap: setting up uid map: Permission denied", &[ubuntu], "profile bwrap /opt/bwrap "),
            (REFUSED, &[("/proc/self/mountinfo", "2 1 0:2 / /proc rw\n")], "in a chroot"),
            (REFUSED, &[SECCOMP], "RestrictNamespaces"),
            ("bwrap: Can't mount proc on /newroot/proc", &[MASKED], "ProtectKernelTunables"),
            ("bwrap: Unknown option --clearenv", &[DOCKER, SECCOMP], "0.5 or later"),
            (REFUSED, &[], "unshare --user"),
        ];
        for (said, files, remedy) in cases {
            assert!(hint_for(said, files).contains(remedy), "{remedy}: {}", hint_for(said, files));
        }
    }

    #[test]
    fn a_container_is_told_to_lift_only_what_stands_in_the_way() {
        let no_proc = "bwrap: Can't mount proc on /newroot/proc: Operation not permitted";
        let no_mounts = "bwrap: Failed to make / slave: Permission denied";
        let cases: [(&str, Files<'_>, &str); 5] = [
            (
                REFUSED,
                &[DOCKER, SECCOMP, APPARMOR, MASKED],
                "seccomp=unconfined apparmor=unconfined systempaths=unconfined",
            ),
            (REFUSED, &[DOCKER, SECCOMP], "seccomp=unconfined"),
            (no_mounts, &[DOCKER, SECCOMP, APPARMOR], "apparmor=unconfined"),
            (no_proc, &[DOCKER, SECCOMP, MASKED], "systempaths=unconfined"),
            (no_proc, &[("/run/.containerenv", ""), SECCOMP, MASKED], "'unmask=/proc/*'"),
        ];
        for (said, files, options) in cases {
            assert_eq!(
                hint_for(said, files).split('`').nth(1).unwrap().replace("--security-opt ", ""),
                options
            );
        }
    }
}
