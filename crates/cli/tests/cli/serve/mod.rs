//! The review pages, the JSON API and the webhook.
