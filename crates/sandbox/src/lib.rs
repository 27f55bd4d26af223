//! The bubblewrap sandbox and the executor inside it.
