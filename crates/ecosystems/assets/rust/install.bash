# The steps of downloading crates. No step runs a crate's code.
set -e
platform=$(rustc -vV | sed -n 's/^host: //p')
case $1 in
    check) cargo fetch --offline --target "$platform" ;;
    probe)
        # The index names the host that crates come from, so one small crate is asked for.
        cargo new --quiet --vcs none /tmp/probe
        echo 'itoa = "1"' >>/tmp/probe/Cargo.toml
        CARGO_NET_RETRY=0 cargo fetch --quiet --manifest-path /tmp/probe/Cargo.toml 2>/dev/null
        ;;
    fetch) cargo fetch --target "$platform" ;;
esac
