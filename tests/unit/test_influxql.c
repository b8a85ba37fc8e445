#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/serve/influxql/plan/columns.h"
#include "engine/serve/influxql/plan/conditions.h"
#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/plan/statement.h"
#include "engine/serve/influxql/read/window_aggregates.h"
#include "tests/unit/unit.h"

#define NOW_MS INT64_C(1700000000000)
enum { FIRST_FIELD = FIRST_TAG + 1 };

struct planned {
    struct error error;
    struct arena arena;
    struct patterns patterns;
    struct select_plan plan;
};

static bool plan(struct planned *planned, const char *text) {
    static const struct column_key KEYS[] = {{.name = "a", .kind = VALUE_NUMBER},
                                             {.name = "b", .kind = VALUE_NUMBER}};
    struct statement *statement;
    *planned = (struct planned){.arena = {.most = 4 * MIB, .error = &planned->error},
                                .patterns.deadline = NO_DEADLINE};
    if (!statements_parse(text, NULL, &planned->arena, &planned->patterns, &statement))
        return false;
    planned->plan = (struct select_plan){.statement = statement, .binding.arena = &planned->arena};
    return select_plan_begin(&planned->plan, NOW_MS) &&
           columns_expand(statement, KEYS, COUNT_OF(KEYS), &planned->arena) &&
           select_plan_name(&planned->plan) && select_plan_columns(&planned->plan);
}

static void forget(struct planned *planned) {
    if (planned->plan.statement)
        select_plan_free(&planned->plan);
    patterns_free(&planned->patterns);
    arena_free(&planned->arena);
}

static size_t slot_of(const struct planned *planned, const char *name) {
    const struct named_field *field = binding_find(&planned->plan.binding, name, strlen(name));
    require(field);
    return field->slot;
}

TEST(times_come_from_the_condition) {
    static const struct {
        const char *text;
        int64_t from, to, every;
    } CASES[] = {
        {"SELECT a FROM m WHERE time > now() - 1h", NOW_MS - HOUR_MS + 1, UNBOUNDED, 0},
        {"SELECT a FROM m WHERE time >= 5ms AND a > 1 AND time <= 9ms", 5, 10, 0},
        {"select mean(a) from m where time >= '2023-11-14T22:00:00Z' and time < "
         "'2023-11-14T22:10:00Z' group by time(90s)",
         1699999200000, 1699999800000, 90000},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct planned planned;
        require(plan(&planned, CASES[i].text));
        assert_int_equal(planned.plan.times.from, CASES[i].from);
        assert_int_equal(planned.plan.times.to, CASES[i].to);
        assert_int_equal(planned.plan.times.every, CASES[i].every);
        forget(&planned);
    }
}

TEST(each_statement_gets_the_cheapest_pass) {
    static const struct {
        const char *text;
        enum pass_kind kind;
    } CASES[] = {
        {"SELECT last(a) FROM m", PASS_LATEST},
        {"SELECT mean(a), max(b) FROM m WHERE device = 'd' AND time > now() - 1h GROUP BY time(1m)",
         PASS_BUCKETS},
        {"SELECT mean(a) FROM m WHERE b > 1", PASS_AGGREGATES},
        {"SELECT median(a) FROM m", PASS_TRACES},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct planned planned;
        require(plan(&planned, CASES[i].text));
        assert_int_equal(planned.plan.passes->kind, CASES[i].kind);
        assert_null(planned.plan.passes->next);
        forget(&planned);
    }
}

TEST(a_mistake_is_refused_with_its_cause) {
    static const char *const CASES[][2] = {
        {"SELECT FROM m", "FROM"},
        {"SELECT nonsense(a) FROM m", "nonsense"},
        {"SELECT mean(a), b FROM m", "mix"},
        {"SELECT a FROM m GROUP BY time(1m)", "GROUP BY"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct planned planned;
        assert_false(plan(&planned, CASES[i][0]));
        assert_says(planned.error.message, CASES[i][1]);
        forget(&planned);
    }
}

TEST(columns_follow_the_usual_precedence) {
    struct planned planned;
    struct value point[FIRST_FIELD + 2] = {0};
    require(plan(&planned, "SELECT a + b * 2 - (a - b) / 4 FROM m"));
    point[slot_of(&planned, "a")] = number_value(11);
    assert_int_equal(evaluate(planned.plan.statement->columns, point, point).kind, VALUE_NONE);
    point[slot_of(&planned, "b")] = number_value(3);
    assert_true(evaluate(planned.plan.statement->columns, point, point).number == 15);
    forget(&planned);
}

TEST(a_condition_on_columns_holds_where_it_does_for_each_point) {
    static const char *const TEXTS[] = {
        "SELECT a, b FROM m WHERE a > 2", "SELECT a, b FROM m WHERE 2 >= a OR b != 1",
        "SELECT a, b FROM m WHERE a = b AND device = 'd'",
        "SELECT a, b FROM m WHERE a + b < 4 OR (b = true AND device != 'd')",
        "SELECT a, b FROM m WHERE b = false OR a = 'text'"};
    static const uint8_t TYPES[] = {0, BSON_TYPE_BOOL, BSON_TYPE_INT32, BSON_TYPE_DOUBLE};
    enum { COUNT = 100, FIRST = 7 };
    uint64_t seed = 1;
    for (size_t round = 0; round < 4 * COUNT_OF(TEXTS); round++) {
        struct planned planned;
        double numbers[2][COUNT];
        uint8_t types[2][COUNT];
        struct column columns[2] = {{.numbers = numbers[0], .types = types[0]},
                                    {.numbers = numbers[1], .types = types[1]}};
        const struct column *by_slot[FIRST_FIELD + 2] = {[FIRST_FIELD] = &columns[0], &columns[1]};
        require(plan(&planned, TEXTS[round % COUNT_OF(TEXTS)]));
        for (size_t i = 0; i < (size_t)2 * COUNT; i++) {
            uint8_t type = types[i % 2][i / 2] =
                round % 2 ? BSON_TYPE_DOUBLE : TYPES[random_below(&seed, COUNT_OF(TYPES))];
            numbers[i % 2][i / 2] = type ? random_below(&seed, type == BSON_TYPE_BOOL ? 2 : 5) : 0;
            columns[i % 2].value_count += type != 0;
            columns[i % 2].number_count += type_is_number(type);
        }
        struct column_run run = {.columns = by_slot,
                                 .first_field = FIRST_FIELD,
                                 .width = COUNT_OF(by_slot),
                                 .page_count = COUNT,
                                 .first = FIRST,
                                 .count = COUNT - FIRST};
        struct value point[FIRST_FIELD + 2] = {text_value(""), text_value("d")};
        uint8_t holds[COLUMN_RUN_MAX];
        condition_select(planned.plan.statement->condition, &run, point, holds);
        for (size_t i = 0; i < run.count; i++) {
            column_run_read(&run, i, point);
            assert_int_equal(holds[i],
                             condition_holds(planned.plan.statement->condition, point, true));
        }
        forget(&planned);
    }
}

TEST(selectors_break_ties_as_influxdb_does) {
    static const double VALUES[][2] = {{20, 1}, {10, 1}, {30, 7}, {40, 7}, {40, 4}};
    struct window_aggregate all = {0};
    for (size_t i = 0; i < COUNT_OF(VALUES); i++) {
        struct window_aggregate one = window_aggregate_of(
            (struct timed){.time = (int64_t)VALUES[i][0], .value = number_value(VALUES[i][1])});
        window_aggregate_merge(&all, &one);
    }
    assert_int_equal(window_aggregate_result(&all, CALL_MIN).time, 10);
    assert_int_equal(window_aggregate_result(&all, CALL_MAX).time, 30);
    assert_true(window_aggregate_result(&all, CALL_LAST).value.number == 7);
    assert_true(window_aggregate_result(&all, CALL_MEAN).value.number == 4);
    assert_true(window_aggregate_result(&all, CALL_SPREAD).value.number == 6);
}

static void repeat(struct buffer *text, const char *start, const char *format, int count) {
    require(buffer_append(text, start, strlen(start)));
    for (int i = 1; i < count; i++) {
        char term[32];
        require(buffer_append(text, term, text_format(term, sizeof term, "%s%d", format, i)));
    }
    require(buffer_append(text, "", 1));
}

TEST(a_long_chain_needs_little_stack) {
    struct buffer text = {0};
    struct planned planned;
    struct value point[FIRST_FIELD + 2] = {0};
    repeat(&text, "SELECT a FROM m WHERE a = 0", " OR a = ", 2400);
    require(plan(&planned, (const char *)text.data));
    assert_true(planned.plan.statement->condition->height < 20);
    for (int value = -1; value <= 2400; value++) {
        point[slot_of(&planned, "a")] = number_value(value);
        assert_int_equal(condition_holds(planned.plan.statement->condition, point, true),
                         value >= 0 && value < 2400);
    }
    forget(&planned);
    text.size = 0;
    repeat(&text, "SELECT a FROM m WHERE 0 > a", " - ", 200);
    require(plan(&planned, (const char *)text.data));
    forget(&planned);
    text.size = 0;
    repeat(&text, "SELECT a FROM m WHERE 0 > a", " - ", 2400);
    assert_false(plan(&planned, (const char *)text.data));
    assert_says(planned.error.message, "at most 200 operators");
    forget(&planned);
    buffer_free(&text);
}

RUN_TESTS(cmocka_unit_test(a_long_chain_needs_little_stack),
          cmocka_unit_test(times_come_from_the_condition),
          cmocka_unit_test(each_statement_gets_the_cheapest_pass),
          cmocka_unit_test(a_mistake_is_refused_with_its_cause),
          cmocka_unit_test(columns_follow_the_usual_precedence),
          cmocka_unit_test(a_condition_on_columns_holds_where_it_does_for_each_point),
          cmocka_unit_test(selectors_break_ties_as_influxdb_does))
