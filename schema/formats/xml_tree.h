/* XML as a tree of text values, built piece by piece. Attributes and children are keys, children of
 * one name form an array, and text beside them is "value". A DOCTYPE is refused, and with it every
 * entity trick. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schema/values/limits.h"

#include <expat.h>
#include <jansson.h>

enum { XML_DEPTH_MAX = 2 * NESTING_MAX };

struct xml_element {
    json_t *members;
    struct buffer text;
    size_t line;
};

struct xml_tree {
    /* Sees each finished element. True takes it, so that it is not added to its parent. */
    bool (*take)(struct xml_tree *tree, const char *name, json_t *value, size_t line);
    void *context;
    struct payload *payload; /* weighs the tree; may be NULL */

    XML_Parser parser;
    struct xml_element open[XML_DEPTH_MAX];
    size_t depth;
    json_t *root;
    bool failed;
    struct error error;
};

/* Set the first three, if any, in a zeroed tree first. Call xml_tree_close in any case.
 * `encoding` overrules the document's own, and may be NULL. */
MUST_USE bool xml_tree_open(struct xml_tree *tree, const char *encoding, struct error *error);
MUST_USE bool xml_tree_feed(struct xml_tree *tree, const char *bytes, size_t size, bool is_last,
                            struct error *error);

/* For `take`: ends the parse with the tree's own error. */
void xml_tree_stop(struct xml_tree *tree);
void xml_tree_close(struct xml_tree *tree);
