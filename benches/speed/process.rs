//! A child process, and what Linux says of it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(1);

/// A folder on the disk that holds the build. The usual temporary folder may be in memory.
pub fn folder() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

/// The program to measure: the one that `ANGD_BENCH_BINARY` names, or else this build's.
pub fn angd() -> Command {
    let named = std::env::var_os("ANGD_BENCH_BINARY");
    Command::new(named.unwrap_or(env!("CARGO_BIN_EXE_angd").into()))
}

/// The sum of two fields of /proc/PROCESS/stat that hold times, by the first one's place after the name in brackets.
fn stat_seconds(process: &str, place: usize) -> Result<f64> {
    /// Linux gives it in these on every machine.
    const TICK: f64 = 0.01;
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit_once(") ").context("no name")?.1.split(' ');
    let seconds = |ticks: &str| Ok(TICK * ticks.parse::<f64>()?);
    fields.skip(place).take(2).map(seconds).sum()
}

/// The processor time of all the children that have ended.
pub fn ended_cpu_seconds() -> Result<f64> {
    const CUTIME: usize = 13;
    stat_seconds("self", CUTIME)
}

/// Every file under a folder.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        match path.is_dir() {
            true => found.extend(files(&path)?),
            false => found.push(path),
        }
    }
    Ok(found)
}

/// A field of /proc/PROCESS/status, in bytes.
pub fn memory(process: &str, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kib = line.with_context(|| format!("no {field}"))?;
    Ok(1024.0
        * kib
            .trim_matches([':', '\t', ' ', 'k', 'B'])
            .parse::<f64>()?)
}

/// Killed when it is dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let open = || File::options().append(true).open(log.path());
        command.env_remove("NOTIFY_SOCKET").env_remove("RUST_LOG");
        let child = command.stdout(open()?).stderr(open()?).spawn();
        let child = child.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        Ok(Self { child, log })
    }

    /// Starts a process, and waits until it has printed `text`.
    pub fn start(command: &mut Command, text: &str) -> Result<Self> {
        let (mut process, start) = (Self::spawn(command)?, Instant::now());
        while !process.log()?.contains(text) {
            ensure!(
                process.child.try_wait()?.is_none() && start.elapsed() < PATIENCE,
                "{command:?} never said \"{text}\":\n{}",
                process.log()?
            );
            std::thread::sleep(POLL);
        }
        Ok(process)
    }

    /// All that it has printed.
    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.log.path())?)
    }

    /// Its processor time, in the kernel too, and with the threads that have ended.
    pub fn cpu_seconds(&self) -> Result<f64> {
        const UTIME: usize = 11;
        stat_seconds(&self.child.id().to_string(), UTIME)
    }

    /// Has a daemon read its config again, and waits until it has.
    pub fn reload(&self) -> Result<()> {
        let count = || anyhow::Ok(self.log()?.matches("reloaded the config").count());
        let (before, start) = (count()?, Instant::now());
        kill_process(Pid::from_child(&self.child), Signal::HUP)?;
        while count()? == before {
            ensure!(start.elapsed() < PATIENCE, "no reload:\n{}", self.log()?);
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    /// What it has resident now, in bytes.
    pub fn resident(&self) -> Result<f64> {
        memory(&self.child.id().to_string(), "VmRSS")
    }

    /// The most that it has had resident, in bytes.
    pub fn peak_memory(&self) -> Result<f64> {
        memory(&self.child.id().to_string(), "VmHWM")
    }

    /// Waits until it has ended well. Returns its peak memory, as last seen.
    pub fn finish(&mut self) -> Result<f64> {
        let mut peak = f64::NAN;
        loop {
            if let Some(status) = self.child.try_wait()? {
                ensure!(status.success(), "a program failed:\n{}", self.log()?);
                return Ok(peak);
            }
            peak = self.peak_memory().unwrap_or(peak);
            std::thread::sleep(POLL);
        }
    }

    /// Stops it as systemd would.
    pub fn stop(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.child), Signal::TERM)?;
        self.finish().map(drop)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
