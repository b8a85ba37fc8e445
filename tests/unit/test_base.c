#include "base/heap.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/values/number_text.h"
#include "tests/unit/unit.h"

TEST(sizes_and_durations_are_read_as_typed) {
    int64_t value;
    assert_true(parse_size("4GiB", &value) && value == 4 * GIB);
    assert_true(parse_size("1.5 mb", &value) && value == 1500000);
    assert_true(parse_size("512M", &value) && value == 512 * MIB);
    assert_true(parse_duration("1.5s", &value) && value == 1500);
    assert_true(parse_duration("0", &value) && value == 0);
    const char *bad[] = {"",    "-1",   "1e3",       "0x10",
                         "nan", "1,5s", "12 apples", "99999999999999999999T"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_size(bad[i], &value) || parse_duration(bad[i], &value));
    assert_false(parse_duration("100", &value));
}

TEST(text_is_cut_between_characters) {
    char out[6];
    assert_int_equal(text_format(out, sizeof out, "%s", "ab€€"), 2);
    assert_string_equal(out, "ab");
}

static void keep_line(void *lines, enum log_level level, const char *line) {
    (void)level;
    size_t used = strlen(lines);
    text_format((char *)lines + used, LOG_LINE_MAX - used, "%s|", line);
}

TEST(a_device_cannot_forge_or_flood_the_log) {
    char lines[LOG_LINE_MAX] = "";
    struct log log = {keep_line, lines};
    struct log_limit limit = {0};
    for (int i = 0; i < 100; i++)
        log_limited(&log, &limit, LOG_LEVEL_WARNING, "%s", "a\nb\033");
    assert_string_equal(lines, "a?b?|");
}

TEST(the_heap_yields_its_nodes_in_order) {
    struct heap heap = {0};
    struct heap_node nodes[500];
    uint64_t seed = 1;
    require(heap_reserve(&heap, COUNT_OF(nodes)));
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        nodes[i].key = random_below(&seed, 200);
        heap_push(&heap, &nodes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(nodes); i += 2)
        heap_remove(&heap, &nodes[i]);
    assert_int_equal(heap.count, 250);
    uint64_t least = 0;
    for (struct heap_node *top; (top = heap_top(&heap)); heap_remove(&heap, top)) {
        assert_true(top->key >= least && (top - nodes) % 2 == 1);
        least = top->key;
    }
    heap_free(&heap);
}

TEST(a_character_that_a_precision_cuts_is_repaired) {
    struct error error;
    error_set(&error, "%.4s!", "a\u00FC\u00FC");
    assert_string_equal(error.message, "a\u00FC?!");
}

TEST(numbers_get_the_fewest_of_15_to_17_digits) {
    for (int64_t i = -20000; i < 20000; i++) {
        const double divisors[] = {1, 10, 1000, 1e7, 3, 1e-9, 1e-12, 7e5, 13e9, 6e13, 70};
        double real = (double)(i * i * i) / divisors[(size_t)(i + 20000) % COUNT_OF(divisors)];
        char text[REAL_TEXT_SIZE];
        char expected[REAL_TEXT_SIZE] = "";
        for (int digits = 15; digits == 15 || strtod(expected, NULL) != real; digits++)
            text_format(expected, sizeof expected, "%.*g", digits, real);
        number_format(real, text);
        assert_string_equal(text, expected);
    }
}

RUN_TESTS(cmocka_unit_test(sizes_and_durations_are_read_as_typed),
          cmocka_unit_test(text_is_cut_between_characters),
          cmocka_unit_test(a_character_that_a_precision_cuts_is_repaired),
          cmocka_unit_test(numbers_get_the_fewest_of_15_to_17_digits),
          cmocka_unit_test(a_device_cannot_forge_or_flood_the_log),
          cmocka_unit_test(the_heap_yields_its_nodes_in_order))
