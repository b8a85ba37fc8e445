#include "engine/query/fleet/tour.h"

#include "base/clock.h"
#include "base/text.h"

static enum step visit(struct tour *tour, const struct shelf_slot *slot, tour_step *step,
                       void *context) {
    const struct fleet_member *member = slot->member;
    (void)json_object_del(tour->unseen, member->id);
    if (member->is_frozen) {
        tour->answer->partial = tour->answer->is_advised = true;
        warnings_add(&tour->answer->warnings,
                     "%s is left out, as its ring is being resized; ask again shortly", member->id);
        error_set(&tour->answer->cause, "%s is being resized; ask again shortly", member->id);
        return STEP_ON;
    }
    if (tour->visited++ == 0)
        memcpy(tour->first, member->id, sizeof tour->first);
    return step(context, &slot->sources, member);
}

static enum step visit_all(struct tour *tour, struct shelf *shelf, const struct buffer *members,
                           tour_step *step, void *context) {
    enum step outcome = STEP_ON;
    for (size_t done = 0; outcome == STEP_ON && done < members_count(members);
         done += shelf->count) {
        if (deadline_has_passed(tour->sources.deadline)) {
            error_set_as(tour->error, ERROR_TIMEOUT,
                         "the query took too long; ask for fewer devices, or a shorter time");
            return STEP_FAILED;
        }
        if (!shelf_load(shelf, members_of(members) + done, members_count(members) - done)) {
            error_set_memory(tour->error);
            return STEP_FAILED;
        }
        if (!tour->sources.link && error_is_outage(&shelf->cause))
            tour->answer->cause = shelf->cause;
        for (size_t i = 0; outcome == STEP_ON && i < shelf->count; i++)
            outcome = visit(tour, &shelf->slots[i], step, context);
    }
    return outcome;
}

enum step tour_members(struct tour *tour, const struct request *request,
                       const struct buffer *members, tour_step *step, void *context) {
    struct shelf shelf = {&tour->sources, request};
    enum step outcome = visit_all(tour, &shelf, members, step, context);
    shelf_free(&shelf);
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

enum step tour_chosen(struct tour *tour, const struct request *request, const char *from,
                      tour_step *step, void *context) {
    struct roster roster = {&tour->sources, &request->choice};
    struct shelf shelf = {&tour->sources, request};
    enum step outcome = STEP_ON;
    text_format(roster.from, sizeof roster.from, "%s", from);
    while (outcome == STEP_ON && !roster.is_done)
        outcome = list_more(tour, &roster) ? visit_all(tour, &shelf, &roster.members, step, context)
                                           : STEP_FAILED;
    shelf_free(&shelf);
    buffer_free(&roster.members);
    return outcome;
}

bool tour_ask(struct tour *tour, const struct query_sources *sources, const char *device,
              const struct request *request, const struct answer_sink *sink,
              struct answer *answer) {
    struct answer *whole = tour->answer;
    if (!query_member(sources, device, request, sink, answer, tour->error))
        return FAIL_AT(tour->error, "%s", device);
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
