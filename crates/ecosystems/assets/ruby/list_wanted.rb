# frozen_string_literal: true

# Prints the gems that the project takes from gem servers, in their locked versions where those still fit.

require 'bundler'
require 'json'

output = $stdout.dup
$stdout.reopen($stderr)

definition = Bundler.definition
from_server = ->(item) { item.source.nil? || item.source.is_a?(Bundler::Source::Rubygems) }
address = ->(item) { item.source&.remotes&.first&.to_s }

remote, local = definition.dependencies.select(&:should_include?).partition(&from_server)
git = local.find { |dependency| dependency.source.is_a?(Bundler::Source::Git) }
abort "#{git.name} comes from a git repository, which Provost does not fetch" if git
own = local.flat_map { |dependency| dependency.source.specs.to_a }
needed = (remote + own.flat_map(&:runtime_dependencies)).reject { |gem| own.any? { |spec| spec.name == gem.name } }

versions = needed.group_by(&:name).transform_values { |same| same.flat_map { |gem| gem.requirement.as_list } }
sources = remote.to_h { |dependency| [dependency.name, address.call(dependency)] }
locked = definition.locked_gems ? definition.locked_gems.specs.select(&from_server) : []
if locked.all? { |spec| Gem::Requirement.new(versions.fetch(spec.name, [])).satisfied_by?(spec.version) }
  locked.each { |spec| versions[spec.name] = ["= #{spec.version}"] }
end
versions.delete('bundler')

global = Bundler::Dsl.new.tap { |dsl| dsl.eval_gemfile(Bundler.default_gemfile) }.instance_variable_get(:@sources)
output.puts JSON.dump(
  sources: global.global_rubygems_source.remotes.map(&:to_s),
  gems: versions.map { |name, wanted| [name, wanted, sources[name]] }
)
