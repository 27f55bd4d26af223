//! `provost verify`, with each language's real runners.
