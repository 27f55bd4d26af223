# The steps of installing gems. A Gemfile is code, so it runs only offline, where it is turned into a list. The fetch
# has Bundler download what that list names, and the build installs those files and compiles their extensions.
set -e
export WANTED=$DOWNLOADS/wanted.json

# Has Bundler work on the list in $WANTED, in a folder of its own.
bundle_wanted() {
    cd "$(mktemp -d)"
    cp "$INSTALLER/ruby/wanted.rb" Gemfile
    BUNDLE_PATH=$PWD/gems bundle "$@"
}

case $1 in
    check) bundle check ;;
    probe)
        WANTED=/tmp/wanted.json
        ruby -rjson -e 'puts JSON.dump(sources: [Gem.sources.first.uri], gems: [["rake", [], nil]])' >"$WANTED"
        BUNDLE_RETRY=0 bundle_wanted lock >/dev/null 2>&1
        ;;
    fetch)
        if [[ -f $WANTED ]]; then
            bundle_wanted cache --no-install
            mv vendor/cache "$KEPT/archives"
        fi
        ;;
    build)
        if [[ ! -f $WANTED ]]; then
            ruby "$INSTALLER/ruby/list_wanted.rb" >"$WANTED"
            exit 75
        fi
        BUNDLE_CACHE_PATH=$KEPT/archives BUNDLE_NO_PRUNE=true bundle install --local
        rm -rf "$KEPT/archives"
        ;;
esac
