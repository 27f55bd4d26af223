//! The signed, chained record of every run.
