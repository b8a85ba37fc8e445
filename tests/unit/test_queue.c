#include "engine/memory/blocks/queue.h"
#include "tests/unit/unit.h"

struct pair {
    struct point_queue queue;
    struct buffer model;
    uint64_t position;
};

static void push(struct pair *pair, bool packable) {
    int64_t serial = (int64_t)++pair->position;
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(serial * 1000), "temperature",
                           BCON_DOUBLE((double)(serial % 7) / 10), "wind_speed", BCON_INT32(3));
    if (serial % 5 == 0)
        BCON_APPEND(row, "note", "calm");
    if (!packable)
        BCON_APPEND(row, "odd", BCON_MINKEY);
    struct pending header = {
        .position = pair->position, .arrival_ms = (uint16_t)serial, .may_repeat = serial % 2 == 0};
    require(queue_push(&pair->queue, &header, bson_get_data(row)));
    require(buffer_append(&pair->model, &header, sizeof header) &&
            buffer_append(&pair->model, bson_get_data(row), row->len));
    bson_destroy(row);
}

static size_t size_of_oldest(const struct pair *pair, int64_t count) {
    size_t size = 0;
    for (; count > 0 && size < pair->model.size; count--)
        size += pending_size(pending_at(&pair->model, size));
    return size;
}

static void drop(struct pair *pair, int64_t count) {
    count = MIN_OF(count, pair->queue.count);
    uint64_t last = pair->position - (uint64_t)(pair->queue.count - count);
    queue_drop_through(&pair->queue, mark_of(last, 0));
    buffer_drop_front(&pair->model, size_of_oldest(pair, count));
}

static void compare(const struct pair *pair, int64_t most, size_t newest_size) {
    struct buffer copy = {0};
    int64_t count;
    require(queue_copy(&pair->queue, most, SIZE_MAX, &copy));
    assert_int_equal(copy.size, size_of_oldest(pair, most));
    assert_memory_equal(copy.data, pair->model.data, copy.size);
    buffer_free(&copy);
    require(queue_copy_newest(&pair->queue, newest_size, &copy, &count));
    size_t skipped = size_of_oldest(pair, pair->queue.count - count);
    assert_int_equal(skipped + copy.size, pair->model.size);
    if (copy.size > 0)
        assert_memory_equal(copy.data, pair->model.data + skipped, copy.size);
    buffer_free(&copy);
}

TEST(squeezing_changes_no_point) {
    uint64_t seed = 1;
    struct pair pair = {0};
    for (int step = 0; step < 20000; step++) {
        push(&pair, random_below(&seed, 50) > 0);
        if (random_below(&seed, 3) == 0)
            queue_squeeze(&pair.queue);
        if (random_below(&seed, 25) == 0)
            drop(&pair, random_below(&seed, 70));
        compare(&pair, random_below(&seed, 60), random_below(&seed, 4000));
    }
    drop(&pair, INT64_MAX);
    assert_int_equal(pair.queue.memory, 0);
    assert_int_equal(pair.queue.size, 0);
}

TEST(squeezed_points_take_less_memory_than_their_copy) {
    struct pair pair = {0};
    for (int i = 0; i < 48; i++) {
        push(&pair, true);
        queue_squeeze(&pair.queue);
    }
    assert_int_in_range(pair.queue.memory, 1, pair.model.size * 2 / 3);
    drop(&pair, INT64_MAX);
}

RUN_TESTS(cmocka_unit_test(squeezing_changes_no_point),
          cmocka_unit_test(squeezed_points_take_less_memory_than_their_copy))
