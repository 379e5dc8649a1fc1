# Two replicas on PostgreSQL, in front of the practice bank. docs/install.md has the commands.
name: doorsill

x-doorsill: &doorsill
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true # reaps what a connector's programs leave behind
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-replica: &replica
  <<: *doorsill
  command:
    - serve
    - --config=/etc/doorsill/doorsill.yaml
    - --signing-key=/var/lib/doorsill-keys/signing.key # created on the first start
    - --agent-addr=:7411
    - --worker-addr=:7412
    - --operator-addr=:7413
  environment:
    DOORSILL_DATABASE: postgres://doorsill@postgres/doorsill
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put it in deploy/.env}
    TREASURY_URL: http://bank:7400
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7411/readyz"]
    interval: 5s
  stop_grace_period: 40s # sends get 35s to finish

services:
  one:
    <<: *replica
    volumes:
      - ../examples/treasury:/etc/doorsill:ro
      - keys:/var/lib/doorsill-keys
      - one:/var/lib/doorsill
    ports: ["127.0.0.1:7411:7411", "127.0.0.1:7413:7413"]
    depends_on:
      postgres: {condition: service_healthy}

  two:
    <<: *replica
    volumes:
      - ../examples/treasury:/etc/doorsill:ro
      - keys:/var/lib/doorsill-keys
      - two:/var/lib/doorsill
    ports: ["127.0.0.1:7421:7411", "127.0.0.1:7423:7413"]
    depends_on:
      one: {condition: service_healthy} # so that admin.token is written to the data folder of replica "one"

  bank:
    <<: *doorsill
    command: [demo, bank, "--addr=:7400"]

  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: doorsill, POSTGRES_PASSWORD: *password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=doorsill]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes: {one: {}, two: {}, keys: {}, postgres: {}}
