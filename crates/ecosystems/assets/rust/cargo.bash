# shellcheck disable=SC2154
# Sourced by the shim for cargo. Adds options to a test run, narrows it to the selection and keeps a copy of the output.

# shellcheck source=/dev/null
. "$scratch/rust/coverage.bash"
plan=$scratch/focus/rust.selected
# The exit code of a narrowed run whose targets cargo refused.
refused=97

# Whether a test started another test binary on its own output. The two then write into the middle of
# each other's lines, unless the tests run one at a time.
needs_rerun() {
    local marks open=$'(^|\n)running [0-9]+ tests?\nrunning '
    marks=$(grep -aoE '^running [0-9]+ tests?$|test result: |^failures:$|   (Running|Doc-tests) ' "$report")
    [[ $runner == cargo && $marks =~ $open ]] && export RUST_TEST_THREADS=1
}

attach() {
    local refusal='^error: (no (test target|library targets)|target .* requires the features)'
    if [[ -n $is_narrowed ]] && ((status)) && grep -aqE "$refusal" "$report"; then exit "$refused"; fi
    report_coverage
}

# Sets `planned` to the values of the plan's lines that begin with $1.
read_plan() {
    mapfile -t planned < <(sed -n "s/^$1 //p" "$plan")
}

# Splits `kept` into cargo's `options` and the test binaries' `arguments`, and notes whether they choose targets or tests.
split_arguments() {
    local valued='^(-[pFjZ]|--(package|exclude|features|jobs|profile|target|target-dir|manifest-path|config|test-threads))$'
    local word previous side=options
    options=() arguments=() names_targets='' names_tests=''
    for word in "${kept[@]}"; do
        if [[ $word == -- && $side == options ]]; then
            side=arguments
            continue
        elif [[ $side == options ]]; then
            options+=("$word")
        else
            arguments+=("$word")
        fi
        if [[ $word =~ ^--(lib|doc|all-targets|(bin|test|example|bench)(s|es|=.*)?)$ ]]; then
            names_targets=1
        elif [[ $word =~ ^(-E|--(skip|exact|filter|partition)) ]]; then
            names_tests=1
        elif [[ $word != -* && ! $previous =~ $valued && ! $previous =~ ^--(bin|test|example|bench|(cargo-)?profile)$ ]]; then
            names_tests=1
        fi
        previous=$word
    done
}

record_test() {
    record cargo "${global[@]}" --config term.quiet=false --config term.verbose=false test --color=never \
        --no-fail-fast --message-format=json-render-diagnostics "$@"
}

# The plan has up to three passes, which share no target. Returns if the whole suite has to be run.
record_selected() {
    local passes pass targets worst=0 is_narrowed=1
    read_plan pass
    passes=("${planned[@]}")
    if ((${#passes[@]} == 0)); then record_nothing cargo; fi
    start_coverage
    if [[ -n $names_tests ]] || grep -qx whole "$plan"; then return; fi
    if [[ -n $names_targets ]]; then
        if ((${#passes[@]} > 1)) || grep -qx own-harness "$plan"; then return; fi
        read_plan "${passes[0]} filter"
        is_narrowed='' record_test "${options[@]}" -- "${arguments[@]}" "${planned[@]}"
    fi
    for pass in "${passes[@]}"; do
        read_plan "$pass target"
        targets=("${planned[@]}")
        read_plan "$pass filter"
        (record_test "${options[@]}" "${targets[@]}" -- "${arguments[@]}" "${planned[@]}")
        case $? in
            0) ;;
            "$refused") rm -f "$PROVOST_REPORTS"/*-$$.report && return ;;
            *) worst=101 ;;
        esac
    done
    exit "$worst"
}

all=("$@") global=() is_narrowed=''
while [[ $1 == [+-]* ]]; do
    case $1 in
        -q | --quiet) ;;
        --color) shift ;;
        --color=*) ;;
        --config | -Z | -C) global+=("$1" "$2") && shift ;;
        *) global+=("$1") ;;
    esac
    shift
done
if [[ $1 == test || $1 == t ]] && [[ ! " $* " =~ \ (--no-run|--list|--help|-h)\  ]]; then
    without '-q|--quiet|-v+|--verbose|--(no-)?fail-fast|--no-?capture|--show-output' \
        '--color|--message-format|--format' "${@:2}"
    unset RUST_TEST_NOCAPTURE
    split_arguments
    if [[ -f $plan ]]; then record_selected; else start_coverage; fi
    record_test "${kept[@]}"
elif [[ $1 == nextest && ($2 == run || $2 == r) ]] && [[ ! " $* " =~ \ (--no-run|--help|-h)\  ]]; then
    without '--(no-)?fail-fast|--n?ff|--no-?capture' \
        '--color|--max-fail|--(final-)?status-level|--(failure|success)-output' "${@:3}"
    planned=()
    if [[ -f $plan ]]; then
        read_plan nextest
        if ((${#planned[@]} == 0)); then record_nothing nextest; fi
        # nextest runs what any filterset matches, so ours would add to the command's own.
        if [[ " $* " =~ \ (-E|--filter) ]]; then planned=(); fi
    fi
    start_coverage
    record nextest "${global[@]}" nextest run --color=never --no-fail-fast --status-level=all \
        --final-status-level=none --failure-output=final --success-output=never "${planned[@]/#/-E}" "${kept[@]}"
fi
exec "$program" "${all[@]}"
