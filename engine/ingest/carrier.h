/* A decoded point in the shape of a message, so that a command can send it through a private
 * journal. Such a journal is deleted with its command, so this is not a stored format.
 *
 * The topic is the device, the client id the type and on a second line the source, the user name
 * the gateway, the payload the row, and the arrival is 0 for a point that has a device time. */
enum { CARRIED_NAMES_SIZE = TYPE_NAME_MAX + 1 + SOURCE_SIZE };

static inline struct message carrier_of(const struct point *point, char names[CARRIED_NAMES_SIZE]) {
    size_t size = row_size(point->row);
    stpcpy(stpcpy(stpcpy(names, point->type->name), "\n"),
           point->source ? point->source->text : "");
    return (struct message){
        !point->has_device_time, point->device, names, point->gateway, point->row, size, size};
}

static inline struct point carried_by(const struct message *message, const struct types *types,
                                      struct id_origin *source) {
    char name[TYPE_NAME_MAX + 1];
    const char *end = strrchr(message->client_id, '\n');
    *(char *)mempcpy(name, message->client_id, (size_t)(end - message->client_id)) = '\0';
    stpcpy(source->text, end + 1);
    source->hash = source->text[0] ? source_hash_of_text(source->text) : 0;
    const struct device_type *type = types_named(types, name);
    return (struct point){type,
                          message->topic,
                          message->username,
                          0,
                          message->arrival_ms == 0,
                          message->payload,
                          .source = source,
                          .counters = prototype_counters(type->prototype)};
}
