# shellcheck disable=SC2154
# Runs ahead of the test command, with `provost_scratch` and `provost_junit` set, and instruments every runner
# that it may reach.

# Were it closed, the first file that a runner opens would take its place.
exec </dev/null

# Puts $2 at the front of variable $1, and notes that it did so that a runner can take it out again.
provost_add() {
    export "PROVOST_ADDED_$1=$2" "$1=$2${!1:+$3${!1}}"
}

# Called when one part of `a && b` fails. If it ran tests, the rest still runs and the failure is kept.
provost_failed() {
    local status=$? reports=("$PROVOST_REPORTS"/*.report)
    if [[ ${reports[*]} == "${provost_before[*]}" ]]; then exit "$status"; fi
    provost_status=${provost_status:-$status}
}

provost_part() {
    provost_before=("$PROVOST_REPORTS"/*.report)
}

# Starts each of `provost_linters` if the command has failed, since failing tests may have kept a package's script from
# reaching it. So both trees have its complaints. One that has run already ends at once.
provost_lint() {
    (($?)) || return 0
    local linter
    for linter in "${provost_linters[@]}"; do
        PROVOST_LINTS_LATE=1 PATH=$PWD/node_modules/.bin:$PATH npm_lifecycle_script=$linter sh -c "$linter" &>/dev/null
    done
}

# Only programs that exist get a shim, so that `command -v` still tells the truth.
provost_shims=()
for provost_shim in "$provost_scratch"/shims/*; do
    if command -v "${provost_shim##*/}" >/dev/null; then provost_shims+=("$provost_shim"); fi
done
if ((${#provost_shims[@]})); then ln -sf "${provost_shims[@]}" "$provost_scratch/bin/"; fi

export PROVOST_REPORTS=$provost_scratch/reports
provost_add PATH "$provost_scratch/bin" :
provost_add PYTHONPATH "$provost_scratch/python" :
provost_add NODE_OPTIONS "--require \"$provost_scratch/node/preload.cjs\"" ' '
provost_add RUBYOPT "-r$provost_scratch/ruby/preload.rb" ' '
# The reporter takes these out again. They serve a pytest that PYTHONPATH did not reach.
provost_add PYTEST_ADDOPTS "--maxfail=0 --continue-on-collection-errors $provost_junit" ' '
# tox passes on only the variables that it is told to.
provost_add TOX_OVERRIDE 'testenv.pass_env+=PROVOST_*,PYTHONPATH,PYTEST_ADDOPTS,CI' ';'
if [[ -z $NO_COLOR ]]; then provost_add NO_COLOR 1; fi

# Runners take CI to mean: run once, and write no snapshots.
export CI=${CI:-true} INSTA_UPDATE=no TURBO_ENV_MODE=loose TURBO_FORCE=true NX_SKIP_NX_CACHE=true
# One red member of a workspace must not keep the others from running.
if [[ -f pnpm-workspace.yaml ]]; then export npm_config_bail=false pnpm_config_bail=false; fi
# With no network, a missing package should be named at once and not after many retries.
export CARGO_NET_OFFLINE=${CARGO_NET_OFFLINE:-true} GOPROXY=${GOPROXY:-off}
export npm_config_update_notifier=false
