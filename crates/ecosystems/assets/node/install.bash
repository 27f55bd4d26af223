# shellcheck disable=SC2154
# The steps of installing Node packages. The plan sets `manager`, `package`, `version`, `pinned`, `lock` and `folders`.
set -e
if [[ $1 == probe ]]; then exec npm config get registry; fi
# shellcheck source=/dev/null
source "$INSTALLER/plan"
export COREPACK_ENABLE_NETWORK=0 HUSKY=0 npm_config_audit=false npm_config_fund=false

# From version 11, pnpm would ask the registry about every locked package again, and do so even when offline.
export pnpm_config_trust_lockfile=true

has_manager() {
    local found
    if [[ -z $version ]]; then return; fi
    found=$(cd / && "$manager" --version 2>/dev/null) && [[ $found. == "$version".* ]]
}

check() {
    if [[ -n $pinned ]] && ! has_manager; then
        echo "package.json pins $manager $pinned, which is not installed; run \`npm install -g $package@$pinned\`"
        exit 69
    fi
    # Corepack's shims cannot work without a network.
    if command -v "$manager" >/dev/null; then (cd / && "$manager" --version >/dev/null); fi
    [[ -z $EXTEND ]] && node "$INSTALLER/node/installed.cjs" missing "$folders" "$lock"
}

# Runs $1 with its remaining arguments and, if there is a lock file, with $2 to hold it to that. A lock file of the base
# that is out of date is mended, as people do. One that a patch has outdated is an error.
locked() {
    local install=$1 strict=$2 lenient=$3
    if [[ -n $lock ]] && "$install" "$strict"; then return; fi
    if [[ -n $lock && -n $PATCHED ]]; then return 1; fi
    "$install" "$lenient"
}

by_npm() { npm "$1" --ignore-scripts --prefer-offline; }
by_pnpm() { pnpm install --ignore-scripts --ignore-pnpmfile "$1"; }
by_old_yarn() { yarn install --ignore-scripts --ignore-engines --non-interactive "$1"; }
by_yarn() { YARN_ENABLE_IMMUTABLE_INSTALLS=$1 yarn install --mode=skip-build; }

use_yarn_cache() { export YARN_ENABLE_GLOBAL_CACHE=true YARN_GLOBAL_FOLDER=$DOWNLOADS/yarn; }

note() { echo "$*" >>"$KEPT/notes"; }

# Older projects often have peer dependencies that only npm's older rules can meet.
by_npm_rules() { locked by_npm ci install || npm_config_legacy_peer_deps=true locked by_npm ci install; }

# A development tool from a git server is seldom one that the tests need, and those that do will say so.
without_remote_tools() {
    local names
    [[ -z $PATCHED ]] && names=$(node "$INSTALLER/node/drop-remote.cjs") && by_npm_rules &&
        note "these development dependencies are not from a registry and were left out (see \`allow_hosts\`): $names"
}

fetch() {
    local registry
    # With no shell, not even the `prepare` script of a git dependency runs.
    export npm_config_ignore_scripts=true npm_config_script_shell=/bin/true
    registry=$(npm config get registry)
    if ! has_manager; then
        (cd / && npm install --global --prefix "$KEPT" "$package@$version")
        hash -r
    fi
    case $package in
        npm) by_npm_rules || without_remote_tools ;;
        pnpm)
            # `pnpm fetch` reads only the lock file, so hooks that the project has do not matter to it.
            if [[ -n $lock ]]; then pnpm fetch --ignore-scripts --config.ignore-pnpmfile=true; fi
            if [[ -z $lock ]]; then by_pnpm --no-frozen-lockfile; fi
            ;;
        yarn)
            # The lock file has each archive's checksum, so the operator's registry serves as well as the one in it.
            if [[ -n $lock ]]; then
                sed -Ei "s#^(  resolved \")https?://[^/]+/((@[^/]+/)?[^/]+/-/.*\#)#\1${registry%/}/\2#" yarn.lock
            fi
            YARN_REGISTRY=$registry locked by_old_yarn --frozen-lockfile --no-progress
            ;;
        *)
            use_yarn_cache
            if ! grep -qs ^npmRegistryServer .yarnrc.yml; then export YARN_NPM_REGISTRY_SERVER=${registry%/}; fi
            YARN_ENABLE_SCRIPTS=false YARN_HTTPS_CA_FILE_PATH=$SSL_CERT_FILE YARN_UNSAFE_HTTP_WHITELIST='*' \
                locked by_yarn true false
            ;;
    esac
}

# An install script that wants the network fails here. That must not keep the others from running.
rebuild_each() {
    local name
    for name in $(node "$INSTALLER/node/installed.cjs" scripted); do
        "$1" rebuild "$name" || note "the install script of $name failed, with no network"
    done
}

build() {
    # Native modules are compiled against the headers that came with Node, which would otherwise be downloaded.
    npm_config_nodedir=$(node -p 'path.resolve(process.execPath, "../..")')
    export npm_config_nodedir npm_config_fetch_retries=0 pnpm_config_fetch_retries=0
    case $package in
        npm | yarn)
            npm rebuild --force || { npm rebuild --force --ignore-scripts && rebuild_each npm; }
            ;;
        pnpm)
            pnpm install --offline --frozen-lockfile --ignore-scripts --config.confirm-modules-purge=false
            pnpm rebuild --recursive --pending || rebuild_each pnpm
            ;;
        *)
            use_yarn_cache
            YARN_ENABLE_NETWORK=0 YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install ||
                note "some install scripts failed, with no network"
            ;;
    esac
}

"$1"
