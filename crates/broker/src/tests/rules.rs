//! The rules that are pure functions.

use super::{SECRET, guard, has};
use crate::{
    Broker, HostRule, ReadRule, Route, Rules,
    address::{Reach, reach},
    destination::Destination,
    path::normalise,
    traffic::Account,
};

#[test]
fn a_rule_has_one_spelling() {
    for (given, normal) in [
        ("Files.EXAMPLE.", "files.example"),
        ("*.Bücher.example:8443", "*.xn--bcher-kva.example:8443"),
        ("private:DB.corp.example:5432", "private:db.corp.example:5432"),
        ("0:0::1", "[::1]"),
        ("[::ffff:10.0.0.7]:80", "10.0.0.7:80"),
        ("private:10.0.0.7", "10.0.0.7"),
    ] {
        let rule: HostRule = serde_json::from_value(given.into()).unwrap();
        assert_eq!(serde_json::to_value(&rule).unwrap(), normal);
        assert_eq!(normal.parse(), Ok(rule));
    }
}

#[test]
fn a_malformed_rule_is_explained() {
    for (rules, why) in [
        ("0x7f.1 2130706433 127.1 010.0.0.1 1.2.3.4. 1.2.3.256 １.２.３.４", "four decimal numbers"),
        ("https://a.example a.example/x 10.0.0.0/8 me:hunter2@a.example", "no scheme"),
        ("* a.*.example *a.example", "only before a suffix"),
        ("private:*.corp.example", "named exactly"),
        ("*.10.0.0.7", "no wildcard"),
        ("a.example:0 a.example:65536 a.example: a.example:+80", "a port is"),
        (" a..example a,b.example %61.example [fe80::1%eth0]", "not a host name"),
    ] {
        for rule in rules.split(' ') {
            let message = rule.parse::<HostRule>().unwrap_err().message;
            has(&message, why);
            assert!(!message.contains("hunter2"));
        }
    }
}

#[test]
fn a_rule_covers_what_it_names_and_no_more() {
    for (rule, covered, others) in [
        ("a.example", "a.example:80 A.example.:443", "a.example:22 x.a.example:443 a.example.test:443"),
        ("*.a.example", "x.a.example:443 x.y.a.example:80", "a.example:443 xa.example:443"),
        ("a.example:8443", "a.example:8443", "a.example:443"),
        ("10.0.0.7", "10.0.0.7:80 [::ffff:10.0.0.7]:443", "10.0.0.70:80"),
    ] {
        let covers = |to| rule.parse::<HostRule>().unwrap().covers(&Destination::parse(to, 1).unwrap());
        assert!(covered.split(' ').all(covers) && !others.split(' ').any(covers), "{rule}");
    }
}

#[test]
fn every_form_of_an_inner_address_is_recognised() {
    let all = |list: &'static str| {
        list.split_whitespace().map(|address| (address, reach(address.parse().unwrap())))
    };
    for (address, found) in
        all("11.22.33.44 172.32.0.1 100.128.0.1 2600::7 ::ffff:11.22.33.44 64:ff9b::b16:212c")
    {
        assert_eq!(found, Reach::Public, "{address}");
    }
    for (address, found) in
        all("127.0.0.1 127.255.0.1 10.1.2.3 172.31.255.255 192.168.0.1 100.64.0.1 192.0.2.1
        198.19.0.1 203.0.113.9 240.0.0.1 ::1 fc00::1 fd12::1 2001:db8::1 ::ffff:10.0.0.1 64:ff9b::7f00:1")
    {
        assert!(matches!(found, Reach::Private(_)), "{address}");
    }
    for (address, found) in
        all("169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 0.0.0.0 224.0.0.1 ::
        255.255.255.255 fe80::1 ff02::1 fd00:ec2::254 fec0::1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe
        64:ff9b:1::1 2002:a9fe:a9fe::1 2001::1 ::127.0.0.1 ::ffff:0:7f00:1 100::1")
    {
        assert!(matches!(found, Reach::Literal(_)), "{address}");
    }
}

#[test]
fn a_path_has_one_spelling_or_is_refused() {
    assert_eq!(
        normalise("/%69ssues/a%20b/%c3%a9/100%25/.git/"),
        Ok("/issues/a%20b/%C3%A9/100%25/.git/".into())
    );
    let paths = r"* /a/../b /a/. /a/%2e%2E/b /a/..%2fb //a /a/%2fb /a\b /a%5cb /a;x /a%3fb /a%00 /%252e /%zz /%c0%ae /a%";
    for path in paths.split(' ') {
        assert!(normalise(path).is_err(), "{path}");
    }
}

#[test]
fn a_read_names_a_method_and_a_path() {
    assert_eq!("get  /issues/**".parse::<ReadRule>().unwrap().to_string(), "GET /issues/**");
    for bad in ["/issues", "DELETE /a", "* /a", "GET a", "GET /a?b=1", "GET /[a"] {
        has(&bad.parse::<ReadRule>().unwrap_err().message, "is not a read");
    }
}

#[test]
fn a_bad_guard_is_refused_without_repeating_a_secret() {
    let mut broken = guard("https://api.test", &[]);
    broken.credential.as_mut().unwrap().value += "\nmore";
    let urls = [format!("https://me:{SECRET}@api.test"), "api.test".into(), "ftp://api.test".into()];
    for guard in urls.iter().map(|url| guard(url, &[])).chain([broken]) {
        let problem = Broker::new(Rules { guards: vec![guard], ..Rules::default() }, &|_| None).unwrap_err();
        assert_eq!(problem.code.as_str(), "guard");
        assert!(!problem.message.contains("0123456789"));
    }
}

#[test]
fn a_flood_of_refusals_is_bounded_and_hides_no_tunnel() {
    let account = Account::default();
    (0..5000).for_each(|n| account.note(&format!("h{n}.test:443"), Route::Refused, "no", None));
    account.note(&"a.test:443", Route::Tunnelled, "", None);
    let traffic = account.take();
    assert_eq!((traffic.len(), traffic.iter().map(|entry| entry.count).sum()), (130, 5001));
    assert_eq!(traffic[129].host, "a.test:443");
    assert_eq!(account.take(), []);
}
