//! What goes into a statement, and what comes out of one.

use provost_core::{Digest, RunId};

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

pub type Row = Vec<Value>;

/// A statement's parameters.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::Value::from($value)),*] };
}
pub(crate) use values;

macro_rules! into_value {
    ($($given:ident: $kind:ty => $value:expr,)*) => {$(
        impl From<$kind> for Value {
            fn from($given: $kind) -> Self {
                $value
            }
        }
    )*};
}

into_value! {
    number: i64 => Self::Integer(number),
    count: u64 => Self::Integer(count.try_into().unwrap_or(i64::MAX)),
    flag: bool => Self::Integer(flag.into()),
    text: String => Self::Text(text),
    text: &str => Self::Text(text.into()),
    text: &String => Self::Text(text.clone()),
    run: &RunId => Self::Text(run.as_str().into()),
    bytes: &[u8] => Self::Bytes(bytes.into()),
    digest: Digest => Self::Bytes(digest.as_bytes().into()),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(crate) trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! from_value {
    ($($kind:ty: $variant:ident,)*) => {$(
        impl FromValue for $kind {
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(inner) } else { None }
            }
        }
    )*};
}

from_value! {
    i64: Integer,
    String: Text,
    Vec<u8>: Bytes,
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// A row of one column, or a tuple for a row of several.
pub(crate) trait FromRow: Sized {
    fn from_row(row: Row) -> Result<Self, Error>;
}

fn next<T: FromValue>(columns: &mut impl Iterator<Item = Value>) -> Result<T, Error> {
    let misfit = || Error::Database("a column holds a value of the wrong type".into());
    columns.next().and_then(T::from_value).ok_or_else(misfit)
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: Row) -> Result<Self, Error> {
        next(&mut row.into_iter())
    }
}

macro_rules! from_row {
    ($(($($column:ident),*))*) => {$(
        impl<$($column: FromValue),*> FromRow for ($($column,)*) {
            fn from_row(row: Row) -> Result<Self, Error> {
                let mut columns = row.into_iter();
                Ok(($(next::<$column>(&mut columns)?,)*))
            }
        }
    )*};
}

from_row! { (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, F) }

/// Serialises a value for a column that holds JSON.
pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our own types have a JSON form")
}
