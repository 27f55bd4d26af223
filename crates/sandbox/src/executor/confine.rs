//! The layers that the executor puts on itself, and so on all that it starts: seccomp and Landlock.

use std::{collections::BTreeMap, error::Error, path::PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use rustix::thread::{capabilities, no_new_privs, set_no_new_privs};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::{Enforced, Strength};

/// Parts of the kernel that builds do not need, and that namespaces do not divide or that are often its weak spot.
/// Tracing and new namespaces stay, for debuggers, sanitizers and browsers.
const REFUSED: [libc::c_long; 25] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_open_by_handle_at,
    libc::SYS_syslog,
    libc::SYS_kexec_load,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    // In a namespace of its own, a command could otherwise mount its cgroup and raise its caps.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_fsopen,
    libc::SYS_fsmount,
    libc::SYS_fspick,
    libc::SYS_move_mount,
    libc::SYS_open_tree,
    libc::SYS_mount_setattr,
    SYS_OPEN_TREE_ATTR,
];
/// `open_tree` and `mount_setattr` in one, since Linux 6.15. It has this number on every architecture.
const SYS_OPEN_TREE_ATTR: libc::c_long = 467;
/// On x86-64, each call has a second number with this bit set.
const X32: libc::c_long = 0x4000_0000;
/// Writable in every sandbox, beside its mounts. A browser writes to `/proc` to set up its own sandbox.
const ALWAYS_WRITABLE: [&str; 3] = ["/dev", "/proc", "/provost"];
const LANDLOCK: ABI = ABI::V6;

pub(super) fn confine(writable: &[PathBuf]) -> [Enforced; 3] {
    let layer = |name, by: &str, applied: Result<(), Box<dyn Error>>| match applied {
        Ok(()) => Enforced::new(name, Strength::Hard, by),
        Err(why) => Enforced::new(name, Strength::Absent, why.to_string()),
    };
    [
        layer("capabilities", "none are held, and no_new_privs is set", have_no_privileges()),
        layer("seccomp", "a filter on keyrings, BPF, io_uring, mounts and vsock", filter_calls()),
        layer("landlock", "writes only to the writable mounts", restrict_files(writable)),
    ]
}

fn have_no_privileges() -> Result<(), Box<dyn Error>> {
    set_no_new_privs(true)?;
    let none = capabilities(None)?.permitted.is_empty() && no_new_privs()?;
    none.then_some(()).ok_or_else(|| "bubblewrap left some capabilities".into())
}

fn filter_calls() -> Result<(), Box<dyn Error>> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = REFUSED.map(|call| (call, Vec::new())).into();
    // A vsock reaches the hypervisor whatever the network namespace.
    let vsock = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(vec![vsock])?]);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    // Programs take "not implemented" for an old kernel, and do without.
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Allows writes only under `writable`, and denies every path outside the sandbox's root, should a descriptor for one
/// ever get in.
fn restrict_files(writable: &[PathBuf]) -> Result<(), Box<dyn Error>> {
    // The first version cannot allow a file to move between folders, which every build does.
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))
        .map_err(|_| "the kernel has no Landlock, or only its first version")?;
    let writable = writable.iter().cloned().chain(ALWAYS_WRITABLE.map(PathBuf::from));
    ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(LANDLOCK)))?
        .restrict_self()?;
    Ok(())
}
