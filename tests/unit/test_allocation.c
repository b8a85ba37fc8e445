/* Fails each of our own allocations in turn. The linker sends them here; those of the libraries are
 * left alone. A result must then be the right one or a failure, and the sanitizers see the rest. */
#include "base/clock.h"
#include "engine/serve/json/wire.h"
#include "engine/write/plan.h"
#include "tests/unit/decoding.h"

static int countdown;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);
void *__wrap_reallocarray(void *block, size_t count, size_t size);

static bool is_refused(void) {
    return countdown > 0 && --countdown == 0;
}

void *__wrap_malloc(size_t size) {
    return is_refused() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return is_refused() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
    return is_refused() ? NULL : __real_realloc(block, size);
}

void *__wrap_reallocarray(void *block, size_t count, size_t size) {
    return __wrap_realloc(block, count * size);
}

/* The work writes its result, and is false if it could not. */
typedef bool work(const void *argument, struct buffer *result);

static void fail_each_allocation(work *run, const void *argument) {
    struct buffer right = {0};
    require(run(argument, &right) && right.data);
    int number = 0;
    do {
        struct buffer result = {0};
        countdown = ++number;
        if (run(argument, &result))
            require(result.size == right.size && result.data &&
                    memcmp(result.data, right.data, right.size) == 0);
        buffer_free(&result);
    } while (countdown == 0);
    countdown = 0;
    assert_true(number > 3);
    buffer_free(&right);
}

static bool keep_row(void *rows, const struct point *point) {
    return buffer_append(rows, point->row, row_size(point->row));
}

static bool decode(const void *argument, struct buffer *rows) {
    const char *const *sample = argument;
    struct error error;
    struct decode_result result;
    struct types *types = one_type(sample[0], &error);
    struct message message = {
        ARRIVAL_MS,       "d/1", "", "", (const uint8_t *)sample[1], strlen(sample[1]),
        strlen(sample[1])};
    bool ok = types &&
              decode_message(types, &message, &(struct point_sink){keep_row, rows}, &result) &&
              result.problems.count == 0;
    types_release(types);
    return ok;
}

TEST(reading_types_and_decoding) {
    static const char *const SAMPLES[][2] = {
        {",'zone': 'Europe/Berlin', 'datatype': {'a': {'b': 'number'}}",
         "[{\"a\": {\"b\": \"1\"}, \"c\": nan}, 2]"},
        {",'format': 'csv', 'charset': 'latin1'", "a,b\n1,\xe9\n2,y"},
        {",'format': 'xml'", "<r><a x='1'>2</a><b>3</b></r>"},
        {",'format': 'influx'", "m,t=1 a=1,b=\"x\" 1749000000\nm a=2"},
        {",'format': 'senml'", "[{\"n\": \"a\", \"v\": 1, \"t\": -2}, {\"n\": \"a\", \"v\": 2}]"},
        {",'format': 'cbor'", "\xa1\x61\x61\x61\x62"},
        {",'format': 'json', 'datatype': {'image': 'media'}", "{\"image\": \"AAECAwQF\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++)
        fail_each_allocation(decode, SAMPLES[i]);
}

static struct blocks *fill_blocks(const struct types *types) {
    struct blocks *blocks = blocks_create(&(struct blocks_config){MIB, 0, 20, MIB});
    bool ok = blocks != NULL;
    for (int i = 0; ok && i < 40; i++) {
        bson_t *row = BCON_NEW("time", BCON_DATE_TIME(ARRIVAL_MS + i * SECOND_MS), "v",
                               BCON_INT32(i), "s", "text");
        ok = blocks_add(blocks,
                        &(struct point){types_at(types, 0), "d", "", 0, true, bson_get_data(row)},
                        100 + 100 * (uint64_t)i, 0);
        bson_destroy(row);
    }
    if (!ok)
        blocks_destroy(blocks);
    return ok ? blocks : NULL;
}

/* Only what must not vary: a page may stay in rows, and its summary be null. */
static bool read_back(const bson_t *document, struct ring_shape shape, struct buffer *rows) {
    struct page page = {0};
    struct newest_page newest_page = {0};
    struct error error;
    bool ok = page_read(&page, document, shape, &error) &&
              newest_page_from_page(&newest_page, &page, document, shape, &error);
    /* A page that passed for damaged would let repeats through, or hold its device. */
    require(ok || error.code == ERROR_MEMORY);
    newest_page_free(&newest_page);
    *rows = page.rows;
    return ok;
}

static bool write_page(const void *types, struct buffer *rows) {
    struct blocks *blocks = fill_blocks(types);
    struct lineage lineage = {&(struct journal_start){1, 0, UINT64_MAX}, 1};
    struct job job = {0};
    struct plan plan = {0};
    bson_t *document = bson_new();
    size_t count = blocks ? blocks_claim(blocks, POOL_READINGS, &job, 1, SIZE_MAX, 0) : 0;
    plan_skip_covered(&plan, &job, &lineage);
    plan.filter.checks_repeats = true;
    bool ok = count == 1 && plan_build(&plan, &job, &lineage) &&
              page_build_insert(&plan.write, document) &&
              read_back(document, plan.write.shape, rows);
    bson_destroy(document);
    plan_free(&plan);
    if (blocks)
        (void)blocks_finish(blocks, &job, count, 0);
    blocks_destroy(blocks);
    return ok;
}

struct question {
    const struct types *types;
    const char *text;
};

static bool answer(const void *argument, struct buffer *reply) {
    const struct question *question = argument;
    struct blocks *blocks = fill_blocks(question->types);
    struct query_sources sources = {.memory = MIB, .deadline = NO_DEADLINE};
    bool ok = blocks && blocks_snapshot(blocks, "d", MIB, &sources.block) &&
              wire_answer_text(&sources, "d", question->text, strlen(question->text), reply) &&
              !memmem(reply->data, reply->size, "\"error\"", 7);
    block_snapshot_free(&sources.block);
    blocks_destroy(blocks);
    return ok;
}

TEST(writing_a_page_and_answering) {
    static const char *const QUESTIONS[] = {
        "{\"last\": 30}",
        "{\"from\": 0, \"limit\": 5}",
        "{\"latest\": true}",
        "{\"changed\": true, \"limit\": 5}",
        ("{\"every\": \"10s\", \"from\": 1, \"stats\": [\"last\", \"increase\", \"durations\", "
         "\"p50\"], \"hold\": 9}"),
        "{\"every\": \"10s\", \"zone\": \"Europe/Berlin\"}"};
    struct types *types =
        one_type(",'page_encoding': 'packed', 'datafifo': {'m': 40}", &(struct error){""});
    require(types);
    fail_each_allocation(write_page, types);
    for (size_t i = 0; i < COUNT_OF(QUESTIONS); i++)
        fail_each_allocation(answer, &(struct question){types, QUESTIONS[i]});
    types_release(types);
}

/* Where libbson is linked statically, its calls are wrapped too, and it aborts when one fails. */
__attribute__((constructor)) static void spare_libbson(void) {
    bson_mem_set_vtable(&(bson_mem_vtable_t){
        .malloc = __real_malloc, .calloc = __real_calloc, .realloc = __real_realloc, .free = free});
}

RUN_TESTS(cmocka_unit_test(reading_types_and_decoding),
          cmocka_unit_test(writing_a_page_and_answering))
