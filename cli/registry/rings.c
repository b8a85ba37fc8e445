#include "cli/registry/rings.h"

#include "cli/common/rewriting.h"
#include "cli/common/selection.h"
#include "cli/common/terminal.h"
#include "cli/registry/registry.h"
#include "engine/admin/rewrite/order.h"
#include "engine/admin/rewrite/usage.h"
#include "schema/decode/identity.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#include <inttypes.h>

static void print_shape(const struct rewrite *task, bool names_device, bool is_done) {
    const struct rewrite_counts *counts = &task->counts;
    int64_t dropped = counts->dropped + counts->surplus;
    printf("%s%s ring %s m = %" PRId64 " and n = %" PRId64 ", and %s %" PRId64 " points.",
           names_device ? task->device : "The", names_device ? ": the" : "",
           is_done ? "has" : "would have", counts->shape.m, counts->shape.n,
           is_done ? "holds" : "hold", counts->kept);
    if (dropped > 0)
        printf(" The oldest %" PRId64 " %s dropped%s.", dropped, is_done ? "were" : "would be",
               counts->unrolled == 0 ? " from it, and stay in the rollups" : "");
    if (counts->has_rollups && counts->unrolled > 0)
        printf(" Of those, %" PRId64 " are too old for its rollups.", counts->unrolled);
    putchar('\n');
}

static bool choose_devices(struct mongo_link *link, const struct invocation *invocation,
                           json_t **ids, struct error *error) {
    struct record_search search;
    bool ok = selection_read(&search, invocation, "tag", error);
    bool names_many = selection_is_given(&search) || flag_text(invocation, "all");
    ok = ok && (names_many != (invocation->operand_count == 2) ||
                FAIL_AS(error, ERROR_BAD_REQUEST,
                        "name one device, or choose many with --type, --gateway, --tag or --all"));
    if (ok && names_many)
        ok = selection_next(link, &search, true, INT32_MAX, ids, error) &&
             (json_array_size(*ids) > 0 ||
              FAIL(error, "no device with a ring is among those chosen"));
    else if (ok)
        ok = (*ids = json_pack("[s]", invocation->operands[1])) ||
             FAIL_AS(error, ERROR_BAD_REQUEST, "the id is not UTF-8");
    json_decref(search.tags);
    return ok;
}

struct resizing {
    struct mongo_link *link;
    const struct order *order;
    bool is_dry;
    bool is_of_many;
    struct rewrite *tasks;
    size_t count;
};

static bool plan_resize(struct resizing *resizing, const char *device, struct error *error) {
    struct rewrite *task = &resizing->tasks[resizing->count];
    int64_t keep_ms = resizing->order->keep_ms;
    *task = resizing->order->task;
    task->device = device;
    if (!resizing->is_dry && !rewriting_recover(resizing->link, task, &(bool){false}, error))
        return false;
    if (keep_ms > 0 && !usage_size_ring(resizing->link, device, keep_ms, &task->shape, error)) {
        bool is_passed_over = resizing->is_of_many && error->code == ERROR_BAD_REQUEST;
        if (is_passed_over)
            log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "%s, so it stays as it is", error->message);
        return is_passed_over;
    }
    resizing->count++;
    return rewriting_preview(resizing->link, task, error);
}

static bool resize_all(struct resizing *resizing, json_t *ids, const struct invocation *invocation,
                       struct error *error) {
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (!plan_resize(resizing, json_string_value(json_array_get(ids, i)), error))
            return false;
    bool asks = !flag_text(invocation, "yes");
    for (const struct rewrite *task = resizing->tasks; task < resizing->tasks + resizing->count;
         task++)
        if (resizing->is_dry || (asks && task->counts.dropped > 0))
            print_shape(task, resizing->is_of_many, false);
    size_t done;
    bool ok =
        rewriting_run(resizing->link, invocation, resizing->tasks, resizing->count, &done, error);
    for (size_t i = 0; i < done; i++)
        print_shape(&resizing->tasks[i], resizing->is_of_many, true);
    return ok;
}

enum exit_code device_resize(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    struct order order = {rewrite_of(NULL)};
    json_t *json =
        rewriting_read_flags(invocation, (const char *const[]){"m", "n", "keep", "page-encoding",
                                                               "rollups", "retention", NULL});
    bool is_read = flags_are_absent(invocation, RECORD_FLAGS " usage " MANY_FLAGS, error) &&
                   order_read_resize(&order, json, error);
    json_decref(json);
    if (!is_read)
        return EXIT_USAGE;
    json_t *ids = NULL;
    struct resizing resizing = {link, &order, flag_text(invocation, "dry-run"),
                                invocation->operand_count == 1};
    bool ok = choose_devices(link, invocation, &ids, error) &&
              ((resizing.tasks = calloc(json_array_size(ids), sizeof *resizing.tasks)) ||
               FAIL_MEMORY(error)) &&
              resize_all(&resizing, ids, invocation, error);
    free(resizing.tasks);
    json_decref(ids);
    return rewriting_conclude(ok, error);
}

static void print_recalculation(const struct rewrite *task, bool is_done) {
    const struct rewrite_counts *counts = &task->counts;
    if (counts->matches_nothing)
        printf("%s: nothing changes, as no point of this time has all inputs and another result.\n",
               task->device);
    else
        printf("%s: %" PRId64 " points %s a new value, and %" PRId64 " of them %s their old one.\n",
               task->device, counts->calculated, is_done ? "have" : "would get", counts->erased,
               is_done ? "lost" : "would lose");
}

static bool recalculate_all(struct mongo_link *link, const struct invocation *invocation,
                            struct rewrite *tasks, size_t count, struct error *error) {
    bool is_dry = flag_text(invocation, "dry-run");
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(is_dry || rewriting_recover(link, &tasks[i], &(bool){false}, error)) ||
            !rewriting_preview(link, &tasks[i], error))
            return false;
        if (is_dry || !flag_text(invocation, "yes"))
            print_recalculation(&tasks[i], false);
    }
    bool ok = rewriting_run(link, invocation, tasks, count, &done, error);
    for (size_t i = 0; i < done; i++)
        print_recalculation(&tasks[i], true);
    if (!ok && error_is_outage(error))
        error_prefix(error,
                     "see in `ringstore audit` which devices are done, before you run this again");
    return ok;
}

enum exit_code device_recalculate(struct mongo_link *link, const struct invocation *invocation,
                                  struct error *error) {
    struct order order = {rewrite_of(NULL)};
    json_t *json = rewriting_read_flags(
        invocation, (const char *const[]){"field", "expr", "from", "to", "zone", NULL});
    json_t *ids = NULL;
    struct rewrite *tasks = NULL;
    bool is_read = flags_are_absent(
                       invocation, RECORD_FLAGS " m n usage " RESIZE_FLAGS " " MANY_FLAGS, error) &&
                   order_read_recalculation(&order, json, error);
    bool ok = is_read && choose_devices(link, invocation, &ids, error) &&
              ((tasks = calloc(json_array_size(ids), sizeof *tasks)) || FAIL_MEMORY(error));
    for (size_t i = 0; ok && i < json_array_size(ids); i++) {
        tasks[i] = order.task;
        tasks[i].device = json_string_value(json_array_get(ids, i));
    }
    ok = ok && recalculate_all(link, invocation, tasks, json_array_size(ids), error);
    free(tasks);
    json_decref(ids);
    order_free(&order);
    json_decref(json);
    return is_read ? exit_code_of(ok, error) : EXIT_USAGE;
}

static bool print_merge(struct mongo_link *link, struct rewrite *task, struct error *error) {
    if (!rewriting_preview(link, task, error))
        return false;
    printf("This sorts the points of %s in among those of %s, and removes %s.\n", task->source,
           task->device, task->source);
    print_shape(task, false, false);
    return true;
}

static bool print_rename(struct mongo_link *link, struct rewrite *task, struct error *error) {
    if (!rewriting_preview(link, task, error))
        return false;
    printf("This moves %s with its %" PRId64 " points to %s.\n", task->source, task->counts.kept,
           task->device);
    return true;
}

static enum exit_code move_history(struct mongo_link *link, const struct invocation *invocation,
                                   bool renames, struct error *error) {
    struct rewrite task = rewrite_of(invocation->operands[2]);
    bool is_dry = flag_text(invocation, "dry-run");
    bool is_done = false;
    task.source = invocation->operands[1];
    task.renames = renames;
    if (!flags_are_absent(invocation,
                          RECORD_FLAGS " " RESIZE_FLAGS
                                       " m n gateway usage type all search tag " MANY_FLAGS,
                          error) ||

        !(renames ? device_id_check_new : device_id_check)(task.device, error))
        return EXIT_USAGE;
    bool ok = (is_dry || rewriting_recover(link, &task, &is_done, error)) &&
              (is_done || ((renames ? !is_dry || print_rename(link, &task, error)
                                    : print_merge(link, &task, error)) &&
                           rewriting_run(link, invocation, &task, 1, &(size_t){0}, error)));
    if (ok && !is_dry)
        printf(renames ? "Renamed %s to %s.\n" : "Merged %s into %s.\n", task.source, task.device);
    if (ok && !is_dry && !is_done && !renames)
        print_shape(&task, false, true);
    return rewriting_conclude(ok, error);
}

enum exit_code device_rename(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    return move_history(link, invocation, true, error);
}

enum exit_code device_merge(struct mongo_link *link, const struct invocation *invocation,
                            struct error *error) {
    return move_history(link, invocation, false, error);
}
