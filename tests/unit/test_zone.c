#include "base/clock.h"
#include "schema/time/zone.h"
#include "tests/unit/unit.h"

#define YEAR_2025_MS INT64_C(1735689600000)

static void check_around(const struct zone *zone, int64_t change_ms, int64_t length_ms) {
    int64_t previous = zone_span_start(zone, change_ms - 2 * DAY_MS, length_ms);
    for (int64_t ms = change_ms - 2 * DAY_MS + MINUTE_MS; ms < change_ms + 2 * DAY_MS;
         ms += MINUTE_MS) {
        int64_t start = zone_span_start(zone, ms, length_ms);
        /* A span goes on, or a new one starts at this very moment. */
        require(start == previous || start == ms);
        previous = start;
    }
}

TEST(spans_of_any_length_follow_one_another_over_a_change_of_the_clock) {
    static const char *const NAMES[] = {"Europe/Berlin", "America/Havana", "Australia/Lord_Howe",
                                        "America/St_Johns", "Antarctica/Troll"};
    static const int64_t MINUTES[] = {1,  7,   25,  40,  45,   60,   61,
                                      90, 120, 150, 420, 1440, 2880, 10080};
    for (size_t name = 0; name < COUNT_OF(NAMES); name++) {
        struct zone *zone;
        int changes = 0;
        require(zone_open(NAMES[name], &zone, &(struct error){""}));
        for (int64_t ms = YEAR_2025_MS; ms < YEAR_2025_MS + 365 * DAY_MS; ms += DAY_MS) {
            if (zone_offset_ms(zone, ms) == zone_offset_ms(zone, ms + DAY_MS))
                continue;
            changes++;
            for (size_t i = 0; i < COUNT_OF(MINUTES); i++)
                check_around(zone, ms, MINUTES[i] * MINUTE_MS);
        }
        assert_int_equal(changes, 2);
        zone_free(zone);
    }
}

TEST(an_hour_that_comes_twice_is_two_spans_and_its_day_is_one) {
    const int64_t change = 1761440400000;
    struct zone *zone;
    require(zone_open("Europe/Berlin", &zone, &(struct error){""}));
    assert_int_equal(zone_span_start(zone, change + 1, HOUR_MS), change);
    assert_int_equal(zone_span_start(zone, change - 1, HOUR_MS), change - HOUR_MS);
    assert_int_equal(zone_span_start(zone, change + 21 * HOUR_MS, DAY_MS), change - 3 * HOUR_MS);
    zone_free(zone);
}

RUN_TESTS(cmocka_unit_test(spans_of_any_length_follow_one_another_over_a_change_of_the_clock),
          cmocka_unit_test(an_hour_that_comes_twice_is_two_spans_and_its_day_is_one))
