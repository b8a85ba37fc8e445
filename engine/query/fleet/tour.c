#include "engine/query/fleet/tour.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/query/fleet/prefetch.h"
#include "engine/query/reading/sources.h"

enum { PREFETCH_FIRST = 32, PREFETCH_GROWTH = 4 };

static void lose_database(struct tour *tour, const struct error *cause) {
    if (error_is_outage(cause)) {
        tour->sources.link = NULL;
        tour->answer->cause = *cause;
    }
}

/* A device that has had its prefetch reads by itself what it still lacks. */
static void prefetch(void *context) {
    struct tour *tour = context;
    size_t left = (size_t)(tour->past - tour->current);
    size_t *prefetched_left = &tour->prefetched_left[tour->request->range.kind];
    size_t count = MIN_OF(left, tour->prefetch_count ? tour->prefetch_count : PREFETCH_FIRST);
    struct error error;
    if (left == 1 || left > *prefetched_left || !tour->sources.link)
        return;
    enum prefetch_outcome outcome = prefetch_run(&tour->sources, tour->current, count,
                                                 prefetch_probe_request, tour->request, &error);
    bool is_too_large = outcome == PREFETCH_TOO_LARGE;
    tour->prefetch_count = is_too_large ? count / PREFETCH_GROWTH + 1
                                        : MIN_OF(count * PREFETCH_GROWTH, PREFETCH_DEVICES_MAX);
    *prefetched_left = left - (is_too_large ? 1 : count);
    if (outcome == PREFETCH_FAILED)
        lose_database(tour, &error);
}

static enum step visit(struct tour *tour, tour_step *step, void *context) {
    const struct device_record *member = tour->current;
    if (tour->unseen)
        (void)json_object_del(tour->unseen, member->id);
    if (member->is_frozen) {
        tour->answer->partial = tour->answer->is_advised = true;
        warnings_add(&tour->answer->warnings,
                     "%s is left out, as its ring is being resized; ask again shortly", member->id);
        error_set(&tour->answer->cause, "%s is being resized; ask again shortly", member->id);
        return STEP_ON;
    }
    if (tour->visited++ == 0)
        memcpy(tour->first, member->id, strlen(member->id) + 1);
    struct query_sources sources = tour->sources;
    sources.record = member;
    sources.on_miss =
        (struct miss_handler){.handle = sources.cache ? prefetch : NULL, .context = tour};
    sources_copy_block(&sources, member->id);
    enum step outcome = step(context, &sources, member);
    block_snapshot_free(&sources.block);
    return outcome;
}

enum step tour_members(struct tour *tour, const struct buffer *members, tour_step *step,
                       void *context) {
    enum step outcome = STEP_ON;
    for (size_t i = 0; i < COUNT_OF(tour->prefetched_left); i++)
        tour->prefetched_left[i] = SIZE_MAX;
    for (size_t i = 0; outcome == STEP_ON && i < members_count(members); i++) {
        if (deadline_has_passed(tour->sources.deadline)) {
            error_set_as(tour->error, ERROR_TIMEOUT,
                         "the query took too long; ask for fewer devices, or a shorter time");
            return STEP_FAILED;
        }
        tour->current = members_of(members) + i;
        tour->past = members_of(members) + members_count(members);
        outcome = visit(tour, step, context);
    }
    return outcome;
}

/* Without MongoDB, a broker still knows the devices that it has in memory. */
static bool list_more(struct tour *tour, struct roster *roster) {
    if (roster_next(roster, tour->error))
        return true;
    if (!error_is_outage(tour->error) || !tour->sources.blocks || !tour->sources.link)
        return false;
    tour->sources.link = NULL;
    tour->answer->partial = true;
    tour->answer->is_advised = false;
    return roster_next(roster, tour->error);
}

enum step tour_chosen(struct tour *tour, const struct device_choice *choice, const char *from,
                      tour_step *step, void *context) {
    struct roster roster = {.sources = &tour->sources, .choice = choice};
    enum step outcome = STEP_ON;
    text_format(roster.from, sizeof roster.from, "%s", from);
    while (outcome == STEP_ON && !roster.is_done)
        outcome = list_more(tour, &roster) ? tour_members(tour, &roster.members, step, context)
                                           : STEP_FAILED;
    buffer_free(&roster.members);
    return outcome;
}

bool tour_ask(struct tour *tour, const struct query_sources *sources, const char *device,
              const struct request *request, const struct answer_sink *sink,
              struct answer *answer) {
    struct answer *whole = tour->answer;
    tour->request = request;
    if (!query_member(sources, device, request, sink, answer, tour->error))
        return FAIL_AT(tour->error, "%s", device);
    if (answer->partial)
        lose_database(tour, &answer->cause);
    if (answer->partial && (!whole->partial || (whole->is_advised && !answer->is_advised))) {
        whole->is_advised = answer->is_advised;
        whole->cause = answer->cause.message[0] ? answer->cause : whole->cause;
    }
    whole->partial = whole->partial || answer->partial;
    whole->lacks_history = whole->lacks_history || answer->lacks_history;
    whole->resolution = MAX_OF(whole->resolution, answer->resolution);
    whole->coverage.answered |= answer->coverage.answered;
    whole->coverage.numeric |= answer->coverage.numeric;
    for (size_t i = 0; i < answer->warnings.count; i++)
        warnings_add(&whole->warnings, "%.100s: %s", device, answer->warnings.lines[i]);
    return true;
}
