#!/bin/bash
# Starts a service in the background, in place of any that this started before, and waits until it is ready.
# Arguments: its name, its command, the command that tests it, and the seconds that it may take.
place=/var/tmp/services/$1
export SERVICE_DIR=$place/data

if [[ -f $place/pid ]]; then
  earlier=$(<"$place/pid")
  # PostgreSQL takes this signal to mean that it should end at once, with all its processes.
  kill -QUIT -- "-$earlier" 2>/dev/null
  for _ in {1..100}; do
    kill -0 -- "-$earlier" 2>/dev/null || break
    sleep 0.02
  done
  kill -KILL -- "-$earlier" 2>/dev/null
fi
rm -rf "$place"
mkdir -p "$SERVICE_DIR"

# Job control gives the service a process group of its own.
set -m
bash -c "$2" >"$place/log" 2>&1 </dev/null &
service=$!
set +m
echo "$service" >"$place/pid"

fail() {
  echo "$1. Its log ends:"
  tail -n 20 "$place/log"
  exit 1
}

until bash -c "$3" >/dev/null 2>&1; do
  if ! kill -0 "$service" 2>/dev/null; then
    wait "$service"
    fail "ended with code $? before it was ready"
  fi
  ((SECONDS <= $4)) || fail "was not ready after $4 s"
  sleep 0.05
done 2>/dev/null
