# Replaces the files of the installed package in $2 with those of the folder $1, unless it is a link to the repository's own.
renew_copy() {
    local copy
    copy=$(realpath -e "$2" 2>/dev/null) || return 0
    [[ ${copy#"$(pwd -P)"} =~ /(node_modules|vendor)/ && $copy != "$(realpath "$1")" ]] || return 0
    find "$copy" -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {} + || export failed=1
    find "$1" -mindepth 1 -maxdepth 1 ! -name node_modules ! -name vendor ! -name .git -exec cp -a -t "$copy" {} + ||
        export failed=1
    if [[ -d $1/vendor && $copy == */node_modules/* ]]; then cp -a "$1/vendor" "$copy" || export failed=1; fi
}

# Prints where Node finds the package $2 from the folder $1, then $3 from there, and so on.
node_package() {
    local folder=$1 name
    for name in "${@:2}"; do
        folder=$(realpath -e "$folder" 2>/dev/null) || return 0
        until [[ -e $folder/node_modules/$name ]]; do
            [[ -n $folder ]] || return 0
            folder=${folder%/*}
        done
        folder+=/node_modules/$name
    done
    echo "$folder"
}
