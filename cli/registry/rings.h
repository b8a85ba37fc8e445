/* The actions of `device` that rewrite a ring. */
#pragma once

#include "cli/common/database.h"

database_task device_resize, device_rename, device_merge, device_recalculate;
