#!/bin/bash
# Removes, from the folders that a verifier inherits, all that was built from the repository.
# Runs in the sandbox, at the root of the copy. Arguments: cargo's target folders and node_modules folders.
shopt -s nullglob dotglob

is_profile() { [[ -d $1/.fingerprint || -e $1/.cargo-lock ]]; }

clean_profile() {
  local entry name
  for entry in "$1"/*; do
    case ${entry##*/} in
      .fingerprint | .cargo-lock | build | deps | incremental) ;;
      *) rm -rf -- "$entry" || return ;;
    esac
  done
  for name in "${own_packages[@]}"; do
    rm -rf -- "$1/.fingerprint/$name"-???????????????? || return
  done
}

# Cargo has a folder for each profile, either at the top or below a folder for the platform.
clean_target() {
  local entry
  for entry in "$1"/*; do
    if [[ ! -L $entry ]] && is_profile "$entry"; then
      clean_profile "$entry" || return
    elif [[ $2 == top && ! -L $entry && ${entry##*/} == *-*-* && -d $entry ]]; then
      clean_target "$entry" below || return
    elif [[ ${entry##*/} != @(.rustc_info.json|CACHEDIR.TAG) ]]; then
      rm -rf -- "$entry" || return
    fi
  done
}

for folder in "$@"; do
  if [[ ${folder##*/} == node_modules ]]; then
    rm -rf -- "$folder"/{.cache,.vite,.vite-temp,.vitest} || exit
  else
    mapfile -t own_packages < <(
      find . \( -name .git -o -name node_modules -o -path "./$folder" \) -prune -o -name Cargo.toml -type f \
        -exec sed -n "s/^[[:space:]]*name[[:space:]]*=[[:space:]]*[\"']\([A-Za-z0-9_-]*\).*/\1/p" {} +
    )
    clean_target "$folder" top || exit
  fi
done
