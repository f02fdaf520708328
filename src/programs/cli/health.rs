//! `angd health`: `/healthz` as an exit status, for a container that has no shell and no curl.

use angd_core::fault::printable;
use anyhow::{Result, ensure};
use url::Url;

use super::request::{address, ask_daemon};

#[derive(clap::Args)]
pub struct Args {
    /// The address of the daemon's page
    #[arg(long, value_name = "HTTP_URL", env = "ANGD_HTTP_URL", default_value = "http://127.0.0.1:8383", value_parser = address)]
    url: Url,
}

pub fn run(args: Args) -> Result<()> {
    let place = args.url.origin().ascii_serialization();
    let mut response = ask_daemon(ureq::get(args.url.join("healthz")?.as_str()), &place)?;
    let body = response.body_mut().read_to_string()?;
    ensure!(
        response.status().is_success() && body.lines().next() == Some("ok"),
        "{place} answers {}: {}",
        response.status().as_u16(),
        printable(&body.trim().replace('\n', "; "), 600)
    );
    println!("ok");
    Ok(())
}
