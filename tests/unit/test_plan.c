/* Exactly once and in order: writers plan against a ring that applies, loses or refuses writes. */
#include "engine/write/plan.h"
#include "tests/unit/unit.h"

enum { ROUNDS = 500, WRITERS = 2, POINTS = 40, PER_MESSAGE = 3, STEPS_MAX = 5000 };

struct ring {
    struct ring_shape shape;
    struct newest_page newest_page;
    struct buffer rows; /* all that were ever written */
};

struct writer {
    struct journal_start start;
    struct lineage lineage;
    struct job job;
};

static void add_point(struct job *job, int number, int64_t time, size_t size) {
    struct pending header = {.position = 100 * (uint64_t)(number / PER_MESSAGE + 1),
                             .index = (uint8_t)(number % PER_MESSAGE),
                             .may_repeat = true};
    char *text = bson_strdup_printf("%*s", (int)size, "");
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(time), "text", BCON_UTF8(text));
    require(buffer_append(&job->points, &header, sizeof header) &&
            buffer_append(&job->points, bson_get_data(row), row->len));
    bson_destroy(row);
    bson_free(text);
}

static void open_writer(struct writer *writer, uint64_t journal, struct ring_shape shape) {
    *writer = (struct writer){
        {journal, 0, UINT64_MAX},
        {&writer->start, 1},
        {.device.id = "d", .ring.location.shape = shape, .may_write_partial = true}};
}

static void close_writer(struct writer *writer) {
    buffer_free(&writer->job.points);
    newest_page_free(&writer->job.ring.newest_page);
}

static void apply(struct ring *ring, const struct plan *plan) {
    const struct buffer *rows = &plan->after.rows;
    require(buffer_append(&ring->rows, rows->data + plan->write.offset,
                          rows->size - plan->write.offset) &&
            newest_page_copy(&ring->newest_page, &plan->after));
    if (ring_index_of(ring->shape, ring->newest_page.end) == 0)
        ring->newest_page.rows.size = 0;
}

static void check_write(const struct plan *plan, const struct job *job) {
    const struct ring_state *ring = &job->ring;
    assert_int_equal(plan->after.end, ring->newest_page.end + plan->write.count);
    assert_true(ring_index_of(plan->write.shape, ring->newest_page.end) + plan->write.count <=
                plan->write.shape.m);
    assert_true(ring->write_limit == 0 || plan->write.count <= ring->write_limit);
    assert_true(plan->last_mark > job->done_mark);
}

/* One turn, as batch.c takes it. False if the writer has nothing left. */
static bool take_turn(struct writer *writer, struct ring *ring, uint64_t *dice) {
    struct job *job = &writer->job;
    struct plan plan = {0};
    if (random_below(dice, 10) == 0) { /* a crash: the journal is read again */
        job->done_mark = 0;
        job->ring.loaded = false;
    }
    if (!job->ring.loaded)
        require((job->ring.loaded = newest_page_copy(&job->ring.newest_page, &ring->newest_page)));
    job->ring.write_limit = random_below(dice, 4);
    plan_skip_covered(&plan, job, &writer->lineage);
    if (!plan_is_wanted(&plan, job))
        return false;

    struct suspects suspects =
        pending_find_suspects(&job->points, plan.first, job->ring.newest_page.latest_ms);
    plan.filter = point_filter_of(job->ring.location.shape, 0, &job->ring.newest_page);
    plan.filter.checks_repeats = suspects.any;
    const uint8_t *row = ring->rows.data;
    require(row || job->ring.newest_page.end == 0);
    for (int64_t seq = 0; suspects.any_stored && seq < job->ring.newest_page.end;
         seq++, row += row_size(row))
        require(repeats_add(&plan.filter.repeats, seq, row));
    require(plan_build(&plan, job, &writer->lineage));
    check_write(&plan, job);

    bool applies = plan.write.count > 0 && ring->newest_page.end == job->ring.newest_page.end &&
                   random_below(dice, 5) > 0;
    if (applies)
        apply(ring, &plan);
    if (plan.write.count == 0 || (applies && random_below(dice, 4) > 0))
        plan_succeeded(&plan, job);
    else
        job->ring.loaded = false;
    plan_free(&plan);
    return true;
}

/* A time tells the writer and how many different points it had before. */
static int64_t invent_points(struct writer *writer, int64_t number, uint64_t *dice) {
    uint32_t different = 0;
    for (int i = 0; i < POINTS; i++) {
        bool repeats = different > 0 && random_below(dice, 6) == 0;
        int64_t which = repeats ? random_below(dice, different) : different++;
        add_point(&writer->job, i, 1 + which * WRITERS + number, 1);
    }
    return different;
}

TEST(each_point_is_written_once_and_in_order) {
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        uint64_t dice = seed;
        struct ring ring = {{1 + random_below(&dice, 9), random_below(&dice, 4)}};
        struct writer writers[WRITERS];
        int64_t wanted[WRITERS];
        for (int64_t i = 0; i < WRITERS; i++) {
            open_writer(&writers[i], (uint64_t)i + 1, ring.shape);
            wanted[i] = invent_points(&writers[i], i, &dice);
        }
        int steps = 0;
        for (bool busy = true; busy;) {
            busy = false;
            for (size_t i = 0; i < WRITERS; i++)
                busy = take_turn(&writers[i], &ring, &dice) || busy;
            require(++steps < STEPS_MAX);
        }
        int64_t found[WRITERS] = {0};
        for (size_t at = 0; at < ring.rows.size; at += row_size(ring.rows.data + at)) {
            int64_t time = row_time(ring.rows.data + at) - 1;
            assert_int_equal(time / WRITERS, found[time % WRITERS]++);
        }
        assert_memory_equal(found, wanted, sizeof found);
        assert_int_equal(ring.newest_page.end, wanted[0] + wanted[1]);
        for (size_t i = 0; i < WRITERS; i++)
            close_writer(&writers[i]);
        newest_page_free(&ring.newest_page);
        buffer_free(&ring.rows);
    }
}

TEST(a_plan_stops_before_a_point_that_is_too_large) {
    struct writer writer;
    struct plan plan = {0};
    struct ring_shape shape = {1000, 2};
    open_writer(&writer, 1, shape);
    add_point(&writer.job, 0, 1, 1);
    add_point(&writer.job, 1, 2, ring_point_size_max(shape));
    for (int64_t expected = 1; expected >= 0; expected--) {
        plan_skip_covered(&plan, &writer.job, &writer.lineage);
        require(plan_build(&plan, &writer.job, &writer.lineage));
        assert_int_equal(plan.write.count, expected);
        assert_int_equal(plan.last_mark, expected ? mark_of(100, 0) : 0);
        plan_succeeded(&plan, &writer.job);
        plan_free(&plan);
    }
    close_writer(&writer);
}

TEST(an_unfilled_page_waits_until_it_may_be_written) {
    struct writer writer;
    struct plan plan = {0};
    open_writer(&writer, 1, (struct ring_shape){3, 2});
    writer.job.may_write_partial = false;
    for (int count = 1; count <= 4; count++) {
        add_point(&writer.job, count, count, 1);
        plan_skip_covered(&plan, &writer.job, &writer.lineage);
        assert_int_equal(plan_is_wanted(&plan, &writer.job), count >= 3);
    }
    close_writer(&writer);
}

RUN_TESTS(cmocka_unit_test(each_point_is_written_once_and_in_order),
          cmocka_unit_test(a_plan_stops_before_a_point_that_is_too_large),
          cmocka_unit_test(an_unfilled_page_waits_until_it_may_be_written))
