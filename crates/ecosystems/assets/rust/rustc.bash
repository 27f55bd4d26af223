#!/usr/bin/env bash
# Cargo's wrapper around rustc for the workspace's own crates. Adds counters, and lists what it builds with them.

shared=${0%/*}
# The wrapper that this one displaced still runs.
if [[ -n $PROVOST_RUSTC_WRAPPER ]]; then set -- "$PROVOST_RUSTC_WRAPPER" "$@"; fi
{ read -r repository && read -r host; } <"$shared/settings"
target=$host kind=bin
for word; do
    case $previous in
        --crate-name) name=$word ;;
        --crate-type) [[ $kind == *lib ]] || kind=$word ;;
        --out-dir) folder=$word ;;
        --target) target=$word ;;
    esac
    case $word in
        extra-filename=*) suffix=${word#*=} ;;
        --print* | --emit=dep-info,metadata) exec "$@" ;;
    esac
    previous=$word
done

# A project that a test generates and builds is left alone, and so is code that runs inside the build.
package=$CARGO_MANIFEST_DIR/
if [[ -z $folder || $target != "$host" || $package != "$repository"* || ${package#"$repository"} == *target/* ]] ||
    [[ $name == build_script_* || $kind == proc-macro ]]; then
    exec "$@"
fi
if [[ $kind == bin ]]; then built=$folder/$name$suffix; else built=$folder/lib$name$suffix.rlib; fi
printf '%s\n' "$package" >>"$shared/packages"
printf '%s\n' "$built" >>"$shared/built"
exec "$@" -Cinstrument-coverage -Cllvm-args=-runtime-counter-relocation -Cllvm-args=-enable-name-compression=false \
    -Clink-arg="$shared/path.o" -Clink-arg=-Wl,--wrap=__llvm_profile_filename
