#include "base/buffer.h"
#include "schema/decode/plain_json.h"
#include "schema/time/timestamp.h"
#include "schema/values/document.h"
#include "schema/values/key.h"
#include "schema/values/row.h"
#include "tests/unit/decoding.h"

TEST(bare_values_and_batches) {
    check("", "21.5\r\n", "{'v':21.5}", NULL);
    check("", "+07", "{'v':7}", NULL);
    check("", "nan", "", NULL);
    check("", "hello", "", "not JSON");
    check(",'datatype': {'v': 'boolean'}", "ON", "{'v':true}", NULL);
    check("", "[1, {'a': 2}, null]", "{'v':1}{'a':2}", NULL);
    check("", "{'ts': 1749000000, 'values': {'a': 1}}", "{'a':1}", NULL);
    check("", "{'values': {'a': 1}}", "{'values':{'a':1}}", NULL);
}

TEST(the_prototype_converts_and_one_bad_field_loses_nothing_else) {
    const char *type = ",'datatype': {'t': {'type': 'number', 'min': -60, 'max': 70}, 'n': "
                       "'integer', 's': 'string',"
                       "'probe': {'on': 'boolean'}, 'list': ['number']}";
    check(type, "{'t': ' 6.50', 'n': 142.0, 's': 12, 'probe': {'on': 'Off'}, 'x': '1'}",
          "{'t':6.5,'n':142,'s':'12','probe':{'on':false},'x':'1'}", NULL);
    check(type, "{'t': 85, 'n': 1}", "{'n':1}", "field \"t\": 85 is above the maximum 70");
    check(type, "{'t': 'unavailable'}", "", NULL);
    check(type, "{'n': 1.5}", "", "1.5 is not of the type integer");
    check(type, "{'probe': 3, 't': {}, 'n': 1}", "{'n':1}", "not of the type object");
    check(type, "{'list': [1, '2', null, 'x']}", "{'list':[1,2,null,null]}", "field \"list[]\"");
    check(",'undeclared': 'drop', 'datatype': {'a.b': 'number', 'c': 'any'}",
          "{'a': {'b': 1, 'x': 2}, 'c': {'d': 3}, 'y': {'z': 4}}", "{'a':{'b':1},'c':{'d':3}}",
          NULL);
}

TEST(clocks_that_are_not_believed_are_kept) {
    check("", "{'ts': 734120, 'a': 1}", "{'_clock':734120,'a':1}", NULL);
    check("", "{'time': '12:30', 'TS': 1749000000}", "{'%74ime':'12:30'}", NULL);
    check(",'clock_earliest': '1970-01-01'", "{'ts': 734120, 'a': 1}", "{'a':1}", NULL);
    check(",'clock_ahead': '1s'", "{'ts': 1750000002, 'a': 1}", "{'_clock':1750000002,'a':1}",
          NULL);
}

TEST(positions) {
    const char *type = ",'kind': 'location'";
    check(type, "{'a': 1, 'Latitude': '52.5', 'lng': 13}", "{'lat':52.5,'lon':13.0,'a':1}", NULL);
    check(type, "{'a': 1, 'lat': null, 'lon': null}", "", NULL);
    check(type, "{'a': 1}", "", "must send");
    check(type, "{'lat': 91, 'lon': 0}", "", "latitude runs from");
}

TEST(limits_are_refused_by_name) {
    check("", "{'a':[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]}",
          "{'a':[[[[[[[[[[[[[[[[null]]]]]]]]]]]]]]]]}", "limit of 16 levels");
    static char payload[300 * 1024];
    size_t length = 0;
    for (int i = 0; i <= FIELDS_MAX; i++)
        length +=
            text_format(payload + length, sizeof payload - length, "%c'f%d':1", i ? ',' : '{', i);
    text_format(payload + length, sizeof payload - length, "}");
    check("", payload, "", "the limit is 2000");
    text_format(payload, sizeof payload, "{'%0513d': 1, 'a': 2}", 0);
    check("", payload, "{'a':2}", "limit of 512 bytes");
    text_format(payload, sizeof payload, "{'a': '%080000d'}", 0);
    check("", payload, "", "the limit with 200 points a page");
}

TEST(times_as_devices_spell_them) {
    const char *cases[][2] = {
        {"2024-06-15T03:10:00+0530", "2024-06-14T21:40:00.000Z"},
        {"2024-06-15 03:10:00.123999999", "2024-06-15T03:10:00.123Z"},
        {"2024-02-29T23:15-01:00", "2024-03-01T00:15:00.000Z"},
        {"1726137060.07", "2024-09-12T10:31:00.070Z"},
        {"1735689599999999999", "2024-12-31T23:59:59.999Z"},
        {"1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500Z"},
    };
    int64_t ms;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[TIMESTAMP_TEXT_SIZE];
        require(timestamp_parse(cases[i][0], NULL, 0, &ms));
        timestamp_format(ms, text);
        assert_string_equal(text, cases[i][1]);
    }
    const char *bad[] = {
        "",      "2023-02-29", "2024-00-10", "2024-06-15T24:00", "2024-06-15T03:10Zulu",
        "1e300", "3T04:10:09"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(timestamp_parse(bad[i], NULL, 0, &ms));
}

TEST(every_name_survives_as_a_key) {
    const char *names[] = {"", "%", "%2E", "PM2.5", "$cost", "a$", "time", "_clock", "_id", "°C"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char key[KEY_SIZE];
        char name[32];
        size_t length;
        key_escape(names[i], true, key);
        assert_true(key[0] != '\0' && key[0] != '$' && !strchr(key, '.') && !key_is_reserved(key));
        require(key_unescape(key, name, sizeof name, &length));
        assert_string_equal(name, names[i]);
    }
}

static void random_payload(uint64_t *seed, char *out, size_t size) {
    static const char *const KEYS[] = {"a",   "b",   "n",    "s",   "on",  "lat",    "lon",    "ts",
                                       "lat", "lon", "Time", "lng", "x.y", "_clock", "values", ""};
    static const char *const VALUES[] = {"true",
                                         "null",
                                         "\"x\"",
                                         "\"6.5\"",
                                         "\"2024-06-15T03:10:00Z\"",
                                         "1749000000",
                                         "1749000000.07",
                                         "-0",
                                         "-0.0",
                                         "0",
                                         "01",
                                         "1.",
                                         "1e3",
                                         "\"\\n\"",
                                         "\"é\"",
                                         "{}",
                                         "9007199254740993",
                                         "0.1234567890123456789",
                                         "nan",
                                         "99999999999999999999"};
    size_t length = 0;
    for (uint32_t left = 1 + random_below(seed, 4); left > 0; left--) {
        length += text_format(out + length, size - length, "%s\"%s\":", length ? ", " : "{",
                              KEYS[random_below(seed, COUNT_OF(KEYS))]);
        if (random_below(seed, 2))
            length += text_format(out + length, size - length, "%s",
                                  VALUES[random_below(seed, COUNT_OF(VALUES))]);
        else
            length += text_format(out + length, size - length, "%d.%0*u",
                                  (int)random_below(seed, 200) - 100, (int)random_below(seed, 16),
                                  random_below(seed, 1000000));
    }
    length += text_format(out + length, size - length, "}");
    if (random_below(seed, 10) == 0)
        out[random_below(seed, length)] = (char)(1 + random_below(seed, 126));
}

TEST(the_short_cut_agrees_with_the_general_path) {
    const char *declared = ",'undeclared': 'drop', 'datatype': {'a': {'type': 'number', 'min': 0}, "
                           "'n': 'integer', 's': 'string', 'on': 'boolean'}";
    const char *settings[] = {"", ",'kind': 'location'", declared};
    uint64_t seed = 7;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct error error;
        struct types *types = one_type(settings[i], &error);
        require(types);
        const struct device_type *type = types_at(types, 0);
        struct point_rules rules = {type, type->prototype, ARRIVAL_MS};
        int taken = 0;
        for (int round = 0; round < 100000; round++) {
            char payload[512];
            random_payload(&seed, payload, sizeof payload);
            bson_t quick = BSON_INITIALIZER;
            bson_t general = BSON_INITIALIZER;
            bool timed[2];
            struct problems problems = {0};
            if (plain_json_build(&rules, payload, strlen(payload), &quick, &timed[0])) {
                json_t *tree = json_loads(payload, 0, NULL);
                struct reading reading;
                reading_init(&reading, tree, "v", SPELLING_TYPED);
                if (!tree ||
                    !point_build(&rules, &reading, &general, NULL, NULL, &timed[1], &problems) ||
                    problems.count > 0 || timed[0] != timed[1] || !bson_equal(&quick, &general))
                    fail_msg("they disagree on %s", payload);
                json_decref(tree);
                taken++;
            }
            bson_destroy(&quick);
            bson_destroy(&general);
        }
        assert_true(taken > 100);
        types_release(types);
    }
}

struct total {
    int64_t count;
    int64_t sum;
};

static bool add_up(void *context, const struct point *point) {
    struct total *total = context;
    bson_t row;
    require(bson_init_static(&row, point->row, row_size(point->row)));
    assert_int_equal(point->index, total->count++);
    total->sum += document_integer(&row, "v", 0);
    return true;
}

/* A payload of `count` items between an opening and an ending. */
static void check_long(const char *settings, const char *const parts[3], int64_t count,
                       int64_t points, const char *problem) {
    struct buffer payload = {0};
    require(buffer_append(&payload, parts[0], strlen(parts[0])));
    for (int64_t i = 0; i < count; i++)
        require(buffer_append(&payload, parts[1], strlen(parts[1])));
    require(buffer_append(&payload, parts[2], strlen(parts[2])));
    struct types *types = one_type(settings, &(struct error){""});
    struct message message = {ARRIVAL_MS, "d/1", "", "", payload.data, payload.size, payload.size};
    struct total total = {0};
    struct decode_result result;
    require(types &&
            decode_message(types, &message, &(struct point_sink){add_up, &total}, &result));
    assert_int_equal(total.count, points);
    assert_int_equal(total.sum, 7 * points);
    assert_int_equal(result.problems.count > 0, problem != NULL);
    if (problem)
        assert_says(result.problems.first.message, problem);
    types_release(types);
    buffer_free(&payload);
}

#define PARTS(...) ((const char *const[]){__VA_ARGS__})

TEST(a_long_batch_is_read_a_reading_at_a_time_and_all_or_nothing) {
    enum { COUNT = 30000 };
    const char *numbers = ",'datatype': {'v': 'integer'}, 'format': 'csv'";
    check_long("", PARTS("[", "{\"v\": 7, \"s\": \"],\\\"\", \"n\": nan} ,", "7]"), COUNT,
               COUNT + 1, NULL);
    check_long("", PARTS("[", "{\"v\": 7},", "]"), COUNT, 0, "JSON");
    check_long("", PARTS("[", "{\"v\": 7},", "7"), COUNT, 0, "ends early");
    check_long("", PARTS("[", "{\"v\": 7},", "7] 7"), COUNT, 0, "not JSON");
    check_long("", PARTS("[", "{\"v\": 7},", "x]"), COUNT, 0, "at byte 270002");
    check_long(numbers, PARTS("v\n", "7\n", "7"), COUNT, COUNT + 1, NULL);
    check_long(numbers, PARTS("", "7\n", "7,7,7"), COUNT, 0, "line 30001");
    check_long(",'format': 'influx'", PARTS("", "m v=7i\n", ""), COUNT, COUNT, NULL);
    check_long(",'format': 'cbor'", PARTS("\x9f", "\xa1\x61v\x07", "\xff"), COUNT, COUNT, NULL);
    check_long(
        ",'format': 'binary', 'time': 't', 'datatype': {'v': {'type': 'integer', 'binary': 'u8'}}",
        PARTS("", "\x07", ""), COUNT, COUNT, NULL);
}

TEST(what_a_message_decodes_to_is_bounded) {
    const int64_t row_size = 4 + 14 + 7 + 506 + 1;
    char settings[600];
    text_format(settings, sizeof settings,
                ",'datatype': {'v': 'integer', '%0500d': {'type': 'integer', 'from': 'w'}}", 0);
    check_long(settings, PARTS("[", "{\"v\":7,\"w\":1},", "7]"), 69000, 32 * MIB / row_size,
               "decodes to more than");
    check_long(",'values': 'all'", PARTS("{\"all\": [", "7,", "7]}"), 100000, 100001, NULL);
    check_long(",'values': 'all'", PARTS("{\"all\": [", "{},", "7]}"), 300000, 0,
               "too many values");
}

TEST(deep_nesting_needs_little_stack) {
    char deep[4001] = "";
    memset(deep, '[', 2000);
    memset(deep + 2000, ']', 2000);
    check("", deep, "", "more than 128 levels are nested, at byte 129");
    check(",'format': 'value'", deep, "", "more than 128 levels");
}

RUN_TESTS(cmocka_unit_test(deep_nesting_needs_little_stack),
          cmocka_unit_test(a_long_batch_is_read_a_reading_at_a_time_and_all_or_nothing),
          cmocka_unit_test(what_a_message_decodes_to_is_bounded),
          cmocka_unit_test(bare_values_and_batches),
          cmocka_unit_test(the_prototype_converts_and_one_bad_field_loses_nothing_else),
          cmocka_unit_test(clocks_that_are_not_believed_are_kept), cmocka_unit_test(positions),
          cmocka_unit_test(limits_are_refused_by_name),
          cmocka_unit_test(times_as_devices_spell_them),
          cmocka_unit_test(every_name_survives_as_a_key),
          cmocka_unit_test(the_short_cut_agrees_with_the_general_path))
