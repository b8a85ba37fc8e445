/* Takes a request from one device to the next, and gathers what goes for all of them. */
#pragma once

#include "engine/query/fleet/device_list.h"
#include "engine/query/query.h"

enum step { STEP_ON, STEP_STOP, STEP_FAILED };

/* Set the first four, and zero the rest. */
struct device_iterator {
    struct query_sources sources;
    struct answer *answer; /* of the whole */
    struct error *error;
    json_t *unseen; /* ids that were named and have not come, as keys */
    size_t visited;
    size_t read_size;
    char first[DEVICE_ID_MAX + 1];

    const struct device_record *current;
    const struct device_record *past; /* of the list that it is in */
    const struct request *request;    /* that is being run on it */
    size_t prefetch_count;            /* it follows what the devices take */
    size_t prefetched_left[BY_FILE +
                           1]; /* by kind of request: the devices after the prefetched ones */
};

typedef enum step device_iterator_step(void *context, const struct query_sources *sources,
                                       const struct device_record *member);

/* The step is taken for each device but those that are being resized. */
enum step device_iterator_members(struct device_iterator *iterator, const struct buffer *members,
                                  device_iterator_step *step, void *context);
/* The same for all that are chosen, from this id on. */
enum step device_iterator_chosen(struct device_iterator *iterator,
                                 const struct device_choice *choice, const char *from,
                                 device_iterator_step *step, void *context);

/* Gives the next of the list. Without MongoDB, a broker still knows the devices in its memory. */
MUST_USE bool device_iterator_list(struct device_iterator *iterator,
                                   struct device_list *device_list);

/* Runs the query for one device, and takes note of what its answer says beside its items. */
MUST_USE bool device_iterator_ask(struct device_iterator *iterator,
                                  const struct query_sources *sources, const char *device,
                                  const struct request *request, const struct answer_sink *sink,
                                  struct answer *answer);
