//! Runs checks in fresh sandboxes and gathers the evidence for a verdict.
