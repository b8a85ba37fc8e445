#include "base/clock.h"
#include "engine/memory/blocks/blocks.h"
#include "tests/unit/decoding.h"

enum { JOBS_MAX = 64, START = 1000000 };

struct bench {
    struct types *types;
    struct blocks *blocks;
    struct job jobs[JOBS_MAX];
    uint64_t position;
    int64_t age_ms; /* of the points that are added */
};

static struct bench open_bench(size_t memory_limit, int64_t interval_ms) {
    struct error error;
    struct bench bench = {
        one_type(",'datafifo': {'m': 4}", &error),
        blocks_create(&(struct blocks_config){memory_limit, interval_ms, 20, MIB})};
    require(bench.types && bench.blocks);
    return bench;
}

static void close_bench(struct bench *bench) {
    blocks_destroy(bench->blocks);
    types_release(bench->types);
}

static void add(struct bench *bench, int device) {
    char id[16];
    text_format(id, sizeof id, "%d", device);
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(0), "v", BCON_INT32(1));
    struct point point = {types_at(bench->types, 0), id, "", 0, false, bson_get_data(row)};
    require(
        blocks_add(bench->blocks, &point, bench->position += 100, clock_wall_ms() - bench->age_ms));
    bson_destroy(row);
}

/* Plays a writer that always succeeds. Returns the number of page writes. */
static size_t write_once(struct bench *bench, int64_t now) {
    size_t count = blocks_claim(bench->blocks, POOL_READINGS, bench->jobs, JOBS_MAX, SIZE_MAX, now);
    size_t writes = 0;
    for (struct job *job = bench->jobs; job < bench->jobs + count; job++) {
        bool writing = job->ring.loaded;
        for (size_t at = 0; writing && at < job->points.size;
             at += pending_size(pending_at(&job->points, at)))
            job->done_mark = pending_mark(pending_at(&job->points, at));
        job->ring.loaded = true;
        writes += writing;
    }
    assert_false(blocks_finish(bench->blocks, bench->jobs, count, now));
    return writes;
}

static void add_one_each(struct bench *bench, int devices) {
    for (int device = 0; device < devices; device++)
        add(bench, device);
    assert_int_equal(write_once(bench, START), 0);
}

TEST(a_full_page_goes_at_once_and_a_partial_one_waits) {
    struct bench bench = open_bench(MIB, HOUR_MS);
    add_one_each(&bench, 2);
    for (int i = 0; i < 3; i++)
        add(&bench, 1);
    assert_int_equal(write_once(&bench, START), 1);
    assert_int_equal(write_once(&bench, START + SECOND_MS), 0);
    assert_int_equal(blocks_measure(bench.blocks).oldest_position, 100);
    blocks_hurry(bench.blocks, 101);
    assert_int_equal(write_once(&bench, START + SECOND_MS), 1);
    assert_int_equal(blocks_measure(bench.blocks).oldest_position, UINT64_MAX);
    close_bench(&bench);
}

TEST(partial_writes_keep_to_the_budget_oldest_first) {
    struct bench bench = open_bench(MIB, 0);
    add_one_each(&bench, 50);
    size_t writes = 0;
    for (int64_t now = START; now <= START + SECOND_MS; now += 10) {
        writes += write_once(&bench, now);
        assert_int_equal(blocks_measure(bench.blocks).oldest_position, 100 * (writes + 1));
    }
    /* A second's worth, and what it had saved up. */
    assert_int_equal(writes, 24);
    close_bench(&bench);
}

TEST(partial_writes_go_together_at_a_beat_and_full_pages_do_not_wait_for_it) {
    struct bench bench = open_bench(MIB, SECOND_MS);
    bench.age_ms = 2 * SECOND_MS;
    add_one_each(&bench, 3);
    assert_int_equal(write_once(&bench, START), 3);
    for (int i = 0; i < 4; i++)
        add(&bench, 0);
    add(&bench, 1);
    assert_int_equal(write_once(&bench, START + 10), 1);
    add(&bench, 2);
    assert_int_equal(write_once(&bench, START + 249), 0);
    assert_int_equal(write_once(&bench, START + 250), 2);
    close_bench(&bench);
}

TEST(short_memory_overrides_the_budget_and_frees_idle_blocks) {
    struct bench bench = open_bench(20 * KIB, HOUR_MS);
    add_one_each(&bench, 50);
    assert_int_equal(write_once(&bench, START), 50);
    blocks_reclaim(bench.blocks, START);
    assert_int_in_range(blocks_measure(bench.blocks).memory, 1, 15 * KIB);
    close_bench(&bench);
}

static void count_position(void *count, const struct device_identity *device,
                           const struct ring_state *ring) {
    (void)device, (void)ring;
    ++*(int *)count;
}

TEST(a_block_keeps_its_position_while_others_fill_the_memory) {
    struct bench bench = open_bench(100 * KIB, HOUR_MS);
    add_one_each(&bench, 1);
    for (int i = 0; i < 3; i++)
        add(&bench, 0);
    struct job *job = bench.jobs;
    assert_int_equal(blocks_claim(bench.blocks, POOL_READINGS, job, 1, SIZE_MAX, START), 1);
    job->done_mark = UINT64_MAX;
    job->ring.newest_page.end = 4;
    assert_false(blocks_finish(bench.blocks, job, 1, START));
    while (blocks_measure(bench.blocks).memory < 80 * KIB)
        add(&bench, 1 + (int)(bench.position / 100 % 8));
    int count = 0;
    blocks_reclaim(bench.blocks, START);
    (void)blocks_take_positions(bench.blocks, JOBS_MAX, INT64_MAX, count_position, &count);
    assert_int_equal(count, 1);
    close_bench(&bench);
}

TEST(idle_blocks_are_reclaimed_in_time) {
    struct bench bench = open_bench(MIB, 0);
    add_one_each(&bench, 1);
    assert_int_equal(write_once(&bench, START), 1);
    blocks_reclaim(bench.blocks, START + MINUTE_MS);
    assert_int_equal(blocks_measure(bench.blocks).devices, 1);
    blocks_reclaim(bench.blocks, START + HOUR_MS);
    assert_int_equal(blocks_measure(bench.blocks).devices, 0);
    assert_int_equal(blocks_measure(bench.blocks).memory, 0);
    close_bench(&bench);
}

TEST(a_device_never_has_two_pages_under_way) {
    struct bench bench = open_bench(MIB, 0);
    add_one_each(&bench, 1);
    for (int i = 0; i < 20; i++)
        add(&bench, 0);
    assert_int_equal(
        blocks_claim(bench.blocks, POOL_READINGS, bench.jobs, JOBS_MAX, SIZE_MAX, START), 1);
    assert_int_equal(
        blocks_claim(bench.blocks, POOL_READINGS, bench.jobs + 1, JOBS_MAX - 1, SIZE_MAX, START),
        0);
    bench.jobs[0].outcome = JOB_FAILED;
    assert_true(blocks_finish(bench.blocks, bench.jobs, 1, START));
    assert_int_equal(blocks_measure(bench.blocks).oldest_position, 100);
    close_bench(&bench);
}

RUN_TESTS(cmocka_unit_test(a_full_page_goes_at_once_and_a_partial_one_waits),
          cmocka_unit_test(partial_writes_keep_to_the_budget_oldest_first),
          cmocka_unit_test(partial_writes_go_together_at_a_beat_and_full_pages_do_not_wait_for_it),
          cmocka_unit_test(short_memory_overrides_the_budget_and_frees_idle_blocks),
          cmocka_unit_test(a_block_keeps_its_position_while_others_fill_the_memory),
          cmocka_unit_test(idle_blocks_are_reclaimed_in_time),
          cmocka_unit_test(a_device_never_has_two_pages_under_way))
