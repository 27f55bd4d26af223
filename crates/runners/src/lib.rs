//! What Provost knows about test runners.
