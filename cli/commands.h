/* All subcommands, in the order of the help. */
#pragma once

#include "cli/common/command.h"

/* Ends with NULL. */
extern const struct command *const COMMANDS[];
