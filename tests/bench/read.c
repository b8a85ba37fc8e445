/* Times reads through libmongoc, and prints the median milliseconds of one.
 *
 *   read URI DATABASE ring|COLLECTION DEVICE POINTS|daily
 *
 * Every way of reading looks at each value that it gets. The ring is read as in a broker, which
 * knows where a device's pages are, but without the cache. */
#include "base/text.h"
#include "base/units.h"
#include "engine/serve/json/wire.h"
#include "schema/values/document.h"

#include <err.h>
#include <inttypes.h>
#include <time.h>

enum { REPEATS = 101, SLOW_REPEATS = 3 };

struct reader {
    struct query_sources sources;
    const char *collection;
    const char *device;
    int64_t wanted;
    int64_t points;
    double sum;
    struct error error;
};

static bool look_at(void *context, const bson_t *point, struct error *error) {
    (void)error;
    struct reader *reader = context;
    bson_iter_t iter;
    for (bool more = bson_iter_init(&iter, point); more && bson_iter_next(&iter);)
        reader->sum += bson_iter_as_double(&iter);
    reader->points++;
    return true;
}

static bool begin(void *context, const struct answer *answer) {
    (void)context, (void)answer;
    return true;
}

static bool take_point(void *reader, int64_t seq, const uint8_t *data, json_t *fields) {
    (void)seq, (void)fields;
    bson_t row;
    return bson_init_static(&row, data, row_size(data)) && look_at(reader, &row, NULL);
}

static bool read_ring(struct reader *reader) {
    char text[64];
    size_t size =
        text_format(text, sizeof text, "{\"last\":%" PRId64 ",\"limit\":10000}", reader->wanted);
    struct request request;
    struct answer answer;
    bool ok = request_parse(&request, text, size, 0, &reader->error) &&
              query_run(&reader->sources, reader->device, &request,
                        &(struct answer_sink){reader, begin, take_point}, &answer, &reader->error);
    request_free(&request);
    return ok && reader->points == reader->wanted;
}

static bool read_documents(struct reader *reader) {
    return mongo_find(reader->sources.link, reader->collection,
                      BCON_NEW("device", BCON_UTF8(reader->device)),
                      BCON_NEW("sort", "{", "time", BCON_INT32(-1), "}", "limit",
                               BCON_INT64(reader->wanted), "batchSize", BCON_INT64(reader->wanted)),
                      look_at, reader, &reader->error) &&
           reader->points == reader->wanted;
}

static bool daily_from_ring(struct reader *reader) {
    static const char REQUEST[] = "{\"every\":\"1d\"}";
    struct buffer reply = {0};
    bool ok =
        wire_answer_text(&reader->sources, reader->device, REQUEST, strlen(REQUEST), &reply) &&
        memmem(reply.data, reply.size, "\"mean\"", 6);
    buffer_free(&reply);
    return ok;
}

static bool daily_from_group(struct reader *reader) {
    static const char *const FIELDS[] = {"$temp", "$humidity", "$pressure", "$wind"};
    static const char *const OPERATORS[] = {"$min", "$max", "$sum"};
    bson_t *group = BCON_NEW("_id", "{", "$dateTrunc", "{", "date", "$time", "unit", "day", "}",
                             "}", "count", "{", "$sum", BCON_INT32(1), "}");
    for (size_t i = 0; i < COUNT_OF(FIELDS) * COUNT_OF(OPERATORS); i++)
        BCON_APPEND(group, INDEX_KEY(i), "{", OPERATORS[i % COUNT_OF(OPERATORS)],
                    BCON_UTF8(FIELDS[i / COUNT_OF(OPERATORS)]), "}");
    bson_t *command = BCON_NEW("aggregate", BCON_UTF8(reader->collection), "cursor", "{",
                               "batchSize", BCON_INT32(1000), "}", "pipeline", "[", "{", "$match",
                               "{", "device", BCON_UTF8(reader->device), "}", "}", "{", "$group",
                               BCON_DOCUMENT(group), "}", "]");
    bool ok = mongo_command(reader->sources.link, NULL, command, NULL, &reader->error);
    bson_destroy(command);
    bson_destroy(group);
    return ok;
}

static bool note_location(void *ring, const bson_t *record, struct error *error) {
    struct ring_state *state = ring;
    return (state->placed = ring_location_read(&state->location, record)) || FAIL(error, "no ring");
}

static double now_ms(void) {
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now) != 0)
        err(1, "clock");
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **arguments) {
    if (count != 6)
        errx(2, "usage: read URI DATABASE ring|COLLECTION DEVICE POINTS|daily");
    struct reader reader = {.collection = arguments[3], .device = arguments[4]};
    struct mongo_link link = {.mongo = mongo_open(arguments[1], arguments[2], &reader.error)};
    reader.sources = (struct query_sources){
        .link = &link, .block.found = true, .memory = 2 * MIB, .deadline = NO_DEADLINE};
    if (!link.mongo ||
        !mongo_find(&link, COLLECTION_DEVICES, BCON_NEW("_id", BCON_UTF8(reader.device)), NULL,
                    note_location, &reader.sources.block.ring, &reader.error))
        errx(1, "%s", reader.error.message);
    bool is_ring = strcmp(reader.collection, "ring") == 0;
    bool daily = !parse_integer(arguments[5], &reader.wanted);
    bool (*const ways[2][2])(struct reader *) = {{read_documents, read_ring},
                                                 {daily_from_group, daily_from_ring}};
    double times[REPEATS];
    size_t repeats = daily ? SLOW_REPEATS : REPEATS;
    for (size_t i = 0; i < repeats; i++) {
        double start = now_ms();
        reader.points = 0;
        if (!ways[daily][is_ring](&reader))
            errx(1, "the read failed or came short: %s", reader.error.message);
        times[i] = now_ms() - start;
    }
    qsort(times, repeats, sizeof *times, by_size);
    printf("%f\n", times[repeats / 2]);
    mongo_link_close(&link);
    mongo_close(link.mongo);
    return 0;
}
