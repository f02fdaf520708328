# Three NATS servers and three nodes, on one machine to try them out. Put ANGD_MQTT_URL, NATS_TOKEN and
# ANGD_HTTP_TOKEN in a file .env beside this one; docs/cluster.md has the steps.
x-nats: &nats
  image: docker.io/library/nats:2.15
  environment:
    NATS_TOKEN: ${NATS_TOKEN:?put it in .env}
  restart: unless-stopped

services:
  nats-a:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, a]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-a:/data"]
  nats-b:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, b]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-b:/data"]
  nats-c:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, c]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-c:/data"]

  angd:
    build: ../..
    image: ${ANGD_IMAGE:-angd}
    deploy:
      replicas: 3
    environment:
      ANGD_MQTT_URL: ${ANGD_MQTT_URL:?put it in .env}
      ANGD_HTTP_TOKEN: ${ANGD_HTTP_TOKEN:?put it in .env}
      NATS_TOKEN: ${NATS_TOKEN:?put it in .env}
      TZ: ${TZ:-UTC}
    ports: ["8383-8392:8383"]
    volumes: ["./config:/etc/angd:ro"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 90s
    restart: unless-stopped
    depends_on: [nats-a, nats-b, nats-c]

volumes:
  nats-a:
  nats-b:
  nats-c:
