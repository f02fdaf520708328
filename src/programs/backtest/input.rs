//! The table's bytes, for several readers that each keep their own place.
//!
//! A pipe can be read only once and may never end, so only its latest part is held, in memory. Its
//! start is held long enough for a first look and then the replay.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How much of a pipe the first look takes in.
pub const FIRST_LOOK_BYTES: u64 = 32 << 20;
/// With room for the longest row, in UTF-16, to begin at the end of the first look.
const HELD_BYTES: usize = 48 << 20;

pub enum Input {
    /// A file with its length when it was opened: rows that are appended later are left out of every pass.
    File(File, u64),
    Pipe(RefCell<Pipe>),
}

pub struct Pipe {
    source: File,
    /// The byte at offset `n` is at `n % HELD_BYTES`, until a later one takes its place.
    ring: Vec<u8>,
    taken: u64,
    ended: bool,
}

impl Input {
    /// `-` is the standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut source = match path.to_str() {
            Some("-") => io::stdin().as_fd().try_clone_to_owned()?.into(),
            _ => File::open(path)?,
        };
        let metadata = source.metadata()?;
        if metadata.is_file() && source.stream_position()? == 0 {
            return Ok(Self::File(source, metadata.len()));
        }
        Ok(Self::Pipe(RefCell::new(Pipe {
            source,
            ring: vec![0; HELD_BYTES],
            taken: 0,
            ended: false,
        })))
    }

    /// Reads from the start.
    pub fn pass(&self) -> impl Read {
        InputReader(self, 0)
    }

    /// Whether it is a pipe that has given more than the first look takes in.
    pub fn is_long_pipe(&self) -> bool {
        matches!(self, Self::Pipe(pipe) if pipe.borrow().taken > FIRST_LOOK_BYTES)
    }
}

impl Pipe {
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if self.taken - offset > HELD_BYTES as u64 {
            return Err(io::Error::other(format!(
                "rows of the same time lie more than {} MB apart, which is as much as angd holds \
                 of a pipe; save the table to a file",
                HELD_BYTES >> 20
            )));
        }
        let start = (offset % HELD_BYTES as u64) as usize;
        let room = &mut self.ring[start..HELD_BYTES.min(start + buffer.len())];
        if offset == self.taken && !self.ended && !room.is_empty() {
            let count = self.source.read(room)?;
            (self.taken, self.ended) = (self.taken + count as u64, count == 0);
        }
        let count = room.len().min((self.taken - offset) as usize);
        buffer[..count].copy_from_slice(&room[..count]);
        Ok(count)
    }
}

struct InputReader<'i>(&'i Input, u64);

impl Read for InputReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(input, offset) = self;
        let count = match input {
            Input::File(file, length) => {
                let left = (length.saturating_sub(*offset)).min(buffer.len() as u64);
                file.read_at(&mut buffer[..left as usize], *offset)?
            }
            Input::Pipe(pipe) => pipe.borrow_mut().read_at(buffer, *offset)?,
        };
        *offset += count as u64;
        Ok(count)
    }
}
