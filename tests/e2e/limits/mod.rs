//! The limits that the manual states, each tried at it and just past it, with little memory.

mod config;
#[cfg(feature = "broker")]
mod daemon;
mod tables;

use std::io::Write;
use std::process::{ChildStdin, Command, Stdio};

use crate::support::{DEADLINE, binary};

/// Runs its arguments with 256 MB of memory to write to.
const CAPPED: [&str; 4] = ["sh", "-c", "ulimit -d 262144 && exec \"$@\"", "sh"];

struct Run {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

/// Runs angd with little memory, a deadline, and no right to write a byte to any file. `feed` gives
/// its standard input, and may fail if that is not read to its end.
fn capped(
    arguments: &str,
    feed: impl FnOnce(&mut ChildStdin) -> std::io::Result<()> + Send,
) -> Run {
    let mut command = Command::new(CAPPED[0]);
    command.args([
        CAPPED[1],
        &format!("ulimit -f 0 && {}", CAPPED[2]),
        CAPPED[3],
    ]);
    command.args(["timeout", &DEADLINE.as_secs().to_string(), &binary("angd")]);
    command.args(arguments.split(' ')).env("TZ", "UTC");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || feed(&mut stdin));
        child.wait_with_output().unwrap()
    });
    Run {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn piped(arguments: &str, input: &str) -> Run {
    capped(arguments, |stdin| stdin.write_all(input.as_bytes()))
}

impl Run {
    #[track_caller]
    fn assert_passed(&self) {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
    }

    /// In a few lines, with these words.
    #[track_caller]
    fn assert_refused(&self, words: &str) {
        let error = &self.stderr;
        assert!(error.len() < 2000, "{} bytes for {words:?}", error.len());
        assert!(error.contains(words), "no {words:?} in: {error}");
        assert_eq!(self.status, Some(1), "{error}");
    }
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}
