#include "engine/alerts/versions.h"

#include "base/text.h"
#include "engine/alerts/evaluation.h"
#include "engine/alerts/silence.h"
#include "engine/alerts/transitions.h"
#include "schema/values/document.h"

static const char *const STATES[] = {"resolved", "pending", "firing", NULL};

struct version {
    struct alert_change change;
    struct rule *rule;
    enum instance_state state;
    int64_t due;
    int64_t stamp;
    uint64_t broker;
};

void version_append(bson_t *document, const struct alert_instance *written) {
    struct alert_change change = instance_as_change(written);
    change_append(document, &change);
    BCON_APPEND(document, "state", BCON_UTF8(STATES[written->state]), "due",
                BCON_DATE_TIME(written->due), "stamp", BCON_INT64(written->stamp), "broker",
                BCON_INT64((int64_t)written->owner), "rule",
                BCON_INT64(written->rule ? (int64_t)written->rule->essence : 0), "silence",
                BCON_BOOL(written->rule && written->rule->test == TEST_SILENT));
}

/* False also for one whose rule is not in force. */
static bool read_version(struct version *version, const struct state_table *table,
                         const bson_t *document) {
    if (!change_read(&version->change, document))
        return false;
    int state = text_find_word(STATES, document_text(document, "state"));
    version->rule = rule_index_rule(table->rules, version->change.alert);
    version->state = (enum instance_state)MAX_OF(state, 0);
    version->due = document_integer(document, "due", 0);
    version->stamp = document_integer(document, "stamp", 0);
    version->broker = (uint64_t)document_integer(document, "broker", 0);
    return state >= 0 &&
           (version->rule ? (int64_t)version->rule->essence == document_integer(document, "rule", 0)
                          : !version->change.alert[0]);
}

static struct alert_instance *find_instance(const struct state_table *table,
                                            const struct version *version) {
    const struct tracked *device = state_table_find(table, version->change.device);
    return device ? tracked_instance(device, version->rule) : NULL;
}

static struct alert_instance *assume(struct state_table *table, const struct version *version) {
    if (!version->rule && !table->rules->silence)
        return NULL;
    struct tracked *device = state_table_track(table, version->change.device);
    struct alert_instance *open =
        device ? state_table_open_instance(table, device, version->rule) : NULL;
    if (!open) {
        transition_note_overflow(table);
        return NULL;
    }
    instance_assume(table, open, version->state, version->broker);
    instance_set_field(table, open, version->change.field);
    open->due = version->due;
    open->value_kind = version->change.value.kind;
    open->value = version->change.value.number;
    open->episode = version->change.episode;
    open->time = version->change.time;
    open->stamp = version->stamp;
    open->notification = 0;
    instance_arm(table, open);
    return open;
}

void version_restore(struct state_table *table, const bson_t *document) {
    struct version version;
    struct alert_instance *open =
        read_version(&version, table, document) ? assume(table, &version) : NULL;
    if (open && open->owner == table->broker)
        instance_mark_unshared(table, open);
    else if (open)
        instance_note_shared(table, open);
}

struct alert_instance *version_find(const struct state_table *table, const bson_t *document) {
    struct version version;
    struct alert_instance *open =
        read_version(&version, table, document) ? find_instance(table, &version) : NULL;
    return open && open->stamp == version.stamp && open->owner == version.broker ? open : NULL;
}

static bool withdraw(const struct state_table *table, const struct alert_instance *open) {
    return open->state == INSTANCE_FIRING && open->notification != 0 &&
           table->listener.withdraw(table->listener.context, open->notification);
}

/* Of two episodes, the one goes on that people have heard of, or else the one that was shared. */
static bool prevails(const struct state_table *table, const struct version *theirs,
                     const struct alert_instance *ours) {
    if (!ours->rule)
        return theirs->stamp >= ours->stamp;
    if (ours->state == INSTANCE_FIRING)
        return theirs->state == INSTANCE_FIRING
                   ? withdraw(table, ours) || theirs->stamp > ours->stamp
                   : theirs->stamp > ours->stamp;
    return theirs->stamp > ours->stamp ||
           (ours->prev && theirs->state >= ours->state && theirs->state != INSTANCE_RESOLVED &&
            theirs->change.episode != ours->episode);
}

/* The device was heard elsewhere, so a silence that nobody has been told of was none. */
static void yield_silence(struct state_table *table, struct tracked *device) {
    for (struct alert_instance *open = device->instances; open; open = open->sibling)
        if (open->rule->test == TEST_SILENT && withdraw(table, open))
            instance_decide(table, open, INSTANCE_RESOLVED);
}

static void take_over(struct state_table *table, const struct version *theirs,
                      struct alert_instance *ours) {
    if (ours && ours->state == INSTANCE_FIRING && theirs->state != INSTANCE_FIRING) {
        if (ours->episode != theirs->change.episode && ours->owner == table->broker &&
            !withdraw(table, ours))
            transition_close(table, ours, NULL);
    }
    struct alert_instance *open = assume(table, theirs);
    if (!open)
        return;
    open->seen = theirs->stamp;
    table->listener.note_instance(table->listener.context, open);
    if (open->rule) {
        evaluation_weigh_again(table, open, false);
    } else {
        silence_watch(table, open->device);
        if (open->owner != table->broker)
            yield_silence(table, open->device);
    }
    if (open->stamp == theirs->stamp)
        instance_note_shared(table, open);
}

void version_meet(struct state_table *table, const bson_t *document) {
    struct version theirs;
    if (!read_version(&theirs, table, document))
        return;
    struct alert_instance *ours = find_instance(table, &theirs);
    if (!ours) {
        if (theirs.state != INSTANCE_RESOLVED)
            take_over(table, &theirs, NULL);
    } else if (ours->stamp == theirs.stamp && ours->owner == theirs.broker) {
        instance_note_shared(table, ours);
    } else if (theirs.broker == table->broker) {
        if (theirs.stamp > ours->stamp)
            take_over(table, &theirs, ours);
    } else if (theirs.stamp != ours->seen) {
        ours->seen = theirs.stamp;
        if (prevails(table, &theirs, ours))
            take_over(table, &theirs, ours);
    }
}
