//! The client, against a server on the official Python SDK.

mod calls;
mod config;
mod fixture;
mod http;
