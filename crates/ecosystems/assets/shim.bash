#!/usr/bin/env bash
# Stands on PATH under a program's name. For Python and Node it puts back what `PYTHONPATH=…` or `NODE_OPTIONS=…`
# displaced. Other programs are handled by a file in their language's folder, which this one sources.

name=${0##*/}
here=${0%/*}
# shellcheck disable=SC2034
scratch=${here%/*}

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

# Whether the output that was captured cannot be read, so that the program is to be run once more.
# A language's file may replace it.
needs_rerun() { false; }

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
    if needs_rerun; then capture "$@"; fi
    grep -av -e '^{"provost":"' -e '^{"reason":"' "$report"
    attach
    printf '\nprovost: exit %s\n' "$status" >>"$report"
    exit "$status"
}

# Ends the session of the runner $1 without starting it, since none of its tests was selected.
record_nothing() {
    { header "$1" && printf '\nprovost: exit 0\n'; } >"$(new_report)"
    exit 0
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

# shellcheck source=/dev/null
case $name in
    cargo) . "$here/../rust/cargo.bash" ;;
    go) . "$here/../go/go.bash" ;;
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
