#!/usr/bin/env bash
# Stands on PATH under a program's name. For cargo and go it adds options to a test run and keeps a copy
# of the output. For Python and Node it puts back what `PYTHONPATH=…` or `NODE_OPTIONS=…` displaced.
# Other programs are handled by a file in their language's folder, which this one sources.

name=${0##*/}
here=${0%/*}

# A version manager's own shim may hand the call back to this one.
if [[ $PROVOST_SHIM == "$$ $name" ]]; then PATH=${PATH//"$here:"/}; fi
export PROVOST_SHIM="$$ $name"

if [[ $1 == --provost-program=* ]]; then
    program=${1#*=}
    shift
else
    IFS=: read -ra folders <<<"$PATH"
    for folder in "${folders[@]}"; do
        program=${folder:-.}/$name
        if [[ -f $program && -x $program && ! $program -ef $0 ]]; then break; fi
        program=
    done
    if [[ -z $program ]]; then
        echo "$name: command not found" >&2
        exit 127
    fi
fi
if [[ -z $PROVOST_REPORTS ]]; then exec "$program" "$@"; fi

new_report() {
    echo "$PROVOST_REPORTS/$(date +%s%N)-$$.report"
}

# Prints the first line of a session of the runner $1.
header() {
    local dir=${PWD//\\/\\\\}
    printf '{"provost":"%s","dir":"%s"}\n' "$1" "${dir//\"/\\\"}"
}

# Runs after the program. A language's file replaces it to add the runner's own reports to the session.
attach() { :; }

# Adds the report in the file $2, which is of the tests in the folder $1.
attach_report() {
    { printf '\nprovost: report %s\n' "$1" && cat "$2"; } >>"$report"
}

capture() {
    header "$runner" >"$report"
    # Not through a pipe, which a process that a test leaves running would hold open.
    "$program" "$@" >>"$report" 2>&1
    status=$?
}

# Whether a Rust test started another test binary on its own output. The two then write into the middle of
# each other's lines, unless the tests run one at a time.
has_nested_tests() {
    local marks open=$'(^|\n)running [0-9]+ tests?\nrunning '
    marks=$(grep -aoE '^running [0-9]+ tests?$|test result: |^failures:$|   (Running|Doc-tests) ' "$report")
    [[ $marks =~ $open ]]
}

# Runs the program with no instrumentation left in its environment, so that nested runners run as usual.
record() {
    local runner=$1 report marker variable rest status
    shift
    report=$(new_report)
    for marker in "${!PROVOST_ADDED_@}"; do
        variable=${marker#PROVOST_ADDED_}
        rest=${!variable}
        rest=${rest//"${!marker}"[: ]/}
        rest=${rest//"${!marker}"/}
        if [[ -n $rest ]]; then export "$variable=$rest"; else unset "$variable"; fi
        unset "$marker"
    done
    unset PROVOST_REPORTS PROVOST_SHIM
    capture "$@"
    if [[ $runner == cargo ]] && has_nested_tests; then RUST_TEST_THREADS=1 capture "$@"; fi
    grep -av -e '^{"provost":"' -e '^{"reason":"' "$report"
    attach
    printf '\nprovost: exit %s\n' "$status" >>"$report"
    exit "$status"
}

# Sets `kept` to the arguments, less the flags that match $1 and the options (with values) that match $2.
without() {
    local flags="^($1)$" options="^($2)(=.*)?$"
    shift 2
    kept=()
    while (($#)); do
        if [[ $1 == -* && $1 =~ $options ]]; then
            if [[ $1 != *=* ]]; then shift; fi
        elif [[ ! $1 =~ $flags ]]; then
            kept+=("$1")
        fi
        shift
    done
}

run_cargo() {
    local all=("$@") global=()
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
        record cargo "${global[@]}" --config term.quiet=false --config term.verbose=false test --color=never \
            --no-fail-fast --message-format=json-render-diagnostics "${kept[@]}"
    elif [[ $1 == nextest && ($2 == run || $2 == r) ]] && [[ ! " $* " =~ \ (--no-run|--help|-h)\  ]]; then
        without '--(no-)?fail-fast|--n?ff|--no-?capture' \
            '--color|--max-fail|--(final-)?status-level|--(failure|success)-output' "${@:3}"
        record nextest "${global[@]}" nextest run --color=never --no-fail-fast --status-level=all \
            --final-status-level=none --failure-output=final --success-output=never "${kept[@]}"
    fi
    exec "$program" "${all[@]}"
}

run_go() {
    local all=("$@")
    if [[ $1 == -C && $3 == test ]]; then set -- test "$1" "$2" "${@:4}"; fi
    if [[ $1 == test && ! " $* " =~ \ --?(c|list|h|help)[\ =] ]]; then
        shift
        if [[ $1 == -C ]]; then
            cd "$2" || exit
            shift 2
        fi
        without '--?(test\.)?(failfast|json|v)(=.*)?' '' "$@"
        record go test -json -count=1 -failfast=false "${kept[@]}"
    fi
    exec "$program" "${all[@]}"
}

# shellcheck source=/dev/null
case $name in
    cargo) run_cargo "$@" ;;
    go) run_go "$@" ;;
    mvn) . "$here/../java/mvn.bash" ;;
    cmake | ctest) . "$here/../c/$name.bash" ;;
    php | phpunit) . "$here/../php/php.bash" ;;
esac
if [[ $PYTHONPATH != "$PROVOST_ADDED_PYTHONPATH"* ]]; then
    export PYTHONPATH=$PROVOST_ADDED_PYTHONPATH${PYTHONPATH:+:$PYTHONPATH}
fi
if [[ $NODE_OPTIONS != *"$PROVOST_ADDED_NODE_OPTIONS"* ]]; then
    export NODE_OPTIONS=$PROVOST_ADDED_NODE_OPTIONS${NODE_OPTIONS:+ $NODE_OPTIONS}
fi
exec "$program" "$@"
