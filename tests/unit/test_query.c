/* The query planner against a plain list, over stored pages and unflushed points. */
#include "engine/serve/json/collected.h"
#include "tests/unit/fake_pages.h"

enum { ROUNDS = 300, BUCKET_MS = 10000, SECONDS = 100 };

#define EPOCH_MS INT64_C(1700000000000)

static struct journal_start start = {FAKE_JOURNAL, 0, UINT64_MAX};
static const struct lineage LINEAGE = {&start, 1};
static struct mongo_link link_to_fake;

struct bench {
    struct query_sources sources;
    int64_t oldest;
    int64_t end;
};

static void open_bench(struct bench *bench, struct ring_shape shape) {
    memset(&fake, 0, sizeof fake);
    fake.shape = shape;
    fake.end_max = FAKE_POINTS_MAX;
    *bench =
        (struct bench){{.link = &link_to_fake,
                        .block = {.found = true, .ring = {.placed = true, .location.shape = shape}},
                        .lineage = &LINEAGE,
                        .memory = MIB,
                        .deadline = NO_DEADLINE}};
}

static void close_bench(struct bench *bench) {
    block_snapshot_free(&bench->sources.block);
    cache_destroy(bench->sources.cache);
}

static void add_point(struct bench *bench, int64_t second) {
    fake.points[bench->end] = (struct fake_point){EPOCH_MS + second * 1000, (int32_t)bench->end,
                                                  100 * (uint64_t)(bench->end + 1)};
    bench->oldest = ring_oldest(fake.shape, ++bench->end);
}

static void add_to_block(struct bench *bench, const struct fake_point *point) {
    struct block_snapshot *block = &bench->sources.block;
    struct pending header = {.position = point->position, .may_repeat = true};
    require(buffer_append(&block->points, &header, sizeof header));
    append_row(&block->points, point);
    block->count++;
}

/* Times are often late or equal, and the block may still hold points that are stored. */
static void open_random(struct bench *bench, uint64_t *dice) {
    open_bench(bench, (struct ring_shape){1 + random_below(dice, 7), random_below(dice, 6)});
    fake.packs = random_below(dice, 2);
    for (int64_t count = random_below(dice, SECONDS); bench->end < count;)
        add_point(bench, random_below(dice, 4) ? bench->end : random_below(dice, SECONDS));
    int64_t unstored = random_below(dice, 12);
    fake.end = MAX_OF(0, bench->end - unstored);
    int64_t twice = random_below(dice, 5);
    for (int64_t seq = MAX_OF(0, fake.end - twice); seq < bench->end; seq++)
        add_to_block(bench, &fake.points[seq]);
    if (random_below(dice, 2))
        require((bench->sources.cache = cache_create(MIB)));
}

/* Takes the request over, and follows its cursors. */
static json_t *ask(struct bench *bench, json_t *request, int64_t limit) {
    json_t *all = json_array();
    require(json_object_set_new(request, "limit", json_integer(limit)) == 0);
    for (bool more = true; more;) {
        struct collected page;
        require(collect_answer(&bench->sources, "d", request, &page, &(struct error){""}));
        assert_int_equal(page.answer.partial, page.answer.lacks_history);
        assert_true(!page.answer.lacks_history || page.answer.kind == ANSWER_BUCKETS);
        assert_int_equal(page.answer.end, bench->end);
        assert_true((int64_t)json_array_size(page.items) <= limit);
        require((json_is_array(page.items) ? json_array_extend
                                           : json_array_append)(all, page.items) == 0 &&
                json_object_set_new(request, "cursor", json_string(page.answer.next)) == 0);
        more = page.answer.next[0] != '\0';
        json_decref(page.items);
    }
    json_decref(request);
    return all;
}

static void expect_point(json_t *points, size_t index, int64_t seq) {
    json_int_t found_seq;
    int value;
    require(json_unpack(json_array_get(points, index), "{sIs{si}}", "seq", &found_seq, "fields",
                        "v", &value) == 0);
    assert_int_equal(found_seq, seq);
    assert_int_equal(value, fake.points[seq].value);
}

static void expect_count(json_t *items, size_t count) {
    assert_int_equal(json_array_size(items), count);
    json_decref(items);
}

static json_t *between(int64_t from, int64_t to) {
    return json_pack("{sIsI}", "from", (json_int_t)from, "to", (json_int_t)to);
}

static void check_positions(struct bench *bench, uint64_t *dice) {
    int last = 1 + (int)random_below(dice, 50);
    json_t *points = ask(bench, json_pack("{si}", "last", last), 1 + random_below(dice, 20));
    size_t count = 0;
    for (int64_t seq = bench->end - 1; seq >= MAX_OF(bench->oldest, bench->end - last); seq--)
        expect_point(points, count++, seq);
    expect_count(points, count);

    int after = (int)random_below(dice, SECONDS) - 1;
    points = ask(bench, json_pack("{si}", "after", after), 1 + random_below(dice, 20));
    count = 0;
    for (int64_t seq = MAX_OF(bench->oldest, after + 1); seq < bench->end; seq++)
        expect_point(points, count++, seq);
    expect_count(points, count);
}

static void check_times(struct bench *bench, int64_t from, int64_t to, int64_t limit) {
    json_t *points = ask(bench, between(from, to), limit);
    size_t count = 0;
    int64_t latest = -1;
    for (int64_t time = from; time < to; time += 1000)
        for (int64_t seq = bench->oldest; seq < bench->end; seq++)
            if (fake.points[seq].time == time)
                expect_point(points, count++, latest = seq);
    expect_count(points, count);

    json_t *request = between(from, to);
    require(json_object_set_new(request, "latest", json_true()) == 0);
    json_t *answers = ask(bench, request, 1);
    json_int_t found = -1;
    require(json_unpack(answers, "[{s?{sI}}]", "v", "seq", &found) == 0);
    assert_int_equal(found, latest);
    json_decref(answers);
}

static void check_buckets(struct bench *bench, int64_t from, int64_t to, int64_t limit) {
    json_t *request = between(from, to);
    require(json_object_set_new(request, "every", json_string("10s")) == 0);
    json_t *buckets = ask(bench, request, limit);
    size_t filled = 0;
    for (int64_t begin = from - from % BUCKET_MS; begin < to; begin += BUCKET_MS) {
        int64_t count = 0;
        int64_t sum = 0;
        for (const struct fake_point *point = fake.points + bench->oldest;
             point < fake.points + bench->end; point++) {
            if (point->time >= MAX_OF(from, begin) && point->time < MIN_OF(to, begin + BUCKET_MS)) {
                count++;
                sum += point->value;
            }
        }
        if (count == 0)
            continue;
        json_int_t found_count;
        double found_sum;
        require(json_unpack(json_array_get(buckets, filled++), "{s{s{sIsF}}}", "fields", "v",
                            "count", &found_count, "sum", &found_sum) == 0);
        assert_int_equal(found_count, count);
        assert_int_equal((int64_t)found_sum, sum);
    }
    expect_count(buckets, filled);
}

TEST(every_question_agrees_with_a_list) {
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        uint64_t dice = seed;
        struct bench bench;
        open_random(&bench, &dice);
        int64_t from = EPOCH_MS + INT64_C(1000) * random_below(&dice, SECONDS);
        int64_t to = from + INT64_C(1000) * random_below(&dice, SECONDS);
        check_positions(&bench, &dice);
        check_times(&bench, from, to, 1 + random_below(&dice, 20));
        check_buckets(&bench, from, to, 1 + random_below(&dice, 5));
        close_bench(&bench);
    }
}

TEST(only_the_pages_that_matter_are_read) {
    struct bench bench;
    open_bench(&bench, (struct ring_shape){5, 0});
    while (bench.end < SECONDS)
        add_point(&bench, bench.end);
    fake.end = bench.end;
    expect_count(ask(&bench, json_pack("{ss}", "every", "10s"), 100), 10);
    expect_count(ask(&bench, json_pack("{sb}", "latest", true), 1), 1);
    /* The newest page, once for each. */
    assert_int_equal(fake.pages_read, 2);
    expect_count(ask(&bench, between(EPOCH_MS + 20000, EPOCH_MS + 25000), 100), 5);
    assert_int_equal(fake.pages_read, 4);
    close_bench(&bench);
}

TEST(a_repeat_is_not_counted_when_its_original_is_overwritten_meanwhile) {
    struct bench bench;
    open_bench(&bench, (struct ring_shape){2, 2});
    while (bench.end < 9)
        add_point(&bench, bench.end);
    struct fake_point repeat = fake.points[3];
    repeat.position += 50;
    add_to_block(&bench, &repeat);
    for (int64_t seq = 4; seq < bench.end; seq++)
        add_to_block(&bench, &fake.points[seq]);
    fake.end = 4;
    fake.end_after_a_find = 8;
    json_t *points = ask(&bench, json_pack("{si}", "last", 1), 1);
    expect_point(points, 0, 8);
    expect_count(points, 1);
    close_bench(&bench);
}

/* The clock stands still, so the repeat must not pass for a return to an earlier value. */
TEST(a_repeat_is_not_counted_when_its_original_is_written_meanwhile) {
    for (int64_t stored = 1; stored <= 8; stored++) {
        struct bench bench;
        open_bench(&bench, (struct ring_shape){1, 2});
        while (bench.end < 8) {
            add_point(&bench, bench.end / 3);
            add_to_block(&bench, &fake.points[bench.end - 1]);
        }
        struct fake_point repeat = fake.points[7];
        repeat.position += 50;
        add_to_block(&bench, &repeat);
        fake.end = stored;
        fake.growth = 1;
        fake.end_max = 8;
        json_t *points = ask(&bench, json_pack("{si}", "last", 1), 1);
        expect_point(points, 0, 7);
        expect_count(points, 1);
        close_bench(&bench);
    }
}

TEST(a_ring_that_outruns_every_try_makes_the_answer_partial) {
    for (int64_t from_second = 0; from_second <= 60; from_second += 60) {
        struct bench bench;
        open_bench(&bench, (struct ring_shape){2, 20});
        while (bench.end < FAKE_POINTS_MAX)
            add_point(&bench, bench.end);
        fake.end = 70;
        fake.growth = 2;
        json_t *request = between(EPOCH_MS + from_second * 1000, EPOCH_MS + 1000000);
        struct collected page;
        require(collect_answer(&bench.sources, "d", request, &page, &(struct error){""}));
        /* The later range is far from what is overwritten. */
        assert_int_equal(page.answer.partial, from_second == 0);
        assert_int_equal(page.answer.warnings.count > 0, from_second == 0);
        json_decref(page.items);
        json_decref(request);
        close_bench(&bench);
    }
}

RUN_TESTS(cmocka_unit_test(a_ring_that_outruns_every_try_makes_the_answer_partial),
          cmocka_unit_test(every_question_agrees_with_a_list),
          cmocka_unit_test(only_the_pages_that_matter_are_read),
          cmocka_unit_test(a_repeat_is_not_counted_when_its_original_is_written_meanwhile),
          cmocka_unit_test(a_repeat_is_not_counted_when_its_original_is_overwritten_meanwhile))
