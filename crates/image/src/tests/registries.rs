//! Pulling from mock registries.

use std::{
    cell::RefCell,
    net::TcpListener,
    sync::{Arc, Mutex},
};

use provost_core::{ErrorCode, Problem};
use serde_json::{Value, json};

use super::{
    LOOPBACK, Scratch, assert_refused,
    images::{Blobs, digest, gzip, on},
    layers::{Item::File, tar},
    listing, loopback,
    mock::{Mock, Reply, Request, reply},
};
use crate::{Network, manifest::architecture};

/// Answers as a registry in which every tag stands for `tagged`.
fn serve(blobs: &Blobs, tagged: &Value, request: &Request) -> Reply {
    let wanted = request.path.rsplit('/').next().filter(|last| last.starts_with("sha256:"));
    let wanted = wanted.or(tagged["digest"].as_str()).unwrap();
    match blobs.0.get(wanted) {
        Some(bytes) => reply(200, Some(("docker-content-digest", wanted)), bytes.clone()),
        None => reply(404, None, ""),
    }
}

fn tagged(registry: &Mock) -> String {
    format!("{}/team/ci:1", registry.address)
}

#[test]
fn dockers_list_is_pulled_with_a_token_that_only_the_registry_sees_and_each_url_is_ruled_on() {
    let mut blobs = Blobs::default();
    let mut manifest =
        blobs.manifest(&[tar(&[File("a", "1")])], gzip, |config| config["config"] = Value::Null);
    manifest["config"]["mediaType"] = "application/vnd.docker.container.image.v1+json".into();
    manifest["layers"][0]["mediaType"] = "application/vnd.docker.image.rootfs.diff.tar.gzip".into();
    let image = blobs.add("docker.distribution.manifest.v2+json", manifest.to_string());
    let list = json!({"manifests": [on(&format!("linux/{}", architecture()), &image)]});
    let list = blobs.add("docker.distribution.manifest.list.v2+json", list.to_string());
    let (stored, list_digest) = (blobs.clone(), list["digest"].clone());

    let tokens = Mock::start(|_| reply(200, None, r#"{"access_token": "t0k"}"#));
    let store = Mock::start(move |request| serve(&stored, &Value::Null, request));
    let challenge = format!(r#"Bearer realm="http://{}/token",service="a, b""#, tokens.address);
    let store_address = store.address;
    let registry = Mock::start(move |request| match request.authorization.as_deref() {
        Some("Bearer t0k") if request.path.contains("/blobs/") => {
            reply(307, Some(("location", &format!("http://{store_address}{}", request.path))), "")
        }
        Some("Bearer t0k") => serve(&blobs, &list, request),
        _ => reply(401, Some(("www-authenticate", &challenge)), ""),
    });

    let (scratch, ruled) = (Scratch::new(), RefCell::new(0));
    let resolve = |url: &str| loopback(url).inspect(|_| *ruled.borrow_mut() += 1);
    let image = scratch.open(&tagged(&registry), Network { resolve: &resolve, ..LOOPBACK }).unwrap();
    assert_eq!((listing(&image.root), image.env), (vec!["a=1".into()], vec![]));
    assert_eq!(image.digest, list_digest);
    let elsewhere = [tokens.take_requests(), store.take_requests()].concat();
    assert_eq!(elsewhere[0].path, "/token?service=a%2C+b&scope=repository%3Ateam%2Fci%3Apull");
    assert_eq!(elsewhere.iter().map(|request| &request.authorization).collect::<Vec<_>>(), [&None; 3]);
    assert_eq!(ruled.take(), elsewhere.len() + registry.take_requests().len());

    for refused in [&registry, &tokens, &store] {
        refused.take_requests();
        let resolve = |url: &str| match loopback(url)? {
            found if found == [refused.address] => {
                Err(Problem::new(ErrorCode::HostNotAllowed, "refused", ""))
            }
            found => Ok(found),
        };
        let outcome = Scratch::new().open(&tagged(&registry), Network { resolve: &resolve, ..LOOPBACK });
        assert_refused(outcome, "host_not_allowed", "refused");
        assert!(refused.take_requests().is_empty());
    }
}

#[test]
fn a_tag_is_asked_for_again_and_falls_back_only_in_an_outage_and_a_cached_digest_needs_no_network() {
    let (scratch, mut blobs) = (Scratch::new(), Blobs::default());
    let (old, new) = (blobs.add_image("old"), blobs.add_image("new"));
    let state = Arc::new(Mutex::new(Ok(old)));
    let shared = Arc::clone(&state);
    let registry = Mock::start(move |request| match &*shared.lock().unwrap() {
        Ok(image) => serve(&blobs, image, request),
        Err(status) => reply(*status, None, ""),
    });
    let (name, told) = (tagged(&registry), RefCell::new(String::new()));
    let open =
        || scratch.open(&name, Network { progress: &|line| *told.borrow_mut() = line.into(), ..LOOPBACK });

    let first = open().unwrap();
    registry.take_requests();
    assert_eq!(open().unwrap(), first);
    assert_eq!(registry.take_requests().iter().map(|request| &request.method).collect::<Vec<_>>(), ["HEAD"]);
    *state.lock().unwrap() = Ok(new);
    let second = open().unwrap();
    assert_eq!(listing(&second.root), ["a=new"]);

    for (status, words) in [(404, "404 Not Found"), (401, "401 Unauthorized")] {
        *state.lock().unwrap() = Err(status);
        assert_refused(open(), "image_unavailable", words);
    }
    *state.lock().unwrap() = Err(503);
    assert_eq!(open().unwrap(), second);
    assert!(told.borrow().starts_with(&format!("Using {}", second.digest)));
    assert_refused(Scratch::new().open(&name, LOOPBACK), "host_unreachable", "503");

    let offline = Network { resolve: &|url| panic!("asked for {url}"), ..LOOPBACK };
    assert_eq!(scratch.open(&format!("{name}@{}", first.digest), offline).unwrap(), first);
}

#[test]
fn a_registry_that_misbehaves_gets_a_clear_error() {
    let open = |answer: fn(&Request) -> Reply| {
        let registry = Mock::start(answer);
        Scratch::new().open(&format!("{}@{}", tagged(&registry), digest(b"wanted")), LOOPBACK)
    };
    assert_refused(open(|_| reply(200, None, "other")), "bad_image", "digest should be");
    assert_refused(open(|_| reply(200, None, vec![b' '; 5 << 20])), "image_too_large", "4 MiB");
    assert_refused(open(|_| reply(302, Some(("location", "/again")), "")), "image_unavailable", "redirected");
    // The test's own ruling fails on any host but loopback, so this one is refused before it is looked up.
    let plain = open(|_| reply(302, Some(("location", "http://store.invalid/?signature=s")), ""));
    assert_refused(plain, "url", ": store.invalid would be reached without HTTPS");
    let no_token = open(|request| match request.path.starts_with("/token") {
        true => reply(200, None, "{}"),
        false => reply(401, Some(("www-authenticate", r#"Bearer realm="/token""#)), ""),
    });
    assert_refused(no_token, "image_unavailable", "gave no token");
}

#[test]
fn the_operators_proxy_is_used_unless_the_host_is_exempt_and_so_pinned() {
    let proxy = Mock::start(|_| reply(403, None, ""));
    let open = |exempt: &str| {
        let env = |name: &str| match name {
            "HTTPS_PROXY" => Some(proxy.address.to_string()),
            "NO_PROXY" => Some(exempt.into()),
            _ => None,
        };
        Scratch::new()
            .open("registry.invalid/ci", Network { env: &env, resolve: &|_| Ok(Vec::new()), ..LOOPBACK })
    };
    assert_refused(open(""), "host_unreachable", "cannot reach registry.invalid");
    assert_eq!(proxy.take_requests()[0].path, "registry.invalid:443");
    assert_refused(open("registry.invalid"), "http_setup", "addresses that were checked");
    assert!(proxy.take_requests().is_empty());
}

#[test]
fn a_halt_ends_the_wait_for_a_silent_registry() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let name = format!("{}/ci", silent.local_addr().unwrap());
    assert_refused(
        Scratch::new().open(&name, Network { halted: &|| true, ..LOOPBACK }),
        "interrupted",
        "stopped",
    );
}

#[test]
fn a_registry_that_redirects_to_another_is_followed_with_that_ones_own_token() {
    let mut blobs = Blobs::default();
    let manifest = blobs.manifest(&[tar(&[File("a", "1")])], gzip, |_| {});
    let image = blobs.add("oci.image.manifest.v1+json", manifest.to_string());
    let behind = Mock::start(move |request| match request.authorization.as_deref() {
        Some("Bearer t0k") => serve(&blobs, &image, request),
        _ if request.path == "/token?scope=repository%3Aother%3Apull" => {
            reply(200, None, r#"{"token": "t0k"}"#)
        }
        _ => reply(
            401,
            Some(("www-authenticate", r#"Bearer realm="/token",scope="repository:other:pull""#)),
            "",
        ),
    });
    let address = behind.address;
    let gateway = Mock::start(move |request| {
        reply(307, Some(("location", &format!("http://{address}{}", request.path))), "")
    });
    let scratch = Scratch::new();
    assert_eq!(listing(&scratch.open(&tagged(&gateway), LOOPBACK).unwrap().root), ["a=1"]);
    assert!(gateway.take_requests().iter().all(|request| request.authorization.is_none()));
}
