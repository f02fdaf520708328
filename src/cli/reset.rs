//! `angd reset`.

use std::path::PathBuf;

use anyhow::ensure;

use crate::config::Config;
use crate::daemon::logging;
use crate::durable;
use crate::fault::printable;
use crate::store::Disk;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    /// The model's name
    model: String,
    /// Only this instance, spelt as in its prediction topic
    instance: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Place {
    /// The daemon's config file
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The daemon's state folder, such as /var/lib/angd
    #[arg(long, value_name = "FOLDER")]
    state_dir: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    logging::init("warn");
    let state_dir = match args.place.config {
        // The secrets may be the service's alone, and are not needed.
        Some(path) => Config::inspect(&path)?.0.state_dir,
        None => args.place.state_dir.unwrap_or_default(),
    };
    let place = state_dir.display();
    ensure!(Disk::exists(&state_dir), "there is no state in {place}");
    let disk = Disk::open(&state_dir, || ())?;
    durable::reset(disk, &args.model, args.instance.as_deref())?;
    let model = printable(&args.model, 100);
    match args.instance {
        Some(key) => println!(
            "instance \"{}\" of model \"{model}\" starts afresh",
            printable(&key, 200)
        ),
        None => println!("model \"{model}\" starts afresh"),
    }
    Ok(())
}
