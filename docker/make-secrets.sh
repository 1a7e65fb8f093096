#!/bin/sh
# make-secrets.sh [NAME...]: makes a token, a password and two TLS certificates in secrets/, beside
# this script. Each NAME is a host name or an IP address by which clients will reach the daemon.
# The certificates sign themselves and last a year, so clients name tls.crt itself as their CA.
set -eu
cd "$(dirname "$0")"

# The outer folder keeps other users of this machine out. What is inside it can be read by all,
# because a container may run as any user id.
mkdir -m 700 secrets
umask 022
cd secrets
mkdir kiln valkey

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

openssl rand -hex 24 > kiln/tokens
openssl rand -hex 24 > valkey/redis-password
cp valkey/redis-password kiln/
