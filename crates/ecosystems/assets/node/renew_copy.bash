# Replaces the files of an installed package with those of the folder $1, unless it is a link to that folder. The package
# is called $4, and lies in the folder $2 or else in $3.
renew_copy() {
    local copy
    copy=$(realpath -e "$2/$4" 2>/dev/null || realpath -e "$3/$4" 2>/dev/null) || return 0
    [[ ${copy#"$(pwd -P)"} == */node_modules/* ]] || return 0
    find "$copy" -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {} + || export failed=1
    find "$1" -mindepth 1 -maxdepth 1 ! -name node_modules ! -name .git -exec cp -a -t "$copy" {} + || export failed=1
}
