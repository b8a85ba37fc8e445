/* XML. The root element is a reading, or a list of them. */
#include "schema/formats/payload.h"

#include "schema/formats/xml_tree.h"
#include "schema/values/reading.h"

/* A root with one kind of child is a list if there are several, or if the one has a time. */
static json_t *readings_in(json_t *root) {
    json_t *only =
        json_object_size(root) == 1 ? json_object_iter_value(json_object_iter(root)) : NULL;
    return json_is_object(json_array_get(only, 0)) || member_among(only, TIME_KEYS).key ? only
                                                                                        : root;
}

json_t *format_parse_xml(struct payload *payload, struct error *error) {
    struct xml_tree tree = {.payload = payload};
    json_t *readings = NULL;
    payload->spelling = SPELLING_TEXT;
    if (xml_tree_open(&tree, payload->type->charset[0] ? "UTF-8" : NULL, error) &&
        xml_tree_feed(&tree, payload->bytes, payload->size, true, error))
        readings = json_incref(payload->type->values.text ? tree.root : readings_in(tree.root));
    xml_tree_close(&tree);
    return readings;
}
