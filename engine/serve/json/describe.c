#include "engine/serve/json/describe.h"

#include "schema/values/json_text.h"

const char *const ANSWER_KEYS[] = {"points", "buckets", "latest"};

/* A sum can overflow to infinity, which JSON cannot spell. */
static json_t *number(double value) {
    json_t *json = json_real(value);
    return json ? json : json_null();
}

json_t *describe_statistics(struct statistics numbers) {
    return json_pack("{sIsosososo}", "count", (json_int_t)numbers.count, "min", number(numbers.min),
                     "max", number(numbers.max), "mean",
                     number(numbers.sum / (double)numbers.count), "sum", number(numbers.sum));
}

json_t *describe_latest(const struct latest_value *latest) {
    return json_pack("{sIsoso}", "seq", (json_int_t)latest->seq, "time",
                     json_from_time(latest->time), "value", json_from_bson(latest->value));
}
