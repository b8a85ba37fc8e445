#include "engine/serve/influxql/select.h"

#include "base/text.h"
#include "engine/serve/influxql/names.h"
#include "engine/serve/influxql/read/index.h"
#include "engine/serve/influxql/series.h"
#include "engine/serve/influxql/subquery.h"
#include "engine/serve/influxql/table.h"

#include <inttypes.h>

struct selecting {
    struct task *task;
    struct select_plan plan;
    struct buffer subjects;
    struct point_reader reader;
    struct table table;
    struct collector *collectors;
    size_t collector_count;
    struct subject in_hand; /* one of the series that is being read; its type is NULL for none */

    struct selecting *subqueries;
    bool streams; /* it takes each series of its subquery as that comes, and so lists none */

    /* For a subquery. */
    struct selecting *outer;
    struct selecting *next;
    struct derived_series output;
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
    bool ok = true;
    for (const struct named_field *field = plan->binding.fields; ok && field;
         field = field->hh.next)
        ok = (pass->kind < PASS_AGGREGATES && !pass->reads[field->slot]) ||
             json_array_append_new(names, json_string(field->name)) == 0;
    *request = task_request(selecting->task, KINDS[pass->kind], 0, 0, names);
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

static bool prepare_collectors(struct selecting *selecting) {
    const struct select_plan *plan = &selecting->plan;
    struct arena *arena = &selecting->task->arena;
    size_t count = 0;
    for (const struct pass *pass = plan->passes; pass; pass = pass->next)
        count++;
    if (!(selecting->collectors = arena_take(arena, count * sizeof *selecting->collectors)))
        return false;
    for (const struct pass *pass = plan->passes; pass; pass = pass->next) {
        struct buffer *traces = arena_take(arena, plan->kept_to * sizeof *traces);
        if (!traces)
            return false;
        struct collector *collector = &selecting->collectors[selecting->collector_count++];
        *collector = (struct collector){&selecting->reader, pass,
                                        .aggregates = {arena, plan->kept_to - first_field(plan)},
                                        traces, .known_from = -UNBOUNDED};
        if (!make_request(selecting, collector))
            return false;
        struct strand *strand = selecting->table.strands;
        for (const struct call *call = plan->calls; call; call = call->next, strand++)
            if (call->pass == pass)
                *strand = (struct strand){call, collector};
    }
    return true;
}

/* As in InfluxDB, a subquery's transform looks no further back than the outermost statement. */
static struct time_span span_of(const struct selecting *selecting, const struct pass *pass) {
    const struct select_plan *plan = &selecting->plan;
    struct time_span span = select_plan_range(plan, MIN_OF(pass->lead, plan->lead_read));
    int64_t lead = 0;
    while (plan->outer)
        plan = plan->outer;
    for (pass = plan->passes; pass; pass = pass->next)
        lead = MAX_OF(lead, pass->lead);
    struct time_span widest = select_plan_range(plan, MIN_OF(lead, plan->lead_read));
    if (widest.from > span.from) {
        span.from = widest.from;
        span.start_ns = widest.start_ns;
    }
    span.to = MIN_OF(span.to, widest.to);
    return span;
}

static void clear_collectors(struct selecting *selecting) {
    for (size_t i = 0; i < selecting->collector_count; i++) {
        window_aggregates_clear(&selecting->collectors[i].aggregates);
        collector_clear_traces(&selecting->collectors[i]);
        selecting->collectors[i].known_from = -UNBOUNDED;
    }
    selecting->in_hand.type = NULL;
}

static enum step read_subject(void *context, const struct query_sources *sources,
                              const struct subject *subject);

/* A total of a subquery's rows would be too low where those lack points. */
static int64_t known_from(const struct selecting *selecting) {
    int64_t latest = -UNBOUNDED;
    for (size_t i = 0; i < selecting->collector_count; i++)
        if (selecting->plan.times.every ||
            selecting->collectors[i].pass->functions != 1U << CALL_LAST)
            latest = MAX_OF(latest, selecting->collectors[i].known_from);
    return latest;
}

/* Gives the rows that the subquery has just written to the statement around it. */
static bool hand_on(struct selecting *inner) {
    struct arena *arena = &inner->task->arena;
    struct selecting *outer = inner->outer;
    struct subject subject = inner->in_hand;
    inner->output.known_from = known_from(inner);
    if (inner->output.rows.size == 0 && inner->output.known_from == -UNBOUNDED)
        return true;
    if (outer->streams) {
        subject.derived = &inner->output;
        bool ok = read_subject(outer, NULL, &subject) == STEP_ON;
        arena_cut(arena, &inner->output.rows, 0);
        return ok;
    }
    if (!(subject.derived = arena_take(arena, sizeof *subject.derived)) ||
        !arena_append(arena, &outer->subjects, &subject, sizeof subject))
        return false;
    *subject.derived = inner->output;
    inner->output.rows = (struct buffer){0};
    return true;
}

static bool finish_series(struct selecting *selecting) {
    if (!selecting->in_hand.type)
        return true;
    for (size_t i = 0; i < selecting->collector_count; i++) {
        window_aggregates_sort(&selecting->collectors[i].aggregates);
        if (selecting->collectors[i].pass->kind == PASS_TRACES)
            collector_sort_traces(&selecting->collectors[i]);
    }
    bool ok =
        table_write(&selecting->table, &selecting->in_hand) &&
        (selecting->outer ? hand_on(selecting)
                          : selecting->table.results->series_count <= SERIES_MAX ||
                                FAIL(selecting->task->arena.error, TOO_MANY_SERIES, SERIES_MAX));
    clear_collectors(selecting);
    return ok;
}

/* A subquery that only passes points on need not put those of its devices together. */
static bool joins_subjects(const struct selecting *selecting) {
    struct excerpt rows = selecting->plan.statement->rows;
    return !selecting->outer || selecting->plan.calls->node || rows.limit > 0 || rows.offset > 0 ||
           selecting->plan.statement->fill != FILL_NULL;
}

static enum step read_subject(void *context, const struct query_sources *sources,
                              const struct subject *subject) {
    struct selecting *selecting = context;
    bool ok = (selecting->in_hand.type && joins_subjects(selecting) &&
               series_are_same(&selecting->plan, &selecting->in_hand, subject)) ||
              finish_series(selecting);
    selecting->in_hand = *subject;
    for (size_t i = 0; ok && i < selecting->collector_count; i++) {
        struct collector *collector = &selecting->collectors[i];
        if (subject->derived && subject->derived->lead != collector->pass->lead)
            continue;
        selecting->task->known_from = collector->known_from;
        ok = task_may_go_on(selecting->task) &&
             (collector->pass->kind == PASS_TRACES ? collect_traces : collect_aggregates)(
                 collector, sources, subject);
        collector->known_from = selecting->task->known_from;
    }
    return ok ? STEP_ON : STEP_FAILED;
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

static bool read_devices(struct selecting *selecting) {
    struct task *task = selecting->task;
    const struct select_plan *plan = &selecting->plan;
    struct subject_choice choice = {.measurements = plan->statement->measurements,
                                    .condition = plan->statement->condition,
                                    .binding = &plan->binding};
    bool ok = subjects_list(task, choice, &selecting->subjects) &&
              names_check_tags(task, plan, &selecting->subjects) &&
              series_arrange(task, plan, &selecting->subjects) &&
              subjects_iterate(task, &selecting->subjects, read_subject, selecting) &&
              finish_series(selecting);
    for (size_t i = 0; ok && i < plan->call_count; i++)
        ok = check_kind(selecting, &selecting->table.strands[i]);
    return ok;
}

static bool run(struct selecting *selecting);

static bool is_first_of_its_lead(const struct select_plan *plan, const struct pass *pass) {
    const struct pass *first = plan->passes;
    while (first->lead != pass->lead)
        first = first->next;
    return first == pass;
}

/* A subquery runs once for each span that a pass reads. */
static bool read_subqueries(struct selecting *selecting) {
    const struct select_plan *plan = &selecting->plan;
    struct excerpt excerpt = plan->statement->series;
    bool ok = true;
    selecting->streams = !selecting->subqueries->next && excerpt.limit == 0 && excerpt.offset == 0;
    for (const struct pass *pass = plan->passes; pass; pass = pass->next)
        selecting->streams = selecting->streams && pass->lead == plan->passes->lead;
    for (const struct pass *pass = plan->passes; pass; pass = pass->next) {
        for (struct selecting *inner = selecting->subqueries;
             ok && inner && is_first_of_its_lead(plan, pass); inner = inner->next) {
            times_narrow(&inner->plan.times, span_of(selecting, pass));
            inner->output.lead = pass->lead;
            ok = run(inner);
        }
    }
    ok = ok && series_arrange(selecting->task, plan, &selecting->subjects);
    for (size_t i = 0; ok && i < subjects_count(&selecting->subjects); i++)
        ok = read_subject(selecting, NULL, &subjects_of(&selecting->subjects)[i]) == STEP_ON;
    return ok && finish_series(selecting);
}

static bool run(struct selecting *selecting) {
    const struct select_plan *plan = &selecting->plan;
    struct arena *arena = &selecting->task->arena;
    if (!plan->statement->columns || plan->kept_to == first_field(plan))
        return true;
    for (size_t i = 0; i < selecting->collector_count; i++) {
        struct collector *collector = &selecting->collectors[i];
        struct time_span span = span_of(selecting, collector->pass);
        collector->request.range.low = collector->request.range.first_low = span.from;
        collector->request.range.high = MAX_OF(span.from, span.to);
    }
    bool ok = task_may_go_on(selecting->task) &&
              (selecting->subqueries ? read_subqueries(selecting) : read_devices(selecting));
    clear_collectors(selecting);
    for (size_t i = 0; selecting->subqueries && i < subjects_count(&selecting->subjects); i++)
        arena_cut(arena, &subjects_of(&selecting->subjects)[i].derived->rows, 0);
    arena_cut(arena, &selecting->subjects, 0);
    return ok;
}

static void init(struct selecting *selecting, struct statement *statement, struct results *results,
                 struct selecting *outer) {
    struct task *task = results->task;
    *selecting = (struct selecting){.task = task,
                                    .plan = {.statement = statement,
                                             .binding.arena = &task->arena,
                                             .outer = outer ? &outer->plan : NULL},
                                    .reader = {.task = task, .plan = &selecting->plan},
                                    .table = {.plan = &selecting->plan,
                                              .results = results,
                                              .rows = outer ? &selecting->output.rows : NULL},
                                    .outer = outer};
}

/* Times go from a statement to its subqueries, and the names of their columns come back. */
static bool name_columns(struct selecting *selecting) {
    struct task *task = selecting->task;
    struct statement *statement = selecting->plan.statement;
    if (!select_plan_begin(&selecting->plan, task->now_ms))
        return false;
    if (!statement_has_subqueries(statement))
        return names_expand(task, statement) && select_plan_name(&selecting->plan) &&
               names_find_tags(task, statement);
    struct selecting **end = &selecting->subqueries;
    bool ok = true;
    for (const struct node *source = statement->measurements; ok && source; source = source->next) {
        if (!(ok = (*end = arena_take(&task->arena, sizeof **end)) != NULL))
            break;
        init(*end, source->subquery, selecting->table.results, selecting);
        ok = name_columns(*end);
        end = &(*end)->next;
    }
    return ok && subquery_expand_names(task, statement) && select_plan_name(&selecting->plan);
}

static bool complete_plan(struct selecting *selecting) {
    bool ok = select_plan_columns(&selecting->plan) && table_prepare(&selecting->table) &&
              prepare_collectors(selecting);
    for (struct selecting *inner = selecting->subqueries; ok && inner; inner = inner->next)
        ok = complete_plan(inner) &&
             subquery_find_sources(selecting->task, &inner->plan, &inner->output);
    return ok;
}

static void release(struct selecting *selecting) {
    for (struct selecting *inner = selecting->subqueries; inner; inner = inner->next)
        release(inner);
    for (size_t i = 0; i < selecting->collector_count; i++)
        json_decref(selecting->collectors[i].request.fields);
    arena_cut(&selecting->task->arena, &selecting->output.rows, 0);
    table_free(&selecting->table);
    point_reader_free(&selecting->reader);
    select_plan_free(&selecting->plan);
}

bool select_answer(struct statement *statement, struct results *results) {
    struct selecting selecting;
    init(&selecting, statement, results, NULL);
    bool ok = name_columns(&selecting) && complete_plan(&selecting) && run(&selecting);
    release(&selecting);
    return ok;
}
