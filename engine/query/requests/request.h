/* A question about history, as docs/queries.md describes it. */
#pragma once

#include "engine/query/requests/choice.h"
#include "engine/query/requests/range.h"
#include "schema/media/file_id.h"
#include "schema/time/hours.h"
#include "schema/time/zone.h"

#include <jansson.h>

enum { REQUEST_SIZE_MAX = 16384, LIMIT_DEFAULT = 1000, LIMIT_MAX = 10000 };

/* What ends a trip, and what is too little for one. */
struct trip_rules {
    int64_t stop_ms;
    int64_t silence_ms;
    double least_metres;
    int64_t least_ms;
    bool wants_path;
};

struct request {
    json_t *root;
    json_t *id;     /* borrowed from root, or NULL; also set when parsing fails */
    json_t *fields; /* or NULL */
    struct range range;
    int64_t ring; /* that "after" is of, or 0 */
    int64_t limit;
    struct zone *zone;
    struct hours *hours; /* "during", or NULL */
    struct trip_rules trip_rules;
    struct file_id file;
    bool has_area;
    struct geo_box box;
    struct place centre;
    double radius;    /* 0 for a box alone */
    double max_speed; /* metres a second; 0 for any */
    bool only_changes;
    bool newest_first;
    bool asks_for_alerts;
    /* No key sets these three; they are for fronts that compute on what they get. In a stream, the
     * sink gets all points by time until it has enough, and `limit` is a guess. */
    bool is_streamed;
    bool skips_since;
    bool wants_kinds; /* whether a field has ever had a number */
    struct measures measures;
    int64_t hold_ms;
    int64_t now_ms;

    bool has_cursor;
    const char *warning; /* about the request itself, or NULL */
    struct device_choice choice;
    struct fleet_cursor fleet_cursor;
};

/* The error names the key at fault. Call request_free in any case. */
MUST_USE bool request_from_json(struct request *request, json_t *root, int64_t now_ms,
                                struct error *error);
MUST_USE bool request_parse(struct request *request, const char *text, size_t size, int64_t now_ms,
                            struct error *error);
void request_free(struct request *request);

/* The set of its statistics that rollups cannot give. */
static inline unsigned request_ring_only(const struct request *request) {
    return request->measures.set &
           (1U << STAT_PERCENTILE | (request->hold_ms < UNBOUNDED ? STATS_WEIGHTED : 0));
}

/* Without an area, any place. */
static inline bool request_area_holds(const struct request *request, struct place place) {
    return !request->has_area ||
           (geo_box_holds(request->box, place) &&
            (request->radius == 0 || geo_distance(place, request->centre) <= request->radius));
}

static inline bool request_is_of_track(const struct request *request) {
    return request->measures.has_distance || request->range.kind == BY_TRIP ||
           request->range.kind == BY_VISIT;
}

/* Takes its range from a cursor. */
MUST_USE bool request_resume(struct request *request, const char *cursor);

/* Reads "box" and "near" alone from its root. */
MUST_USE bool request_read_area(struct request *request, struct error *error);
