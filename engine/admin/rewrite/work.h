/* One device's rewrite while it is under way. Only for the files of this folder. */
#pragma once

#include "engine/admin/freeze.h"
#include "engine/admin/rewrite/edition.h"
#include "engine/store/registry/last_heard.h"
#include "schema/rollups/rollup_head.h"
#include "schema/values/geo.h"

/* In the record of a frozen device. The first says that all is staged, and what is left to do. */
#define DEVICE_COPY DEVICE_FROZEN ".copy"
#define DEVICE_IS_FRESH DEVICE_FROZEN ".fresh"
/* In that of a source: the device whose record decides what becomes of it. */
#define DEVICE_TARGET DEVICE_FROZEN ".target"

/* A frozen device with its rollups, into which all of its ring is folded. */
struct held {
    struct freeze freeze;
    struct rollup_head head;
    int64_t horizon;
    struct work *work;
};

struct work {
    struct rewrite *task;
    struct held own;
    struct held source; /* its device is NULL if there is none */
    struct error *error;

    struct query_sources sources;
    struct view view;
    struct query_sources source_sources;
    struct view source_view;           /* open if there is a source */
    const struct additions *additions; /* the task's, or the source's points */
    struct buffer switches;            /* see struct edition */
    int64_t version;                   /* of the new ring */
    int64_t end;                       /* the same */
    int64_t markers;
    int64_t newest_past_ms; /* see rollup_head_trim */
    int64_t earliest_added;
    int64_t retention_ms;   /* in force afterwards */
    int64_t overflow;       /* the new ring leaves out this many of the oldest points, */
    int64_t expired_before; /* and those before this time */
    int64_t lost_until;     /* see DEVICE_LOST_UNTIL; -UNBOUNDED if none are */
    struct last_heard heard;
    struct rollup_head head; /* the new one */
    int64_t visited;
};

/* What devices have sent until now is part of the history that these change. */
static inline bool rewrite_takes_all(const struct rewrite *task) {
    return task->erasure || task->source;
}

/* Tells others that the devices are still ours. */
MUST_USE static inline bool work_show_life(struct work *work, const char *step, int64_t done) {
    return freeze_show_life(&work->own.freeze, step, done) &&
           (!work->source.freeze.token || freeze_show_life(&work->source.freeze, step, done));
}

/* The same for each point, of which it counts the passes. */
MUST_USE static inline bool work_tick(struct work *work, const char *step) {
    return ++work->visited % 1024 != 0 || work_show_life(work, step, work->visited);
}
