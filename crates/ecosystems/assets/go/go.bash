# shellcheck disable=SC2154
# Sourced by the shim for go. Adds options to a test run, narrows it to the selection and keeps a copy of the output.

# shellcheck source=/dev/null
. "$scratch/go/coverage.bash"
plan=$scratch/focus/go.selected

attach() { report_coverage; }

# Puts the selected packages in the place of those in `kept`, and names the selected tests.
narrow() {
    local switch='^--?(a|asan|benchmem|buildvcs|cover|fullpath|linkshared|modcacherw|msan|n|race|short|trimpath|work|x)$'
    local start=0 end flags=() patterns listed folder name packages=() pattern
    grep -q '^package ' "$plan" || record_nothing go
    while [[ ${kept[start]} == -* && ! ${kept[start]} =~ ^--?args$ ]]; do
        if [[ ${kept[start]} == *=* || ${kept[start]} =~ $switch ]]; then end=1; else end=2; fi
        if [[ ${kept[start]} =~ ^--?(tags|mod|modfile|race)(=|$) ]]; then flags+=("${kept[@]:start:end}"); fi
        ((start += end))
    done
    for ((end = start; end < ${#kept[@]}; end++)); do [[ ${kept[end]} != -* ]] || break; done
    patterns=("${kept[@]:start:end-start}")
    # Flags after the packages may choose the files too.
    if ((${#patterns[@]})) && [[ ${patterns[0]} != *.go && " ${kept[*]:end}" != *\ -tags* ]] &&
        listed=$("$program" list -e -find -f $'{{.Dir}}\t{{.ImportPath}}' "${flags[@]}" "${patterns[@]}" 2>/dev/null); then
        while IFS=$'\t' read -r folder name; do
            if grep -qxF -e "package $folder" -e "package $name" "$plan"; then packages+=("$name"); fi
        done <<<"$listed"
        ((${#packages[@]})) || record_nothing go
        kept=("${kept[@]:0:start}" "${packages[@]}" "${kept[@]:end}")
    fi
    # A `-run` of the command's own comes later, and wins.
    pattern=$(sed -n 's/^run //p' "$plan")
    if [[ -n $pattern ]]; then kept=("-run=$pattern" "${kept[@]}"); fi
}

all=("$@")
if [[ $1 == -C && $3 == test ]]; then set -- test "$1" "$2" "${@:4}"; fi
if [[ $1 == test && ! " $* " =~ \ --?(c|list|h|help)[\ =] ]]; then
    shift
    if [[ $1 == -C ]]; then
        cd "$2" || exit
        shift 2
    fi
    without '--?(test\.)?(failfast|json|v)(=.*)?' '' "$@"
    if [[ -f $plan ]]; then narrow; fi
    start_coverage
    record go test -json -count=1 -failfast=false "${kept[@]}"
fi
exec "$program" "${all[@]}"
