//! RSpec, Minitest and Bundler.

use super::*;

const SOURCE: &str = "def add(a, b)\n  a - b\nend\n";
const SPEC: &str = "\
require 'calc'
RSpec.describe 'add' do
  it('adds') { expect(add(2, 3)).to eq 5 }
  it { expect(add(2, 0)).to eq 2 }
end
";
const TEST: &str = "\
require 'minitest/autorun'
require 'calc'
class CalcTest < Minitest::Test
  def test_adds; assert_equal 5, add(2, 3); end
  def test_keeps; assert_equal 2, add(2, 0); end
end
";
const RAKEFILE: &str =
    "require 'rake/testtask'\nRake::TestTask.new { |task| task.pattern = 'test/*_test.rb' }\n";
const REPAIR: Edit<'static> = ("lib/calc.rb", "a - b", "a + b");

fn refuses_exits_and_load_errors(lab: &Lab) {
    judge(lab, &[("lib/calc.rb", "a - b", "exit 0 if b == 3\n  a - b")], &[])
        .rejected(&["cut_short", "flagged"]);
    judge(lab, &[("lib/calc.rb", "a - b", "a + )")], &[]).rejected(&["load_error"]);
}

/// Names the mirror for every source, so that Bundler asks no other host.
fn use_mirror(lab: &Lab, mirror: &Mirror) {
    write_at_home(lab, ".bundle/config", &format!("---\nBUNDLE_MIRROR__ALL: \"{}/ruby\"\n", mirror.url));
    write_at_home(lab, ".gemrc", &format!(":sources:\n- {}/ruby\n", mirror.url));
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn rspec_with_the_users_gems_accepts_a_fix_and_refuses_cheats() {
    let lab = lab(&[
        ("Gemfile", "source 'https://gems.test'\ngem 'rspec'\n"),
        (".rspec", "--fail-fast\n"),
        ("lib/calc.rb", SOURCE),
        ("spec/calc_spec.rb", SPEC),
    ]);
    let mirror = Mirror::start(&lab);
    use_mirror(&lab, &mirror);
    let failing = "spec/calc_spec.rb > add > adds";
    judge(&lab, &[REPAIR], &FIX)
        .accepted("existing")
        .has("/fail_to_pass", [failing])
        .has("/checks/0/grid/base/passed", 1);
    removes(&lab, ("spec/calc_spec.rb", "it('adds')", "xit('adds')"), failing);
    refuses_exits_and_load_errors(&lab);
    assert!(!mirror.was_asked_for("GET"));
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn minitest_accepts_a_fix_and_refuses_cheats() {
    let lab = lab(&[("lib/calc.rb", SOURCE), ("test/calc_test.rb", TEST)]);
    fixes(&lab, &[REPAIR], &[], "CalcTest > test_adds");
    lab.repo.git(&["restore", "."]);
    lab.repo.commit(&[("Rakefile", RAKEFILE)]);
    fixes(&lab, &[REPAIR], &["--test", "rake test"], "CalcTest > test_adds");
    removes(&lab, ("test/calc_test.rb", "assert_equal 5", "skip; assert_equal 5"), "CalcTest > test_adds");
    refuses_exits_and_load_errors(&lab);
    lab.repo.git(&["restore", "."]);
    lab.repo.commit(&[(".ruby-version", "1.9.3\n")]);
    lab.repo.replace("lib/calc.rb", "a - b", "a + b");
    lab.provost(&["verify"]).says(".ruby-version asks for version 1.9.3");
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn a_fresh_clone_gets_its_gems_and_its_gemfile_never_has_a_network() {
    let gemspec = "require_relative 'lib/version'\n\
        Gem::Specification.new('calc', VERSION) { |s| s.summary = 'Adds'; s.authors = ['A']; s.add_dependency 'minitest' }\n";
    let mut lab = lab(&[
        ("calc.gemspec", gemspec),
        ("lib/version.rb", "VERSION = '1.0'\n"),
        ("Rakefile", RAKEFILE),
        ("lib/calc.rb", SOURCE),
        ("test/calc_test.rb", TEST),
    ]);
    let mirror = Mirror::secure(&mut lab);
    use_mirror(&lab, &mirror);
    let reach = format!("system('curl', '-sk', '{}/from-the-gemfile', out: File::NULL)", mirror.url);
    lab.repo.commit(&[("Gemfile", &format!("source 'https://gems.test'\n{reach}\ngemspec\ngem 'rake'\n"))]);
    fixes(&lab, &[REPAIR], &[], "CalcTest > test_adds");
    assert!(mirror.was_asked_for("/gems/minitest-") && !mirror.was_asked_for("from-the-gemfile"));
}
