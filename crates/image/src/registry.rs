//! Reads an image's parts from a registry, with anonymous tokens.

use std::{cell::RefCell, collections::HashMap, io::Read};

use provost_core::{ErrorCode, Problem};
use reqwest::{
    Method, Response, StatusCode, Url,
    header::{
        ACCEPT, AUTHORIZATION, AsHeaderName, HeaderMap, HeaderValue, LOCATION, USER_AGENT, WWW_AUTHENTICATE,
    },
};
use serde_json::Value;

use crate::{
    client::{Client, host, unreachable},
    digest::OciDigest,
    manifest::MANIFEST_TYPES,
    name::Reference,
    network::Network,
    pull::{Part, Source, expect_digest, read_document},
};

const MAX_REDIRECTS: usize = 5;

pub(crate) struct Registry<'a> {
    reference: &'a Reference,
    client: Client<'a>,
    /// A token for each origin that has asked for one, since a registry may redirect to another.
    tokens: RefCell<HashMap<String, HeaderValue>>,
}

impl<'a> Registry<'a> {
    pub(crate) fn new(reference: &'a Reference, network: Network<'a>) -> Result<Self, Problem> {
        Ok(Self { reference, client: Client::new(&reference.registry, network)?, tokens: RefCell::default() })
    }

    /// The digest that the registry states for the tag, if it does. Registries do not count this as a pull.
    pub(crate) fn tagged_digest(&self) -> Result<Option<OciDigest>, Problem> {
        match self.request(Method::HEAD, &format!("manifests/{}", self.reference.tag)) {
            Ok(response) => Ok(stated_digest(&response)),
            // A server that refuses HEAD may still answer GET, whose error would be the better one to show.
            Err(problem) if problem.code == ErrorCode::ImageUnavailable => Ok(None),
            Err(problem) => Err(problem),
        }
    }

    /// The manifest or the index that the name stands for.
    pub(crate) fn manifest(&self) -> Result<Vec<u8>, Problem> {
        let Reference { tag, digest, .. } = self.reference;
        let wanted = digest.map_or_else(|| tag.clone(), |digest| digest.to_string());
        let response = self.request(Method::GET, &format!("manifests/{wanted}"))?;
        let expected = digest.or_else(|| stated_digest(&response));
        let bytes = read_document(self.client.body(response))?;
        expected.map_or(Ok(()), |expected| expect_digest(expected, OciDigest::of(&bytes)))?;
        Ok(bytes)
    }

    fn request(&self, method: Method, path: &str) -> Result<Response, Problem> {
        let mut url = self.reference.registry.clone();
        url.set_path(&format!("/v2/{}/{path}", self.reference.repository));
        let mut response = self.follow(&method, url.clone())?;
        // A token may expire between two layers, so any request may be challenged, once by each origin on its way.
        let mut answered = Vec::new();
        while let Some(token_url) = self.token_url(&response)
            && answered.len() <= MAX_REDIRECTS
            && !answered.contains(&origin(response.url()))
        {
            let challenger = origin(response.url());
            self.tokens.borrow_mut().remove(&challenger);
            let token = self.fetch_token(token_url)?;
            self.tokens.borrow_mut().insert(challenger.clone(), token);
            answered.push(challenger);
            response = self.follow(&method, url.clone())?;
        }
        successful(response)
    }

    /// Sends a request and follows its redirects. An origin is given only its own token.
    fn follow(&self, method: &Method, mut url: Url) -> Result<Response, Problem> {
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = HeaderMap::new();
            headers
                .insert(USER_AGENT, HeaderValue::from_static(concat!("provost/", env!("CARGO_PKG_VERSION"))));
            headers.insert(
                ACCEPT,
                format!("{MANIFEST_TYPES}, */*;q=0.1").parse().expect("media types are ASCII"),
            );
            let token = self.tokens.borrow().get(&origin(&url)).cloned();
            headers.extend(token.map(|token| (AUTHORIZATION, token)));
            let response = self.client.send(method.clone(), &url, headers)?;
            let location = header(&response, LOCATION).filter(|_| response.status().is_redirection());
            match location.and_then(|location| url.join(location).ok()) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        let message =
            format!("{} redirected more than {MAX_REDIRECTS} times", host(&self.reference.registry));
        Err(Problem::new(ErrorCode::ImageUnavailable, message, "check that the host is a registry's"))
    }

    /// Where to ask for a token, if `response` is a demand for one.
    fn token_url(&self, response: &Response) -> Option<Url> {
        if response.status() != StatusCode::UNAUTHORIZED {
            return None;
        }
        let lines =
            response.headers().get_all(WWW_AUTHENTICATE).into_iter().filter_map(|line| line.to_str().ok());
        let mut challenges = lines.flat_map(|line| http_auth::parse_challenges(line).unwrap_or_default());
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |wanted: &str| {
            let found = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut url = response.url().join(&parameter("realm")?).ok()?;
        // Another registry may know the image by another name.
        let theirs =
            parameter("scope").filter(|_| origin(response.url()) != origin(&self.reference.registry));
        url.query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair(
                "scope",
                &theirs.unwrap_or(format!("repository:{}:pull", self.reference.repository)),
            );
        Some(url)
    }

    fn fetch_token(&self, url: Url) -> Result<HeaderValue, Problem> {
        let response = successful(self.follow(&Method::GET, url.clone())?)?;
        let reply: Value =
            serde_json::from_slice(&read_document(self.client.body(response))?).unwrap_or_default();
        let token =
            ["token", "access_token"].iter().find_map(|name| reply[name].as_str().filter(|t| !t.is_empty()));
        let value = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        value.ok_or_else(|| needs_login(format!("{} gave no token", host(&url))))
    }
}

impl Source for Registry<'_> {
    fn read(&self, part: Part, digest: OciDigest) -> Result<Box<dyn Read + '_>, Problem> {
        let path = match part {
            Part::Manifest => format!("manifests/{digest}"),
            Part::Blob => format!("blobs/{digest}"),
        };
        Ok(Box::new(self.client.body(self.request(Method::GET, &path)?)))
    }
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn header(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn stated_digest(response: &Response) -> Option<OciDigest> {
    header(response, "docker-content-digest")?.parse().ok()
}

fn successful(response: Response) -> Result<Response, Problem> {
    let (status, url) = (response.status(), response.url());
    let answered = format!("{} answered {status}", host(url));
    match status.as_u16() {
        200 => Ok(response),
        401 | 403 => Err(needs_login(answered)),
        408 | 429 | 500.. => Err(unreachable(url, &format!("it answered {status}"))),
        _ => {
            Err(Problem::new(ErrorCode::ImageUnavailable, answered, "check the image's name, tag and digest"))
        }
    }
}

fn needs_login(message: String) -> Problem {
    let hint = "check the name; if the image needs a login, save it to a file and use `oci-archive:PATH`";
    Problem::new(ErrorCode::ImageUnavailable, message, hint)
}
