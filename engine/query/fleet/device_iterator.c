#include "engine/query/fleet/device_iterator.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/query/fleet/prefetch.h"
#include "engine/query/reading/sources.h"

enum { PREFETCH_FIRST = 32, PREFETCH_GROWTH = 4 };

static void lose_database(struct device_iterator *iterator, const struct error *cause) {
    if (error_is_outage(cause)) {
        iterator->sources.link = NULL;
        iterator->answer->cause = *cause;
    }
}

/* A device that has had its prefetch reads by itself what it still lacks. */
static void prefetch(void *context) {
    struct device_iterator *iterator = context;
    size_t left = (size_t)(iterator->past - iterator->current);
    size_t *prefetched_left = &iterator->prefetched_left[iterator->request->range.kind];
    size_t count =
        MIN_OF(left, iterator->prefetch_count ? iterator->prefetch_count : PREFETCH_FIRST);
    struct error error;
    if (left == 1 || left > *prefetched_left || !iterator->sources.link)
        return;
    size_t each = iterator->read_size / iterator->visited + 1;
    size_t room = prefetch_room(iterator->sources.cache, iterator->read_size);
    count = MIN_OF(count, room / each * 7 / 8 + 2);
    enum prefetch_outcome outcome =
        prefetch_run(&iterator->sources, iterator->read_size, iterator->current, count,
                     prefetch_probe_request, iterator->request, &error);
    bool is_too_large = outcome == PREFETCH_TOO_LARGE;
    iterator->prefetch_count = is_too_large ? count / PREFETCH_GROWTH + 1
                                            : MIN_OF(count * PREFETCH_GROWTH, PREFETCH_DEVICES_MAX);
    *prefetched_left = left - (is_too_large ? 1 : count);
    if (outcome == PREFETCH_FAILED)
        lose_database(iterator, &error);
}

static enum step visit(struct device_iterator *iterator, device_iterator_step *step,
                       void *context) {
    const struct device_record *member = iterator->current;
    if (iterator->unseen)
        (void)json_object_del(iterator->unseen, member->id);
    if (member->is_frozen) {
        iterator->answer->partial = iterator->answer->is_advised = true;
        warnings_add(&iterator->answer->warnings,
                     "%s is left out, as its ring is being resized; ask again shortly", member->id);
        error_set(&iterator->answer->cause, "%s is being resized; ask again shortly", member->id);
        return STEP_ON;
    }
    if (iterator->visited++ == 0)
        memcpy(iterator->first, member->id, strlen(member->id) + 1);
    struct query_sources sources = iterator->sources;
    sources.record = member;
    sources.read_size = &iterator->read_size;
    sources.on_miss =
        (struct miss_handler){.handle = sources.cache ? prefetch : NULL, .context = iterator};
    sources_copy_block(&sources, member->id);
    enum step outcome = step(context, &sources, member);
    block_snapshot_free(&sources.block);
    return outcome;
}

/* The list of devices may lack some that only such a broker knows. */
static void check_brokers(struct device_iterator *iterator, struct log_reader *reader) {
    struct answer *whole = iterator->answer;
    if (!iterator->sources.reads_log || !iterator->sources.link || whole->partial)
        return;
    if ((reader->is_loaded || log_reader_load(reader, iterator->sources.link, "", &whole->cause)) &&
        log_reader_is_any_late(reader))
        answer_advise(whole, BROKER_IS_LATE);
}

enum step device_iterator_members(struct device_iterator *iterator, const struct buffer *members,
                                  device_iterator_step *step, void *context) {
    struct log_reader reader = log_reader_for(&iterator->sources);
    enum step outcome = STEP_ON;
    for (size_t i = 0; i < COUNT_OF(iterator->prefetched_left); i++)
        iterator->prefetched_left[i] = SIZE_MAX;
    iterator->sources.log_reader = &reader;
    for (size_t i = 0; outcome == STEP_ON && i < members_count(members); i++) {
        iterator->current = members_of(members) + i;
        iterator->past = members_of(members) + members_count(members);
        reader.coming = iterator->current + 1;
        reader.coming_count = members_count(members) - i - 1;
        if (deadline_has_passed(iterator->sources.deadline)) {
            error_set_as(iterator->error, ERROR_TIMEOUT,
                         "the query took too long; ask for fewer devices, or a shorter time");
            outcome = STEP_FAILED;
        } else {
            outcome = visit(iterator, step, context);
        }
    }
    if (outcome != STEP_FAILED)
        check_brokers(iterator, &reader);
    iterator->sources.log_reader = NULL;
    iterator->sources.log_patience_ms = reader.patience_ms;
    log_reader_close(&reader);
    return outcome;
}

bool device_iterator_list(struct device_iterator *iterator, struct device_list *device_list) {
    if (device_list_next(device_list, iterator->error))
        return true;
    if (!error_is_outage(iterator->error) || !iterator->sources.blocks || !iterator->sources.link)
        return false;
    iterator->sources.link = NULL;
    iterator->answer->partial = true;
    iterator->answer->is_advised = false;
    return device_list_next(device_list, iterator->error);
}

enum step device_iterator_chosen(struct device_iterator *iterator,
                                 const struct device_choice *choice, const char *from,
                                 device_iterator_step *step, void *context) {
    struct device_list device_list = {.sources = &iterator->sources, .choice = choice};
    enum step outcome = STEP_ON;
    text_format(device_list.from, sizeof device_list.from, "%s", from);
    while (outcome == STEP_ON && !device_list.is_done)
        outcome =
            device_iterator_list(iterator, &device_list)
                ? device_iterator_members(iterator, &device_list.records.members, step, context)
                : STEP_FAILED;
    device_records_free(&device_list.records);
    return outcome;
}

bool device_iterator_ask(struct device_iterator *iterator, const struct query_sources *sources,
                         const char *device, const struct request *request,
                         const struct answer_sink *sink, struct answer *answer) {
    struct answer *whole = iterator->answer;
    iterator->request = request;
    if (!query_member(sources, device, request, sink, answer, iterator->error))
        return FAIL_AT(iterator->error, "%s", device);
    if (answer->partial)
        lose_database(iterator, &answer->cause);
    if (answer->partial && !answer->is_advised && answer->cause.message[0] &&
        !error_is_outage(&answer->cause))
        error_prefix(&answer->cause, "%.100s", device);
    if (answer->partial && (!whole->partial || (whole->is_advised && !answer->is_advised))) {
        whole->is_advised = answer->is_advised;
        whole->cause = answer->cause.message[0] ? answer->cause : whole->cause;
    }
    whole->partial = whole->partial || answer->partial;
    whole->lacks_history = whole->lacks_history || answer->lacks_history;
    whole->lacks_points = whole->lacks_points || answer->lacks_points;
    whole->resolution = MAX_OF(whole->resolution, answer->resolution);
    whole->coverage.answered |= answer->coverage.answered;
    whole->coverage.numeric |= answer->coverage.numeric;
    for (size_t i = 0; i < answer->warnings.count; i++)
        if (strcmp(answer->warnings.lines[i], BROKER_IS_LATE) == 0)
            warnings_add(&whole->warnings, BROKER_IS_LATE);
        else
            warnings_add(&whole->warnings, "%.100s: %s", device, answer->warnings.lines[i]);
    return true;
}
