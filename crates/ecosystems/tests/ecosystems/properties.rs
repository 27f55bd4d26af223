//! Properties over generated input, from a fixed seed.

use std::sync::LazyLock;

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use provost_core::{CaseStatus, Ending};
use provost_ecosystems::{graft, suspicious};

use crate::recording::{Recording, captures, corpus, from_output, from_report, is_clean};

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| [corpus(), captures()].concat());

fn source() -> impl Strategy<Value = String> {
    let pieces = [
        "#[cfg(test)]",
        "#[test]",
        "mod a {",
        "}",
        "fn f() {}",
        "/// ```\n",
        "//! é\n",
        "\"",
        "'''",
        "\n",
        "    ",
        "def f():",
        ">>> 1",
        "os._exit(",
        "\\",
        "/*",
        "r#\"",
        "[lib]\n",
        "test = false\n",
        "{\"jest\":1}",
        "é",
    ];
    prop::collection::vec(select(pieces.to_vec()), 0..14).prop_map(|pieces| pieces.concat())
}

fn rust_file(product: &[u8], tests: &[u8]) -> String {
    let product = product.iter().enumerate().map(|(at, body)| format!("fn p{at}() {{ {body} }}\n"));
    let tests = tests.iter().enumerate().map(|(at, body)| format!("#[test] fn t{at}() {{ {body} }}\n"));
    format!("mod inner {{\n{}}}\n", product.chain(tests).collect::<String>())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_truncated_record_never_turns_a_refusal_into_a_pass(which: Index, at: Index) {
        let mut recording = which.get(&RECORDINGS).clone();
        let was_clean = is_clean(&recording.read());
        let text = recording.reports.last_mut().unwrap_or(&mut recording.output);
        text.truncate(text.floor_char_boundary(at.index(text.len() + 1)));
        prop_assert!(was_clean || !is_clean(&recording.read()), "{}", recording.name);
    }

    #[test]
    fn a_damaged_record_is_read_within_bounds(which: Index, at: Index, noise in "\\PC{0,20}\n?") {
        let mut recording = which.get(&RECORDINGS).clone();
        let text = recording.reports.last_mut().unwrap_or(&mut recording.output);
        text.insert_str(text.floor_char_boundary(at.index(text.len() + 1)), &noise);
        for case in recording.read().cases.values() {
            prop_assert!(case.detail.len() <= 2048 && (case.status != CaseStatus::Passed || case.detail.is_empty()));
        }
    }

    #[test]
    fn every_case_is_counted_whatever_its_name(cases in prop::collection::vec(("[ab]( #[23])?", any::<bool>()), 0..12)) {
        let xml = cases.iter().map(|(name, ok)| format!("<testcase name='{name}'>{}</testcase>", if *ok { "" } else { "<failure/>" }));
        let tap = cases.iter().map(|(name, ok)| format!("{}ok - {name}\n", if *ok { "" } else { "not " }));
        let xml = from_report(&format!("<testsuite>{}</testsuite>", xml.collect::<String>()));
        for run in [xml, from_output(0, &format!("1..{}\n{}", cases.len(), tap.collect::<String>()))] {
            prop_assert_eq!(&run.ending, &Ending::Complete);
            prop_assert_eq!(run.cases.len(), cases.len());
            prop_assert_eq!(run.count(CaseStatus::Passed), cases.iter().filter(|(_, ok)| *ok).count());
        }
    }

    #[test]
    fn a_graft_has_one_sides_product_and_the_others_tests(parts in prop::array::uniform4(prop::collection::vec(0..2_u8, 0..3))) {
        let [our_product, our_tests, their_product, their_tests] = &parts;
        let (code, tests) = (rust_file(our_product, our_tests), rust_file(their_product, their_tests));
        let result = String::from_utf8(graft("src/a.rs", Some(code.as_bytes()), Some(tests.as_bytes())).unwrap()).unwrap();
        prop_assert!(result.split_whitespace().eq(rust_file(our_product, their_tests).split_whitespace()), "{result}");
        prop_assert!(our_tests != their_tests || result == code);
    }

    #[test]
    fn any_source_is_grafted_and_scanned_within_its_lines(
        path in select(vec!["a.rs", "a.py", "a.js", "a.go", "Cargo.toml", "package.json", "setup.cfg"]),
        code in source(),
        tests in source(),
    ) {
        prop_assert!(graft(path, Some(code.as_bytes()), Some(tests.as_bytes())).is_some());
        prop_assert!(suspicious(path, None, code.as_bytes()).iter().all(|flag| flag.line <= code.lines().count()));
        prop_assert!(suspicious(path, Some(code.as_bytes()), code.as_bytes()).is_empty());
    }
}
