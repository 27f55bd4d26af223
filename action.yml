name: Provost verify
description: Judges a pull request by its tests, with no model, and writes the evidence in the job's summary.
inputs:
  base:
    description: The commit to compare with.
    default: ${{ github.event.pull_request.base.sha }}
  test:
    description: The commands that run the tests, one to a line. The default is to detect them.
  setup:
    description: A command that installs dependencies in the sandbox.
  allow-hosts:
    description: Hosts that it may reach, one to a line.
  expect:
    description: With `fix`, a test must go from failing to passing.
    default: no-regression
  may-change:
    description: Globs of existing tests that the patch may break or remove, one to a line.
outputs:
  outcome:
    description: accepted, rejected, needs_review, could_not_run or stale.
    value: ${{ steps.verify.outputs.outcome }}
  run:
    description: The run's id, for `provost receipt export`.
    value: ${{ steps.verify.outputs.run }}
runs:
  using: composite
  steps:
    - name: Install what is missing
      shell: bash
      # Away from the pull request's own cargo and toolchain settings.
      working-directory: ${{ github.action_path }}
      run: |
        command -v bwrap || { sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap; }
        command -v provost || cargo install --locked --path crates/cli
    - id: verify
      name: Verify
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        TEST: ${{ inputs.test }}
        SETUP: ${{ inputs.setup }}
        ALLOW_HOSTS: ${{ inputs.allow-hosts }}
        EXPECT: ${{ inputs.expect }}
        MAY_CHANGE: ${{ inputs.may-change }}
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
