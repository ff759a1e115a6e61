# Needs POSTGRES_PASSWORD and REDIS_PASSWORD in .env; see docs/server.md.
name: unsmear

x-unsmear: &unsmear
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  # Any other UNSMEAR_* setting goes here.
  env_file:
    - {path: unsmear.env, required: false}

x-stores: &stores
  UNSMEAR_DATABASE_URL: postgresql://unsmear@postgres/unsmear
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  UNSMEAR_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env, in letters and digits}@redis/0

services:
  api:
    <<: *unsmear
    command: [serve, --workers, "0"]
    environment:
      <<: *stores
      UNSMEAR_API_KEY: ${UNSMEAR_API_KEY:-}
    ports: ["${PUBLISH_AT:-127.0.0.1:8000}:8000"]
    volumes: ["data:/var/lib/unsmear"]

  worker:
    <<: *unsmear
    command: [worker]
    environment: *stores
    # A worker has no port. The API's /readyz counts the live ones.
    healthcheck: {disable: true}

  postgres:
    image: postgres:17
    restart: unless-stopped
    # Each container of Unsmear opens up to 24 connections, so this is enough for 20 of them.
    command: [postgres, -c, max_connections=500]
    shm_size: 256m
    environment:
      POSTGRES_USER: unsmear
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, on which the server that first fills the volume does not listen.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, unsmear]
      interval: 3s
      start_period: 60s

  redis:
    image: redis:7.2
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 3s

volumes:
  data:
  postgres:
  redis:
