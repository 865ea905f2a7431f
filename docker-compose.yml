# A testnet in containers: two relays that cosign each other, PostgreSQL, and five nodes that know each other.
#
#   docker compose up --build --wait
#   docker compose exec alice node send bob hi
#   docker compose exec bob node inbox
#
# It is for testing: the password is public and the relays ration nothing. See docs/testnet.md.

x-confined: &confined
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-patience: &patience
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 30s

x-relay: &relay
  <<: *confined
  command: [node, relay, --rate, "0", --connections, "0"]
  restart: unless-stopped
  healthcheck:
    <<: *patience
    test:
      - CMD
      - python
      - -c
      - |
        import http.client, os
        relay = http.client.HTTPConnection(os.environ["PASSEPARTOUT_RELAY_URL"].removeprefix("http://"))
        relay.request("GET", "/healthz")
        raise SystemExit(relay.getresponse().status != 200)

x-node: &node
  <<: *confined
  command: [node, serve]
  restart: unless-stopped
  volumes: ["homes:/data"]
  depends_on:
    introductions: {condition: service_completed_successfully}
  healthcheck:
    <<: *patience
    test: [CMD-SHELL, "node status --json | grep -q '\"serving\":true'"]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: relay
      POSTGRES_PASSWORD: testnet
      POSTGRES_DB: relay
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *patience
      # By TCP: while the image makes its database, a passing server answers on the Unix socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, relay]

  # A relay's URL is part of its users' addresses, so each has the same port inside and outside.
  relay1:
    <<: *relay
    environment:
      PASSEPARTOUT_RELAY_LISTEN: 0.0.0.0:8471
      PASSEPARTOUT_RELAY_URL: http://relay1:8471
      PASSEPARTOUT_RELAY_COSIGNER: http://relay2:8472
      PASSEPARTOUT_RELAY_DB: postgresql://relay:testnet@postgres:5432/relay
    ports: ["127.0.0.1:8471:8471"]
    depends_on:
      postgres: {condition: service_healthy}

  relay2:
    <<: *relay
    environment:
      PASSEPARTOUT_RELAY_LISTEN: 0.0.0.0:8472
      PASSEPARTOUT_RELAY_URL: http://relay2:8472
      PASSEPARTOUT_RELAY_COSIGNER: http://relay1:8471
      PASSEPARTOUT_RELAY_DATA: /data/relay
    ports: ["127.0.0.1:8472:8472"]
    volumes: ["relay2:/data"]

  # Makes the homes, lists both relays in each one's policy, and exits. On later runs it changes nothing.
  introductions:
    <<: *confined
    command: node testnet populate --dir /data --nodes 5 --relay http://relay1:8471 --relay http://relay2:8472
    volumes: ["homes:/data"]
    depends_on:
      relay1: {condition: service_healthy}
      relay2: {condition: service_healthy}

  alice:
    <<: *node
    environment: {PASSEPARTOUT_HOME: /data/alice}
  bob:
    <<: *node
    environment: {PASSEPARTOUT_HOME: /data/bob}
  carol:
    <<: *node
    environment: {PASSEPARTOUT_HOME: /data/carol}
  dave:
    <<: *node
    environment: {PASSEPARTOUT_HOME: /data/dave}
  erin:
    <<: *node
    environment: {PASSEPARTOUT_HOME: /data/erin}

volumes:
  homes:
  postgres:
  relay2:
