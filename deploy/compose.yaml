# In this folder:
#   (umask 077; printf 'WOPHOST_MASTER_KEY=%s\nPOSTGRES_PASSWORD=%s\n' "$(openssl rand -base64 32)" "$(openssl rand -hex 16)" > .env)
#   docker compose up --detach
#   docker compose exec wophost wophost keys create --tenant acme --subject ana --admin
# Any other setting goes in .env too, such as WOPHOST_SMTP_URL.
name: wophost

services:
  wophost:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: .env
    environment:
      WOPHOST_DATABASE_URL: postgres://wophost:${POSTGRES_PASSWORD:?set it in .env}@postgres/wophost?sslmode=disable
      WOPHOST_MASTER_KEY: ${WOPHOST_MASTER_KEY:?set it in .env}
      WOPHOST_PUBLIC_URL: ${WOPHOST_PUBLIC_URL:-http://127.0.0.1:8787}
    ports:
      - 127.0.0.1:8787:8787
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: wophost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first start runs a server on the socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, wophost]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
