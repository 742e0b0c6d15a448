# FERRY_TOKEN=secret docker compose up
# FERRY_TOKEN=secret docker compose exec ferry ferry push emails hello
#
# The dashboard is at http://localhost:8080: any name, and the token as the password.
services:
  valkey:
    image: valkey/valkey:8-alpine
    command: [valkey-server, --appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, noeviction]
    volumes:
      - data:/data
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s
    restart: unless-stopped

  ferry:
    build: .
    environment:
      FERRY_URL: redis://valkey:6379
      FERRY_TOKEN: ${FERRY_TOKEN:?set FERRY_TOKEN to the password for the dashboard}
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      valkey:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s
    restart: unless-stopped

volumes:
  data:
