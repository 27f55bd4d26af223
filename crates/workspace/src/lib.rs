//! Disposable copies of a repository, and the environment around them.
