#include "base/clock.h"
#include "schema/rollups/rollup_page.h"
#include "tests/unit/unit.h"

static const struct counter_rule USUAL = {0};

static struct sample number(double value) {
    return (struct sample){.kind = SAMPLE_NUMBER, .number = value};
}

/* Of values a second apart, from `start` on. */
static struct tier_aggregate fold(const double *values, size_t count, int64_t start,
                                  struct meter *meter) {
    struct tier_aggregate aggregate;
    for (size_t i = 0; i < count; i++) {
        (void)meter_feed(meter, USUAL, values[i]);
        if (i == 0)
            tier_aggregate_begin(&aggregate, start, number(values[i]), meter);
        else
            tier_aggregate_add(&aggregate, start + SECOND_MS * (int64_t)i, number(values[i]), meter,
                               USUAL);
    }
    return aggregate;
}

static void assert_same(const struct tier_aggregate *a, const struct tier_aggregate *b) {
    assert_memory_equal(&a->numbers, &b->numbers, sizeof a->numbers);
    assert_true(a->first_ms == b->first_ms && a->last_ms == b->last_ms);
    assert_true(samples_are_equal(a->first, b->first) && samples_are_equal(a->last, b->last));
    assert_true(a->values == b->values && a->changes == b->changes);
    assert_true(a->weighted == b->weighted && a->number_held_ms == b->number_held_ms);
    assert_true((a->step.rise == b->step.rise && a->step.doubted_rise == b->step.doubted_rise) ||
                (a->inexact | b->inexact) & INEXACT_INCREASE);
}

TEST(an_aggregate_has_what_lies_between_its_first_and_last_value) {
    static const double VALUES[] = {500, 520, 520, 5, 30};
    struct tier_aggregate all = fold(VALUES, COUNT_OF(VALUES), 0, &(struct meter){0});
    assert_true(all.numbers.count == 5 && all.numbers.min == 5 && all.numbers.max == 520);
    assert_true(all.step.rise == 20 && all.step.doubted_rise == 30 && all.changes == 3);
    assert_true(all.weighted == (500 + 520 + 520 + 5) * 1000.0 && all.number_held_ms == 4000);
}

TEST(two_parts_merge_into_the_whole_in_either_order) {
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        double values[12];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = (i == 0 || random_below(&seed, 8) == 0 ? 0 : values[i - 1]) +
                        random_below(&seed, 4);
        size_t cut = 1 + random_below(&seed, COUNT_OF(values) - 1);
        struct meter meter = {0};
        struct tier_aggregate whole = fold(values, COUNT_OF(values), 0, &(struct meter){0});
        struct tier_aggregate parts[2];
        parts[0] = fold(values, cut, 0, &meter);
        parts[1] = fold(values + cut, COUNT_OF(values) - cut, SECOND_MS * (int64_t)cut, &meter);
        tier_aggregate_merge(&parts[round % 2], &parts[1 - round % 2], USUAL);
        assert_same(&parts[round % 2], &whole);
        assert_false(parts[round % 2].inexact & INEXACT_ORDER);
    }
}

TEST(values_between_others_are_counted_and_flagged) {
    static const double OUTER[] = {1, 9, 2, 8};
    struct tier_aggregate all = fold(OUTER, COUNT_OF(OUTER), 0, &(struct meter){0});
    struct tier_aggregate late = fold((double[]){20}, 1, 1500, &(struct meter){0});
    tier_aggregate_merge(&all, &late, USUAL);
    assert_true(all.numbers.count == 5 && all.numbers.max == 20 && all.last_number == 8);
    assert_true(all.inexact & INEXACT_ORDER);
}

TEST(a_stored_page_gives_its_aggregates_back) {
    static struct tier_aggregates written;
    static struct tier_aggregates read;
    struct rollup_page page = {.grid = {.every = HOUR_MS}, .revision = 1};
    struct rollup_page copy = {0};
    struct meter meter = {0};
    struct error error;
    bson_t document = BSON_INITIALIZER;
    uint64_t seed = 2;
    for (int64_t bucket = 0; bucket < PAGE_BUCKETS; bucket += 1 + random_below(&seed, 3)) {
        double values[5];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = random_below(&seed, 400) / 4.0 - 20;
        written.list[written.count++] =
            fold(values, 1 + random_below(&seed, COUNT_OF(values)),
                 bucket * HOUR_MS + random_below(&seed, 1000000), &meter);
    }
    require(rollup_page_set(&page, "v", &written, &error) && rollup_page_append(&page, &document));
    require(rollup_page_read(&copy, &document, &error) &&
            rollup_page_get(&copy, "v", true, &read, &error));
    assert_int_equal(read.count, written.count);
    for (size_t i = 0; i < read.count; i++)
        assert_same(&read.list[i], &written.list[i]);
    require(rollup_page_get(&copy, "other", true, &read, &error));
    assert_int_equal(read.count, 0);
    bson_destroy(&document);
    rollup_page_free(&page);
    rollup_page_free(&copy);
}

RUN_TESTS(cmocka_unit_test(an_aggregate_has_what_lies_between_its_first_and_last_value),
          cmocka_unit_test(two_parts_merge_into_the_whole_in_either_order),
          cmocka_unit_test(values_between_others_are_counted_and_flagged),
          cmocka_unit_test(a_stored_page_gives_its_aggregates_back))
