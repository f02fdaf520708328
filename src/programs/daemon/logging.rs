//! The log on standard error, and a limit on how often it repeats itself.

use std::collections::HashMap;
use std::fmt;
use std::io::IsTerminal;

use angd_core::engine::{Notice, NoticeKind};
use angd_core::fault::printable;
use angd_core::model::shown_example;
use angd_core::time::{HOUR, Micros, SECOND};
use tracing::{Level, Subscriber, info, warn};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// These log what they send, with its tokens, keys and passwords.
const CRATES_THAT_LOG_SECRETS: [&str; 3] = ["tungstenite", "tokio_tungstenite", "ureq"];

/// Logs angd's own events from `level` up, or whatever the filter in `ANGD_LOG` asks for.
pub fn init(level: &str) {
    let filter =
        EnvFilter::try_from_env("ANGD_LOG").unwrap_or_else(|_| format!("angd={level}").into());
    let filter = CRATES_THAT_LOG_SECRETS.iter().fold(filter, |filter, name| {
        filter.add_directive(format!("{name}=off").parse().unwrap_or_default())
    });
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_ansi(std::io::stderr().is_terminal());
    // This fails only if the process already has a log.
    let _ = match goes_to_journald() {
        true => log.event_format(Journald).try_init(),
        false => log.with_target(false).try_init(),
    };
}

/// The variable is inherited, so it counts only if it names our own standard error.
fn goes_to_journald() -> bool {
    let stream = rustix::fs::fstat(std::io::stderr()).map(|s| format!("{}:{}", s.st_dev, s.st_ino));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

/// journald adds the time itself, and reads each line's priority from its start.
struct Journald;

impl<S, N> FormatEvent<S, N> for Journald
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &tracing::Event<'_>,
    ) -> fmt::Result {
        let priority = match *event.metadata().level() {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            _ => 7,
        };
        let mut text = String::new();
        context.format_fields(Writer::new(&mut text), event)?;
        text.lines()
            .try_for_each(|line| writeln!(writer, "<{priority}>{line}"))
    }
}

/// Lines of one kind that are logged as they come.
const BURST: u32 = 3;
/// Then they come this far apart, and twice as far each time, up to an hour.
const FIRST_GAP: Micros = 10 * SECOND;
/// Kinds are the models times the reasons, and the brokers' causes; past this all start anew.
const MAX_KINDS: usize = 4096;

#[derive(Default)]
pub struct Throttle {
    kinds: HashMap<(String, &'static str), LogKind>,
}

#[derive(Default)]
struct LogKind {
    logged: u32,
    skipped: u64,
    next: Micros,
    last_seen: Micros,
}

impl Throttle {
    /// If a line of this kind may be logged now, what to add to it.
    fn admit(&mut self, subject: &str, what: &'static str, now: Micros) -> Option<String> {
        if self.kinds.len() >= MAX_KINDS {
            self.kinds.clear();
        }
        let kind = self.kinds.entry((subject.into(), what)).or_default();
        if now - std::mem::replace(&mut kind.last_seen, now) > HOUR {
            kind.logged = 0;
        }
        if now < kind.next {
            kind.skipped += 1;
            return None;
        }
        kind.logged = kind.logged.saturating_add(1);
        if let Some(doublings) = kind.logged.checked_sub(BURST) {
            kind.next = now + HOUR.min(FIRST_GAP << doublings.min(16));
        }
        Some(match std::mem::take(&mut kind.skipped) {
            0 => String::new(),
            skipped => format!(" (and {skipped} more like it)"),
        })
    }

    pub fn notice(&mut self, notice: Notice, now: Micros) {
        let model = notice.model;
        let (what, text) = match notice.kind {
            NoticeKind::Dropped(fault) => {
                (fault.reason.name(), shown_example(&model, &fault.detail))
            }
            NoticeKind::News(news) => ("note", news),
            NoticeKind::Refused(why) => ("ignored a command", why),
            NoticeKind::WantsBirth(_) => return,
        };
        if let Some(more) = self.admit(&model.name, what, now) {
            let instance = match notice.key.as_str() {
                "" => String::new(),
                key => format!(", instance \"{}\"", printable(key, 200)),
            };
            warn!("model \"{}\"{instance}: {what}: {text}{more}", model.name);
        }
    }

    pub fn warn(&mut self, text: &str, now: Micros) {
        if let Some(more) = self.admit(text, "", now) {
            warn!("{text}{more}");
        }
    }

    /// Says why the broker cannot be used, or that it can.
    pub fn broker(&mut self, broker: &str, problem: Option<String>, now: Micros) {
        let admitted = self.admit(problem.as_deref().unwrap_or_default(), "broker", now);
        match (admitted, problem) {
            (None, _) => {}
            (Some(more), Some(problem)) => warn!("broker {broker}: {problem}{more}"),
            (Some(more), None) => info!("broker {broker}: connected and subscribed{more}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_every_second_is_logged_ever_more_rarely_with_its_count() {
        let mut throttle = Throttle::default();
        let day =
            (0..86_400).filter_map(|second| throttle.admit("room", "invalid", second * SECOND));
        let lines = day.collect::<Vec<_>>();
        assert_eq!(lines[..4], ["", "", "", " (and 9 more like it)"]);
        assert_eq!(lines.last().unwrap(), " (and 3599 more like it)");
        assert!(lines.len() < 40);
        assert!(throttle.admit("room", "late", 86_400 * SECOND).is_some());
    }

    #[test]
    fn its_memory_is_bounded() {
        let mut throttle = Throttle::default();
        for cause in 0..3 * MAX_KINDS {
            throttle.admit(&cause.to_string(), "broker", 0);
        }
        assert!(throttle.kinds.len() <= MAX_KINDS);
    }
}
