/* The actions of `alert` that change nothing. */
#pragma once

#include "cli/common/database.h"

database_task alert_list, alert_listing, alert_trial, alert_test;
