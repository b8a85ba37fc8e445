#include "cli/common/records.h"
#include "cli/common/storing.h"
#include "cli/rejects/replay.h"
#include "engine/store/rejects/describe.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

enum { TABLE_PAYLOAD_MAX = 60 };

static const struct flag FLAGS[] = {
    {"last", "N", "How many, newest first.", "20"},
    RECORDS_FORMAT_FLAG,
    {"replay", NULL,
     "Store the messages that the types now accept, each once. Give the broker's --types-file, "
     "--preset and --zone."},
    OVERFLOW_FLAG,
    {NULL},
};

static bool add_reject(void *context, const bson_t *reject, struct error *error) {
    struct records *records = context;
    if (records->printer.format != PRINT_TABLE)
        return records_add(records, reject_describe(reject, SIZE_MAX), error);
    json_t *all = reject_describe(reject, TABLE_PAYLOAD_MAX);
    json_t *payload = json_object_get(all, "payload");
    json_t *row = json_pack("{sOsOsOsO}", "time", json_object_get(all, "time"), "topic",
                            json_object_get(all, "topic"), "cause", json_object_get(all, "cause"),
                            "payload", payload ? payload : json_object_get(all, "payload_hex"));
    json_decref(all);
    return records_add(records, row, error);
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
    bool ok = mongo_find(link, COLLECTION_REJECTS, filter_for(invocation),
                         BCON_NEW(SORT_BY_TIME(-1), "limit", BCON_INT64(last)), add_reject,
                         &records, error);
    return records_close(&records, ok ? EXIT_DONE : EXIT_UNREACHABLE, error);
}

static enum exit_code replay(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    return replay_rejects(link, &invocation->options, filter_for(invocation),
                          flag_is_given(invocation, "yes"), error);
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
