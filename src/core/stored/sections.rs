//! The body of a checkpoint: a list of named sections, each with a version of its own.

use std::borrow::Cow;

use bincode::{Decode, Encode};

use super::codec::{decode, decode_borrowed, encode};
use super::mirror::Mirror;

/// A stored type that is a section by itself.
pub trait Section: Encode + Decode<()> {
    const NAME: &'static str;
    /// Rises with any change to this type, or to one inside it.
    const VERSION: u32;
}

/// Why stored state cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub String);

impl Unfit {
    pub fn section<S: Section>() -> Self {
        Self(format!(
            "its section \"{}\" does not fit the model",
            S::NAME
        ))
    }
}

#[derive(Default)]
pub struct Sections<'a> {
    list: Vec<(&'a str, u32, Cow<'a, [u8]>)>,
}

impl<'a> Sections<'a> {
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, Unfit> {
        let list: Vec<(&str, u32, &[u8])> = decode_borrowed(bytes)
            .map_err(|error| Unfit(format!("its sections cannot be read: {error}")))?;
        let borrow = |(name, version, bytes)| (name, version, Cow::Borrowed(bytes));
        let list = list.into_iter().map(borrow).collect();
        Ok(Self { list })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let borrowed = self.list.iter();
        let list = borrowed.map(|(name, version, bytes)| (*name, *version, &**bytes));
        encode(&list.collect::<Vec<_>>())
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Adds a section, in place of any with its name.
    pub fn put<S: Section>(&mut self, section: &S) {
        self.put_as(S::NAME, S::VERSION, section);
    }

    /// As `put`, for a value that is laid out as this version of the section.
    pub fn put_as(&mut self, name: &'static str, version: u32, value: &impl Encode) {
        self.list.retain(|(other, ..)| *other != name);
        self.list.push((name, version, encode(value).into()));
    }

    /// Replaces an earlier version of a section with what `convert` makes of it.
    pub fn upgrade<Old: Section, New: Section>(
        &mut self,
        convert: impl FnOnce(Old) -> New,
    ) -> Result<(), Unfit> {
        if let Some(old) = self.find()? {
            self.put(&convert(old));
        }
        Ok(())
    }

    /// `None` if the section is absent, or has another version.
    pub fn find<S: Section>(&self) -> Result<Option<S>, Unfit> {
        let mut list = self.list.iter();
        let found = list.find(|(name, version, _)| (*name, *version) == (S::NAME, S::VERSION));
        let unreadable = |error| {
            Unfit(format!(
                "its section \"{}\" cannot be read: {error}",
                S::NAME
            ))
        };
        found
            .map(|(.., bytes)| decode(bytes).map_err(unreadable))
            .transpose()
    }

    /// The working value that a section mirrors.
    pub fn restore<T: Mirror<Stored: Section>>(&self) -> Result<T, Unfit> {
        T::restore(self.get()?).ok_or_else(Unfit::section::<T::Stored>)
    }

    pub fn get<S: Section>(&self) -> Result<S, Unfit> {
        let (name, version) = (S::NAME, S::VERSION);
        self.find()?.ok_or_else(|| {
            Unfit(format!(
                "it lacks version {version} of the section \"{name}\""
            ))
        })
    }
}

/// Names the sections, with their versions.
macro_rules! sections {
    ($($type:ty: $name:literal $version:literal),* $(,)?) => {$(
        impl $crate::stored::Section for $type {
            const NAME: &'static str = $name;
            const VERSION: u32 = $version;
        }
    )*};
}
pub(crate) use sections;
