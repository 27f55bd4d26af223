//! Receipts, provenance and repair.
