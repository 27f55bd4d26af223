//! Streaming adapters for model APIs.
