# Two replicas that share Valkey, with TLS on every link. From this folder:
#   ./make-secrets.sh && docker compose up -d
#   export KILN_SERVER=ipv4:127.0.0.1:7878,127.0.0.1:7879
#   export KILN_TLS_CA=$PWD/secrets/kiln/tls.crt KILN_TOKEN_FILE=$PWD/secrets/kiln/tokens
name: kiln

x-kiln: &kiln
  image: kiln
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on: [valkey]
  secrets: [tokens, kiln-cert, kiln-key, redis-password, valkey-cert]
  environment:
    KILN_TOKEN_FILE: /run/secrets/tokens
    KILN_TLS_CERT: /run/secrets/kiln-cert
    KILN_TLS_KEY: /run/secrets/kiln-key
    KILN_REMOTE_CACHE: rediss://valkey:6379
    KILN_REMOTE_CA: /run/secrets/valkey-cert
    KILN_REMOTE_PASSWORD_FILE: /run/secrets/redis-password
    KILN_METRICS: 0.0.0.0:9464
  deploy:
    resources:
      limits: {cpus: "4", memory: 8G}

services:
  kiln-1:
    <<: *kiln
    ports: ["127.0.0.1:7878:7878"]
    volumes: ["cache-1:/var/cache/kiln"]
  kiln-2:
    <<: *kiln
    ports: ["127.0.0.1:7879:7878"]
    volumes: ["cache-2:/var/cache/kiln"]
  valkey:
    image: valkey/valkey:8
    restart: unless-stopped
    secrets: [redis-password, valkey-cert, valkey-key]
    command:
      - sh
      - -c
      - >-
        exec valkey-server --requirepass "$$(cat /run/secrets/redis-password)"
        --port 0 --tls-port 6379 --tls-auth-clients no
        --tls-cert-file /run/secrets/valkey-cert --tls-key-file /run/secrets/valkey-key
        --maxmemory 2gb --maxmemory-policy volatile-lru

volumes:
  cache-1:
  cache-2:

secrets:
  tokens: {file: secrets/kiln/tokens}
  kiln-cert: {file: secrets/kiln/tls.crt}
  kiln-key: {file: secrets/kiln/tls.key}
  redis-password: {file: secrets/valkey/redis-password}
  valkey-cert: {file: secrets/valkey/tls.crt}
  valkey-key: {file: secrets/valkey/tls.key}
