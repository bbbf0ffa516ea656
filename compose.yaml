# kbground beside Neo4j. Set NEO4J_PASSWORD and KBGROUND_API_TOKEN, in the shell or in .env; see docs/service.md.
name: kbground

x-neo4j-client: &neo4j-client
  KBGROUND_KB: bolt://neo4j:7687
  NEO4J_USERNAME: neo4j
  NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters, with no slash}

x-kbground: &kbground
  build: { context: ., target: cpu }
  depends_on:
    neo4j: { condition: service_healthy }
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *kbground
  environment:
    <<: *neo4j-client
    # Not required here, so that Neo4j can run alone. The service itself will not start without it.
    KBGROUND_API_TOKEN: ${KBGROUND_API_TOKEN:-}
  command: [serve, --host, 0.0.0.0, --allow-host, service, --allow-host, service-gpu]
  volumes: ["cache:/cache"]
  restart: unless-stopped

services:
  neo4j:
    image: neo4j:5.26-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters, with no slash}
      NEO4J_server_memory_heap_max__size: 1g
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    ports: ["127.0.0.1:7687:7687", "127.0.0.1:7474:7474"]
    volumes: ["neo4j:/data"]
    healthcheck:
      # The image would take a NEO4J_PASSWORD variable for a setting, so only this command gets one.
      test: [CMD-SHELL, "NEO4J_USERNAME=neo4j NEO4J_PASSWORD=\"$${NEO4J_AUTH#neo4j/}\" cypher-shell 'RETURN 1'"]
      interval: 20s
      timeout: 20s
      start_period: 2m
    restart: unless-stopped

  service:
    <<: *service
    ports: ["127.0.0.1:8000:8000"]

  service-gpu:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: gpu }
    ports: ["127.0.0.1:8001:8000"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  # A one-off job: `docker compose run --rm ingest [SOURCE [PATH...]]`.
  ingest:
    <<: *kbground
    profiles: [jobs]
    environment: *neo4j-client
    entrypoint: [kbground, ingest]
    command: [starter]
    volumes: ["cache:/cache"]
    healthcheck: { disable: true }

volumes:
  neo4j:
  cache:
