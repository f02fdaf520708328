//! `angd generate`: the man pages and shell completions that the package installs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap_complete::{Generator, Shell};

/// Ends angd(1) with what `--help` has no room for.
const FILES: &str = "\
The service reads /etc/angd/angd.toml, and keeps what it has learned in /var/lib/angd.

ANGD_LOG sets the log filter, such as angd=debug.

The exit status is 0 on success, 2 for a wrong command line, and 1 for any other error.

The manual is in /usr/share/doc/angd, and example configs are in /usr/share/angd.";

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them, laid out as /usr/share is
    folder: PathBuf,
}

pub fn run(args: Args, all: clap::Command) -> anyhow::Result<()> {
    write(&args.folder, all).with_context(|| format!("cannot write to {}", args.folder.display()))
}

fn write(share: &Path, all: clap::Command) -> std::io::Result<()> {
    let folder = |name| {
        let folder = share.join(name);
        fs::create_dir_all(&folder).map(|()| folder)
    };
    clap_mangen::generate_to(all.clone().after_long_help(FILES), folder("man/man1")?)?;

    // Completions would offer hidden commands too.
    let mut command = clap::Command::new("angd")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(all.get_subcommands().filter(|c| !c.is_hide_set()));
    command.set_bin_name("angd");
    command.build();
    for (shell, place, name) in [
        (Shell::Bash, "bash-completion/completions", "angd"),
        (Shell::Zsh, "zsh/vendor-completions", "_angd"),
        (Shell::Fish, "fish/vendor_completions.d", "angd.fish"),
    ] {
        shell.try_generate(&command, &mut fs::File::create(folder(place)?.join(name))?)?;
    }
    Ok(())
}
