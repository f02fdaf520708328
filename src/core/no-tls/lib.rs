//! `py-holidays-rs` compiles only with its code for downloads, which names this type. The core's `build.rs` reads
//! the holidays that come with that crate, and never runs that code.

pub type HttpsConnector = hyper_util::client::legacy::connect::HttpConnector;
