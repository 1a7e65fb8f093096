#!/bin/sh
# make-secrets.sh [NAME...]: makes three tokens, a password and two TLS certificates in secrets/,
# beside this script. Each NAME is a host name or an IP address by which clients will reach the
# daemon. The certificates sign themselves and last a year, so clients name tls.crt itself as their CA.
#
# Each folder is for one holder:
#   kiln    the daemons
#   valkey  Valkey
#   writer  jobs that share what they compile. They can run code in every other client.
#   reader  jobs that you do not trust so far. They hit, and keep their own results to themselves.
#   admin   the operator, who lists and prunes entries
set -eu
cd "$(dirname "$0")"

# The outer folder keeps other users of this machine out. What is inside it can be read by all,
# because a container may run as any user id.
mkdir -m 700 secrets
umask 022
cd secrets
mkdir kiln valkey admin writer reader

# certificate FILE NAMES
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -subj "/CN=$1" -addext "subjectAltName=$2" -keyout "$1/tls.key" -out "$1/tls.crt"
  chmod 644 "$1/tls.key"
}

names=DNS:localhost,IP:127.0.0.1
for name in "$@"; do
  case $name in
    *:*) names=$names,IP:$name ;;
    *[!0-9.]*) names=$names,DNS:$name ;;
    *) names=$names,IP:$name ;;
  esac
done
certificate kiln "$names"
certificate valkey DNS:valkey,DNS:kiln-valkey
cp valkey/tls.crt kiln/valkey.crt

for holder in admin writer reader; do
  openssl rand -hex 24 > $holder/token
  cp kiln/tls.crt $holder/
done
# The admin's token is first, so `kiln` uses it in a daemon's own container.
printf '%s admin\n%s writer\n%s\n' "$(cat admin/token)" "$(cat writer/token)" "$(cat reader/token)" \
  > kiln/tokens
openssl rand -hex 24 > valkey/redis-password
cp valkey/redis-password kiln/
