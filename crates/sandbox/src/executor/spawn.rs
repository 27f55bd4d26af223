//! Starts the sandbox's programs.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Seek, Write},
    os::unix::{fs::FileExt, process::CommandExt},
    path::PathBuf,
    process::{self, Stdio},
};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::{Command, find_program};

pub(super) struct Spawner {
    env: BTreeMap<String, String>,
    /// The executor's `oom_score_adj`, and what it held at first.
    oom_score: Option<(File, String)>,
}

impl Spawner {
    /// Call it while the executor may still open its own files in `/proc`.
    pub(super) fn new(env: BTreeMap<String, String>) -> Self {
        let file = File::options().read(true).write(true).open("/proc/self/oom_score_adj").ok();
        Self { env, oom_score: file.and_then(|file| io::read_to_string(&file).ok().map(|own| (file, own))) }
    }

    /// Returns the id of the process, which leads a group of its own.
    pub(super) fn spawn(&self, command: &Command, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<i32> {
        let (name, arguments) = command.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let own_path = command.env.iter().rev().find(|(name, _)| name == "PATH").map(|(_, path)| path);
        let search_path = own_path.or(self.env.get("PATH"));
        let dirs = search_path.into_iter().flat_map(|path| path.split(':')).map(PathBuf::from);
        // With the program's full path, the standard library can use the much cheaper `posix_spawn`.
        let program = if name.contains('/') {
            std::path::absolute(PathBuf::from(&command.dir).join(name))?
        } else {
            find_program(name, dirs).ok_or(io::ErrorKind::NotFound)?
        };
        let mut child = process::Command::new(program);
        child.arg0(name).args(arguments).env_clear().envs(&self.env).envs(command.env.iter().cloned());
        child.process_group(0).stdin(stdin).stdout(stdout).stderr(stderr);
        if !command.dir.is_empty() {
            child.current_dir(&command.dir);
        }
        // The child inherits the score, so that the kernel kills any command for memory before the executor.
        self.oom_score.iter().for_each(|(file, _)| _ = file.write_at(b"1000", 0));
        let spawned = child.spawn();
        self.oom_score.iter().for_each(|(file, own)| _ = file.write_at(own.as_bytes(), 0));
        Ok(spawned?.id() as i32)
    }
}

pub(super) fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("provost", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}
