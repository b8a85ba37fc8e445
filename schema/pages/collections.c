#include "schema/pages/collections.h"

#include "base/text.h"

#define JSON(...) #__VA_ARGS__

/* Validators look at the top level only: checking each point would cost more than storing it. */
// clang-format off
const struct collection_spec PLAIN_COLLECTIONS[] = {
    {COLLECTION_DEVICES,
     JSON({"validator": {"$jsonSchema": {
         "required": ["_id"],
         "properties": {
             "_id": {"bsonType": "string"},
             "datatype": {"bsonType": ["object", "null"]},
             "datafifo": {"bsonType": "object", "properties": {
                 "m": {"bsonType": "number", "minimum": 1, "maximum": 100000},
                 "n": {"bsonType": "number", "minimum": 0, "maximum": 1000000000}}}}}}}),
     JSON({"indexes": [{"name": "own_datatype", "key": {"type": 1},
                        "partialFilterExpression": {"datatype": {"$type": "object"}}},
                       {"name": "gateway", "key": {"gateway": 1, "_id": 1}},
                       {"name": "removed", "key": {"removed": 1}, "sparse": true}]}),
     JSON({"key": {"_id": "hashed"}})},
    {COLLECTION_GATEWAYS, "{}", JSON({"indexes": [{"name": "owner", "key": {"owner": 1}}]})},
    {COLLECTION_USERS, "{}", JSON({"indexes": [{"name": "tokens", "key": {"tokens.hash": 1}}]})},
    {COLLECTION_JOURNALS, "{}", NULL},
    {COLLECTION_STATE, "{}", NULL},
    {COLLECTION_RESIZING, "{}",
     JSON({"indexes": [{"name": "address", "key": {"device": 1, "pn": 1}, "unique": true}]})},
    {COLLECTION_MEDIA, "{}",
     JSON({"indexes": [{"name": "holdings", "key": {
         "device": 1, "_id": 1, "held": 1, "journal": 1, "mark": 1, "written": 1}}]}),
     JSON({"key": {"device": "hashed", "_id": 1}}), true},
    {COLLECTION_GRIDFS_FILES, "{}",
     JSON({"indexes": [{"name": "filename_1_uploadDate_1",
                        "key": {"filename": 1, "uploadDate": 1}}]})},
    {COLLECTION_GRIDFS_CHUNKS, "{}",
     JSON({"indexes": [{"name": "files_id_1_n_1", "key": {"files_id": 1, "n": 1}, "unique": true}]}),
     JSON({"key": {"files_id": "hashed"}}), true},
    {NULL},
};

const struct collection_spec TOMBSTONE_COLLECTION = {COLLECTION_TOMBSTONES, "{}"};

const struct collection_spec ROLLUP_COLLECTION = {
    COLLECTION_ROLLUPS, "{}",
    JSON({"indexes": [{"name": "address", "unique": true,
                       "key": {"device": 1, "series": 1, "every": 1, "start": 1}}]}),
    JSON({"key": {"device": "hashed"}}),
};

const struct collection_spec ALERT_COLLECTIONS[] = {
    {COLLECTION_ALERTS, "{}"},
    {COLLECTION_ALERT_STATES, "{}",
     JSON({"indexes": [
         {"name": "updated", "key": {"updated": 1}},
         {"name": "device", "key": {"device": 1}},
         {"name": "alert", "key": {"alert": 1}},
         {"name": "state", "key": {"state": 1, "_id": 1}},
         {"name": "expiry", "key": {"expires": 1}, "expireAfterSeconds": 0}]})},
    {NULL},
};

#define BY_TIME JSON({"indexes": [{"name": "time", "key": {"time": 1, "_id": 1}}]})

const struct collection_spec ALERT_HISTORY_COLLECTION = {COLLECTION_ALERT_HISTORY, "{}", BY_TIME};
const struct collection_spec REJECT_COLLECTION = {COLLECTION_REJECTS, "{}", BY_TIME};
const struct collection_spec AUDIT_COLLECTION = {COLLECTION_AUDIT, "{}", BY_TIME};

const struct collection_spec LOG_COLLECTION = {
    COLLECTION_LOG, "{}",
    JSON({"indexes": [{"name": "devices", "key": {"_id": 1, "first": 1, "last": 1, "mark": 1}}]})};

const struct collection_spec FEED_COLLECTION = {COLLECTION_FEEDS, "{}"};
const struct collection_spec BOARD_COLLECTION = {COLLECTION_BOARDS, "{}"};

/* A conversion that cannot succeed is the only way to fail with a text of ours. */
const char POINT_STAGES[] = JSON({"stages": [
    {"$project": {"_id": 0, "device": 1, "fields": {"$cond": [
        {"$eq": [{"$type": "$packed"}, "missing"]}, "$data",
        {"$toInt": {"$concat": ["only ringstore can read the packed pages of ", "$device"]}}]}}},
    {"$unwind": "$fields"},
    {"$match": {"fields._ended": {"$not": {"$type": "null"}}}},
    {"$set": {"time": "$fields.time"}},
    {"$unset": ["fields.time", "fields._merged"]}]});

const char DEVICE_LATER_INDEXES[] =
    JSON({"indexes": [{"name": "frozen", "key": {"resizing.token": 1}, "sparse": true},
                      {"name": "tags", "key": {"tags.$**": 1}}]});

const struct collection_spec BIRTH_COLLECTION = {
    COLLECTION_BIRTHS, "{}",
    JSON({"indexes": [{"name": "born", "key": {"born.time": 1, "born.position": 1}}]})};

const struct collection_spec PAGE_COLLECTION = {
    COLLECTION_PAGES,
    JSON({"validator": {"$jsonSchema": {
        "required": ["device", "pn", "format", "start", "end", "count", "marks", "data"],
        "properties": {
            "device": {"bsonType": "string"},
            "pn": {"bsonType": ["int", "long"]},
            "end": {"bsonType": ["int", "long"]},
            "data": {"bsonType": "array"}}}}}),
    JSON({"indexes": [
        {"name": "address", "key": {"device": 1, "pn": 1}, "unique": true},
        {"name": "times", "key": {"device": 1, "time_max": 1, "time_min": 1},
         "partialFilterExpression": {"summary": {"$exists": true}}},
        {"name": "expiry", "key": {"expires": 1}, "sparse": true, "expireAfterSeconds": 0}]}),
    JSON({"key": {"device": "hashed", "pn": 1}}),
};

const char PAGE_NEWEST_INDEX[] =
    JSON({"indexes": [{"name": "newest", "key": {"device": 1, "start": -1}}]});
// clang-format on

void page_collection_name(size_t range, char name[COLLECTION_NAME_SIZE]) {
    if (range == 0)
        text_format(name, COLLECTION_NAME_SIZE, COLLECTION_PAGES);
    else
        text_format(name, COLLECTION_NAME_SIZE, COLLECTION_PAGES "_%zu", range);
}
