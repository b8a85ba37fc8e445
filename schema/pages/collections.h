/* The collections of a ringstore database, with their validators and indexes, as commands. */
#pragma once

#include <bson/bson.h>

#define COLLECTION_PAGES "pages"
#define COLLECTION_DEVICES "devices"
#define COLLECTION_GATEWAYS "gateways"
#define COLLECTION_USERS "users"
#define COLLECTION_REJECTS "rejects"
#define COLLECTION_JOURNALS "journals"
#define COLLECTION_STATE "state"
#define COLLECTION_RESIZING "resizing"
#define COLLECTION_TOMBSTONES "tombstones"
#define COLLECTION_ROLLUPS "rollups"
#define COLLECTION_ALERTS "alerts"
#define COLLECTION_ALERT_STATES "alert_states"
#define COLLECTION_ALERT_HISTORY "alert_history"
#define COLLECTION_BIRTHS "births"
#define COLLECTION_AUDIT "audit"
#define COLLECTION_LOG "log"
#define COLLECTION_FEEDS "feeds"
#define COLLECTION_BOARDS "boards"
#define VIEW_POINTS "points"
#define COLLECTION_MEDIA "media"
#define GRIDFS_BUCKET "media"
#define COLLECTION_GRIDFS_FILES GRIDFS_BUCKET ".files"
#define COLLECTION_GRIDFS_CHUNKS GRIDFS_BUCKET ".chunks"

/* The key that a device's record has while its ring is being rebuilt. */
#define DEVICE_FROZEN "resizing"

/* The key that it has from the decision to remove it until its pages and files are gone. */
#define DEVICE_REMOVED "removed"

/* The key that names its tiers, if it has rollups. */
#define DEVICE_ROLLUPS "datafifo.rollups"
/* The retention in ms. It is in force while the ring's n is 0. */
#define DEVICE_RETENTION "datafifo.retention"
/* The text of its counter_rules, if it has any. */
#define DEVICE_COUNTERS "datafifo.counters"
/* It is there while its rollups may have been folded by other rules than those. */
#define DEVICE_REFOLD "datafifo.refold"
/* A date up to which points are missing from both the ring and the rollups, as of a rewrite. */
#define DEVICE_LOST_UNTIL "datafifo.lost_until"

/* The seq below which numbers may have named other points before a rewrite. */
#define DEVICE_RENUMBERED "datafifo.renumbered"

/* Sorts the collections that have the index "time": 1 for the oldest first, or -1. */
#define SORT_BY_TIME(direction)                                                                    \
    "sort", "{", "time", BCON_INT32(direction), "_id", BCON_INT32(direction), "}"

/* Finds a device's newest pages. It is created last, so it also shows that set-up is complete. */
#define INDEX_NEWEST "newest"

/* Finds full pages by time. */
#define INDEX_TIMES "times"

/* Finds the few devices that have a datatype of their own. */
#define INDEX_OWN_DATATYPE "own_datatype"

/* Lists a device's bundles of files without reading them. */
#define INDEX_HOLDINGS "holdings"

/* Finds the documents of the log that may hold a device, without reading the others. */
#define INDEX_DEVICES "devices"

enum { COLLECTION_NAME_SIZE = 16 };

/* The texts are JSON. */
struct collection_spec {
    const char *name;
    const char *options;  /* for `create` */
    const char *indexes;  /* for `createIndexes`, or NULL */
    const char *sharding; /* for `shardCollection`, or NULL */
    bool holds_files;     /* which are mostly compressed already */
};

/* Those of schema 1, ending with a NULL name. Migrations add the others. */
extern const struct collection_spec PLAIN_COLLECTIONS[];

extern const struct collection_spec TOMBSTONE_COLLECTION;
extern const struct collection_spec ROLLUP_COLLECTION;
extern const struct collection_spec ALERT_COLLECTIONS[]; /* ending with a NULL name */
extern const struct collection_spec ALERT_HISTORY_COLLECTION;
extern const struct collection_spec BIRTH_COLLECTION;
extern const struct collection_spec REJECT_COLLECTION;
extern const struct collection_spec AUDIT_COLLECTION;
extern const struct collection_spec LOG_COLLECTION;
extern const struct collection_spec FEED_COLLECTION;
extern const struct collection_spec BOARD_COLLECTION;
extern const char DEVICE_LATER_INDEXES[];
extern const struct collection_spec PAGE_COLLECTION;
extern const char PAGE_NEWEST_INDEX[];

/* The stages that turn pages into the documents of the view, as {"stages": [...]}. */
extern const char POINT_STAGES[];

/* "pages" for the first range of device ids, then "pages_1" and so on. */
void page_collection_name(size_t range, char name[COLLECTION_NAME_SIZE]);
