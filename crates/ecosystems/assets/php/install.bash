# The steps of installing Composer's packages. The fetch unpacks archives, and only the build runs plugins and scripts.
set -e
inert=(--no-plugins --no-scripts --no-progress)
case $1 in
    check)
        test -z "$PATCHED" || { echo 'the autoloader was written for another composer.json' && exit 1; }
        test -f vendor/autoload.php || { echo 'there is no vendor folder' && exit 1; }
        composer install --dry-run "${inert[@]}" 2>&1 | grep -q '^Nothing to install' ||
            { echo 'the vendor folder does not match composer.lock' && exit 1; }
        ;;
    probe)
        # The index names the host that archives come from, so one small package is asked for.
        cd "$(mktemp -d)"
        composer require --quiet --prefer-dist "${inert[@]}" psr/log >/dev/null 2>&1
        ;;
    fetch) composer install --prefer-dist --no-autoloader "${inert[@]}" ;;
    build) composer install --no-progress ;;
esac
