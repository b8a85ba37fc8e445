#include "engine/alerts/evaluation.h"
#include "engine/alerts/state_log.h"
#include "schema/values/document.h"
#include "tests/unit/unit.h"

#include <unistd.h>

#define START_MS INT64_C(1735689600000)

struct bench {
    struct state_table table;
    int fired;
    int resolved;
    int overflows;
};

static uint64_t count_change(void *context, const struct alert_change *change,
                             const struct rule *rule) {
    (void)rule;
    struct bench *bench = context;
    ++*(change->is_firing ? &bench->fired : &bench->resolved);
    return 0;
}

static void count_overflow(void *bench) {
    ((struct bench *)bench)->overflows++;
}

static void open_bench(struct bench *bench, size_t memory) {
    bson_t *rule = BCON_NEW("_id", "warm", "field", "temp", "above", BCON_DOUBLE(8));
    *bench = (struct bench){
        {rule_index_create(&(struct buffer){(uint8_t *)bson_get_data(rule), rule->len}, NULL),
         {bench, count_change, .note_overflow = count_overflow},
         1,
         memory,
         START_MS}};
    bson_destroy(rule);
    require(bench->table.rules);
}

static void close_bench(struct bench *bench) {
    state_table_free(&bench->table);
    assert_int_equal(bench->table.memory, 0);
    rule_index_destroy(bench->table.rules);
}

/* Both times count from the start. */
static void hear(struct bench *bench, const char *device, int64_t arrival, int64_t time, int temp) {
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(START_MS + time), "temp", BCON_INT32(temp));
    bench->table.now = MAX_OF(bench->table.now, START_MS + arrival);
    state_table_make_room(&bench->table);
    evaluation_run(&bench->table, &(struct alert_point){device, "", "t", bson_get_data(row),
                                                        START_MS + arrival, true});
    bson_destroy(row);
}

TEST(a_clock_that_is_hours_behind_alerts_after_a_minute) {
    for (int64_t step = SECOND_MS; step <= HOUR_MS; step *= 60) {
        struct bench bench;
        open_bench(&bench, MIB);
        for (int64_t arrival = 0; arrival <= MAX_OF(step, MINUTE_MS); arrival += step) {
            assert_int_equal(bench.fired, 0);
            hear(&bench, "d", arrival, arrival - 5 * HOUR_MS - arrival / step % 3 * 700, 9);
        }
        assert_int_equal(bench.fired, 1);
        close_bench(&bench);
    }
}

TEST(a_backlog_raises_nothing_until_it_has_caught_up) {
    struct bench bench;
    open_bench(&bench, MIB);
    hear(&bench, "d", 0, 0, 1);
    for (int64_t i = 1; i < 1400; i++)
        hear(&bench, "d", DAY_MS + i * SECOND_MS, i * MINUTE_MS, i % 2 ? 9 : 1);
    assert_int_equal(bench.fired, 0);
    hear(&bench, "d", DAY_MS + HOUR_MS, DAY_MS + HOUR_MS, 9);
    assert_int_equal(bench.fired, 1);
    close_bench(&bench);
}

TEST(of_hourly_batches_the_newest_reading_counts) {
    struct bench bench;
    open_bench(&bench, MIB);
    for (int64_t hour = 1; hour <= 3; hour++)
        for (int64_t age = 6; age > 0; age--)
            hear(&bench, "d", hour * HOUR_MS, hour * HOUR_MS - age * 10 * MINUTE_MS,
                 (hour == 2 && age == 4) || (hour == 3 && age == 1) ? 9 : 1);
    require(bench.fired == 1 && bench.resolved == 0);
    close_bench(&bench);
}

TEST(a_clock_that_is_set_back_is_followed) {
    struct bench bench;
    open_bench(&bench, MIB);
    hear(&bench, "d", 0, 0, 9);
    for (int64_t minute = 1; minute <= 2; minute++) {
        assert_int_equal(bench.resolved, 0);
        hear(&bench, "d", minute * MINUTE_MS, minute * MINUTE_MS - HOUR_MS, 1);
    }
    assert_int_equal(bench.resolved, 1);
    close_bench(&bench);
}

TEST(a_point_that_waited_in_the_journal_resolves_but_does_not_raise) {
    struct bench bench;
    open_bench(&bench, MIB);
    hear(&bench, "d", 0, 0, 9);
    bench.table.now = START_MS + HOUR_MS;
    hear(&bench, "d", 1, 1, 1);
    hear(&bench, "d", 2, 2, 9);
    require(bench.fired == 1 && bench.resolved == 1);
    close_bench(&bench);
}

TEST(calm_devices_make_way_and_what_does_not_fit_is_counted) {
    struct bench bench;
    open_bench(&bench, 64 * KIB);
    for (int64_t i = 0; i < 5000; i++) {
        hear(&bench, INDEX_KEY(i), i * SECOND_MS, i * SECOND_MS, i < 4000 ? 1 : 9);
        require(bench.table.memory <= 64 * KIB);
    }
    require(bench.fired > 100 && bench.fired + bench.overflows == 1000);
    close_bench(&bench);
}

TEST(last_values_make_way_for_watches_and_alerts) {
    struct bench bench;
    open_bench(&bench, 64 * KIB);
    size_t count = 0;
    for (; bench.table.memory < 55 * KIB; count++)
        hear(&bench, INDEX_KEY(count), 0, 0, 1);
    size_t opened = 0;
    while (opened < count &&
           state_table_open_instance(&bench.table,
                                     state_table_find(&bench.table, INDEX_KEY(opened)), NULL))
        opened++;
    assert_true(opened * sizeof(struct alert_instance) > 12 * KIB);
    close_bench(&bench);
}

static void ignore_line(void *context, enum log_level level, const char *line) {
    (void)context, (void)level, (void)line;
}

static int64_t firing_after_restart(const char *folder) {
    struct bench bench;
    struct notifications notifications = {0};
    struct state_log state_log = {&(struct log){ignore_line}, &bench.table, &notifications};
    open_bench(&bench, MIB);
    require(state_log_open(&state_log, folder, &(struct error){""}));
    int64_t count = bench.table.firing_count;
    state_log_close(&state_log);
    close_bench(&bench);
    return count;
}

TEST(a_state_log_that_is_cut_anywhere_gives_its_whole_frames) {
    char folder[] = "/tmp/ringstore-alerts-XXXXXX";
    struct bench bench;
    struct notifications notifications = {0};
    struct state_log state_log = {&(struct log){ignore_line}, &bench.table, &notifications};
    int64_t ends[3];
    open_bench(&bench, MIB);
    require(mkdtemp(folder) && state_log_open(&state_log, folder, &(struct error){""}));
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        hear(&bench, INDEX_KEY(i), 0, 0, 9);
        state_log_note_instance(&state_log,
                                state_table_find(&bench.table, INDEX_KEY(i))->instances);
        state_log_write(&state_log);
        ends[i] = state_log.size;
    }
    for (int64_t size = state_log.size; size >= 0; size--) {
        require(truncate(state_log.path, size) == 0);
        assert_int_equal(firing_after_restart(folder),
                         (size >= ends[0]) + (size >= ends[1]) + (size >= ends[2]));
    }
    require(unlink(state_log.path) == 0 && rmdir(folder) == 0);
    state_log_close(&state_log);
    close_bench(&bench);
}

RUN_TESTS(cmocka_unit_test(last_values_make_way_for_watches_and_alerts),
          cmocka_unit_test(a_clock_that_is_hours_behind_alerts_after_a_minute),
          cmocka_unit_test(a_backlog_raises_nothing_until_it_has_caught_up),
          cmocka_unit_test(of_hourly_batches_the_newest_reading_counts),
          cmocka_unit_test(a_clock_that_is_set_back_is_followed),
          cmocka_unit_test(a_point_that_waited_in_the_journal_resolves_but_does_not_raise),
          cmocka_unit_test(calm_devices_make_way_and_what_does_not_fit_is_counted),
          cmocka_unit_test(a_state_log_that_is_cut_anywhere_gives_its_whole_frames))
