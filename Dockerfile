# Mosquitto with the plugin, the console and the program. docs/container.md describes it.
# The work is in scripts, so that the tests can do it without Docker.
ARG DEBIAN=trixie

FROM debian:${DEBIAN}-slim AS package
COPY . /source
RUN /source/packaging/deb /package

FROM debian:${DEBIAN}-slim
COPY packaging/container /usr/local/lib/ringstore
COPY --from=package /package /package
RUN /usr/local/lib/ringstore/install /package
ENV RINGSTORE_ALL_COMMANDS=true
ENV RINGSTORE_JOURNAL_DIR=/data/journal
ENV RINGSTORE_HTTP_LISTEN=0.0.0.0:8080
USER 1883:1883
VOLUME /data
EXPOSE 1883 8080
HEALTHCHECK --start-period=30s CMD ["/usr/local/lib/ringstore/health"]
ENTRYPOINT ["/usr/local/lib/ringstore/start"]
