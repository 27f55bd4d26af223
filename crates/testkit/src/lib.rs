//! A scripted model server and a repository builder for Provost's tests.
