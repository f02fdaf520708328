//! The way from a working type to its stored twin, and back.

use std::collections::{BTreeMap, VecDeque};

use super::instance::{Backlog, Guesses, Point, Prediction};
use super::kinds::Observation;
use super::signal::{Entry, Field, WaitingReading};

pub trait Mirror: Sized {
    type Stored;

    fn store(&self) -> Self::Stored;

    /// `None` if the stored value is one that `store` cannot have given.
    fn restore(stored: Self::Stored) -> Option<Self>;
}

/// Mirrors a struct, field by field, in the stored type of the same name.
///
/// A field that is added to only one of the two stops the build. Those under `skip` are not
/// stored, and start from their default.
#[macro_export]
macro_rules! mirror {
    ($name:ident { $($field:ident),* $(,)? } $(skip { $($skipped:ident),* })?) => {
        impl $crate::stored::Mirror for $name {
            type Stored = $crate::stored::$name;

            fn store(&self) -> Self::Stored {
                $crate::stored::$name { $($field: $crate::stored::Mirror::store(&self.$field)),* }
            }

            fn restore(stored: Self::Stored) -> Option<Self> {
                Some(Self {
                    $($field: $crate::stored::Mirror::restore(stored.$field)?,)*
                    $($($skipped: Default::default(),)*)?
                })
            }
        }
    };
}

/// Mirrors an enum without fields as a number, which each variant keeps for good.
#[macro_export]
macro_rules! mirror_choice {
    ($name:ident { $($number:literal => $variant:ident),* $(,)? }) => {
        impl $crate::stored::Mirror for $name {
            type Stored = u8;

            fn store(&self) -> u8 {
                match self {
                    $(Self::$variant => $number),*
                }
            }

            fn restore(stored: u8) -> Option<Self> {
                match stored {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

impl Mirror for jiff::Timestamp {
    type Stored = i64;

    fn store(&self) -> i64 {
        self.as_microsecond()
    }

    fn restore(stored: i64) -> Option<Self> {
        Self::from_microsecond(stored).ok()
    }
}

macro_rules! as_they_are {
    ($($type:ty),*) => {$(
        impl Mirror for $type {
            type Stored = Self;

            fn store(&self) -> Self {
                self.clone()
            }

            fn restore(stored: Self) -> Option<Self> {
                Some(stored)
            }
        }
    )*};
}
as_they_are!(bool, u8, u32, u64, i64, usize, f32, f64, String);
// Plain data, which the working code uses as it is stored.
as_they_are!(
    Backlog,
    Entry,
    Field,
    Guesses,
    Observation,
    Point,
    Prediction,
    WaitingReading
);

macro_rules! tuple {
    ($($type:ident $index:tt),*) => {
        impl<$($type: Mirror),*> Mirror for ($($type,)*) {
            type Stored = ($($type::Stored,)*);

            fn store(&self) -> Self::Stored {
                ($(self.$index.store(),)*)
            }

            fn restore(stored: Self::Stored) -> Option<Self> {
                Some(($($type::restore(stored.$index)?,)*))
            }
        }
    };
}
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);

impl<T: Mirror> Mirror for Option<T> {
    type Stored = Option<T::Stored>;

    fn store(&self) -> Self::Stored {
        self.as_ref().map(T::store)
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        stored.map_or(Some(None), |stored| T::restore(stored).map(Some))
    }
}

impl<T: Mirror> Mirror for Box<T> {
    type Stored = T::Stored;

    fn store(&self) -> Self::Stored {
        T::store(self)
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        T::restore(stored).map(Box::new)
    }
}

impl<T: Mirror> Mirror for Vec<T> {
    type Stored = Vec<T::Stored>;

    fn store(&self) -> Self::Stored {
        self.iter().map(T::store).collect()
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        let mut restored: Self = stored.into_iter().map(T::restore).collect::<Option<_>>()?;
        restored.shrink_to_fit();
        Some(restored)
    }
}

impl<T: Mirror> Mirror for VecDeque<T> {
    type Stored = Vec<T::Stored>;

    fn store(&self) -> Self::Stored {
        self.iter().map(T::store).collect()
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        Vec::restore(stored).map(Self::from)
    }
}

impl<T: Mirror, const N: usize> Mirror for [T; N] {
    type Stored = [T::Stored; N];

    fn store(&self) -> Self::Stored {
        self.each_ref().map(T::store)
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        let restored = stored.map(T::restore);
        let whole = restored.iter().all(Option::is_some);
        whole.then(|| restored.map(|item| item.expect("each was checked")))
    }
}

impl<K: Mirror + Ord, V: Mirror> Mirror for BTreeMap<K, V> {
    type Stored = Vec<(K::Stored, V::Stored)>;

    fn store(&self) -> Self::Stored {
        let entry = |(key, value): (&K, &V)| (key.store(), value.store());
        self.iter().map(entry).collect()
    }

    fn restore(stored: Self::Stored) -> Option<Self> {
        stored.into_iter().map(<(K, V)>::restore).collect()
    }
}
