//! Secrets stay out of model requests, the home, the remote and the forge.
