#!/bin/bash
# Runs PostgreSQL on a new cluster that trusts every local connection.
set -e
# Debian and Red Hat keep the server's programs off PATH.
newest=$(printf '%s\n' /usr/lib/postgresql/*/bin /usr/pgsql-*/bin | grep -v '\*' | sort -V | tail -n 1)
PATH=$PATH:$newest
initdb --no-sync --auth=trust --encoding=UTF8 --locale=C.UTF-8 --username="$PGUSER" "$SERVICE_DIR"
if [[ $PGDATABASE != postgres ]]; then
  echo "CREATE DATABASE \"${PGDATABASE//\"/\"\"}\"" | postgres --single -D "$SERVICE_DIR" postgres
fi
exec postgres -F -D "$SERVICE_DIR" -k /tmp -p "$PGPORT"
