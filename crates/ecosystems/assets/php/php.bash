# shellcheck disable=SC2154
# Part of the shim: if PHP is to run PHPUnit, has that run every test and write a JUnit report.

attach() {
    if [[ -f $junit ]]; then attach_report "$PWD" "$junit"; fi
    rm -f "$copy"
}

# Takes PHP's own arguments up to PHPUnit's script in `before`, and PHPUnit's as its own.
run_phpunit() {
    local given=. at file
    if [[ " $* " =~ \ (--version|--help|-h|--list-[a-z-]*|--(generate|migrate)-configuration)\  ]]; then return; fi
    without '--stop-on-[a-z-]*(=.*)?' --log-junit "$@"
    for at in "${!kept[@]}"; do
        case ${kept[at]} in
            -c | --configuration) given=${kept[at + 1]} ;;
            --configuration=*) given=${kept[at]#*=} ;;
            --no-configuration) given=/dev/null ;;
        esac
    done
    for file in "$given" "$given"/phpunit.{xml,dist.xml,xml.dist}; do
        if [[ -f $file ]]; then break; fi
    done
    # No option undoes these settings. The copy lies beside the original, to which its paths are relative.
    if grep -qsE 'stopOn[A-Za-z]+ *= *.(true|1)' "$file"; then
        copy=$file.$$.xml
        sed -E "s/stopOn[A-Za-z]+ *= *[\"'][a-z01]*[\"']//g" "$file" >"$copy"
        without '' '-c|--configuration' "${kept[@]}"
        kept=(--configuration "$copy" "${kept[@]}")
    fi
    junit=$(mktemp -d)/junit.xml
    record phpunit "${before[@]}" --log-junit "$junit" "${kept[@]}"
}

before=() copy=
if [[ $name == phpunit ]]; then
    run_phpunit "$@"
else
    for argument; do
        before+=("$argument")
        if [[ ${argument##*/} =~ ^(simple-)?phpunit(-[0-9.]+)?(\.phar)?$ ]]; then
            run_phpunit "${@:${#before[@]}+1}"
            break
        elif [[ $argument != -* && -f $argument ]]; then
            break
        fi
    done
fi
