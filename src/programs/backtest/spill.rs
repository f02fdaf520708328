//! Reverses, sorts or groups rows by way of a temporary file, so that their number has no limit.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use angd_core::decode::table::TableError;
use angd_core::stored;
use bincode::{Decode, Encode};

pub type RowStream<'r, T> = Box<dyn Iterator<Item = Result<T, TableError>> + 'r>;

/// About how much of the rows is read back at once, and how much is sorted in memory.
const BLOCK_BYTES: usize = 16 << 10;
const RUN_BYTES: usize = 8 << 20;

pub trait Spilled: Encode + Decode<()> + 'static {
    /// About the memory that it takes.
    fn bytes(&self) -> usize;
}

/// Where a block is in the file.
type FileRange = (u64, usize);

struct Spill {
    file: Rc<File>,
    end: u64,
}

/// Takes rows from `rows` until they come to about `limit` bytes.
fn some<T: Spilled>(
    rows: &mut impl Iterator<Item = Result<T, TableError>>,
    limit: usize,
) -> Result<Vec<T>, TableError> {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    while bytes < limit
        && let Some(row) = rows.next().transpose()?
    {
        bytes += row.bytes();
        taken.push(row);
    }
    Ok(taken)
}

impl Spill {
    fn new() -> Result<Self, TableError> {
        Ok(Self {
            file: tempfile::tempfile()?.into(),
            end: 0,
        })
    }

    fn write<T: Spilled>(
        &mut self,
        mut rows: impl Iterator<Item = Result<T, TableError>>,
    ) -> Result<Vec<FileRange>, TableError> {
        let mut blocks = Vec::new();
        while let block = some(&mut rows, BLOCK_BYTES)?
            && !block.is_empty()
        {
            let bytes = stored::encode(&block);
            self.file.write_all_at(&bytes, self.end)?;
            blocks.push((self.end, bytes.len()));
            self.end += bytes.len() as u64;
        }
        Ok(blocks)
    }

    fn read<T: Spilled>(
        &self,
        blocks: Vec<FileRange>,
    ) -> impl DoubleEndedIterator<Item = Result<T, TableError>> + use<T> {
        let file = self.file.clone();
        let read = move |(start, length): FileRange| -> Result<Vec<T>, TableError> {
            let mut bytes = vec![0; length];
            file.read_exact_at(&mut bytes, start)?;
            stored::decode(&bytes).map_err(|error| TableError(error.to_string()))
        };
        blocks.into_iter().map(read).flat_map(|block| match block {
            Ok(rows) => rows.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}

pub fn reversed<T: Spilled>(rows: RowStream<T>) -> Result<RowStream<'static, T>, TableError> {
    let mut spill = Spill::new()?;
    let blocks = spill.write(rows)?;
    Ok(Box::new(spill.read(blocks).rev()))
}

/// Sorts the rows. Those with equal keys keep their order.
pub fn sorted<T: Spilled>(
    mut rows: RowStream<T>,
    key: fn(&T) -> i64,
) -> Result<RowStream<'static, T>, TableError> {
    let (mut spill, mut runs) = (Spill::new()?, Vec::new());
    while let mut run = some(&mut rows, RUN_BYTES)?
        && !run.is_empty()
    {
        run.sort_by_key(key);
        let blocks = spill.write(run.into_iter().map(Ok))?;
        runs.push(spill.read::<T>(blocks).peekable());
    }
    let head = move |row: &Result<T, _>| row.as_ref().map_or(i64::MIN, key);
    let heads = runs.iter_mut().enumerate();
    let heads = heads.filter_map(|(run, rows)| Some(Reverse((head(rows.peek()?), run))));
    let mut heads: BinaryHeap<_> = heads.collect();
    Ok(Box::new(std::iter::from_fn(move || {
        let Reverse((_, run)) = heads.pop()?;
        let row = runs[run].next();
        heads.extend(runs[run].peek().map(|next| Reverse((head(next), run))));
        row
    })))
}

/// Rows in groups, each of which can be read any number of times.
pub struct Groups<K> {
    spill: Spill,
    blocks: BTreeMap<K, Vec<FileRange>>,
}

impl<K: Ord> Groups<K> {
    pub fn new<T: Spilled>(
        rows: impl Iterator<Item = Result<(K, T), TableError>>,
    ) -> Result<Self, TableError> {
        let mut spill = Spill::new()?;
        let mut blocks = BTreeMap::<K, Vec<FileRange>>::new();
        let mut rows = rows.peekable();
        while rows.peek().is_some() {
            let (mut groups, mut bytes) = (BTreeMap::<K, Vec<T>>::new(), 0);
            while bytes < 4 * RUN_BYTES
                && let Some((key, row)) = rows.next().transpose()?
            {
                bytes += row.bytes();
                groups.entry(key).or_default().push(row);
            }
            for (key, group) in groups {
                let written = spill.write(group.into_iter().map(Ok))?;
                blocks.entry(key).or_default().extend(written);
            }
        }
        Ok(Self { spill, blocks })
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.blocks.keys()
    }

    pub fn read<T: Spilled>(&self, key: &K) -> RowStream<'static, T> {
        let blocks = self.blocks.get(key).cloned().unwrap_or_default();
        Box::new(self.spill.read(blocks))
    }
}
