#include "engine/head/head.h"
#include "base/clock.h"

/* A little less than the others wait, as no two clocks run alike. */
enum { TRUSTED_MS = ANNOUNCEMENT_MS - ANNOUNCEMENT_MS / 20 };

static void outdate_registry(struct head *head) {
    head->rights_revision++;
    mirror_outdate(&head->mirror);
    event_raise(head->changed);
}

void head_note_epochs(struct head *head, struct epochs epochs, int64_t read_at) {
    mutex_lock(&head->lock);
    if (read_at >= head->checked_at) {
        if (epochs.writers != head->seen.writers)
            head->alone_since = 0;
        if (epochs.current != head->seen.current) {
            head->forget_rings(head->context);
            head->rings_since = cache_ticket(head->cache);
        }
        if (epochs.current != head->seen.current || epochs.registry != head->seen.registry)
            outdate_registry(head);
        head->seen = epochs;
        head->checked_at = read_at;
    }
    mutex_unlock(&head->lock);
}

void head_note_writers(struct head *head, struct epochs epochs, int64_t others) {
    mutex_lock(&head->lock);
    if (others > 0 || epochs.writers != head->seen.writers) {
        head->alone_since = 0;
    } else if (head->alone_since == 0) {
        /* The others may have registered devices. */
        outdate_registry(head);
        head->alone_since = cache_ticket(head->cache);
    }
    mutex_unlock(&head->lock);
}

bool head_check(struct head *head, struct mongo_link *link, struct error *error) {
    int64_t now = clock_steady_ms();
    struct epochs epochs;
    if (now < head->checked_at + TRUSTED_MS)
        return true;
    if (!lease_read_epochs(link, &epochs, error))
        return false;
    head_note_epochs(head, epochs, now);
    return true;
}

void head_forget(struct head *head) {
    mutex_lock(&head->lock);
    head->alone_since = 0;
    cache_clear(head->cache);
    outdate_registry(head);
    mutex_unlock(&head->lock);
}
