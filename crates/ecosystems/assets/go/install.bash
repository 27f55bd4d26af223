# The steps of downloading Go modules. No step runs a module's code.
set -e
case $1 in
    check) GOPROXY=off go mod download ;;
    probe) go env GOPROXY ;;
    fetch) go mod download ;;
esac
