# angd and Mosquitto. Devices log in as `sensors`. Put MQTT_PASSWORD, ANGD_HTTP_TOKEN and TZ in a
# file .env beside this one; docs/container.md has the steps.
services:
  angd:
    build: ../..
    image: ${ANGD_IMAGE:-angd}
    environment:
      ANGD_MQTT_URL: mqtt://sensors:${MQTT_PASSWORD:?put it in .env}@mosquitto
      ANGD_HTTP_TOKEN: ${ANGD_HTTP_TOKEN:?put it in .env}
      TZ: ${TZ:-UTC}
    ports: ["8383:8383"]
    volumes:
      - ./config:/etc/angd:ro
      - state:/var/lib/angd
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 90s
    restart: unless-stopped
    depends_on: [mosquitto]

  mosquitto:
    image: docker.io/library/eclipse-mosquitto:2.0
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?put it in .env}
    command:
      - sh
      - -ec
      - |
        mosquitto_passwd -b -c /mosquitto/data/passwords sensors "$$MQTT_PASSWORD"
        chown mosquitto:mosquitto /mosquitto/data/passwords
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    ports: ["1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data
    restart: unless-stopped

volumes:
  state:
  broker:
