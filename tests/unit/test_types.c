#include "schema/decode/id_source.h"
#include "schema/types/presets.h"
#include "tests/unit/decoding.h"

static const char *matched(const struct types *types, const char *topic) {
    const struct route *route = types_route(types, topic, NULL);
    return route ? route->type->name : "none";
}

TEST(the_first_matching_type_wins) {
    struct error error;
    struct types *types =
        parse_types("{'types': [{'name': 'a', 'topic': 'farm/{gateway}/{device}/data'},"
                    "{'name': 'b', 'topic': 'farm/north/{device}/#'},"
                    "{'name': 'c', 'topic': 'z/{device...}'},"
                    "{'name': 'd', 'topic': '+/{device}/get/+'}]}",
                    &error);
    require(types);
    const char *cases[][2] = {
        {"farm/north/x/data", "a"},
        {"farm/north/x/other", "b"},
        {"farm/north/x", "b"},
        {"farm/south/x", "none"},
        {"farm/south/x/data/more", "none"},
        {"z/a/b/c", "c"},
        {"z", "none"},
        {"any/x/get/y", "d"},
        {"$SYS/x/get/y", "none"},
        {"ringstore/v1/get/y", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(matched(types, cases[i][0]), cases[i][1]);

    char id[16];
    require(topic_capture(types_named(types, "c")->topics, "z/a/b/c", LEVEL_DEVICE, id, sizeof id));
    assert_string_equal(id, "a/b/c");
    assert_false(topic_capture(types_named(types, "c")->topics, "z/a/b/c", LEVEL_DEVICE, id, 5));
    types_release(types);
}

TEST(a_file_saved_on_windows_in_any_letter_case_reads_the_same) {
    struct error error;
    struct types *types = parse_types(
        "\xEF\xBB\xBF{'Types': [{\r\n'NAME': 'a', 'Topic': 'd/{Device}', 'kind': 'Location',\r\n"
        "'datafifo': {'M': '8', 'n': 10.0, 'interval': '10s'}}]}\r\n",
        &error);
    require(types);
    const struct device_type *type = types_at(types, 0);
    require(type);
    assert_true(type->kind == KIND_LOCATION && type->shape.m == 8 && type->shape.n == 10);
    assert_int_equal(type->interval_ms, 10000);
    types_release(types);
}

TEST(a_mistake_is_named_with_its_place_and_fix) {
    const char *cases[][2] = {
        {",\n'kind': 'numeric',", "line 2, column 19"},
        {",'knd': 'numeric'", "type 1 (t): unknown key \"knd\"; did you mean \"kind\"?"},
        {",'kind': 'gps'", "use numeric, location"},
        {",'datafifo': {'m': 0}", "\"datafifo\": \"m\" must be a whole number from 1 to 100000"},
        {",'datafifo': {'n': 1.5}", "\"n\" must be a whole number"},
        {",'datatype': {'a': {'b': 'float'}}", "field \"a.b\": unknown type \"float\"; use number"},
        {",'datatype': {'a': {'type': 'number', 'min': 2, 'max': 1}}", "swap them"},
        {",'datatype': {'a': {'min': 2}}", "no type"},
        {",'datatype': {'a': {'type': 'string', 'max': 1}}", "need the type number"},
        {",'datatype': {'a.b': 'number', 'a': {'b': 'number'}}", "declared twice"},
        {",'charset': 'klingon'", "unknown charset"},
        {",'undeclared': 'drop'", "add a \"datatype\""},
        {"}, {'name': 't', 'topic': 'e/{device}'", "type 2 (t): an earlier type has the same name"},
        {"}, {'name': 'u', 'topic': 'e/+'", "where the device id is"},
        {"}, {'name': 'u', 'topic': 'e/#/{device}'", "# must be the last level"},
        {"}, {'name': 'u', 'topic': 'e/id-{device}'", "the level \"id-{device}\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(one_type(cases[i][0], &error));
        assert_says(error.message, cases[i][1]);
    }
}

TEST(each_preset_is_a_source_of_its_own) {
    source_hash own = source_hash_of_type(&(struct device_type){.preset = -1});
    for (size_t i = 0; PRESET_NAMES[i]; i++) {
        source_hash hash = source_hash_of_text(PRESET_NAMES[i]);
        assert_true(hash != 0 && hash != own);
        for (size_t other = 0; PRESET_NAMES[other]; other++)
            assert_int_equal(sources_conflict(hash, source_hash_of_text(PRESET_NAMES[other])),
                             other != i);
    }
}

RUN_TESTS(cmocka_unit_test(each_preset_is_a_source_of_its_own),
          cmocka_unit_test(the_first_matching_type_wins),
          cmocka_unit_test(a_file_saved_on_windows_in_any_letter_case_reads_the_same),
          cmocka_unit_test(a_mistake_is_named_with_its_place_and_fix))
