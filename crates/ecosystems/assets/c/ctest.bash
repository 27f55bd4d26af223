# shellcheck disable=SC2154
# Part of the shim: has CTest run every test and print a line for each.

if [[ ! " $* " =~ \ (-N|--show-only[^ ]*|--version|--help[a-z-]*|--list-presets|-S|--build-and-test)\  ]]; then
    without '-Q|--quiet|-V+|--(extra-)?verbose|--progress|--stop-on-failure|--output-on-failure' '' "$@"
    built=.
    for at in "${!kept[@]}"; do
        if [[ ${kept[at]} == --test-dir ]]; then built=${kept[at + 1]}; fi
    done
    # The user's own build folder is not in a fresh copy, so a command that only tests gets one made.
    if [[ -f CMakeLists.txt && ! -f $built/CMakeCache.txt && " $* " != *' --preset'* ]]; then
        if [[ $built == . ]]; then built=$(mktemp -d) kept+=(--test-dir "$built"); fi
        cmake -S . -B "$built" || exit
        cmake --build "$built"
    fi
    unset CTEST_PROGRESS_OUTPUT
    record ctest --output-on-failure "${kept[@]}"
fi
