#include "engine/serve/json/wire.h"

#include "base/clock.h"
#include "engine/alerts/listing.h"
#include "engine/query/fleet/fleet.h"
#include "engine/serve/json/describe.h"
#include "schema/media/wrapping.h"
#include "schema/values/json_text.h"

static const char *const CODE_NAMES[ERROR_UNAVAILABLE + 1] = {
    [ERROR_OTHER] = "internal",
    [ERROR_BAD_REQUEST] = "bad_request",
    [ERROR_UNKNOWN_DEVICE] = "unknown_device",
    [ERROR_UNKNOWN_FILE] = "unknown_file",
    [ERROR_FORBIDDEN] = "forbidden",
    [ERROR_STALE] = "stale",
    [ERROR_BUSY] = "busy",
    [ERROR_TIMEOUT] = "timeout",
    [ERROR_UNAVAILABLE] = "unavailable",
};

struct writer {
    struct buffer *out;
    json_t *id;
    size_t start; /* of the device in hand */
    bool is_of_many;
    int64_t items;
};

enum error_code wire_code_of(const char *name) {
    enum error_code code = ERROR_OTHER;
    while (code < ERROR_UNAVAILABLE && !(CODE_NAMES[code] && strcmp(CODE_NAMES[code], name) == 0))
        code++;
    return code;
}

/* These two take the value over. */
static bool put(struct buffer *out, json_t *value) {
    bool ok = json_text_append(out, value);
    json_decref(value);
    return ok;
}

static bool put_member(struct buffer *out, const char *key, json_t *value) {
    bool ok = json_text_member(out, key, value);
    json_decref(value);
    return ok;
}

static bool open_object(struct buffer *out, json_t *first_members) {
    bool ok = put(out, first_members);
    out->size -= ok;
    return ok;
}

static bool separate_item(struct writer *writer) {
    return writer->items++ == 0 || json_text_raw(writer->out, ",");
}

static bool begin(void *context, const struct answer *answer) {
    struct writer *writer = context;
    struct buffer *out = writer->out;
    out->size = writer->start;
    writer->items = 0;
    bool ok = json_text_raw(out, out->size > 0 && out->data[out->size - 1] != '[' ? ",{" : "{") &&
              (writer->is_of_many ||
               json_text_member(out, "id", writer->id ? writer->id : json_null())) &&
              (!answer->group || json_text_member(out, "tags", answer->group)) &&
              (!answer->device ||
               (json_text_key(out, "device", strlen("device")) &&
                json_text_string(out, answer->device, strlen(answer->device)) &&
                json_text_raw(out, ",\"end\":") && json_text_integer(out, answer->end) &&
                (answer->ring == 0 ||
                 (json_text_raw(out, ",\"ring\":") && json_text_integer(out, answer->ring)))));
    return ok && json_text_raw(out, ",\"") && json_text_raw(out, ANSWER_KEYS[answer->kind]) &&
           json_text_raw(out, answer->kind == ANSWER_LATEST ? "\":{" : "\":[");
}

static bool put_point(void *context, int64_t seq, const uint8_t *row, json_t *fields) {
    struct writer *writer = context;
    return separate_item(writer) && json_text_row(writer->out, row, seq, fields);
}

static bool put_bucket(void *context, int64_t time, const struct bucket *bucket,
                       const struct measures *measures) {
    struct writer *writer = context;
    return separate_item(writer) && describe_bucket(writer->out, time, bucket, measures);
}

static bool put_latest(void *context, const struct latest_value *latest) {
    struct buffer *out = ((const struct writer *)context)->out;
    return json_text_key(out, latest->name, strlen(latest->name)) && describe_latest(out, latest);
}

static bool put_episode(void *context, json_t *episode) {
    struct writer *writer = context;
    return separate_item(writer) && json_text_append(writer->out, episode);
}

static bool put_resolution(struct buffer *out, const struct answer *answer) {
    return answer->resolution == 0 ||
           put_member(out, "resolution", describe_resolution(answer->resolution));
}

static bool close_items(struct buffer *out, const struct answer *answer) {
    return json_text_raw(out, answer->kind == ANSWER_LATEST ? "}" : "]") &&
           (answer->distance < 0 || put_member(out, "distance", json_real(answer->distance)));
}

static bool end_device(void *context, const struct answer *answer, const double *value) {
    struct writer *writer = context;
    struct buffer *out = writer->out;
    bool ok = close_items(out, answer) && put_resolution(out, answer) &&
              (!value || put_member(out, "value", json_real(*value))) && json_text_raw(out, "}");
    writer->start = out->size;
    return ok;
}

static bool finish(const struct writer *writer, const struct answer *answer) {
    struct buffer *out = writer->out;
    return (writer->is_of_many ? json_text_raw(out, "]") : close_items(out, answer)) &&
           put_resolution(out, answer) &&
           (answer->warnings.count == 0 ||
            put_member(out, "warnings", describe_warnings(&answer->warnings))) &&
           (!answer->partial || put_member(out, "partial", json_true())) &&
           put_member(out, "next", answer->next[0] ? json_string(answer->next) : json_null()) &&
           json_text_raw(out, "}");
}

static bool put_piece(const struct file_piece *piece, json_t *request_id, struct buffer *out) {
    char id[FILE_ID_LENGTH + 1];
    file_id_format(&piece->id, id);
    int64_t end = piece->offset + (int64_t)piece->bytes.size;
    out->size = 0;
    return open_object(out,
                       json_pack("{sO?sssssssIsssIso}", "id", request_id, "device", piece->device,
                                 "media", id, "media_type", piece->facts.media_type, "size",
                                 (json_int_t)piece->facts.size, "sha256", piece->facts.sha256,
                                 "offset", (json_int_t)piece->offset, "next",
                                 end < piece->facts.size ? json_integer(end) : json_null())) &&
           json_text_raw(out, ",\"data\":\"") &&
           base64_append(out, piece->bytes.data, piece->bytes.size) && json_text_raw(out, "\"}");
}

static bool put_alerts(const struct query_sources *sources, const char *device,
                       const struct request *request, struct buffer *out, int64_t *units,
                       struct error *error) {
    json_t *firing = json_array();
    json_t *history = json_array();
    struct alert_listing_search search = {false, device, .limit = ALERT_LISTING_MAX};
    bool ok = alert_listing_read(sources->alerts, sources->link, &search, firing, error);
    search = (struct alert_listing_search){true, device, .limit = request->limit};
    ok = ok && alert_listing_read(sources->alerts, sources->link, &search, history, error);
    *units = (int64_t)json_array_size(history);
    json_t *reply = json_pack("{sO?sssososo*so*}", "id", request->id, "device", device, "firing",
                              firing, "history", history, "warnings",
                              sources->link ? NULL : json_pack("[s]", ALERT_LISTING_PARTIAL),
                              "partial", sources->link ? NULL : json_true());
    out->size = 0;
    return (put(out, reply) || (ok && FAIL_MEMORY(error))) && ok;
}

/* `units` gets the number of points, buckets or bytes of a file in the reply. */
static bool write_answer(const struct query_sources *sources, const char *device,
                         const struct request *request, struct buffer *reply, int64_t *units,
                         struct error *error) {
    if (device && request->asks_for_alerts)
        return put_alerts(sources, device, request, reply, units, error);
    if (device && request->range.kind == BY_FILE) {
        struct file_piece piece;
        bool ok = query_file(sources, device, request, &piece, error) &&
                  (put_piece(&piece, request->id, reply) || FAIL_MEMORY(error));
        *units = (int64_t)piece.bytes.size;
        buffer_free(&piece.bytes);
        return ok;
    }
    struct writer writer = {reply, request->id,
                            .is_of_many = !device && !device_choice_is_one_list(&request->choice)};
    struct fleet_sink sink = {{&writer, begin, put_point, put_bucket, put_latest, put_episode},
                              end_device};
    struct answer answer;
    reply->size = 0;
    if (writer.is_of_many &&
        !(open_object(reply, json_pack("{sO?}", "id", request->id)) &&
          json_text_raw(reply, request->choice.group_by ? ",\"groups\":[" : ",\"devices\":[")))
        return FAIL_MEMORY(error);
    writer.start = reply->size;
    bool ok = (device ? query_run(sources, device, request, &sink.items, &answer, error)
                      : fleet_run(sources, request, &sink, &answer, error)) &&
              (finish(&writer, &answer) || FAIL_MEMORY(error));
    *units = ok ? answer.count : 0;
    return ok;
}

bool wire_answer(const struct query_sources *sources, const char *device,
                 const struct request *request, struct buffer *reply, struct error *error) {
    struct request shorter = *request;
    int64_t *wanted = request->range.kind == BY_FILE ? &shorter.range.high : &shorter.limit;
    int64_t units;
    while (write_answer(sources, device, &shorter, reply, &units, error)) {
        if (sources->text_max == 0 || reply->size <= sources->text_max)
            return true;
        if (units <= 1)
            return FAIL_AS(error, ERROR_BAD_REQUEST,
                           "the reply is over the broker's packet size; ask for fewer \"fields\"");
        /* A tenth less than should fit, as items differ in size. */
        *wanted = MAX_OF(1, units * (int64_t)sources->text_max / (int64_t)reply->size * 9 / 10);
    }
    return false;
}

bool wire_error(json_t *id, const struct error *error, struct buffer *reply) {
    const char *name = CODE_NAMES[MIN_OF(error->code, ERROR_UNAVAILABLE)];
    /* The driver's words name the database's hosts. */
    const char *message =
        error_is_outage(error) ? "MongoDB does not answer; ask again later" : error->message;
    reply->size = 0;
    return put(reply, json_pack("{sO?s{ssss}}", "id", id, "error", "code",
                                name ? name : CODE_NAMES[ERROR_OTHER], "message", message));
}

bool wire_answer_text(const struct query_sources *sources, const char *device, const char *text,
                      size_t size, struct buffer *reply) {
    struct request request;
    struct error error;
    bool ok = (request_parse(&request, text, size, clock_wall_ms(), &error) &&
               wire_answer(sources, device, &request, reply, &error)) ||
              wire_error(request.id, &error, reply);
    request_free(&request);
    return ok;
}

bool wire_refuse(const char *text, size_t size, const struct error *cause, struct buffer *reply) {
    json_t *root = size > 0 && size <= REQUEST_SIZE_MAX
                       ? json_text_parse(text, size, JSON_DISABLE_EOF_CHECK, NULL)
                       : NULL;
    json_t *id = json_object_get(root, "id");
    bool ok = wire_error(json_is_string(id) || json_is_number(id) ? id : NULL, cause, reply);
    json_decref(root);
    return ok;
}
