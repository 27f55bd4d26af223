//! A home on a full disk can still be read and emptied.
