//! The proxy through which a sandbox's traffic leaves.
