#include "cli/commands.h"

extern const struct command COMMAND_ALERT, COMMAND_AUDIT, COMMAND_DELETE, COMMAND_APPLY,
    COMMAND_GATEWAY, COMMAND_USER, COMMAND_BRIDGE, COMMAND_CHECK, COMMAND_DEVICE, COMMAND_DOCTOR,
    COMMAND_EXPORT, COMMAND_IMPORT, COMMAND_INFER, COMMAND_INIT, COMMAND_MEDIA, COMMAND_OPTIONS,
    COMMAND_QUERY, COMMAND_REJECTS, COMMAND_SIMULATE, COMMAND_STATUS, COMMAND_VERIFY;

const struct command *const COMMANDS[] = {&COMMAND_QUERY,   &COMMAND_EXPORT,
                                          &COMMAND_IMPORT,  &COMMAND_DELETE,
                                          &COMMAND_MEDIA,   &COMMAND_DEVICE,
                                          &COMMAND_GATEWAY, &COMMAND_USER,
                                          &COMMAND_ALERT,   &COMMAND_APPLY,
                                          &COMMAND_AUDIT,   &COMMAND_REJECTS,
                                          &COMMAND_CHECK,   &COMMAND_INFER,
                                          &COMMAND_BRIDGE,  &COMMAND_STATUS,
                                          &COMMAND_DOCTOR,  &COMMAND_INIT,
                                          &COMMAND_VERIFY,  &COMMAND_SIMULATE,
                                          &COMMAND_OPTIONS, NULL};
