# Ebbtide and its Postgres, for the cluster of your kubeconfig:
#
#   export EBBTIDE_ADMIN_TOKEN=$(openssl rand -hex 32) POSTGRES_PASSWORD=$(openssl rand -hex 16) EBBTIDE_UID=$(id -u)
#   docker compose up --build
#
# Keep the password: the database is created with it. The kubeconfig must be one file that holds its own
# credentials, and its server must be reachable from inside a container.
name: ebbtide

services:
  ebbtide:
    build: .
    # The kubeconfig's owner, who alone may read it.
    user: "${EBBTIDE_UID:-1000}"
    environment:
      DATABASE_URL: postgres://ebbtide@postgres/ebbtide
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password of your choice}
      EBBTIDE_ADMIN_TOKEN: ${EBBTIDE_ADMIN_TOKEN:?set it to a long random string}
      KUBECONFIG: /run/secrets/kubeconfig
    secrets: [kubeconfig]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: ebbtide
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a password of your choice}
    volumes: ["history:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ebbtide]
      interval: 2s
      retries: 30
    restart: unless-stopped

secrets:
  kubeconfig:
    file: ${KUBECONFIG:-~/.kube/config}

volumes:
  history:
