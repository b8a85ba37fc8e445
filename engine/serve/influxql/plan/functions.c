#include "engine/serve/influxql/plan/functions.h"

#include "base/text.h"

static const char *const NAMES[] = {"min",
                                    "max",
                                    "first",
                                    "last",
                                    "count",
                                    "sum",
                                    "mean",
                                    "spread",
                                    "percentile",
                                    "median",
                                    "stddev",
                                    "mode",
                                    "distinct",
                                    "top",
                                    "bottom",
                                    "sample",
                                    "integral",
                                    "derivative",
                                    "non_negative_derivative",
                                    "difference",
                                    "non_negative_difference",
                                    "moving_average",
                                    "cumulative_sum",
                                    "elapsed",
                                    NULL};

enum function function_of(const struct node *node) {
    int found = node->kind == NODE_CALL ? text_find_word(NAMES, node->text) : -1;
    return found < 0 ? CALL_NONE : (enum function)found;
}

bool function_counts(const struct node *call) {
    enum function function = function_of(call);
    return function == CALL_COUNT || function == CALL_ELAPSED ||
           (function >= CALL_DIFFERENCE && function < CALL_NONE &&
            function != CALL_MOVING_AVERAGE && function_counts(call->left));
}

int64_t function_pick_count(const struct node *call) {
    const struct node *last = call->right;
    while (last && last->next && last->kind == NODE_NAME && function_of(call) != CALL_SAMPLE)
        last = last->next;
    return last && !last->next && last->is_whole ? last->integer : 0;
}

bool function_check(const struct node *call, struct error *error) {
    const struct node *second = call->right;
    enum function function = function_of(call);
    char list[360];
    if (function == CALL_NONE) {
        text_list_words(NAMES, list, sizeof list);
        return FAIL(error, "the function %.60s() is not supported; use %s", call->text, list);
    }
    if (!call->left)
        return FAIL(error, "%s() needs a field", call->text);
    if (function_picks(function))
        return function_pick_count(call) > 0 ||
               FAIL(error, "%s() takes a field%s and a count, as in %s(temp, 3)", call->text,
                    function == CALL_SAMPLE ? "" : ", any tags", call->text);
    if (second && second->next)
        return FAIL(error, "%s() has too many arguments", call->text);
    switch (function) {
    case CALL_PERCENTILE:
        return (second && second->kind == NODE_NUMBER) ||
               FAIL(error, "percentile() needs a field and a number, as in percentile(temp, 95)");
    case CALL_MOVING_AVERAGE:
        return (second && second->is_whole && second->integer > 1) ||
               FAIL(error, "the second argument of moving_average() is a whole number above 1");
    case CALL_INTEGRAL:
    case CALL_ELAPSED:
    case CALL_DERIVATIVE:
    case CALL_NON_NEGATIVE_DERIVATIVE:
        return !second || (second->kind == NODE_DURATION && second->integer > 0) ||
               FAIL(error, "the second argument of %s() is a duration such as 1h", call->text);
    default:
        return !second || FAIL(error, "%s() takes one argument", call->text);
    }
}
