# frozen_string_literal: true

# Loaded into every Ruby process of a check. It does nothing until RSpec or Minitest is defined, and then has that
# report each case. It requires no library, since that would choose a gem's version before Bundler does.
module ProvostReporter
  MAX_DETAIL_CHARS = 8000
  ADDED = 'PROVOST_ADDED_'

  class << self
    # Starts a report and frees the environment of instrumentation, so that nested runners run as usual.
    def claim(runner)
      folder = ENV.delete('PROVOST_REPORTS') or return false
      ENV.keys.select { |marker| marker.start_with?(ADDED) }.each { |marker| take_out(marker) }
      @pid = Process.pid
      now = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)
      @report = File.open("#{folder}/#{now}-#{@pid}.report", 'ab')
      @report.sync = true
      write(provost: runner, dir: Dir.pwd)
      true
    end

    def write(event)
      @report.write("#{json(event)}\n") if @pid == Process.pid
    end

    def explain(error)
      own = (error.backtrace || []).grep_v(%r{/gems/|/lib/ruby/|#{Regexp.escape(__FILE__)}})
      text(["#{error.class}: #{text(error.message)}", *own.first(20)].join("\n"))[0, MAX_DETAIL_CHARS]
    end

    private

    def take_out(marker)
      name = marker.delete_prefix(ADDED)
      rest = ENV.fetch(name, '').gsub(/#{Regexp.escape(ENV.delete(marker))}[:; ]?/, '')
      ENV[name] = rest.empty? ? nil : rest
    end

    def text(value)
      value.to_s.dup.force_encoding('UTF-8').scrub
    end

    def json(value)
      case value
      when Hash then "{#{value.map { |key, member| "#{json(key)}:#{json(member)}" }.join(',')}}"
      when Array then "[#{value.map { |member| json(member) }.join(',')}]"
      when nil then 'null'
      else "\"#{text(value).gsub(/["\\\x00-\x1f]/) { |letter| format('\u%04x', letter.ord) }}\""
      end
    end
  end

  # Prepended to RSpec::Core::Runner.
  module RSpecRunner
    def run(*)
      return super unless ProvostReporter.claim('rspec')

      super.tap do
        stopped = RSpec.world.wants_to_quit && !RSpec.world.non_example_failure
        ProvostReporter.write(event: 'stopped', detail: 'RSpec was told to quit') if stopped
        ProvostReporter.write(event: 'end')
      end
    end
  end

  # Prepended to RSpec::Core::Reporter.
  module RSpecReporter
    def example_started(example)
      ProvostReporter.write(provost_name(example).merge(event: 'start'))
      super
    end

    def example_finished(example)
      result = example.execution_result
      error = result.exception
      status = result.status
      status = result.pending_exception ? :known_failure : :skipped if status == :pending
      status = :skipped if RSpec.configuration.dry_run?
      detail = error ? ProvostReporter.explain(error) : result.pending_message.to_s
      ProvostReporter.write(provost_name(example).merge(event: 'case', status: status, detail: detail))
      super
    end

    def notify_non_example_exception(error, context)
      what = context[%r{loading (?:\./)?(\S+?)\.?(?:\s|\z)}, 1] || 'rspec'
      ProvostReporter.write(event: 'load_error', name: [what], detail: ProvostReporter.explain(error))
      super
    end

    def fail_fast_limit_met?
      false
    end

    private

    # An example with no description is later given one by its matcher, which may hold values that change.
    def provost_name(example)
      (@provost_names ||= {}.compare_by_identity)[example] ||= begin
        data = example.metadata
        unnamed = data[:description].to_s.empty?
        title = unnamed ? "example #{data[:scoped_id][/\d+\z/]}" : data[:description]
        groups = example.example_group.parent_groups.reverse.map(&:description)
        { file: data[:rerun_file_path], name: groups + [title], site: unnamed ? 'unnamed' : data[:location] }
      end
    end
  end

  # Prepended to Minitest itself.
  module MinitestRunner
    # Minitest runs nothing if the process is dying of an error, as when a test file does not load.
    def autorun(*)
      at_exit do
        error = $! # rubocop:disable Style/SpecialGlobalVars
        if error && !(error.is_a?(SystemExit) && error.success?) && ProvostReporter.claim('minitest')
          ProvostReporter.write(event: 'load_error', name: ['minitest'], detail: ProvostReporter.explain(error))
          ProvostReporter.write(event: 'end')
        end
      end
      super
    end

    def run(*)
      return super unless ProvostReporter.claim('minitest')

      MinitestReporter.is_awaited = true
      super.tap { ProvostReporter.write(event: 'end') }
    end
  end

  # Prepended to Minitest::CompositeReporter. Only the first to start is the run's own.
  module MinitestReporter
    singleton_class.attr_accessor :is_awaited

    def start
      @provost_reports = MinitestReporter.is_awaited
      MinitestReporter.is_awaited = false
      super
    end

    def prerecord(group, name)
      ProvostReporter.write(event: 'start', name: provost_name(group.name, name)) if @provost_reports
      super
    end

    def record(result)
      provost_write(result) if @provost_reports
      super
    rescue Interrupt
      # Plugins fail fast by raising this.
      raise unless @provost_reports
    end

    private

    def provost_write(result)
      status = result.passed? ? 'passed' : 'failed'
      status = 'skipped' if result.skipped?
      detail = result.failures.map { |failure| result.skipped? ? failure.message : ProvostReporter.explain(failure) }
      name = provost_name(result.klass, result.name)
      ProvostReporter.write(event: 'case', name: name, status: status, detail: detail.join("\n"))
    end

    # A spec's number changes whenever another is put ahead of it.
    def provost_name(group, name)
      [group.to_s, name.to_s.sub(/\Atest_\d{4}_/, '')]
    end
  end

  name_of = Module.instance_method(:name)
  TracePoint.new(:end) do |point|
    case name_of.bind(point.self).call
    when 'RSpec::Core::Runner' then point.self.prepend(RSpecRunner)
    when 'RSpec::Core::Reporter' then point.self.prepend(RSpecReporter)
    when 'Minitest::CompositeReporter'
      point.self.prepend(MinitestReporter)
      Minitest.singleton_class.prepend(MinitestRunner)
    end
  end.enable
end
