#include "engine/serve/influxql/select.h"

#include "base/text.h"
#include "engine/serve/influxql/index.h"
#include "engine/serve/influxql/series.h"
#include "engine/serve/influxql/table.h"

#include <inttypes.h>

struct selecting {
    struct task *task;
    struct select_plan plan;
    struct buffer subjects;
    struct point_reader reader;
    struct table table;
    struct collector *harvests;
    size_t collector_count;
    const struct subject *in_hand; /* one of the series that is being read */
};

static unsigned statistics_for(unsigned functions) {
    return STATS_USUAL | (functions & 1U << CALL_FIRST ? 1U << STAT_FIRST : 0) |
           (functions & 1U << CALL_LAST ? 1U << STAT_LAST : 0) |
           (functions & 1U << CALL_COUNT ? 1U << STAT_VALUES : 0);
}

static bool make_request(const struct selecting *selecting, struct collector *collector) {
    static const enum request_kind KINDS[] = {BY_LATEST, BY_BUCKET, BY_TIME, BY_TIME};
    const struct select_plan *plan = &selecting->plan;
    const struct pass *pass = collector->pass;
    struct request *request = &collector->request;
    json_t *names = json_array();
    int64_t from;
    int64_t to;
    bool ok = true;
    for (const struct named_field *field = plan->binding.fields; ok && field;
         field = field->hh.next)
        ok = (pass->kind < PASS_AGGREGATES && !pass->reads[field->slot]) ||
             json_array_append_new(names, json_string(field->name)) == 0;
    select_plan_range(plan, MIN_OF(pass->lead, plan->lead_read), &from, &to);
    *request = task_request(selecting->task, KINDS[pass->kind], from, to, names);
    request->measures.set = statistics_for(pass->functions);
    if (plan->times.every && pass->kind == PASS_BUCKETS) {
        request->range.every = plan->times.every;
        request->zone = plan->times.grid;
    }
    if (request->is_streamed) {
        int64_t wanted = collector_points_wanted(plan);
        request->limit = wanted > 0 ? MIN_OF(wanted + 1, LIMIT_MAX) : LIMIT_MAX;
        request->newest_first = wanted > 0 && collector_goes_back(plan);
    }
    return ok || FAIL_MEMORY(selecting->task->arena.error);
}

static bool prepare_harvests(struct selecting *selecting) {
    const struct select_plan *plan = &selecting->plan;
    struct arena *arena = &selecting->task->arena;
    size_t count = 0;
    for (const struct pass *pass = plan->passes; pass; pass = pass->next)
        count++;
    if (!(selecting->harvests = arena_take(arena, count * sizeof *selecting->harvests)))
        return false;
    for (const struct pass *pass = plan->passes; pass; pass = pass->next) {
        struct buffer *traces = arena_take(arena, plan->kept_to * sizeof *traces);
        if (!traces)
            return false;
        struct collector *collector = &selecting->harvests[selecting->collector_count++];
        *collector = (struct collector){&selecting->reader, pass,
                                        .aggregates = {arena, plan->kept_to - TAG_COUNT}, traces,
                                        .known_from = -UNBOUNDED};
        if (!make_request(selecting, collector))
            return false;
        struct strand *strand = selecting->table.strands;
        for (const struct call *call = plan->calls; call; call = call->next, strand++)
            if (call->pass == pass)
                *strand = (struct strand){call, collector};
    }
    return true;
}

static void clear_harvests(struct selecting *selecting) {
    for (size_t i = 0; i < selecting->collector_count; i++) {
        window_aggregates_clear(&selecting->harvests[i].aggregates);
        collector_clear_traces(&selecting->harvests[i]);
        selecting->harvests[i].known_from = -UNBOUNDED;
    }
    selecting->in_hand = NULL;
}

static bool finish_series(struct selecting *selecting) {
    for (size_t i = 0; i < selecting->collector_count; i++) {
        window_aggregates_sort(&selecting->harvests[i].aggregates);
        if (selecting->harvests[i].pass->kind == PASS_TRACES)
            collector_sort_traces(&selecting->harvests[i]);
    }
    bool ok = !selecting->in_hand || table_write(&selecting->table, selecting->in_hand);
    clear_harvests(selecting);
    return ok;
}

static enum step read_subject(void *context, const struct query_sources *sources,
                              const struct subject *subject) {
    struct selecting *selecting = context;
    bool ok = !selecting->in_hand || series_order(selecting->in_hand, subject) == 0 ||
              finish_series(selecting);
    selecting->in_hand = subject;
    for (size_t i = 0; ok && i < selecting->collector_count; i++) {
        struct collector *collector = &selecting->harvests[i];
        selecting->task->known_from = collector->known_from;
        ok = task_may_go_on(selecting->task) &&
             (collector->pass->kind == PASS_TRACES ? collect_traces : collect_aggregates)(
                 collector, sources, subject);
        collector->known_from = selecting->task->known_from;
    }
    return ok ? STEP_ON : STEP_FAILED;
}

static bool read_series(struct selecting *selecting) {
    bool ok = prepare_harvests(selecting) &&
              subjects_iterate(selecting->task, &selecting->subjects, read_subject, selecting) &&
              finish_series(selecting);
    clear_harvests(selecting);
    for (size_t i = 0; i < selecting->collector_count; i++)
        json_decref(selecting->harvests[i].request.fields);
    return ok;
}

/* A function that has met no number may have been given a field of another kind. */
static bool check_kind(struct selecting *selecting, const struct strand *strand) {
    const struct call *call = strand->call;
    if (strand->has_input || !call->inner || function_takes(call->function, VALUE_TEXT))
        return true;
    const char *name = call->inner->left->text;
    enum value_kind kind;
    return index_find_kind(selecting->task, &selecting->subjects, name, VALUE_NUMBER, &kind) &&
           (kind == VALUE_NONE || function_takes(call->function, kind) ||
            FAIL(selecting->task->arena.error,
                 "%s() needs numbers, and \"%.100s\" holds %s; use last(), first(), count() or "
                 "distinct()",
                 call->inner->text, name, kind == VALUE_TEXT ? "text" : "true and false"));
}

static bool answer(struct selecting *selecting) {
    bool ok = series_list(selecting->task, &selecting->plan, &selecting->subjects) &&
              table_prepare(&selecting->table) && read_series(selecting);
    for (size_t i = 0; ok && i < selecting->plan.call_count; i++)
        ok = check_kind(selecting, &selecting->table.strands[i]);
    return ok;
}

bool select_answer(struct statement *statement, struct results *results) {
    struct task *task = results->task;
    struct selecting selecting = {task, {statement, {&task->arena}}};
    struct select_plan *plan = &selecting.plan;
    selecting.reader = (struct point_reader){task, plan};
    selecting.table = (struct table){plan, results};
    bool ok = select_plan_begin(plan, task->now_ms) && series_resolve_names(task, plan) &&
              select_plan_columns(plan) && (plan->kept_to == TAG_COUNT || answer(&selecting));
    table_free(&selecting.table);
    point_reader_free(&selecting.reader);
    arena_cut(&task->arena, &selecting.subjects, 0);
    select_plan_free(plan);
    return ok;
}
