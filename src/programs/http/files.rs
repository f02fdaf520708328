//! The status page, built into the binary.

pub const PAGE: &str = include_str!("page/index.html");
pub const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($name:literal: $kind:expr,)*) => {
        &[$((concat!("/", $name), $kind, include_str!(concat!("page/", $name)))),*]
    };
}

/// The page's files: path, content type and text. They hold no readings, so they need no token.
pub const FILES: &[(&str, &str, &str)] = files! {
    "style.css": "text/css; charset=utf-8",
    "icon.svg": "image/svg+xml",
    "alarms.js": SCRIPT,
    "app.js": SCRIPT,
    "chart.js": SCRIPT,
    "client.js": SCRIPT,
    "commands.js": SCRIPT,
    "cursor.js": SCRIPT,
    "dom.js": SCRIPT,
    "editor.js": SCRIPT,
    "format.js": SCRIPT,
    "frame.js": SCRIPT,
    "instance.js": SCRIPT,
    "listing.js": SCRIPT,
    "models.js": SCRIPT,
    "nodes.js": SCRIPT,
    "place.js": SCRIPT,
    "predictions.js": SCRIPT,
    "reasons.js": SCRIPT,
    "route.js": SCRIPT,
    "scale.js": SCRIPT,
    "signal.js": SCRIPT,
    "themes.js": SCRIPT,
    "tiles.js": SCRIPT,
    "watch.js": SCRIPT,
    "whatif.js": SCRIPT,
    "zoom.js": SCRIPT,
};
