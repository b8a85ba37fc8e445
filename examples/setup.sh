# shellcheck shell=bash
# Functions that install what is missing and build. Source it from the project's root.

BUILD_PACKAGES=(gcc meson ninja-build pkg-config libmongoc-dev libbson-dev libjansson-dev
    libmosquitto-dev mosquitto-dev libxxhash-dev uthash-dev libicu-dev libcsv-dev libexpat1-dev
    libcbor-dev libzip-dev libssl-dev libpng-dev libsodium-dev libmicrohttpd-dev
    libcurl4-openssl-dev libprotobuf-c-dev protobuf-c-compiler zlib1g-dev libsqlite3-dev tzdata)
# shellcheck disable=SC2034  # the scripts that source this file use these
RUN_PACKAGES=(mosquitto mosquitto-clients python3 python3-pymongo python3-paho-mqtt)
# shellcheck disable=SC2034
TEST_PACKAGES=(libcmocka-dev python3-pytest python3-pytest-xdist python3-jsonschema
    python3-gridfs openssl)
# Debian's Python packages belong to this interpreter, which need not be the first on PATH.
# shellcheck disable=SC2034
PYTHON=/usr/bin/python3
export PATH="$PATH:/usr/sbin"

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "Not a Debian system: make sure that you have the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack_server PACKAGE PROGRAM: installing it would start a server that listens on every address.
unpack_server() {
    export PATH="$PATH:$PWD/.tools/$1/usr/bin"
    command -v "$2" >/dev/null && return
    echo "Unpacking $1 into .tools/$1"
    mkdir -p ".tools/$1"
    (cd ".tools/$1" && apt-get download -qq "$1" && dpkg -x "$1"_*.deb .)
}

# conda_install FOLDER PACKAGE: installs from conda-forge into .tools/FOLDER, unless it is there.
conda_install() {
    local prefix="$PWD/.tools/$1" installer
    [[ -e $prefix/.complete ]] && return
    for installer in micromamba mamba conda; do
        command -v "$installer" >/dev/null || continue
        echo "Installing $2 from conda-forge into .tools/$1"
        rm -rf "$prefix"
        "$installer" create -q -y -p "$prefix" --override-channels -c conda-forge "$2" >/dev/null &&
            touch "$prefix/.complete"
        return
    done
    return 1
}

# Exports MONGODB_BIN, the folder of mongod and mongos.
find_mongodb() {
    if command -v mongod >/dev/null; then
        MONGODB_BIN=$(dirname "$(command -v mongod)")
    elif conda_install mongodb mongodb=7.0; then
        MONGODB_BIN=$PWD/.tools/mongodb/bin
    else
        cat >&2 <<'END'
No MongoDB server was found, and Debian does not package one. Do one of these, and run this again:
  - put mongod 7.0 or later on PATH (https://www.mongodb.com/docs/manual/installation/)
  - install micromamba, mamba or conda, and it is fetched from conda-forge for you
  - for the demo, name a server that you have: ./examples/demo --mongodb-uri mongodb://host:27017
END
        return 1
    fi
    export MONGODB_BIN
}

# build FOLDER [MESON OPTION...]
build() {
    local folder=$1 output
    shift
    echo "Building in $folder/"
    if [[ -e $folder/build.ninja ]]; then
        (($# == 0)) || meson configure "$folder" "$@" >/dev/null
    elif ! output=$(meson setup "$folder" "$@" 2>&1); then
        echo "$output" >&2
        return 1
    fi
    output=$(meson compile -C "$folder" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# prepare_to_build [PACKAGE...]
prepare_to_build() {
    # Debian's npm conflicts with a Node.js from elsewhere, which brings its own.
    command -v npm >/dev/null || [[ -d console/node_modules ]] || set -- npm "$@"
    install_packages "${BUILD_PACKAGES[@]}" "$@"
}

prepare_to_run() {
    prepare_to_build "${RUN_PACKAGES[@]}"
}

# npm_install FOLDER PACKAGE: installs from npm into .tools/FOLDER, unless it is there.
npm_install() {
    [[ -e .tools/$1/node_modules/.package-lock.json ]] && return
    npm install --silent --ignore-scripts --prefix ".tools/$1" "$2"
}
