//! The defaults that depend on the machine.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use angd_core::config::document::parse_zone;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::TimeZone;

/// The system's time zone, in a form that settings can be written down with.
pub fn system_zone() -> TimeZone {
    let name = DateTimePrinter::new().time_zone_to_string(&TimeZone::system());
    // A zone file that was copied into place has no name, but its last line is the current rule.
    let rule = || {
        let file = std::fs::read("/etc/localtime").ok()?;
        parse_zone(String::from_utf8_lossy(&file).lines().next_back()?)
    };
    let named = name.ok().and_then(|name| parse_zone(&name));
    named.or_else(rule).unwrap_or(TimeZone::UTC)
}

pub(super) fn threads() -> usize {
    /// One broker connection cannot keep more than this busy.
    const MOST: usize = 4;
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST))
}

pub fn state_dir() -> Option<PathBuf> {
    let from_systemd = std::env::var_os("STATE_DIRECTORY").filter(|list| !list.is_empty());
    let first = from_systemd.and_then(|list| std::env::split_paths(&list).next());
    let of_user = || dirs::state_dir().or_else(dirs::data_local_dir);
    first.or_else(|| Some(of_user()?.join("angd")))
}

/// The RAM, or the tightest limit on this process's control group and those above it.
pub(super) fn memory_bytes() -> Option<u64> {
    let info = read_to_string("/proc/meminfo").ok()?;
    let total = info.lines().find_map(|l| l.strip_prefix("MemTotal:"))?;
    let total = total.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10;
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = groups.lines().find_map(|line| line.strip_prefix("0::/"));
    let root = Path::new("/sys/fs/cgroup");
    let files = Path::new(group.unwrap_or_default())
        .ancestors()
        .map(|group| root.join(group).join("memory.max"))
        .chain([root.join("memory/memory.limit_in_bytes")]);
    let limits = files.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok());
    limits.chain([total]).min()
}
