/* What a query knows of the logs of other brokers: the points that pages may lack, and whether any
 * broker is late with its log.
 *
 * The log is read before a ring's newest page. A point that has left the log by then is in that
 * page or an earlier one, and the page's marks tell which of the others are. */
#pragma once

#include "base/cache.h"
#include "engine/head/mirror.h"
#include "engine/journal/lineage.h"
#include "engine/store/log/window.h"
#include "schema/pages/page.h"

#define BROKER_IS_LATE                                                                             \
    "the answer is partial, as a broker has recent points that MongoDB lacks; see `ringstore "     \
    "broker list`"

/* Set those before `runs` as far as they apply, and zero the rest. */
struct log_reader {
    const struct lineage *own; /* whose points are in the blocks */
    struct cache *cache;
    size_t size_max;
    bool only_of_gone;   /* brokers, as those that run store their points themselves */
    int64_t patience_ms; /* for which it waits, once, for a late broker */
    const struct device_record *coming; /* or else it reads ahead for these; NULL for none */
    size_t coming_count;

    struct broker_runs runs;
    struct log_window window;
    struct buffer ids;
    bool is_loaded;
    uint64_t ticket; /* of the cache; an older tail may lack points that have left the log */
};

/* Afterwards the window covers the device. An id that is read alone must outlive that. */
MUST_USE bool log_reader_load(struct log_reader *reader, struct mongo_link *link,
                              const char *device, struct error *error);
void log_reader_close(struct log_reader *reader);

/* Whether a broker may have points of devices that nobody knows yet. */
bool log_reader_is_any_late(const struct log_reader *reader);

/* Whether a broker that feeds this device is late with it. */
bool log_reader_is_late(const struct log_reader *reader, const char *device,
                        const struct ring_location *location, const struct marks *marks);

/* Appends, as pending points, those of the device that a ring with this newest page lacks. `marks`
 * rise to theirs. */
MUST_USE bool log_reader_unstored(const struct log_reader *reader, struct mongo_link *link,
                                  const char *device, const struct newest_page *newest_page,
                                  struct buffer *points, struct marks *marks, struct error *error);
