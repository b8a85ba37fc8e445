#include "engine/query/statistics/counting.h"

static bool settle(struct counting *counting, enum verdict_on_doubt verdict,
                   struct step_sink sink) {
    for (size_t i = 0; verdict == DOUBT_WAS_REAL && i < counting->doubted_count; i++)
        if (!sink.add(sink.context, counting->doubted[i].time, counting->doubted[i].rise, 0))
            return false;
    counting->doubted_count = verdict == DOUBT_STAYS ? counting->doubted_count : 0;
    return true;
}

static bool take_step(struct counting *counting, int64_t time, struct meter_step step, double delta,
                      struct step_sink sink) {
    if (!settle(counting, step.verdict, sink))
        return false;
    /* Only the estimates of rollups can bring more. */
    if (step.doubted_rise != 0 && counting->doubted_count < GLITCH_VALUES_MAX)
        counting->doubted[counting->doubted_count++] = (struct timed_rise){time, step.doubted_rise};
    return sink.add(sink.context, time, step.rise, delta);
}

bool counting_add(struct counting *counting, int64_t time, double number, struct step_sink sink) {
    bool is_first = !counting->meter.has_begun;
    double delta = number - counting->last_number;
    struct meter_step step = meter_feed(&counting->meter, counting->rule, number);
    counting->last_number = number;
    return is_first || take_step(counting, time, step, delta, sink);
}

bool counting_add_rest(struct counting *counting, int64_t time,
                       const struct tier_aggregate *aggregate, struct step_sink sink,
                       bool *is_exact) {
    struct meter_step step;
    if (!tier_aggregate_feed_rest(aggregate, &counting->meter, counting->rule, &step))
        *is_exact = false;
    counting->last_number = aggregate->last_number;
    return take_step(counting, time, step, tier_aggregate_delta(aggregate), sink);
}

bool counting_finish(struct counting *counting, struct step_sink sink) {
    return settle(counting, meter_finish(&counting->meter).verdict, sink);
}
