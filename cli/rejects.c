#include "cli/records.h"
#include "cli/replay.h"
#include "cli/staging/store.h"
#include "schema/collections.h"
#include "schema/document.h"

enum { TABLE_PAYLOAD_MAX = 60 };

static const struct flag FLAGS[] = {
    {"last", "N", "How many, newest first.", "20"},
    RECORDS_FORMAT_FLAG,
    {"replay", NULL,
     "Store the messages that the types now accept, each once. Give the broker's --types-file, "
     "--preset and --zone."},
    {NULL},
};

static json_t *as_hexadecimal(const uint8_t *bytes, size_t size) {
    static const char DIGITS[] = "0123456789abcdef";
    char *text = malloc(2 * size + 1);
    for (size_t i = 0; text && i < size; i++) {
        text[2 * i] = DIGITS[bytes[i] >> 4];
        text[2 * i + 1] = DIGITS[bytes[i] & 0xF];
    }
    json_t *json = json_stringn(text, 2 * size);
    free(text);
    return json;
}

static bool add_reject(void *context, const bson_t *reject, struct error *error) {
    struct records *records = context;
    size_t size;
    const uint8_t *bytes = document_binary(reject, "payload", &size);
    bool is_text = bson_utf8_validate((const char *)bytes, size, true);
    bool is_table = records->printer.format == PRINT_TABLE;
    if (is_table && size > TABLE_PAYLOAD_MAX)
        for (size = TABLE_PAYLOAD_MAX; is_text && (bytes[size] & 0xC0) == 0x80;)
            size--;
    json_t *fields =
        json_pack("{sososo}", "time", record_value(reject, "time"), "topic",
                  record_value(reject, "topic"), "cause", record_value(reject, "cause"));
    bool ok = is_table ||
              json_object_update_new(fields,
                                     json_pack("{sososo}", "device", record_value(reject, "device"),
                                               "client_id", record_value(reject, "client_id"),
                                               "partial", record_value(reject, "partial"))) == 0;
    ok = ok && json_object_set_new(fields, is_text || is_table ? "payload" : "payload_hex",
                                   is_text ? json_stringn_nocheck((const char *)bytes, size)
                                           : as_hexadecimal(bytes, size)) == 0;
    ok = ok ? records_add(records, json_incref(fields), error) : FAIL_MEMORY(error);
    json_decref(fields);
    return ok;
}

static bson_t *filter_for(const struct invocation *invocation) {
    bson_t *filter = BCON_NEW("replayed", "{", "$ne", BCON_BOOL(true), "}");
    if (invocation->operand_count > 0)
        BCON_APPEND(filter, "device", BCON_UTF8(invocation->operands[0]));
    return filter;
}

static enum exit_code list(struct mongo_link *link, const struct invocation *invocation,
                           struct error *error) {
    struct records records;
    int64_t last = 0;
    if (!flag_integer(invocation, "last", 1, INT32_MAX, &last, error) ||
        !records_open(&records, invocation, "rejects", error))
        return EXIT_USAGE;
    bool ok = mongo_find(
        link, COLLECTION_REJECTS, filter_for(invocation),
        BCON_NEW("sort", "{", "$natural", BCON_INT32(-1), "}", "limit", BCON_INT64(last)),
        add_reject, &records, error);
    return records_close(&records, ok ? EXIT_DONE : EXIT_UNREACHABLE, error);
}

static enum exit_code replay(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    return replay_rejects(link, &invocation->options, filter_for(invocation), error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    bool replays = flag_is_given(invocation, "replay");
    if (invocation->operand_count > 1)
        error_set(error, "name one device, or none for all");
    else if (replays && flag_is_given(invocation, "last"))
        error_set(error, "--replay takes all rejects, so it cannot go with --last");
    else
        return with_database(invocation, replays ? replay : list, error);
    return EXIT_USAGE;
}

const struct command COMMAND_REJECTS = {
    .name = "rejects",
    .summary = "show the messages that could not be stored and why, or try them again",
    .operands = "[DEVICE]",
    .example = "ringstore rejects --last 5",
    .flags = {FLAGS},
    .options = (const char *const[]){STORING_OPTIONS, NULL},
    .run = run,
};
