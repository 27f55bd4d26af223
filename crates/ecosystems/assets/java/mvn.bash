# shellcheck disable=SC2154
# Part of the shim: runs every module's tests, and keeps the reports that Surefire and Failsafe write meanwhile.

attach() {
    local file
    # Changed since the stamp, so that no report of an earlier run or of the repository counts.
    while IFS= read -rd '' file; do
        attach_report "${file%/target/*}" "$file"
    done < <(find "$top" \( -name .git -o -name classes -o -name test-classes \) -prune -o \
        -name 'TEST-*.xml' -type f -cnewer "$stamp" -print0 | LC_ALL=C sort -z)
    # Maven was told to pass over failures, and the caller was not.
    if ((status == 0)) && grep -aqE '^\[ERROR\] (There (are|were) test failures|Tests run:)' "$report"; then status=1; fi
}

if [[ " $* " =~ \ (test|integration-test|verify|package|install|[^ ]*(surefire|failsafe)[^ ]*:[a-z-]*test)\  ]] &&
    [[ ! " $* " =~ \ -D(skipTests|maven\.test\.skip)(=true)?\  ]]; then
    top=$(git rev-parse --show-toplevel 2>/dev/null) || top=$PWD
    stamp=$(mktemp)
    without '-ff|-fn|-fae|--fail-(fast|never|at-end)|-q|--quiet' '' "$@"
    # With --fail-at-end alone, the modules that depend on one with a failing test would not run.
    record maven --batch-mode --offline --fail-at-end "${kept[@]}" -Dmaven.test.failure.ignore=true \
        -Dsurefire.skipAfterFailureCount=0 -Dfailsafe.skipAfterFailureCount=0
fi
