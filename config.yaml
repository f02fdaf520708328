# The manifest of the Home Assistant add-on. It lies here because the Supervisor builds from the
# manifest's folder. A release copies it to the branch `add-on`, with the name of a ready image.
name: angd
slug: angd
version: "0.3.0"
description: Forecasts and alarms that are learned from your home's sensors
arch: [aarch64, amd64]
# Not `need`: a config may name a broker of its own.
services: ["mqtt:want"]
homeassistant_api: true
map:
  - type: app_config
    read_only: false
ingress: true
ingress_port: 8099
panel_icon: mdi:chart-bell-curve-cumulative
# Not /healthz, which also fails while the broker is away. A restart would not cure that.
watchdog: http://[HOST]:[PORT:8099]/alive
# A stop would lose every reading at QoS 0. The daemon keeps its files fit to be copied instead.
backup: hot
backup_pre: angd add-on --hold true
backup_post: angd add-on --hold false
# Files that are being written, and the note that would name segments which the copy has not got.
backup_exclude: ["state/*.new", "state/segments"]
# A stop may take 70 s.
timeout: 90
