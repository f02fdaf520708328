//! How far back the feeds read, and how long they wait.

use std::time::Duration;

use angd_core::time::{DAY, MINUTE, Micros, SECOND};

// The past.
/// As far as a model's history reaches.
pub const REACH: Micros = 400 * DAY;
/// A little longer than the recorder keeps states and five-minute statistics by default.
pub const SHORT_REACH: Micros = 14 * DAY;
/// The most readings that a model is given to catch up, and those that are fetched at once.
pub const MAX_ROWS: Micros = 20_000;
pub const PIECE_ROWS: Micros = 720;
/// The most that one piece spans, which bounds an answer where the step is long.
pub const MAX_PIECE: Micros = 30 * DAY;
/// The shortest step of a forecast that learns from hourly statistics. They are too smooth for a shorter one.
pub const MIN_STEP_FROM_HOURS: Micros = 15 * MINUTE;
/// In the past that a watch is trained on, nobody was asked about an alarm. It is taken as normal after this.
pub const PAST_ACCEPT_AFTER: Micros = 3 * DAY;
/// A forecast is trained again if that gives it this much more of the past weather.
pub const WEATHER_GAIN: Micros = 14 * DAY;

// The present.
/// The recorder compiles a period's statistics ten seconds after its end.
pub const COMPILED_AFTER: Micros = 12 * SECOND;
/// After this, a statistic that need not come is taken to be missing.
pub const GRACE: Micros = MINUTE;
/// A statistic that is late is asked for again after a quarter of its lateness, within these bounds.
pub const RETRY: [Micros; 2] = [5 * SECOND, 5 * MINUTE];
/// It is reported once it is later than this, and than two steps. Some suppliers publish a day's readings the next day.
pub const OVERDUE: Micros = 3 * 60 * MINUTE;
/// How often series about the future are fetched from Home Assistant, and sent again though they have not changed.
pub const SERIES_PERIOD: Micros = 5 * MINUTE;
pub const RESEND_PERIOD: Micros = 60 * MINUTE;
/// The pause after a request has failed.
pub const FAILURE_PAUSE: Micros = 10 * SECOND;
/// How often a task looks at the clock, which may be set at any moment.
pub const TICK: Duration = Duration::from_millis(500);
pub const RECONNECT_PAUSE: Duration = Duration::from_secs(3);
/// How long a new connection waits for the entities' present states.
pub const FIRST_STATES_PATIENCE: Duration = Duration::from_secs(10);
/// A reload starts the tasks afresh well within this, unless it is refused.
pub const RELOAD_PATIENCE: Duration = Duration::from_secs(10);
