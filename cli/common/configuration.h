/* A service's settings beyond its flags. A flag beats a variable, and a variable beats the file. */
#pragma once

#include "cli/common/command.h"

/* Adds the RINGSTORE_* variables, and then the file that the flag `config` names. */
MUST_USE bool configuration_apply(struct invocation *invocation, struct error *error);
