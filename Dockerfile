# The container image: a static angd, time zones and CA roots, and nothing else.
#
# Home Assistant's Supervisor builds this file too. It gives BUILD_ARCH, which selects the add-on.
# To use files that packaging/container/gather has already made, pass --build-context files=FOLDER.
ARG BUILD_ARCH=""

FROM docker.io/library/rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates musl-tools tzdata
COPY . /source
RUN /source/packaging/container/gather /files

FROM scratch AS files
COPY --from=build /files /

FROM scratch AS base
COPY --from=files /root/ /
LABEL org.opencontainers.image.title="angd" \
      org.opencontainers.image.description="Learns from MQTT sensor streams, and publishes predictions" \
      org.opencontainers.image.licenses="MIT OR Apache-2.0"
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/angd"]

FROM base AS angd
# A new volume takes its owner from this folder.
COPY --from=files --chown=65532:65532 /state/ /var/lib/
ENV STATE_DIRECTORY=/var/lib/angd ANGD_SCAN_LISTEN=0.0.0.0:8383
USER 65532:65532
VOLUME /var/lib/angd
EXPOSE 8383
HEALTHCHECK --timeout=20s --start-period=2m CMD ["/usr/bin/angd", "health"]
CMD ["run", "--config", "/etc/angd/angd.toml"]

# It runs as root, because the folders that the Supervisor mounts are root's.
FROM base AS angd-add-on
ENV STATE_DIRECTORY=/data/state
CMD ["add-on"]

FROM angd${BUILD_ARCH:+-add-on}
