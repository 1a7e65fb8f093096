# Two replicas that share Valkey. First make the two secrets, beside this file:
#   openssl rand -hex 24 > tokens; openssl rand -hex 24 > redis-password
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
  secrets: [tokens, redis-password]
  environment:
    KILN_TOKEN_FILE: /run/secrets/tokens
    KILN_REMOTE_CACHE: redis://valkey:6379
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
    secrets: [redis-password]
    command:
      - sh
      - -c
      - >-
        exec valkey-server --requirepass "$$(cat /run/secrets/redis-password)"
        --maxmemory 2gb --maxmemory-policy volatile-lru

volumes:
  cache-1:
  cache-2:

secrets:
  tokens:
    file: tokens
  redis-password:
    file: redis-password
