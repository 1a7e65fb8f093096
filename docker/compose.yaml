# Two replicas that share Valkey, with TLS on every link. From this folder:
#   ./make-secrets.sh kiln && docker compose up -d
#   export KILN_SERVER=ipv4:127.0.0.1:7878,127.0.0.1:7879
#   export KILN_TLS_CA=$PWD/secrets/writer/tls.crt KILN_TOKEN_FILE=$PWD/secrets/writer/token
# A writer can run code in every other client, so give secrets/reader to the jobs that you do not
# trust so far. `docker compose run client` runs the example below.
# The replicas serve only their own build of NVRTC. Set CUDA_VERSION to your programs' release.
name: kiln

x-kiln: &kiln
  image: kiln
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args: [CUDA_VERSION]
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on: [valkey]
  networks:
    default: {aliases: [kiln]}
    tier: {}
  secrets: [tokens, kiln-cert, kiln-key, redis-password, valkey-cert]
  environment:
    KILN_TOKEN_FILE: /run/secrets/tokens
    KILN_TLS_CERT: /run/secrets/kiln-cert
    KILN_TLS_KEY: /run/secrets/kiln-key
    KILN_REMOTE_CACHE: rediss://valkey:6379
    KILN_REMOTE_CA: /run/secrets/valkey-cert
    KILN_REMOTE_PASSWORD_FILE: /run/secrets/redis-password
    # Only the replicas can write to Valkey, so what they find there came from a writer.
    KILN_TRUST_CALLER_ENTRIES: "1"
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
    user: "999:999"
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    networks: [tier]
    volumes: ["valkey:/data"]
    secrets: [redis-password, valkey-cert, valkey-key]
    command:
      - sh
      - -c
      - >-
        exec valkey-server --requirepass "$$(cat /run/secrets/redis-password)"
        --port 0 --tls-port 6379 --tls-auth-clients no
        --tls-cert-file /run/secrets/valkey-cert --tls-key-file /run/secrets/valkey-key
        --maxmemory 2gb --maxmemory-policy volatile-lru
  # An example of a job that uses the fleet. application.Dockerfile makes such an image.
  client:
    profiles: [example]
    image: application
    entrypoint: [kiln, run, --summary, --]
    command: [python, train.py]
    secrets: [writer-token, kiln-cert]
    environment:
      KILN_SERVER: dns:///kiln:7878
      KILN_TLS_CA: /run/secrets/kiln-cert
      KILN_TOKEN_FILE: /run/secrets/writer-token

networks:
  tier: {internal: true}

volumes:
  cache-1:
  cache-2:
  valkey:

secrets:
  tokens: {file: secrets/kiln/tokens}
  writer-token: {file: secrets/writer/token}
  kiln-cert: {file: secrets/kiln/tls.crt}
  kiln-key: {file: secrets/kiln/tls.key}
  redis-password: {file: secrets/valkey/redis-password}
  valkey-cert: {file: secrets/valkey/tls.crt}
  valkey-key: {file: secrets/valkey/tls.key}
