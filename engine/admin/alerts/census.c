#include "engine/admin/alerts/census.h"
#include "base/clock.h"
#include "engine/alerts/listing.h"
#include "engine/alerts/revision.h"
#include "schema/pages/collections.h"

#include <string.h>

bool census_is_due(const struct census *census) {
    return census->rules_count != census->alerts->rules_count;
}

void census_begin(struct census *census) {
    census->rules_count = census->alerts->rules_count;
    census->is_under_way = alerts_have_rules(census->alerts);
    census->number += census->is_under_way;
    mutex_lock(&census->alerts->lock);
    census->alerts->table.census = census->number;
    mutex_unlock(&census->alerts->lock);
    if (!census->is_under_way || journal_checkpoint(census->journal) < census->heard_before)
        return;
    census->stored_until = census->heard_until;
    census->heard_until = clock_wall_ms();
    census->heard_before = journal_tail(census->journal);
}

void census_add(struct census *census, const bson_t *record) {
    struct alerts *alerts = census->alerts;
    if (!census->is_under_way || bson_has_field(record, DEVICE_REMOVED))
        return;
    mutex_lock(&alerts->lock);
    const struct tracked *changed = revision_meet_device(&alerts->table, record, census->number);
    if (changed && (changed->instances || changed->watch || changed->gateway ||
                    changed->is_retyped || alerts->table.rules->has_tags))
        state_log_note_device(&alerts->state_log, changed);
    mutex_unlock(&alerts->lock);
}

bool census_end(struct census *census, struct mongo_link *link, struct error *error) {
    struct buffer gone = {0};
    bool ok = true;
    if (!census->is_under_way)
        return true;
    if (!alerts_follow_moves(census->alerts, link, error))
        return false;
    alerts_lock(census->alerts);
    revision_end_census(&census->alerts->table, census->number, census->stored_until, &gone);
    alerts_unlock(census->alerts);
    /* A broker that was down may have written their alerts again. */
    for (size_t at = 0; ok && at < gone.size; at += strlen((const char *)gone.data + at) + 1)
        ok = alert_listing_forget_device(link, (const char *)gone.data + at, error);
    buffer_free(&gone);
    return ok;
}
