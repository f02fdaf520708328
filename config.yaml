# The manifest of the Home Assistant add-on. It lies here because the Supervisor builds from the
# manifest's folder. A release copies it to the branch `add-on`, with the name of a ready image.
name: angd
slug: angd
version: "0.3.0"
description: Forecasts and alarms that are learned from your MQTT sensors
arch: [aarch64, amd64]
# Not `need`: a config may name a broker of its own.
services: ["mqtt:want"]
map:
  - type: app_config
    read_only: false
ingress: true
ingress_port: 8099
panel_icon: mdi:chart-bell-curve-cumulative
watchdog: http://[HOST]:[PORT:8099]/healthz
# A copy of a running daemon's folder could miss a file that a checkpoint replaces.
backup: cold
# A stop may take 70 s.
timeout: 90
