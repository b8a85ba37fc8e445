/* What the host must do with a published message. */
#pragma once

enum verdict {
    VERDICT_PASS,    /* journalled, dropped and counted, or none of our business: acknowledge it */
    VERDICT_DENY,    /* invalid under on_invalid deny, or on a topic that only we may use */
    VERDICT_CONSUME, /* a request: acknowledge it, but do not pass it on */
    VERDICT_FULL,    /* not journalled: it must not be acknowledged */
};
