# For a Raspberry Pi 4 with a 64-bit system, or a NAS without AVX. docs/container.md describes it.
services:
  ringstore:
    environment:
      RINGSTORE_MEMORY_MAX: 128MiB
      RINGSTORE_JOURNAL_MAX: 1GiB

  mongodb:
    # Later builds of 4.4 need ARMv8.2, and MongoDB 5 needs that or AVX.
    image: mongo:4.4.18
    command: [mongod, --replSet, ringstore, --bind_ip_all, --quiet,
              --wiredTigerCacheSizeGB, "0.25", --oplogSize, "512"]
    healthcheck:
      # This image has the older shell.
      test:
        - CMD
        - mongo
        - --quiet
        - --eval
        - >-
          if (!db.isMaster().setName)
          rs.initiate({_id: "ringstore", members: [{_id: 0, host: "mongodb:27017"}]});
          quit(db.isMaster().ismaster ? 0 : 1)
