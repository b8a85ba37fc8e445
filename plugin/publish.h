#pragma once

#include "engine/memory/outbox.h"

/* To every subscriber whose ACL allows it. Only from the broker's thread. */
MUST_USE bool publish_to_subscribers(const struct outgoing *message);
