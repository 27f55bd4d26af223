//! Settings that would guard or limit nothing are refused before a run.
