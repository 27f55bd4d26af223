//! A server with fixed answers, for replies that a real service gives only in circumstances that a test cannot make.

use std::sync::{Arc, Mutex};

use crate::{
    http::{self, Head},
    server::Server,
};

pub struct Canned(Server);

impl Canned {
    /// Each answer is a part of `METHOD PATH?QUERY`, a status and a body. The first that fits is given, or else 404.
    pub fn start(answers: &[(&str, u16, &dyn ToString)]) -> Self {
        let answers =
            answers.iter().map(|(part, status, body)| ((*part).to_owned(), *status, body.to_string()));
        let answer = |answers: &mut Vec<(String, u16, String)>, _: &str, head: &Head, _: &[u8]| {
            let request = format!("{} {}", head.method, head.path);
            let found = answers.iter().find(|(part, ..)| request.contains(part));
            found.map_or_else(
                || http::whole(404, "", ""),
                |(_, status, body)| http::whole(*status, "etag: \"1\"\r\n", body),
            )
        };
        Self(Server::answering(&Arc::new(Mutex::new(answers.collect())), answer))
    }

    pub fn url(&self) -> String {
        self.0.url()
    }
}
