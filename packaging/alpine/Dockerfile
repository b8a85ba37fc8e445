# Adds the plugin and the program to Mosquitto's official image. docs/container.md describes it.
ARG IMAGE=eclipse-mosquitto:2.1-alpine

FROM ${IMAGE} AS build
RUN apk add --no-cache build-base curl-dev expat-dev icu-dev jansson-dev libcbor-dev \
    libmicrohttpd-dev libpng-dev libsodium-dev libzip-dev linux-headers meson mongo-c-driver-dev \
    mongo-c-driver-static libbson-static mosquitto-dev npm openssl-dev pax-utils \
    protobuf-c-compiler protobuf-c-dev snappy-dev sqlite-dev uthash-dev xxhash-dev zlib-dev zstd-dev
# Alpine has no package of libcsv. This is its version 3.0.3.
ADD https://github.com/rgamble/libcsv.git#b1d5212831842ee5869d99bc208a21837e4037d5 /libcsv
RUN cd /libcsv && cc -O2 -fPIC -c libcsv.c && ar rcs /usr/lib/libcsv.a libcsv.o && \
    cp csv.h /usr/include
COPY . /source
RUN meson setup /build /source --prefix /usr -Dunit_tests=disabled -Dconsole=enabled && \
    ninja -C /build plugin/mosquitto_ringstore.so cli/ringstore && \
    install -Ds /build/plugin/mosquitto_ringstore.so /added/usr/lib/mosquitto_ringstore.so && \
    install -Ds /build/cli/ringstore /added/usr/bin/ringstore
# The image has its own libmosquitto, which no package must replace.
RUN scanelf -RBn -F '%n#p' /added | tr , '\n' | grep -v libmosquitto | sed 's/^/so:/' >/libraries

FROM ${IMAGE}
RUN --mount=from=build,source=/libraries,target=/libraries \
    xargs apk add --no-cache tzdata </libraries
COPY --from=build /added /
