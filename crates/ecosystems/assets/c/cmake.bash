# shellcheck disable=SC2154
# Part of the shim: builds all that can be built, and leaves a session only if configuring or building fails.

if [[ ! " $* " =~ \ (-E|-P|--version|--help[a-z-]*|--install|--list-presets|--workflow|test)\  ]]; then
    if [[ $1 == --build && -f $2/build.ninja && " $* " != *' -- '* ]]; then set -- "$@" -- -k 0; fi
    printed=$(mktemp)
    PROVOST_REPORTS='' MAKEFLAGS="$MAKEFLAGS -k" "$program" "$@" >"$printed" 2>&1
    status=$?
    cat "$printed"
    if ((status != 0)); then
        { header cmake && cat "$printed" && printf '\nprovost: exit %s\n' "$status"; } >"$(new_report)"
    fi
    exit "$status"
fi
